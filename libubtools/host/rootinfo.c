#include "host/rootinfo.h"

#include "base/files.h"
#include "fabric/rank_table.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { LARGEST_FILE = 16 << 20 };

static bool has_npus(const struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->node_count; i++)
        if (ubt_has(&fabric->nodes[i]->values, UBT_DEVICE_ID))
            return true;
    return false;
}

/* Nobody asked for these files, so a pipe or a device in their place must not hold us up. */
static int check_plain_file(const char *path, struct ubt_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return ubt_fail_errno(error, path);
    if (!S_ISREG(status.st_mode))
        return ubt_fail(error, UBT_ERR_INVALID, "%s is no plain file", path);
    return 0;
}

static int load_table(const char *path, struct rank_table *table, struct ubt_error *error)
{
    size_t size;
    if (check_plain_file(path, error) < 0)
        return -1;
    char *text = read_text_file(path, LARGEST_FILE, &size, error);
    if (!text)
        return -1;
    int status = read_rank_table(table, text, size, error);
    free(text);
    return status < 0 ? ubt_fail(error, error->code, "%s: %s", path, error->message) : 0;
}

static void give_local_ids(const struct rank_table *table, struct ubt_fabric *fabric)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        struct ubt_values *values = &fabric->nodes[i]->values;
        int32_t device_id = ubt_number(values, UBT_DEVICE_ID);
        for (size_t k = 0; k < table->rank_count && device_id >= 0; k++) {
            const struct ubt_rank_entry *entry = &table->ranks[k];
            /* An NPU that the file leaves out is numbered as its fellows are. */
            if (entry->local_id >= 0 && (entry->device_id == device_id || k == 0))
                ubt_set_number(values, UBT_LOCAL_ID,
                               (int64_t)entry->local_id + device_id - entry->device_id);
        }
    }
}

static int find_plan(const char *root, const char *named, char **path, struct ubt_error *error)
{
    char found[PATH_MAX];
    if (*named != '/' || (*root && strstr(named, "/../")))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "the rootinfo file's topo_file_path '%s' is no path from the root", named);
    snprintf(found, sizeof found, "%s%s", root, named);
    if (check_plain_file(found, error) < 0)
        return -1;
    *path = strdup(found);
    return *path ? 0 : ubt_fail_memory(error);
}

int read_rootinfo(const char *root, struct ubt_fabric *fabric, char **plan_path,
                  struct ubt_error *error)
{
    char path[PATH_MAX];
    struct rank_table table = {0};
    *plan_path = NULL;
    if (!has_npus(fabric))
        return 0;
    snprintf(path, sizeof path, "%s/etc/hccl_rootinfo.json", root);
    int status = load_table(path, &table, error);
    if (status == 0) {
        give_local_ids(&table, fabric);
        if (table.plan_path)
            status = find_plan(root, table.plan_path, plan_path, error);
    } else if (error->code == UBT_ERR_NOT_FOUND) { /* the file is optional */
        status = 0;
    }
    free_rank_table(&table);
    return status;
}
