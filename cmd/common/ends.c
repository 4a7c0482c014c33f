#include "common/ends.h"

#include <ubtools/parse.h>

#include "base/names.h"
#include "base/sockets.h"
#include "base/util.h"
#include "common/reach.h"

#include <netdb.h>
#include <unistd.h>

enum { MOST_ADDRESSES = 16, CONNECTING_S = 2 };

struct source_option_table device_options(struct end_settings *settings)
{
    return (struct source_option_table){{
        {"port", 0, "N", "the UDP port of -S uboe[:IP], and the handshake's TCP port (4792)",
         .number = &settings->port, .least = 1, .most = UINT16_MAX},
        {"device", 'd', "NAME",
         "the URMA device of -S hw, if there are several; for ranks, a list of them, or with "
         "-S uboe of interfaces",
         .text = &settings->device},
        {"eid", 0, "EID", "the EID to use on it, by address or index", .text = &settings->eid},
        {"devices", 0, NULL, "list the URMA devices and their EIDs",
         .flag = &settings->lists_devices},
        {"events", 0, NULL, "sleep until something completes, and do not spin",
         .flag = &settings->events},
    }};
}

struct ubt_device_options device_options_of(const struct end_settings *settings)
{
    return (struct ubt_device_options){.name = source_name(&settings->source),
                                       .port = (uint16_t)settings->port,
                                       .device = settings->device,
                                       .eid = settings->eid,
                                       .sleeps = settings->events};
}

static void add_device(void *context, const char *device, uint32_t eid_index,
                       const struct ubt_address *eid)
{
    json_object *item = append(context, json_object_new_object());
    put_foreign_text(item, "device", device);
    put_count(item, "eid_index", eid_index);
    put_text(item, "eid", address_text(eid).text);
}

/* The library says what is wrong; what to type instead is ours to say. */
static int fail_with_urma_advice(struct ubt_error *error)
{
    if (error->code == UBT_ERR_INVALID)
        ubt_fail(error, error->code, "%s. Choose with --device; --devices lists their EIDs",
                 error->message);
    else if (error->code == UBT_ERR_NOT_FOUND || error->code == UBT_ERR_UNSUPPORTED)
        ubt_fail(error, error->code,
                 "%s. Without hardware, try -S soft:ubmesh:rack, -S uboe or 'soft-ub exec'",
                 error->message);
    return fail_with(error);
}

int list_devices(const struct end_settings *settings)
{
    static const struct column columns[] = {
        {"device", "DEVICE"}, {"eid_index", "INDEX"}, {"eid", "EID"}, {0}};
    json_object *devices = json_object_new_array();
    struct ubt_error error = {.message = "liburma finds no device that has an EID"};
    struct output out;
    bool found = ubt_list_devices(add_device, devices, &error) == 0 && length_of(devices);
    if (found) {
        output_begin(&out, stdout, settings->source.json ? OUTPUT_JSON : OUTPUT_TEXT);
        output_table(&out, "devices", NULL, columns);
        for (size_t i = 0; i < length_of(devices); i++)
            output_item(&out, json_object_get(json_object_array_get_idx(devices, i)));
        output_end(&out);
    }
    json_object_put(devices);
    return found ? EXIT_FINE : fail_with_urma_advice(&error);
}

/* Stores up to `most` addresses, in the resolver's order, and returns how many. 0 after a
 * complaint. */
static size_t resolve_all(const char *name, enum ubt_family family, struct ubt_address *addresses,
                          size_t most)
{
    if (ubt_parse_address(name, addresses)) {
        if (addresses->family == UBT_IPV4 || addresses->family == UBT_IPV6)
            return 1;
        complain("%s: with this source, an end is a host name, an IP address or an EID in IPv6 "
                 "notation",
                 name);
        return 0;
    }
    struct addrinfo wanted = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM};
    if (family == UBT_IPV4 || family == UBT_IPV6)
        wanted.ai_family = family == UBT_IPV4 ? AF_INET : AF_INET6;
    struct addrinfo *found;
    int status = getaddrinfo(name, NULL, &wanted, &found);
    if (status) {
        complain("%s: %s", name, gai_strerror(status));
        return 0;
    }
    size_t count = 0;
    for (const struct addrinfo *each = found; each && count < most; each = each->ai_next) {
        union socket_address address = {0};
        memcpy(&address, each->ai_addr, MIN(each->ai_addrlen, sizeof address));
        addresses[count] = address_of_socket(&address);
        if (!count || !ubt_address_equal(&addresses[count], &addresses[count - 1]))
            count++;
    }
    freeaddrinfo(found);
    return count;
}

bool resolve_host(const char *name, enum ubt_family family, struct ubt_address *address)
{
    return resolve_all(name, family, address, 1) > 0;
}

static bool find_nodes(struct ends *ends, const struct source_settings *settings,
                       const char *target, struct ubt_error *error)
{
    if (!(ends->source = ubt_source_open(source_name(settings), &settings->options, error)) ||
        !(ends->fabric = ubt_scan(ends->source, error)))
        return false;
    ends->from = ends->fabric->nodes[0];
    ends->from_name = g_strdup(ends->from->name);
    ends->local = ubt_cna_address((uint32_t)ubt_number(&ends->from->values, UBT_CNA));
    struct ubt_port *port = NULL;
    if (!target)
        return true;
    if (!(ends->to = ubt_resolve(ends->source, ends->fabric, target, &port, error))) {
        struct ubt_fabric *named = ubt_named_nodes(ends->source, NULL);
        const struct ubt_node *absent = named ? ubt_find_node(named, target, NULL) : NULL;
        ends->to_name = absent ? g_strdup(absent->name) : NULL;
        ubt_fabric_free(named);
        return ends->to_name;
    }
    ends->to_name = g_strdup(ends->to->name);
    ends->peer = ubt_cna_address((uint32_t)ubt_number(&ends->to->values, UBT_CNA));
    if (ubt_number(&ends->to->values, UBT_CNA) <= 0)
        ends->to = NULL;
    return !port ||
           !ubt_fail(error, UBT_ERR_INVALID, "the target is a node, and %s is a port", target);
}

static bool answers_echo(const struct end_settings *settings, const struct ubt_address *peer)
{
    struct ubt_device_options options = device_options_of(settings);
    options.toward = peer;
    struct ubt_device *device = ubt_device_open(&options, NULL);
    bool answers = device && echo_returns(device, peer, SMALL_ECHO);
    ubt_device_close(device);
    return answers;
}

static bool takes_connection(const struct ends *ends, const struct end_settings *settings,
                             const struct ubt_address *peer)
{
    struct ubt_address local = {0};
    if (ends->datapath == UBT_DATAPATH_UDP)
        local = ends->local;
    uint16_t port = settings->port ? (uint16_t)settings->port : UBT_UDP_PORT;
    int fd = connect_by_tcp(&local, peer, port, CONNECTING_S);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* The first that answers. If none does, the first of all, whose failure then says more. */
static struct ubt_address choose_address(const struct ends *ends,
                                         const struct end_settings *settings, const char *name,
                                         const struct ubt_address *addresses, size_t count)
{
    /* The kernel's echo is asked for by an EID, and a name cannot be tried against it. */
    if (count == 1 || (settings->asks_for_echo && ends->datapath == UBT_DATAPATH_URMA))
        return addresses[0];
    g_autoptr(GString) tried = g_string_new("");
    for (size_t i = 0; i < count; i++) {
        if (is_host_address(&addresses[i]) &&
            (settings->asks_for_echo ? answers_echo(settings, &addresses[i])
                                     : takes_connection(ends, settings, &addresses[i])))
            return addresses[i];
        g_string_append_printf(tried, "%s%s", i ? ", " : "", address_text(&addresses[i]).text);
    }
    complain("%s answers at none of its addresses: %s", name, tried->str);
    return addresses[0];
}

static bool find_peer(struct ends *ends, const struct end_settings *settings, const char *target)
{
    bool by_udp = ends->datapath == UBT_DATAPATH_UDP;
    struct ubt_address addresses[MOST_ADDRESSES];
    size_t count = resolve_all(target, by_udp ? ends->local.family : UBT_NO_ADDRESS, addresses,
                               MOST_ADDRESSES);
    if (!count)
        return false;
    ends->peer = choose_address(ends, settings, target, addresses, count);
    if (by_udp && !is_host_address(&ends->peer)) {
        complain("%s is no single host's address, or is link-local", target);
        return false;
    }
    ends->to_name = g_strdup(address_text(&ends->peer).text);
    return true;
}

bool open_ends(struct ends *ends, const struct end_settings *settings, const char *target)
{
    const char *name = source_name(&settings->source);
    struct ubt_error error;
    ends->datapath = ubt_datapath_of(name);
    if (ends->datapath == UBT_DATAPATH_FABRIC) {
        if (!find_nodes(ends, &settings->source, target, &error))
            return !fail_with(&error);
    } else if (settings->source.options.from) {
        complain("--from needs -S soft or a capture; this host's end is chosen with -S uboe:IP, or "
                 "with --device and --eid");
        return false;
    } else if (target && ends->datapath == UBT_DATAPATH_UDP) {
        if (strchr(name, ':'))
            ubt_parse_address(strchr(name, ':') + 1, &ends->local);
        if (!find_peer(ends, settings, target))
            return false;
    }
    bool by_urma = ends->datapath == UBT_DATAPATH_URMA;
    struct ubt_device_options options = device_options_of(settings);
    options.fabric = ends->source;
    options.toward = target ? &ends->peer : NULL;
    options.answers_echo = ends->source || !target;
    struct ubt_address eid;
    if (by_urma && settings->asks_for_echo && target && ubt_parse_address(target, &eid))
        options.echo_target = &eid;
    if (!(ends->device = ubt_device_open(&options, &error))) {
        if (by_urma)
            fail_with_urma_advice(&error);
        else
            fail_with(&error);
        return false;
    }
    const struct ubt_device_facts *facts = ubt_device_facts(ends->device);
    if (!ends->source) {
        ends->local = facts->address;
        ends->from_name = g_strdup(address_text(&ends->local).text);
    }
    if (by_urma && target && !find_peer(ends, settings, target))
        return false;
    if (facts->echo_responder.family)
        ends->peer = facts->echo_responder;
    return true;
}

static bool name_end(const char *text, struct ubt_address *address, char **name)
{
    if (text && !ubt_parse_address(text, address)) {
        complain("%s: in a capture, an end is an IP address or cna:N, as ubdump shows them", text);
        return false;
    }
    *name = text ? g_strdup(address_text(address).text) : NULL;
    return true;
}

bool read_recording(struct ends *ends, const struct end_settings *settings, const char *target)
{
    struct ubt_source_options options = settings->source.options;
    struct ubt_error error;
    options.decode.udp_port = (uint16_t)settings->port;
    ends->datapath = UBT_DATAPATH_NONE;
    if (!name_end(options.from, &ends->local, &ends->from_name) ||
        !name_end(target, &ends->peer, &ends->to_name))
        return false;
    if (!(ends->source = ubt_source_open(source_name(&settings->source), &options, &error)))
        return !fail_with(&error);
    if (!ubt_source_can(ends->source, UBT_CAN_REPLAY)) {
        complain("a snapshot holds no packets");
        return false;
    }
    return (ends->fabric = ubt_scan(ends->source, &error)) || !fail_with(&error);
}

void close_ends(struct ends *ends)
{
    ubt_device_close(ends->device);
    ubt_fabric_free(ends->fabric);
    ubt_source_close(ends->source);
    g_free(ends->from_name);
    g_free(ends->to_name);
}

bool is_between(const struct ends *ends, const struct ubt_address *from,
                const struct ubt_address *to)
{
    return (!ends->local.family || ubt_address_equal(&ends->local, from)) &&
           (!ends->peer.family || ubt_address_equal(&ends->peer, to));
}

bool is_simulated(const struct ends *ends)
{
    return ends->device ? ubt_device_facts(ends->device)->simulated : ends->fabric->simulated;
}

json_object *describe_ends(const struct ends *ends)
{
    json_object *object = json_object_new_object();
    put_foreign_text(object, "from", ends->from_name);
    put_foreign_text(object, "target", ends->to_name);
    return object;
}

uint8_t *queue_memory(size_t size)
{
    size_t page = (size_t)getpagesize();
    uint8_t *memory = aligned_alloc(page, roundup(size, page));
    return memory ? memset(memory, 0, size) : NULL;
}

void announce_listener(bool json, const char *address)
{
    if (!json) {
        complain("listening on %s", address);
        return;
    }
    json_object *line = json_object_new_object();
    put_text(line, "listening", address);
    print_json_line(line);
    fflush(stdout);
}
