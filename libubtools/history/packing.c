/* Numbers take seven bits a byte, lowest first. Values go by their numbers in the table. */
#include "history/packing.h"

#include "base/util.h"
#include "fabric/building.h"
#include "fabric/values.h"

#include <stdlib.h>

enum { MORE = 0x80, LONGEST_NUMBER = 10, END_OF_VALUES = 0 };
enum { BOUNDARY = 1, PEER_PLANNED = 2, DUPLICATED = 1 };
/* In a value's tag, so that one can be passed over whose row is not known. */
enum form { AS_COUNT, AS_REAL, AS_TEXT, AS_TIMES, FORMS };

static bool make_room(struct packer *packer, size_t size)
{
    if (packer->size + size <= packer->room)
        return true;
    size_t room = 2 * (packer->size + size);
    uint8_t *bytes = realloc(packer->bytes, room);
    if (!bytes) {
        packer->failed = true;
        return false;
    }
    packer->bytes = bytes;
    packer->room = room;
    return true;
}

static inline void pack_number(struct packer *packer, uint64_t number)
{
    if (!make_room(packer, LONGEST_NUMBER))
        return;
    uint8_t *at = packer->bytes + packer->size;
    for (; number >= MORE; number >>= 7)
        *at++ = (uint8_t)(number | MORE);
    *at++ = (uint8_t)number;
    packer->size = (size_t)(at - packer->bytes);
}

static void pack_text(struct packer *packer, const char *text)
{
    size_t size = strlen(text) + 1;
    if (!make_room(packer, size))
        return;
    memcpy(packer->bytes + packer->size, text, size);
    packer->size += size;
}

static void pack_values(struct packer *packer, const struct ubt_values *values)
{
    const struct ubt_measurement *row;
    EACH_KNOWN(row, values) {
        uint64_t tag = (uint64_t)row->id * FORMS;
        if (row->kind == UBT_KIND_TEXT) {
            pack_number(packer, tag + AS_TEXT);
            pack_text(packer, ubt_string(values, row->id));
        } else if (row->kind == UBT_KIND_TIMES) {
            const int64_t *times;
            size_t count = ubt_times(values, row->id, &times);
            pack_number(packer, tag + AS_TIMES);
            pack_number(packer, count);
            for (size_t i = 0; i < count; i++)
                pack_number(packer, (uint64_t)times[i]);
        } else if (row->is_signed || row->decimals) {
            double real = ubt_real(values, row->id);
            uint64_t bits;
            memcpy(&bits, &real, sizeof bits);
            pack_number(packer, tag + AS_REAL);
            pack_number(packer, bits);
        } else {
            pack_number(packer, tag + AS_COUNT);
            pack_number(packer, ubt_count(values, row->id));
        }
    }
    pack_number(packer, END_OF_VALUES);
}

void pack_node(struct packer *packer, const struct ubt_node *node, const struct ubt_node *before,
               const int64_t *node_ids)
{
    packer->size = 0;
    pack_number(packer, node->presence);
    pack_number(packer, node->duplicated ? DUPLICATED : 0);
    pack_values(packer, &node->values);
    pack_number(packer, node->port_count);
    for (uint32_t i = 0; i < node->port_count; i++) {
        const struct ubt_port *port = &node->ports[i];
        const struct ubt_reading *reading = &port->latest;
        if (!ubt_has_any(&reading->values) && before && i < before->port_count)
            reading = &before->ports[i].latest;
        pack_number(packer, port->state);
        pack_number(packer, port->kind);
        pack_number(packer,
                    (port->boundary ? BOUNDARY : 0U) | (port->peer_planned ? PEER_PLANNED : 0U));
        pack_number(packer, port->peer ? (uint64_t)node_ids[port->peer->index] : 0);
        pack_number(packer, port->peer_port);
        pack_values(packer, &port->values);
        pack_number(packer, (uint64_t)reading->time_ns);
        pack_values(packer, &reading->values);
    }
}

/* After a failure it gives zeros. */
struct unpacker {
    const uint8_t *at, *end;
    bool failed;
};

static inline uint64_t unpack_number(struct unpacker *unpacker, uint64_t most)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && unpacker->at < unpacker->end; shift += 7) {
        uint8_t byte = *unpacker->at++;
        number |= (uint64_t)(byte & ~MORE) << shift;
        if (byte < MORE && number <= most)
            return number;
        if (byte < MORE)
            break;
    }
    unpacker->at = unpacker->end;
    unpacker->failed = true;
    return 0;
}

static const char *unpack_text(struct unpacker *unpacker)
{
    const char *text = (const char *)unpacker->at;
    const uint8_t *zero = memchr(unpacker->at, 0, (size_t)(unpacker->end - unpacker->at));
    unpacker->at = zero ? zero + 1 : unpacker->end;
    return zero ? text : NULL;
}

static void unpack_values(struct unpacker *unpacker, struct ubt_values *values)
{
    for (uint64_t tag; (tag = unpack_number(unpacker, UINT8_MAX * FORMS + AS_TIMES));) {
        enum ubt_measurement_id id = (enum ubt_measurement_id)(tag / FORMS);
        if (tag % FORMS == AS_COUNT) {
            ubt_set_count(values, id, unpack_number(unpacker, UINT64_MAX));
        } else if (tag % FORMS == AS_REAL) {
            uint64_t bits = unpack_number(unpacker, UINT64_MAX);
            double real;
            memcpy(&real, &bits, sizeof real);
            ubt_set_real(values, id, real);
        } else if (tag % FORMS == AS_TEXT) {
            ubt_set_string(values, id, unpack_text(unpacker));
        } else {
            for (uint64_t left = unpack_number(unpacker, UBT_MOST_TIMES); left; left--)
                ubt_add_time(values, id, (int64_t)unpack_number(unpacker, INT64_MAX));
        }
    }
}

bool unpack_node(struct ubt_fabric *fabric, struct ubt_node *node, const uint8_t *bytes,
                 size_t size, node_finder *find_node, void *data)
{
    if (!size)
        return false;
    struct unpacker from = {.at = bytes, .end = bytes + size};
    node->presence = (enum ubt_presence)unpack_number(&from, UBT_OBSERVED);
    node->duplicated = unpack_number(&from, UINT8_MAX) & DUPLICATED;
    unpack_values(&from, &node->values);
    uint64_t port_count = unpack_number(&from, UBT_MAX_NODE_PORTS);
    if (port_count && !fabric_need_port(fabric, node, port_count - 1, NULL))
        return false;
    for (uint64_t i = 0; i < port_count && !from.failed; i++) {
        struct ubt_port *port = &node->ports[i];
        port->state = (uint8_t)unpack_number(&from, UBT_PORT_UP);
        port->kind = (uint8_t)unpack_number(&from, UBT_PORT_SUM);
        uint64_t flags = unpack_number(&from, UINT8_MAX);
        int64_t peer_id = (int64_t)unpack_number(&from, INT64_MAX);
        port->boundary = flags & BOUNDARY;
        port->peer_planned = flags & PEER_PLANNED;
        port->peer = peer_id ? find_node(peer_id, data) : NULL;
        port->peer_port = (uint16_t)unpack_number(&from, UINT16_MAX);
        unpack_values(&from, &port->values);
        port->latest.time_ns = (int64_t)unpack_number(&from, UINT64_MAX);
        unpack_values(&from, &port->latest.values);
    }
    return !from.failed;
}
