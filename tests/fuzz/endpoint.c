/* Input: a byte of options, then UDP payloads for an endpoint, each after a byte of length. Their
 * ICRCs are made good. */
#include "support/fuzz.h"

#include "transport/endpoint.h"

enum { MEMORY = 4096, RECEIVES = 2 };

static const struct ubt_address own = {{192, 0, 2, 1}, UBT_IPV4}, peer = {{192, 0, 2, 2}, UBT_IPV4};
static struct reading_head input;
static int64_t now;

static void head(struct wire *wire, struct ubt_builder *builder, struct outgoing *packet,
                 const struct route *route, bool compact)
{
    (void)wire, (void)packet, (void)compact;
    ubt_build_ip_udp(builder, &route->local, &route->peer, UBT_UDP_PORT);
}

static void send_packet(struct wire *wire, const struct outgoing *packet)
{
    (void)wire;
    if (!packet->length)
        abort();
}

static int receive(struct wire *wire, int64_t deadline, packet_taker *take, void *context)
{
    (void)wire;
    uint8_t bytes[512];
    struct ubt_builder builder;
    size_t wanted = *skip_bytes(&input, 1);
    size_t size = MIN(wanted, input.left);
    now = size ? now + 1 : MIN(deadline, now + NS_PER_S);
    ubt_build_begin(&builder, bytes, sizeof bytes);
    ubt_build_ip_udp(&builder, &peer, &own, UBT_UDP_PORT);
    ubt_build_bytes(&builder, skip_bytes(&input, size), size);
    builder.icrc = true;
    uint32_t length = (uint32_t)ubt_build_finish(&builder);
    take(context, &(struct ubt_frame){bytes, length, length, UBT_FORM_IP}, now);
    return 1;
}

static int64_t read_clock(struct wire *wire)
{
    (void)wire;
    return now;
}

static uint32_t path_mtu(struct wire *wire, const struct ubt_address *to, struct ubt_error *error)
{
    (void)wire, (void)to, (void)error;
    return 1024;
}

static void do_nothing(struct wire *wire)
{
    (void)wire;
}

static void on_ending(void *context, const struct ending *ending)
{
    (void)context, (void)ending;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const enum ubt_ta_opcode opcodes[] = {UBT_TA_READ, UBT_TA_WRITE_IMMEDIATE,
                                                 UBT_TA_FETCH_ADD, UBT_TA_SEND};
    static _Alignas(8) uint8_t memory[MEMORY], small[8], buffer[100];
    if (!size)
        return 0;
    struct wire wire = {head,       send_packet, do_nothing, receive,
                        read_clock, path_mtu,    do_nothing, .ack_delay_ns = 2,
                        20,         100,         50,         NS_PER_S,
                        8,          1 << 20};
    struct endpoint *endpoint =
        endpoint_new(&wire, &(struct endpoint_options){on_ending, NULL, true, true});
    struct inbox inbox = {RECEIVES};
    struct jetty jetty = {1, &inbox, .takes_datagrams = true};
    struct segment segment = {memory, MEMORY, .rights = MAY_READ | MAY_WRITE | MAY_ATOMIC};
    input = (struct reading_head){data + 1, size - 1};
    now = 1;
    add_jetty(endpoint, &jetty);
    expose_segment(endpoint, &segment);
    for (int i = 0; i < RECEIVES; i++)
        post_receive(&inbox, (struct receive){buffer, sizeof buffer});
    struct channel *channel = channel_new(
        endpoint,
        &(struct channel_options){
            UBT_RTP, {own, peer, 0, data[0] & 1}, &jetty, 0, 1, .mtu = 1024, data[0] & 2});
    for (size_t i = 0; i < COUNT_OF(opcodes); i++)
        post_request(
            channel,
            &(struct request){opcodes[i], i, i % 2 ? memory : small, i % 2 ? MEMORY : sizeof small},
            NULL);
    for (int64_t due; (due = endpoint_transmit(endpoint), input.left);)
        endpoint_receive(endpoint, due);
    endpoint_free(endpoint);
    free(inbox.ring);
    return 0;
}
