#include "common/sources.h"

#include <ubtools/parse.h>

#include "base/names.h"
#include "base/util.h"
#include "fabric/node_order.h"

const struct ubt_value_name *dialect_names(void)
{
    static const struct ubt_value_name names[] = {
        {UBT_DIALECT_SPEC, "spec"}, {UBT_DIALECT_NS3, "ns3"}, {0}};
    return names;
}

struct source_option_table source_options(struct source_settings *settings)
{
    struct ubt_source_options *options = &settings->options;
    return (struct source_option_table){{
        {"source", 'S', "SOURCE",
         "hw (the default, or UBTOOLS_SOURCE), soft, soft@SOCKET, soft:TOPOLOGY, a capture, a "
         "snapshot or a folder of them",
         .text = &settings->name, .file = CLI_SOURCE},
        {"from", 0, "NODE", "attach to a software fabric here, and not at its first node",
         .text = &options->from},
        {"names", 0, "FILE", "name nodes by this sheet of GUID and name, or this rank table",
         .text = &options->names, .file = CLI_INPUT},
        {"plan", 0, "FILE", "take far ends from this plan, where the hardware tells none",
         .text = &options->plan, .file = CLI_INPUT},
        {"columns", 0, "LIST", "which column of a plan or name map is which: node=A,port=B,...",
         .text = &options->columns},
        {"seed", 0, "N", "the seed of a soft:TOPOLOGY", .number = &options->seed},
        {"dialect", 0, "NAME", "whose bytes a capture holds", .choice = &options->decode.dialect,
         .choices = dialect_names()},
        {"json", 0, NULL, "print JSON", .flag = &settings->json},
    }};
}

const char *source_name(const struct source_settings *settings)
{
    const char *name = settings->name ? settings->name : getenv("UBTOOLS_SOURCE");
    return name && *name ? name : "hw";
}

bool pause_for(int64_t ns)
{
    struct timespec left = {MAX(ns, 0) / NS_PER_S, MAX(ns, 0) % NS_PER_S};
    while (!interrupted() && nanosleep(&left, &left) < 0)
        continue;
    return !interrupted();
}

void begin_document(struct output *out, enum output_format format, bool simulated)
{
    output_begin(out, stdout, format);
    say_if_simulated(out, simulated);
}

json_object *port_name(const struct ubt_port *port)
{
    return port ? json_object_new_string(port_text(port).text) : NULL;
}

void put_port(json_object *object, const char *key, const struct ubt_port *port)
{
    put(object, key, port_name(port));
}

void put_guid(json_object *object, const char *key, struct ubt_guid guid)
{
    put_text(object, key, ubt_is_guid(guid) ? guid_text(guid).text : NULL);
}

void put_fact(json_object *object, const char *key, int32_t fact)
{
    put_int_if(object, key, fact != UBT_UNKNOWN, fact);
}

void put_speed(json_object *object, const char *key, int32_t width, int32_t lane_kbps)
{
    char buffer[32];
    struct ubt_text text = UBT_TEXT(buffer);
    ubt_text_speed(&text, width, lane_kbps);
    put_text(object, key, *buffer ? buffer : NULL);
}

void put_rates(json_object *object, const struct ubt_port *port)
{
    struct ubt_rates rates = ubt_port_rates(port);
    put_real(object, "tx_bits_per_second", round(rates.tx_bits_per_second));
    put_real(object, "rx_bits_per_second", round(rates.rx_bits_per_second));
    put_real(object, "tx_percent", 100 * rates.tx_utilisation);
    put_real(object, "rx_percent", 100 * rates.rx_utilisation);
    put_real(object, "ber_before_fec", rates.ber.before_fec);
    put_real(object, "ber_after_fec", rates.ber.after_fec);
    put_real(object, "crc_errors_per_second", rates.crc_errors_per_second);
    put_real(object, "retries_per_second", rates.retries_per_second);
    put_real(object, "drops_per_second", rates.drops_per_second);
}

GPtrArray *sorted_nodes(const struct ubt_fabric *fabric)
{
    GPtrArray *nodes = g_ptr_array_sized_new((unsigned)fabric->node_count);
    for (size_t i = 0; i < fabric->node_count; i++)
        g_ptr_array_add(nodes, fabric->nodes[i]);
    g_ptr_array_sort(nodes, by_node_name);
    return nodes;
}

bool complain_of_permission(const struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->gap_count; i++)
        if (fabric->gaps[i].kind == UBT_GAP_PERMISSION)
            complain("%s", fabric->gaps[i].text);
    return ubt_has_gap(fabric, UBT_GAP_PERMISSION);
}
