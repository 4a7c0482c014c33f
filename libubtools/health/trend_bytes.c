/*
 * Trends as bytes, for a state file: a mark of the format, then each node's head and key, each of
 * its ports' marks and shapes, and their trends. It is in the host's byte order.
 */
#include "health/port_trends.h"

#include <math.h>
#include <stdlib.h>

#define TREND_FORMAT UINT32_C(0x54524e01)
#define CALM_SIZE offsetof(struct trend, excursion)
#define LATEST_TIME_NS (INT64_MAX / 2)

_Static_assert(sizeof(struct trend) == 120 && sizeof(struct port_marks) == 40,
               "another layout needs another TREND_FORMAT");

struct node_head {
    int64_t seen_ns;
    uint32_t port_count, key_length;
};

/* Most trends are calm, and are written without their excursion. */
struct port_shape {
    uint8_t count;
    uint8_t with_excursion; /* a bit for each trend */
};

/* With `bytes` NULL it only measures. */
struct packing {
    uint8_t *bytes;
    size_t size;
};

static void pack(struct packing *packing, const void *part, size_t size)
{
    if (packing->bytes)
        memcpy(packing->bytes + packing->size, part, size);
    packing->size += size;
}

static void pack_port(struct packing *packing, const struct port_trends *port)
{
    struct port_shape shape = {.count = (uint8_t)port->count};
    for (uint32_t i = 0; i < port->count; i++)
        shape.with_excursion |= (uint8_t)(!is_calm(&port->trends[i]) << i);
    pack(packing, &port->marks, sizeof port->marks);
    pack(packing, &shape, sizeof shape);
    for (uint32_t i = 0; i < port->count; i++)
        pack(packing, &port->trends[i],
             is_calm(&port->trends[i]) ? CALM_SIZE : sizeof(struct trend));
}

static void pack_nodes(struct packing *packing, const struct fabric_trends *trends)
{
    pack(packing, &(uint32_t){TREND_FORMAT}, sizeof(uint32_t));
    for (const struct node_trends *node = table_first(&trends->nodes); node;
         node = table_next(node)) {
        struct node_head head = {.seen_ns = node->seen_ns,
                                 .port_count = node->port_count,
                                 .key_length = (uint32_t)strlen(node->key)};
        pack(packing, &head, sizeof head);
        pack(packing, node->key, head.key_length);
        for (uint32_t i = 0; i < node->port_count; i++)
            pack_port(packing, &node->ports[i]);
    }
}

void *pack_trends(const struct fabric_trends *trends, size_t *size)
{
    struct packing measured = {0};
    pack_nodes(&measured, trends);
    struct packing packing = {.bytes = malloc(measured.size)};
    if (packing.bytes)
        pack_nodes(&packing, trends);
    *size = packing.size;
    return packing.bytes;
}

struct unpacking {
    const uint8_t *bytes;
    size_t left;
};

static bool unpack(struct unpacking *unpacking, void *part, size_t size)
{
    if (size > unpacking->left)
        return false;
    memcpy(part, unpacking->bytes, size);
    unpacking->bytes += size;
    unpacking->left -= size;
    return true;
}

static bool is_time(int64_t time_ns)
{
    return time_ns >= 0 && time_ns < LATEST_TIME_NS;
}

static bool is_sound(const struct trend *trend)
{
    const struct excursion *excursion = &trend->excursion;
    double sum = (double)trend->latest + trend->previous + trend->smooth + trend->noise +
                 trend->level + excursion->seconds + excursion->mean_time + excursion->mean_value +
                 excursion->time_squares + excursion->value_squares + excursion->products +
                 excursion->stair + excursion->climbed + excursion->peak;
    return isfinite(sum) && trend->level_seconds >= 0 && trend->level_seconds < 4e9 &&
           is_time(trend->time_ns) && is_time(excursion->start_ns) && is_time(excursion->peak_ns) &&
           is_time(excursion->began_ns);
}

static bool unpack_port(struct unpacking *unpacking, struct port_trends *port)
{
    struct port_shape shape;
    if (!unpack(unpacking, &port->marks, sizeof port->marks) ||
        !unpack(unpacking, &shape, sizeof shape) || shape.count > INDICATORS ||
        !is_time(port->marks.counted_ns))
        return false;
    if (shape.count && !add_trend(port, shape.count - 1))
        return false;
    for (uint32_t i = 0; i < shape.count; i++) {
        size_t size = shape.with_excursion >> i & 1 ? sizeof(struct trend) : CALM_SIZE;
        if (!unpack(unpacking, &port->trends[i], size) || !is_sound(&port->trends[i]))
            return false;
    }
    return true;
}

static bool unpack_node(struct unpacking *unpacking, struct fabric_trends *trends)
{
    struct node_head head;
    char key[UBT_MAX_NAME + 1] = "";
    if (!unpack(unpacking, &head, sizeof head) || head.key_length > UBT_MAX_NAME ||
        head.port_count > UBT_MAX_NODE_PORTS || !unpack(unpacking, key, head.key_length))
        return false;
    struct node_trends *node = add_node_trends(trends, key, head.port_count);
    if (!node)
        return false;
    node->seen_ns = head.seen_ns;
    for (uint32_t i = 0; i < head.port_count; i++)
        if (!unpack_port(unpacking, &node->ports[i]))
            return false;
    return true;
}

void unpack_trends(struct fabric_trends *trends, const void *bytes, size_t size)
{
    struct unpacking unpacking = {.bytes = bytes, .left = size};
    uint32_t format;
    bool is_whole = unpack(&unpacking, &format, sizeof format) && format == TREND_FORMAT;
    while (is_whole && unpacking.left)
        is_whole = unpack_node(&unpacking, trends);
    if (!is_whole)
        clear_trends(trends);
}
