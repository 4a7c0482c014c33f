/* What all sources have in common. */
#include <ubtools/snapshot.h>
#include <ubtools/topology.h>

#include "base/files.h"
#include "source/ops.h"

#include <stdlib.h>

enum { MOST_SCANS = 4 };

static struct ubt_source *open_by_name(const char *name, const struct ubt_source_options *options,
                                       struct ubt_error *error)
{
    if (!strcmp(name, "hw") || !strncmp(name, "hw:", 3))
        return open_hardware(name[2] ? name + 3 : "", options, error);
    if (!strcmp(name, "soft") || !strncmp(name, "soft@", 5))
        return open_soft(NULL, name[4] ? name + 5 : NULL, options, error);
    if (!strncmp(name, "soft:", 5))
        return open_soft(name + 5, NULL, options, error);
    if (!strcmp(name, "uboe") || !strncmp(name, "uboe:", 5)) {
        ubt_fail(error, UBT_ERR_UNSUPPORTED,
                 "UB over Ethernet has no management, so only ubping and ubperf take -S uboe");
        return NULL;
    }
    struct ubt_source *source =
        ubt_is_snapshot(name) ? open_snapshots(name, error) : open_capture(name, options, error);
    if (!source && error && error->code == UBT_ERR_NOT_FOUND && !is_folder(name))
        ubt_fail(error, error->code,
                 "%s; a source is hw, soft, soft:TOPOLOGY, a capture or a snapshot",
                 error->message);
    return source;
}

struct ubt_source *ubt_source_open(const char *name, const struct ubt_source_options *options,
                                   struct ubt_error *error)
{
    struct ubt_source *source = open_by_name(name, options, error);
    if (source && options->names && !(source->names = strdup(options->names))) {
        ubt_source_close(source);
        ubt_fail_memory(error);
        return NULL;
    }
    return source;
}

void ubt_source_close(struct ubt_source *source)
{
    if (!source)
        return;
    source->ops->close(source);
    free(source->names);
    free(source);
}

bool ubt_source_can(const struct ubt_source *source, enum ubt_ability ability)
{
    return source->ops->abilities & ability;
}

static struct ubt_fabric *scan_once(struct ubt_source *source, struct ubt_error *error)
{
    struct ubt_fabric *fabric = ubt_fabric_new();
    if (!fabric) {
        ubt_fail_memory(error);
    } else if (source->ops->scan(source, fabric, error) == 0 &&
               (!source->names || ubt_apply_names(fabric, source->names, error) == 0)) {
        ubt_fabric_seal(fabric);
        return fabric;
    }
    ubt_fabric_free(fabric);
    return NULL;
}

static size_t count_doubts(const struct ubt_fabric *fabric)
{
    size_t count = fabric->gap_count;
    for (size_t i = 0; i < fabric->node_count; i++)
        count += fabric->nodes[i]->presence == UBT_SILENT;
    return count;
}

/* A link that goes down during enumeration makes the nodes that were found through it seem silent.
 */
struct ubt_fabric *ubt_scan(struct ubt_source *source, struct ubt_error *error)
{
    struct ubt_fabric *best = scan_once(source, error);
    for (int tries = 1; tries < MOST_SCANS && best && ubt_source_can(source, UBT_CARRIES_PACKETS) &&
                        count_doubts(best);
         tries++) {
        struct ubt_fabric *next = scan_once(source, error);
        bool same = next && count_doubts(next) == count_doubts(best);
        bool better = !next || count_doubts(next) < count_doubts(best);
        ubt_fabric_free(better ? best : next);
        best = better ? next : best;
        if (same)
            break;
    }
    return best;
}

struct ubt_fabric *ubt_named_nodes(struct ubt_source *source, struct ubt_error *error)
{
    struct ubt_fabric *fabric = ubt_fabric_new();
    if (!fabric)
        ubt_fail_memory(error);
    else if ((!source->ops->apply_names ||
              source->ops->apply_names(source, fabric, true, error) == 0) &&
             (!source->names || ubt_apply_names(fabric, source->names, error) == 0))
        return fabric;
    ubt_fabric_free(fabric);
    return NULL;
}

static int survey_node(struct ubt_source *source, struct ubt_fabric *fabric, struct ubt_node *node,
                       unsigned details, struct ubt_error *error)
{
    if (node->presence != UBT_OBSERVED)
        return 0;
    if (details & UBT_COUNTERS && !ubt_need_readings(node, error))
        return -1;
    for (uint32_t i = 0; details & UBT_COUNTERS && i < node->port_count; i++) {
        node->readings[i].before = node->readings[i].latest;
        node->readings[i].latest.valid = 0;
    }
    /* Each of the two may have what the other lacks, so one's failure does not stop the other. */
    for (int step = 0; step < 2; step++) {
        struct ubt_error failure;
        if ((step ? source->ops->read_firmware(source, fabric, node, details, &failure)
                  : read_facts(source, node, details, &failure)) < 0 &&
            ubt_excuse(fabric, &failure, error) < 0)
            return -1;
    }
    return 0;
}

int ubt_survey(struct ubt_source *source, struct ubt_fabric *fabric, struct ubt_node *node,
               unsigned details, struct ubt_error *error)
{
    if (!ubt_source_can(source, UBT_IS_LIVE))
        return 0;
    for (size_t i = node ? node->index : 0; i < (node ? node->index + 1U : fabric->node_count); i++)
        if (survey_node(source, fabric, fabric->nodes[i], details, error) < 0)
            return -1;
    return 0;
}

int ubt_carry_readings(struct ubt_fabric *fabric, const struct ubt_fabric *earlier,
                       struct ubt_error *error)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        const struct ubt_node *old = ubt_counterpart(earlier, node);
        if (!old || !old->readings ||
            (node->readings && old->readings->latest.time_ns == node->readings->latest.time_ns &&
             old->readings->latest.valid))
            continue;
        if (!ubt_need_readings(node, error))
            return -1;
        for (uint32_t k = 0; k < node->port_count && k < old->port_count; k++)
            node->readings[k].before = old->readings[k].latest;
    }
    return 0;
}

int ubt_read_lanes(struct ubt_source *source, const struct ubt_port *port, struct ubt_lanes *lanes,
                   struct ubt_error *error)
{
    if (!source->ops->read_lanes)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "this source has no counters by virtual lane");
    return source->ops->read_lanes(source, port, lanes, error);
}

struct ubt_node *ubt_resolve(struct ubt_source *source, struct ubt_fabric *fabric, const char *text,
                             struct ubt_port **port, struct ubt_error *error)
{
    if (strncasecmp(text, "eid:", 4) == 0 &&
        ubt_survey(source, fabric, NULL, UBT_NODE_DETAILS, error) < 0)
        return NULL;
    return ubt_find_target(fabric, text, port, error);
}

static int read_through(const struct ubt_config_reader *reader, const struct ubt_span *spans,
                        size_t count, int64_t *dwords, struct ubt_error *error)
{
    struct ubt_source *source = reader->source;
    return source->ops->read_config(source, reader->node, spans, count, dwords, error);
}

struct ubt_config_reader ubt_config_reader(struct ubt_source *source, const struct ubt_node *node)
{
    return (struct ubt_config_reader){read_through, source, node};
}

int ubt_config_read(struct ubt_source *source, const struct ubt_node *node, uint64_t address,
                    int64_t *value, struct ubt_error *error)
{
    return source->ops->read_dword
               ? source->ops->read_dword(source, node, address, value, error)
               : source->ops->read_config(source, node, &(struct ubt_span){address, 1}, 1, value,
                                          error);
}

int ubt_config_write(struct ubt_source *source, const struct ubt_node *node, uint64_t address,
                     uint32_t value, unsigned byte_enables, struct ubt_error *error)
{
    if (!source->ops->write_dword)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "a capture or a snapshot cannot be written to");
    return source->ops->write_dword(source, node, address, value, byte_enables, error);
}
