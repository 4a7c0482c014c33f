/* What all sources have in common. */
#include <ubtools/names.h>
#include <ubtools/topology.h>

#include "base/files.h"
#include "base/names.h"
#include "base/util.h"
#include "fabric/building.h"
#include "fabric/index.h"
#include "fabric/notes.h"
#include "source/ops.h"
#include "source/soft_link.h"

#include <stdlib.h>

enum { MOST_SCANS = 4 };

static struct ubt_source *open_file(const char *path, const struct ubt_source_options *options,
                                    struct ubt_error *error)
{
    struct ubt_source *source = is_folder(path) || may_be_snapshot(path)
                                    ? open_snapshots(path, error)
                                    : open_capture(path, options, error);
    /* A folder without snapshots may be a capture's ring buffer. */
    if (!source && is_folder(path))
        source = open_capture(path, options, NULL);
    if (!source && error && error->code == UBT_ERR_NOT_FOUND && !is_folder(path))
        ubt_fail(error, error->code,
                 "%s; a source is hw, soft, soft:TOPOLOGY, a capture or a snapshot",
                 error->message);
    return source;
}

static struct ubt_source *open_by_name(const char *text, const struct ubt_source_options *options,
                                       struct ubt_error *error)
{
    struct ubt_source_name name = ubt_parse_source_name(text);
    switch (name.kind) {
    case UBT_SOURCE_HARDWARE:
        return open_hardware(name.argument ? name.argument : "", options, error);
    case UBT_SOURCE_DAEMON:
        return open_soft(NULL, name.argument, options, error);
    case UBT_SOURCE_IN_PROCESS:
        return open_soft(name.argument, NULL, options, error);
    case UBT_SOURCE_FILE:
        return open_file(name.argument, options, error);
    case UBT_SOURCE_UBOE:
        break;
    }
    ubt_fail(error, UBT_ERR_UNSUPPORTED,
             "UB over Ethernet has no management, so only ubping and ubperf take uboe as a source");
    return NULL;
}

int load_names_and_plan(struct ubt_source *source, const struct ubt_source_options *options,
                        struct ubt_error *error)
{
    if (options->names) {
        source->names = ubt_names_load_columns(options->names, options->columns, error);
        if (!source->names)
            return -1;
    }
    if (options->plan) {
        source->plan = ubt_topology_load_columns(options->plan, options->columns, error);
        if (!source->plan)
            return -1;
    }
    return 0;
}

struct ubt_source *ubt_source_open(const char *name, const struct ubt_source_options *options,
                                   struct ubt_error *error)
{
    NEED_ERROR(error);
    struct ubt_source *source = open_by_name(name, options, error);
    if (source && load_names_and_plan(source, options, error) < 0) {
        ubt_source_close(source);
        return NULL;
    }
    return source;
}

void ubt_source_close(struct ubt_source *source)
{
    if (!source)
        return;
    source->ops->close(source);
    ubt_names_free(source->names);
    ubt_fabric_free(source->plan);
    free(source);
}

bool ubt_source_can(const struct ubt_source *source, enum ubt_ability ability)
{
    switch (ability) {
    case UBT_IS_LIVE:
        return source->ops->survey;
    case UBT_CAN_REPLAY:
        return source->ops->replay;
    case UBT_CARRIES_PACKETS:
        return source->ops->exchange;
    case UBT_HAS_INSTANCES:
        return source->ops->read_instances;
    }
    return false;
}

/*
 * Adds what files say of the nodes. Local ids come first, from the host or else from a rank table.
 * A plan that is given takes the place of the installed one, unless it is about other nodes.
 */
static int apply_files(struct ubt_source *source, const struct ubt_fabric *plan,
                       struct ubt_fabric *fabric, struct ubt_error *error)
{
    struct ubt_fabric *installed = NULL;
    struct ubt_error failure;
    bool broken = source->ops->installed_plan &&
                  source->ops->installed_plan(source, fabric, &installed, &failure) < 0;
    int covered = source->names ? ubt_name_nodes(source->names, fabric, error) : 0;
    if (covered == 0 && plan)
        covered = lay_plan(fabric, plan, PLAN_GIVEN, error);
    if (covered == 0 && plan && plan == source->plan)
        ubt_add_gap(fabric, UBT_GAP_UNSUPPORTED,
                    "planned far ends: the plan has none of the nodes that lack them");
    if (covered == 0 && broken)
        ubt_add_gap(fabric,
                    failure.code == UBT_ERR_PERMISSION ? UBT_GAP_PERMISSION : UBT_GAP_DISAGREEMENT,
                    "the installed plan: %s", failure.message);
    if (covered == 0 && installed)
        covered = lay_plan(fabric, installed, PLAN_INSTALLED, error);
    ubt_fabric_free(installed);
    if (plan)
        copy_places(fabric, plan);
    return MIN(covered, 0);
}

/* The snapshots of two hosts may each have a node of one name. */
static int tell_namesakes_apart(struct ubt_fabric *fabric, struct ubt_error *error)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        const struct ubt_node *first = node->named ? ubt_node_by_name(fabric, node->name) : node;
        if (!first || first == node)
            continue;
        char name[UBT_MAX_NAME];
        snprintf(name, sizeof name, "%.80s(%s)", node->name, guid_text(node->guid).text);
        mend_text(name);
        if (fabric_set_name(fabric, node, name, error) < 0)
            return -1;
    }
    return 0;
}

static struct ubt_fabric *scan_once(struct ubt_source *source, const struct ubt_fabric *plan,
                                    struct ubt_error *error)
{
    struct ubt_fabric *fabric = fabric_new();
    if (!fabric) {
        ubt_fail_memory(error);
    } else if (source->ops->scan(source, fabric, error) == 0 &&
               tell_namesakes_apart(fabric, error) == 0 &&
               apply_files(source, plan, fabric, error) == 0) {
        fabric_seal(fabric);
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
struct ubt_fabric *scan_with_plan(struct ubt_source *source, const struct ubt_fabric *plan,
                                  struct ubt_error *error)
{
    struct ubt_fabric *best = scan_once(source, plan, error);
    for (int tries = 1; tries < MOST_SCANS && best && ubt_source_can(source, UBT_CARRIES_PACKETS) &&
                        count_doubts(best);
         tries++) {
        struct ubt_fabric *next = scan_once(source, plan, error);
        bool same = next && count_doubts(next) == count_doubts(best);
        bool better = !next || count_doubts(next) < count_doubts(best);
        ubt_fabric_free(better ? best : next);
        best = better ? next : best;
        if (same)
            break;
    }
    return best;
}

struct ubt_fabric *ubt_scan(struct ubt_source *source, struct ubt_error *error)
{
    NEED_ERROR(error);
    return scan_with_plan(source, source->plan, error);
}

struct ubt_fabric *ubt_named_nodes(struct ubt_source *source, struct ubt_error *error)
{
    NEED_ERROR(error);
    struct ubt_fabric *fabric = fabric_new();
    if (!fabric) {
        ubt_fail_memory(error);
        return NULL;
    }
    int status = 0;
    if (source->ops->apply_names)
        status = source->ops->apply_names(source, fabric, true, error);
    else if (source->names)
        status = add_listed_nodes(source->names, fabric, error);
    if (status == 0 && source->names)
        status = ubt_name_nodes(source->names, fabric, error);
    if (status == 0)
        return fabric;
    ubt_fabric_free(fabric);
    return NULL;
}

int survey_each_node(struct ubt_source *source, const struct survey *survey,
                     firmware_reader *read_firmware, struct ubt_error *error)
{
    struct ubt_fabric *fabric = survey->fabric;
    size_t end = survey->node ? survey->node->index + 1U : fabric->node_count;
    for (size_t i = survey->node ? survey->node->index : 0; i < end; i++) {
        struct ubt_node *node = fabric->nodes[i];
        struct ubt_error failure;
        if (node->presence != UBT_OBSERVED)
            continue;
        /* Each of the two may have what the other lacks, so one's failure does not stop the other.
         */
        if (read_registers(source, node, survey->details, &failure) < 0 &&
            ubt_gap_or_fail(fabric, &failure, error) < 0)
            return -1;
        if (read_firmware(source, survey, node, &failure) < 0 &&
            ubt_gap_or_fail(fabric, &failure, error) < 0)
            return -1;
    }
    return 0;
}

static void begin_readings(const struct survey *survey, struct ubt_node *node)
{
    for (uint32_t i = 0; i < node->port_count; i++) {
        struct ubt_port *port = &node->ports[i];
        if (!surveys_port(survey, port))
            continue;
        ubt_values_clear(&port->before.values);
        port->before = port->latest;
        port->latest = (struct ubt_reading){0};
    }
}

static int run_survey(struct ubt_source *source, const struct survey *survey,
                      struct ubt_error *error)
{
    NEED_ERROR(error);
    if (!source->ops->survey)
        return 0;
    if (survey->details & UBT_COUNTERS && survey->node)
        begin_readings(survey, survey->node);
    else if (survey->details & UBT_COUNTERS)
        for (size_t i = 0; i < survey->fabric->node_count; i++)
            begin_readings(survey, survey->fabric->nodes[i]);
    return source->ops->survey(source, survey, error);
}

int ubt_survey(struct ubt_source *source, struct ubt_fabric *fabric, struct ubt_node *node,
               unsigned details, struct ubt_error *error)
{
    struct survey survey = {.fabric = fabric, .node = node, .details = details};
    return run_survey(source, &survey, error);
}

int ubt_survey_port(struct ubt_source *source, struct ubt_fabric *fabric, struct ubt_port *port,
                    unsigned details, struct ubt_error *error)
{
    struct survey survey = {.fabric = fabric, .node = port->node, .port = port, .details = details};
    return run_survey(source, &survey, error);
}

void ubt_carry_readings(struct ubt_fabric *fabric, const struct ubt_fabric *earlier)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_node *node = fabric->nodes[i];
        const struct ubt_node *old = ubt_counterpart(earlier, node);
        for (uint32_t k = 0; old && k < node->port_count && k < old->port_count; k++) {
            const struct ubt_reading *then = &old->ports[k].latest;
            /* A recording keeps its own window. */
            if (then->time_ns < node->ports[k].latest.time_ns &&
                !ubt_has_any(&node->ports[k].before.values))
                ubt_copy_reading(&node->ports[k].before, then);
        }
    }
}

int ubt_read_virtual_lanes(struct ubt_source *source, const struct ubt_port *port,
                           struct ubt_virtual_lanes *lanes, struct ubt_error *error)
{
    if (!source->ops->read_virtual_lanes)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "this source has no counters by virtual lane");
    return source->ops->read_virtual_lanes(source, port, lanes, error);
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
    NEED_ERROR(error);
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
    NEED_ERROR(error);
    return source->ops->read_dword
               ? source->ops->read_dword(source, node, address, value, error)
               : source->ops->read_config(source, node, &(struct ubt_span){address, 1}, 1, value,
                                          error);
}

int ubt_config_write(struct ubt_source *source, const struct ubt_node *node, uint64_t address,
                     uint32_t value, unsigned byte_enables, struct ubt_error *error)
{
    NEED_ERROR(error);
    if (!source->ops->write_dword)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "a capture or a snapshot cannot be written to");
    return source->ops->write_dword(source, node, address, value, byte_enables, error);
}

int ubt_read_instances(struct ubt_source *source, struct ubt_fabric *fabric,
                       struct ubt_error *error)
{
    return source->ops->read_instances ? source->ops->read_instances(source, fabric, error) : 0;
}

int ubt_change_instance(struct ubt_source *source, enum ubt_instance_change change,
                        struct ubt_instance *instance, struct ubt_guid entity,
                        struct ubt_error *error)
{
    if (!source->ops->change_instance)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "only a host's kernel has bus instances");
    return source->ops->change_instance(source, change, instance, entity, error);
}

const struct ubt_analysis *ubt_source_analysis(const struct ubt_source *source)
{
    return source->ops->analysis ? source->ops->analysis(source) : NULL;
}

int ubt_replay(struct ubt_source *source, int64_t elapsed_ns, struct ubt_error *error)
{
    if (!source->ops->replay)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "only a capture can be replayed");
    return source->ops->replay(source, elapsed_ns, error);
}

struct soft_link *link_of(struct ubt_source *source, struct ubt_error *error)
{
    if (source->ops->soft_link)
        return source->ops->soft_link(source);
    ubt_fail(error, UBT_ERR_UNSUPPORTED, "only soft-ub can do that");
    return NULL;
}

struct exchange *exchange_of(struct ubt_source *source, struct ubt_error *error)
{
    if (source->ops->exchange)
        return source->ops->exchange(source);
    ubt_fail(error, UBT_ERR_UNSUPPORTED,
             "probes need management access, which Linux gives to no program; only soft-ub has it");
    return NULL;
}
