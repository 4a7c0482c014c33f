/* Input: files of /sys/bus/ub, each a byte for its entity, a byte for its name, and a terminated
 * text. */
#include "support/fuzz.h"

#include <limits.h>

enum { MOST_FILES = 48 };

static const char *const names[] = {"guid",
                                    "class_code",
                                    "eid",
                                    "entity_idx",
                                    "instance",
                                    "primary_cna",
                                    "primary_entity",
                                    "upi",
                                    "direct_link",
                                    "ubcore/udma0/port0/state",
                                    "config",
                                    "../../cluster",
                                    "../../instance",
                                    "port0/linkup",
                                    "port0/boundary",
                                    "port0/cna",
                                    "port0/neighbor",
                                    "port0/neighbor_guid",
                                    "port0/neighbor_port_idx",
                                    "port2/linkup",
                                    "port2/boundary",
                                    "port2/cna",
                                    "port2/neighbor",
                                    "port2/neighbor_guid",
                                    "port2/neighbor_port_idx"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char paths[MOST_FILES][128];
    char source[PATH_MAX];
    struct reading_head input = {data, size};
    size_t count = 0;
    const uint8_t *head;
    for (const char *text;
         count < MOST_FILES && (head = skip_bytes(&input, 2)) && (text = take_word(&input));
         count++) {
        snprintf(paths[count], sizeof *paths, "sys/bus/ub/devices/%05x/%s", 1 + head[0] % 3,
                 names[head[1] % COUNT_OF(names)]);
        put_file(paths[count], text, strlen(text));
    }
    snprintf(source, sizeof source, "hw:%s", scratch_folder());
    exercise_source(source);
    while (count--)
        put_file(paths[count], NULL, 0);
    return 0;
}
