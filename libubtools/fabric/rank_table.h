/* HCCL's rank tables, of versions 1.x and 2.0, and a host's rootinfo file, which has their form. */
#ifndef UBTOOLS_FABRIC_RANK_TABLE_H
#define UBTOOLS_FABRIC_RANK_TABLE_H

#include <ubtools/names.h>

/* Starts as all zero. */
struct rank_table {
    struct ubt_rank_entry *ranks; /* by server and device number */
    size_t rank_count;
    struct rank_address *addresses; /* by their bytes */
    size_t address_count;
    bool has_eids;
    char *plan_path; /* a rootinfo file's topo_file_path, or NULL */
};

/* JSON of another kind leaves the table empty. Free the table even if this fails. */
int read_rank_table(struct rank_table *table, const char *text, size_t size,
                    struct ubt_error *error);
void free_rank_table(struct rank_table *table);

/* As ubt_find_rank(). */
bool rank_at_address(const struct rank_table *table, const struct ubt_address *address,
                     struct ubt_rank_entry *found);
bool rank_at_device(const struct rank_table *table, const char *server, int32_t device_id,
                    struct ubt_rank_entry *found);
/* Where in `ranks` the NPU of one of them is; the same for all ranks that share it. */
size_t place_of_device(const struct rank_table *table, const struct ubt_rank_entry *rank);

#endif
