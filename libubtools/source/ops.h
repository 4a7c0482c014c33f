/* What each kind of source provides. */
#ifndef UBTOOLS_SOURCE_OPS_H
#define UBTOOLS_SOURCE_OPS_H

#include <ubtools/source.h>

/* A recorded source gives all that it knows in its scan, and leaves out what only a live one can
 * do. */
struct source_ops {
    unsigned abilities;
    void (*close)(struct ubt_source *source);
    int (*scan)(struct ubt_source *source, struct ubt_fabric *fabric, struct ubt_error *error);
    int (*read_config)(struct ubt_source *source, const struct ubt_node *node,
                       const struct ubt_span *spans, size_t count, int64_t *dwords,
                       struct ubt_error *error);

    int (*read_dword)(struct ubt_source *source, const struct ubt_node *node, uint64_t address,
                      int64_t *value, struct ubt_error *error);
    int (*write_dword)(struct ubt_source *source, const struct ubt_node *node, uint64_t address,
                       uint32_t value, unsigned byte_enables, struct ubt_error *error);
    /* What the firmware adds to the registers: of enum ubt_detail. It fills `latest` readings. */
    int (*read_firmware)(struct ubt_source *source, struct ubt_fabric *fabric,
                         struct ubt_node *node, unsigned details, struct ubt_error *error);
    int (*read_lanes)(struct ubt_source *source, const struct ubt_port *port,
                      struct ubt_lanes *lanes, struct ubt_error *error);
    int (*apply_names)(struct ubt_source *source, struct ubt_fabric *fabric, bool adds_nodes,
                       struct ubt_error *error);
};

/* The first member of each kind's own state. */
struct ubt_source {
    const struct source_ops *ops;
    char *names;
};

struct ubt_source *open_soft(const char *topology, const char *socket,
                             const struct ubt_source_options *options, struct ubt_error *error);
struct ubt_source *open_capture(const char *path, const struct ubt_source_options *options,
                                struct ubt_error *error);
struct ubt_source *open_snapshots(const char *path, struct ubt_error *error);
struct ubt_source *open_hardware(const char *root, const struct ubt_source_options *options,
                                 struct ubt_error *error);

/* Of a source through which management packets can be sent. */
struct exchange *exchange_of(struct ubt_source *source, struct ubt_error *error);

/* Fills in the facts that registers hold: of enum ubt_detail. */
int read_facts(struct ubt_source *source, struct ubt_node *node, unsigned details,
               struct ubt_error *error);

#endif
