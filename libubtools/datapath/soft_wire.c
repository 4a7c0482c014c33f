/* soft-ub as a wire. Its clock moves only while we wait for packets. */
#include "base/util.h"
#include "datapath/device.h"
#include "source/soft_link.h"
#include "transport/wire.h"

enum {
    ENDPOINT_NS = 250, /* from software to the wire */
    /* Links are lossless, and this stands in for the credit that would hold a sender back. */
    MOST_ON_THE_WAY = 512,
    /* With many packets on the way, those within a short time are fetched together. */
    CROWD = 64,
    CROWD_GRACE_NS = 250,
};

struct soft_wire {
    struct wire base;
    struct soft_link *link;
    struct buffer outgoing;
    int64_t now;
    uint64_t on_the_way;
};

static struct soft_wire *own(struct wire *wire)
{
    return (struct soft_wire *)wire;
}

static void head(struct wire *base, struct ubt_builder *builder, struct outgoing *packet,
                 const struct route *route, bool compact)
{
    (void)base;
    (void)packet;
    uint8_t *lph = ubt_build_header(builder, UBT_HDR_lph);
    ubt_set(lph, UBT_lph_cfg, UBT_CFG_CNA24);
    ubt_set(lph, UBT_lph_rt, UBT_RT_SHORTEST | (route->spray ? UBT_RT_PER_PACKET : 0U));
    uint8_t *nth = ubt_build_header(builder, UBT_HDR_nth24);
    ubt_set(nth, UBT_nth24_scna, (uint64_t)ubt_cna_of(&route->local));
    ubt_set(nth, UBT_nth24_dcna, (uint64_t)ubt_cna_of(&route->peer));
    ubt_set(nth, UBT_nth24_lbf, route->flow);
    ubt_set(nth, UBT_nth24_nlp, compact ? UBT_NTH_CTPH : UBT_NTH_RTPH);
    ubt_set(nth + UBT_PLACE_BYTE(UBT_nth24_cci), UBT_cci_fecn_mode, UBT_CCI_FECN);
    ubt_set(nth + UBT_PLACE_BYTE(UBT_nth24_cci), UBT_cci_fecn_fecn, UBT_FECN_NONE);
}

static void send_packet(struct wire *base, const struct outgoing *packet)
{
    struct soft_wire *wire = own(base);
    buffer_add(&wire->outgoing, &(struct soft_packet){wire->now + ENDPOINT_NS, packet->length},
               sizeof(struct soft_packet));
    buffer_add(&wire->outgoing, packet->bytes, packet->length);
    base->is_full = ++wire->on_the_way >= MOST_ON_THE_WAY;
}

static void flush(struct wire *base)
{
    (void)base;
}

/* As many whole packets as one request may hold. */
static size_t load_request(struct soft_wire *wire, struct buffer *request, size_t from)
{
    struct reading_head rest = {wire->outgoing.data + from, wire->outgoing.size - from};
    size_t size = 0;
    for (struct soft_packet header; size < LARGEST_REQUEST / 2 &&
                                    take_bytes(&rest, &header, sizeof header) &&
                                    skip_bytes(&rest, header.length);)
        size += sizeof header + header.length;
    buffer_add(request, wire->outgoing.data + from, size);
    return size;
}

static int receive(struct wire *base, int64_t deadline, packet_taker *take, void *context)
{
    struct soft_wire *wire = own(base);
    struct reading_head reply;
    struct soft_run run;
    for (size_t sent = 0, first = 1; first || sent < wire->outgoing.size; first = 0) {
        struct buffer *request = link_begin(wire->link);
        size_t place = request->size;
        buffer_add(request, &(struct soft_run){0}, sizeof run);
        sent += wire->outgoing.size ? load_request(wire, request, sent) : 0;
        run = (struct soft_run){sent < wire->outgoing.size ? 0 : MAX(deadline, wire->now + 1),
                                wire->on_the_way > CROWD ? CROWD_GRACE_NS : 0};
        if (!request->failed)
            memcpy(request->data + place, &run, sizeof run);
        if (link_call(wire->link, SOFT_PACKETS, &reply, &base->error) < 0 ||
            !take_bytes(&reply, &run, sizeof run))
            return -1;
    }
    wire->outgoing.size = 0;
    wire->on_the_way = run.on_the_way;
    base->is_modelled |= run.is_modelled;
    base->sharers = run.sharers;
    base->is_full = wire->on_the_way >= MOST_ON_THE_WAY;
    int count = 0;
    const uint8_t *bytes;
    for (struct soft_packet header;
         take_bytes(&reply, &header, sizeof header) && (bytes = skip_bytes(&reply, header.length));
         count++) {
        wire->now = MAX(wire->now, header.time_ns);
        take(context, &(struct ubt_frame){bytes, header.length, header.length, UBT_FORM_PACKET},
             wire->now);
    }
    wire->now = MAX(wire->now, run.until_ns);
    return count;
}

static int64_t read_clock(struct wire *base)
{
    return own(base)->now;
}

static uint32_t path_mtu(struct wire *base, const struct ubt_address *peer, struct ubt_error *error)
{
    (void)base;
    if (ubt_cna_of(peer) > 0)
        return LARGEST_MTU;
    ubt_fail(error, UBT_ERR_INVALID, "a node of soft-ub is given by its CNA");
    return 0;
}

static void close_wire(struct wire *base)
{
    free(own(base)->outgoing.data);
    free(base);
}

static void ignore(void *context, const struct ubt_frame *frame, int64_t now)
{
    (void)now;
    (void)context;
    (void)frame;
}

struct wire *open_soft_wire(struct ubt_source *source, struct ubt_error *error)
{
    struct soft_link *link = link_of(source, error);
    struct soft_wire *wire = link ? calloc(1, sizeof *wire) : NULL;
    if (!wire) {
        if (link)
            ubt_fail_memory(error);
        return NULL;
    }
    wire->link = link;
    wire->base = (struct wire){head,
                               send_packet,
                               flush,
                               receive,
                               read_clock,
                               path_mtu,
                               close_wire,
                               true,
                               .fd = -1,
                               .ack_delay_ns = 2 * NS_PER_US,
                               .least_timeout_ns = 8 * NS_PER_US,
                               .calm_timeout_ns = 500 * NS_PER_US,
                               .queueing_ns = 8 * NS_PER_US,
                               .patience_ns = 60 * NS_PER_S,
                               .least_window = 32,
                               .window_bytes = 16 << 20};
    if (receive(&wire->base, 0, ignore, NULL) >= 0)
        return &wire->base;
    ubt_fail(error, wire->base.error.code, "%s", wire->base.error.message);
    close_wire(&wire->base);
    return NULL;
}
