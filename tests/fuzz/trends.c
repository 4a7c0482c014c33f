/* Input: a state's trends, after the mark of their format. Whatever is taken must take samples. */
#include "base/util.h"
#include "health/port_trends.h"
#include "support/fuzz.h"

static void go_on(struct trend *trend)
{
    for (int i = 1; i <= 6; i++) {
        add_sample(trend, &(struct trend_sample){.time_ns = trend->time_ns + NS_PER_S,
                                                 .value = 0.4F * (float)i,
                                                 .decline = 1});
        if (is_worsening(trend))
            time_of_reaching(trend, 4);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fabric_trends trends = {0};
    size_t mark_size;
    uint8_t *mark = pack_trends(&trends, &mark_size);
    uint8_t *bytes = mark ? realloc(mark, mark_size + size) : NULL;
    if (!bytes)
        abort();
    memcpy(bytes + mark_size, data, size);
    unpack_trends(&trends, bytes, mark_size + size);
    for (struct node_trends *node = table_first(&trends.nodes); node; node = table_next(node))
        for (uint32_t i = 0; i < node->port_count; i++)
            for (uint32_t k = 0; k < node->ports[i].count; k++)
                go_on(&node->ports[i].trends[k]);
    clear_trends(&trends);
    free(bytes);
    return 0;
}
