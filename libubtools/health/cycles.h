/* A depth-first search for cycles that needs no deep stack. */
#ifndef UBTOOLS_HEALTH_CYCLES_H
#define UBTOOLS_HEALTH_CYCLES_H

#include <stddef.h>
#include <stdint.h>

enum { NO_VERTEX = INT32_MAX };
enum colour { UNSEEN, ON_PATH, DONE };

struct step {
    uint32_t vertex;
    int cursor; /* starts at 0, and is the successor function's own */
};

struct walk {
    uint32_t (*successor)(void *context, struct step *step); /* NO_VERTEX after the last */
    void (*on_cycle)(void *context, const struct step *steps, size_t count);
    void *context;
    uint8_t *colours;   /* for each vertex */
    struct step *steps; /* room for all vertices */
};

static inline void walk_from(const struct walk *walk, uint32_t root)
{
    size_t depth = 0;
    for (uint32_t next = root; next != NO_VERTEX || depth;
         next = depth ? walk->successor(walk->context, &walk->steps[depth - 1]) : NO_VERTEX) {
        if (next == NO_VERTEX) {
            walk->colours[walk->steps[--depth].vertex] = DONE;
        } else if (walk->colours[next] == UNSEEN) {
            walk->colours[next] = ON_PATH;
            walk->steps[depth++] = (struct step){next};
        } else if (walk->colours[next] == ON_PATH && depth) {
            size_t first = depth - 1;
            while (first && walk->steps[first].vertex != next)
                first--;
            walk->on_cycle(walk->context, walk->steps + first, depth - first);
        }
    }
}

#endif
