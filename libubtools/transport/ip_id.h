/*
 * The ICRC covers IPv4's ID. That is 0 in what we send, but segmentation offload counts it up from
 * there within each batch, and a socket does not tell its receiver. A CRC is linear, so an ID
 * changes the ICRC by a value that depends only on that ID and on the packet's length.
 */
#ifndef UBTOOLS_TRANSPORT_IP_ID_H
#define UBTOOLS_TRANSPORT_IP_ID_H

#include "transport/wire.h"

enum { IP_ID_BITS = 6, MOST_SEGMENTS = 1 << IP_ID_BITS };

/* What each bit of the ID changes, by length. Starts as all zero, and is filled in on demand. */
struct ip_id_table {
    uint32_t changes[PACKET_BYTES / 4 + 1][IP_ID_BITS];
};

/* What to XOR into the ICRC of an IP packet of `length` bytes when its ID goes from 0 to `id`. */
uint32_t icrc_change_by_id(struct ip_id_table *table, uint32_t length, unsigned id);
/* Whether a packet that was decoded with the ID 0 has the right ICRC for another ID of a batch. */
bool has_icrc_of_other_id(struct ip_id_table *table, const struct ubt_packet *packet);

#endif
