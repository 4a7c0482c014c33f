/* What each kind of source provides. */
#ifndef UBTOOLS_SOURCE_OPS_H
#define UBTOOLS_SOURCE_OPS_H

#include <ubtools/ping.h>
#include <ubtools/source.h>

struct exchange;
struct soft_link;

/* What a caller wants read. */
struct survey {
    struct ubt_fabric *fabric;
    struct ubt_node *node; /* NULL for all */
    struct ubt_port *port; /* one of that node's, or NULL for all */
    unsigned details;      /* of enum ubt_detail */
};

static inline bool surveys_port(const struct survey *survey, const struct ubt_port *port)
{
    return (!survey->node || survey->node == port->node) && (!survey->port || survey->port == port);
}

/* All that a source can do. The first three are required, and the rest is NULL where it cannot. */
struct source_ops {
    void (*close)(struct ubt_source *source);
    /* A recording gives all that it knows here. */
    int (*scan)(struct ubt_source *source, struct ubt_fabric *fabric, struct ubt_error *error);
    int (*read_config)(struct ubt_source *source, const struct ubt_node *node,
                       const struct ubt_span *spans, size_t count, int64_t *dwords,
                       struct ubt_error *error);

    /* A source that has this is live. It fills the `latest` readings, which it finds empty. */
    int (*survey)(struct ubt_source *source, const struct survey *survey, struct ubt_error *error);
    int (*read_dword)(struct ubt_source *source, const struct ubt_node *node, uint64_t address,
                      int64_t *value, struct ubt_error *error);
    int (*write_dword)(struct ubt_source *source, const struct ubt_node *node, uint64_t address,
                       uint32_t value, unsigned byte_enables, struct ubt_error *error);
    int (*read_virtual_lanes)(struct ubt_source *source, const struct ubt_port *port,
                              struct ubt_virtual_lanes *lanes, struct ubt_error *error);
    int (*apply_names)(struct ubt_source *source, struct ubt_fabric *fabric, bool adds_nodes,
                       struct ubt_error *error);
    /*
     * Gives the nodes of a scan their local ids, and loads the plan that came with them, which the
     * caller frees. `plan` stays NULL if there is none.
     */
    int (*installed_plan)(struct ubt_source *source, struct ubt_fabric *fabric,
                          struct ubt_fabric **plan, struct ubt_error *error);

    int (*read_instances)(struct ubt_source *source, struct ubt_fabric *fabric,
                          struct ubt_error *error);
    int (*change_instance)(struct ubt_source *source, enum ubt_instance_change change,
                           struct ubt_instance *instance, struct ubt_guid entity,
                           struct ubt_error *error);

    const struct ubt_analysis *(*analysis)(const struct ubt_source *source);
    int (*replay)(struct ubt_source *source, int64_t elapsed_ns, struct ubt_error *error);

    int (*ping)(struct ubt_source *source, const struct ubt_ping *ping, int64_t *rtts_ns,
                struct ubt_error *error);

    /* For management packets. */
    struct exchange *(*exchange)(struct ubt_source *source);
    /* The line to soft-ub, for its operator and for the data path. */
    struct soft_link *(*soft_link)(struct ubt_source *source);
};

/* The first member of each kind's own state. */
struct ubt_source {
    const struct source_ops *ops;
    struct ubt_names *names; /* or NULL */
    struct ubt_fabric *plan; /* that was given, or NULL */
    bool is_folder;          /* of many hosts' snapshots, which stands for a cluster as it is now */
};

struct ubt_source *open_soft(const char *topology, const char *socket,
                             const struct ubt_source_options *options, struct ubt_error *error);
struct ubt_source *open_capture(const char *path, const struct ubt_source_options *options,
                                struct ubt_error *error);
/* Whether a file is for open_snapshots(), and not for open_capture(). A pipe keeps its bytes. */
bool may_be_snapshot(const char *path);
bool is_ns3_case(const char *folder);
/* By more than clocks usually differ. */
bool is_in_future(int64_t time_ns);
struct ubt_source *open_snapshots(const char *path, struct ubt_error *error);
/* One or more files as one fabric, with the names and the plan of the options. */
struct ubt_source *open_snapshot_files(const char *const *paths, size_t count,
                                       const struct ubt_source_options *options,
                                       struct ubt_error *error);
int load_names_and_plan(struct ubt_source *source, const struct ubt_source_options *options,
                        struct ubt_error *error);
struct ubt_source *open_hardware(const char *root, const struct ubt_source_options *options,
                                 struct ubt_error *error);

/* As ubt_scan(), with far ends from this plan, which may be NULL, in place of the source's own. */
struct ubt_fabric *scan_with_plan(struct ubt_source *source, const struct ubt_fabric *plan,
                                  struct ubt_error *error);

/* Of a source through which management packets can be sent. */
struct exchange *exchange_of(struct ubt_source *source, struct ubt_error *error);

/* Fills in the measurements that registers hold: of enum ubt_detail. */
int read_registers(struct ubt_source *source, struct ubt_node *node, unsigned details,
                   struct ubt_error *error);

/* What a node's firmware adds to its registers. */
typedef int firmware_reader(struct ubt_source *source, const struct survey *survey,
                            struct ubt_node *node, struct ubt_error *error);
/* Reads registers and firmware, a node at a time. One node's failure becomes a gap. */
int survey_each_node(struct ubt_source *source, const struct survey *survey,
                     firmware_reader *read_firmware, struct ubt_error *error);

#endif
