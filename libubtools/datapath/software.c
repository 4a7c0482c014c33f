/* The data path on our own endpoint. On soft-ub one endpoint plays every node. */
#include <ubtools/parse.h>

#include "base/buffer.h"
#include "base/names.h"
#include "base/util.h"
#include "datapath/device.h"
#include "transport/endpoint.h"

#include <math.h>

enum { MOST_ROUNDS = 4096 };

struct software_device {
    struct ubt_device base;
    struct wire *wire;
    struct endpoint *endpoint;
    struct endpoint_options options; /* which siblings inherit */
    struct buffer completions;
    size_t taken;
};

struct software_queue {
    struct ubt_queue base;
    struct inbox inbox;
    struct jetty jetty;
    struct segment segment;
    struct channel_options channel_options;
    struct channel *channel;
    struct {
        uint64_t base;
        uint32_t token_id, token;
    } peer;
};

static struct software_device *own(struct ubt_device *device)
{
    return (struct software_device *)device;
}

static struct software_queue *own_queue(struct ubt_queue *queue)
{
    return (struct software_queue *)queue;
}

static void on_ending(void *context, const struct ending *ending)
{
    buffer_add(&own(context)->completions, &ending->completion, sizeof ending->completion);
}

static int64_t now(struct ubt_device *base)
{
    return own(base)->wire->clock(own(base)->wire);
}

/* What has completed is handed over before anything is sent, so that an answer goes ahead of
 * acknowledgements. */
static int poll_device(struct ubt_device *base, struct ubt_completion *completions, int most,
                       int64_t deadline, struct ubt_error *error)
{
    struct software_device *device = own(base);
    struct buffer *waiting = &device->completions;
    if (device->taken == waiting->size) {
        device->taken = waiting->size = 0;
        int64_t due = endpoint_transmit(device->endpoint);
        /* Datagrams complete as they leave, which must not keep us from ever reading the socket. */
        if (waiting->size && !device->wire->native)
            endpoint_receive(device->endpoint, 0);
        for (int round = 0; !waiting->size && round < MOST_ROUNDS && !device->wire->error.code;
             round++) {
            int count = endpoint_receive(device->endpoint, MIN(due, deadline));
            if (waiting->size)
                break;
            due = endpoint_transmit(device->endpoint);
            if (count < 0 || now(base) >= deadline)
                break;
        }
    }
    base->facts.is_modelled = device->wire->is_modelled;
    base->facts.sharers = device->wire->sharers;
    if (device->wire->error.code || waiting->failed) {
        ubt_fail(error, device->wire->error.code, "%s", device->wire->error.message);
        device->wire->error.code = UBT_OK;
        return waiting->failed ? ubt_fail_memory(error) : -1;
    }
    size_t size = MIN(waiting->size - device->taken, (size_t)most * sizeof *completions);
    if (size)
        memcpy(completions, waiting->data + device->taken, size);
    device->taken += size;
    return (int)(size / sizeof *completions);
}

static int choose_mtu(struct wire *wire, const struct ubt_queue_options *options, uint32_t *mtu,
                      struct ubt_error *error)
{
    if (options->transport == UBT_CTP && !wire->native)
        return ubt_fail(error, UBT_ERR_UNSUPPORTED, "UB over Ethernet has no CTP");
    if (options->mtu && !is_mtu(options->mtu))
        return ubt_fail(error, UBT_ERR_INVALID, "UB's MTUs are 1024, 4096 and 8192 bytes");
    uint32_t most = wire->path_mtu(wire, &options->peer, error);
    if (!most)
        return -1;
    if (options->mtu > most)
        return ubt_fail(error, UBT_ERR_LIMIT,
                        "the path to %s is too small for an MTU of %u: it takes %u at most",
                        address_text(&options->peer).text, options->mtu, most);
    *mtu = options->mtu ? options->mtu : MIN(most, USUAL_MTU);
    return 0;
}

static struct ubt_queue *open_queue(struct ubt_device *base,
                                    const struct ubt_queue_options *options,
                                    struct ubt_queue_descriptor *descriptor,
                                    struct ubt_error *error)
{
    struct endpoint *endpoint = own(base)->endpoint;
    uint32_t mtu = 0;
    if (choose_mtu(own(base)->wire, options, &mtu, error) < 0)
        return NULL;
    struct software_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        ubt_fail_memory(error);
        return NULL;
    }
    descriptor->offload = options->offload && !own(base)->wire->native;
    if (descriptor->offload && begin_udp_offload(own(base)->wire, error) < 0) {
        free(queue);
        return NULL;
    }
    queue->base = (struct ubt_queue){base, *options};
    queue->base.options.offload = descriptor->offload;
    queue->inbox.depth = options->receive_depth;
    descriptor->address = own(base)->wire->native ? options->local : base->facts.address;
    descriptor->mtu = mtu;
    descriptor->size = options->exposed ? options->size : 0;
    /* The peer learns an address that says nothing of where the memory lies. */
    descriptor->base = (uint64_t)endpoint_random(endpoint) << 16;
    descriptor->token_id = endpoint_random(endpoint) % TOKEN_IDS;
    descriptor->token = endpoint_random(endpoint) | 1;
    descriptor->jetty_token =
        options->transport == UBT_DATAGRAM ? 0 : endpoint_random(endpoint) | 1;
    descriptor->channel = endpoint_random_id(endpoint) & UBT_PSN_MASK;
    descriptor->first_psn = endpoint_random(endpoint) & UBT_PSN_MASK;
    queue->jetty = (struct jetty){0,
                                  NULL,
                                  descriptor->jetty_token,
                                  descriptor->jetty_token,
                                  options->transport >= UBT_UTP,
                                  .owner = options->owner};
    add_jetty(endpoint, &queue->jetty);
    descriptor->jetty = queue->jetty.id;
    queue->segment = (struct segment){options->memory,
                                      descriptor->size,
                                      descriptor->base,
                                      descriptor->token_id,
                                      descriptor->token,
                                      true,
                                      MAY_READ | MAY_WRITE | MAY_ATOMIC};
    queue->channel_options =
        (struct channel_options){options->transport,
                                 {descriptor->address, .flow = options->flow, options->spray},
                                 &queue->jetty,
                                 descriptor->channel,
                                 .first_psn = descriptor->first_psn,
                                 .mtu = mtu,
                                 options->go_back_n};
    return &queue->base;
}

static int connect_queue(struct ubt_queue *base, const struct ubt_queue_descriptor *peer,
                         struct ubt_error *error)
{
    struct software_queue *queue = own_queue(base);
    struct endpoint *endpoint = own(base->device)->endpoint;
    struct channel_options *options = &queue->channel_options;
    /* Whoever gave the descriptor must not be able to turn our packets on a third party. */
    if (queue->channel || !ubt_address_equal(&peer->address, &base->options.peer) ||
        (peer->mtu && !is_mtu(peer->mtu)))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "the peer's endpoint is not at %s, or is of another kind; NAT breaks UB",
                        address_text(&base->options.peer).text);
    options->route.peer = peer->address;
    options->route.offload = base->options.offload && peer->offload;
    options->peer_tpn = peer->channel & UBT_PSN_MASK;
    options->peer_first_psn = peer->first_psn;
    options->peer_jetty = peer->jetty;
    options->peer_token = peer->jetty_token;
    options->mtu = peer->mtu ? MIN(options->mtu, peer->mtu) : options->mtu;
    if (!(queue->channel = channel_new(endpoint, options)))
        return ubt_fail_memory(error);
    queue->peer.base = peer->base;
    queue->peer.token_id = peer->token_id;
    queue->peer.token = peer->token;
    queue->jetty.only = queue->segment.only = queue->channel;
    queue->jetty.inbox = &queue->inbox;
    if (base->options.exposed)
        expose_segment(endpoint, &queue->segment);
    return 0;
}

static void redirect(struct ubt_queue *base, const struct ubt_address *local,
                     const struct ubt_address *peer, uint32_t flow)
{
    channel_reroute(own_queue(base)->channel,
                    &(struct route){.local = *local, .peer = *peer, .flow = flow});
}

static void close_queue(struct ubt_queue *base)
{
    struct software_queue *queue = own_queue(base);
    struct software_device *device = own(base->device);
    size_t kept = device->taken;
    for (size_t at = kept; at < device->completions.size; at += sizeof(struct ubt_completion)) {
        struct ubt_completion completion;
        memcpy(&completion, device->completions.data + at, sizeof completion);
        memcpy(device->completions.data + kept, &completion, sizeof completion);
        kept += completion.owner == base->options.owner ? 0 : sizeof completion;
    }
    device->completions.size = kept;
    withdraw_segment(device->endpoint, &queue->segment);
    channel_free(queue->channel);
    remove_jetty(device->endpoint, &queue->jetty);
    if (base->options.offload)
        end_udp_offload(device->wire);
    free(queue->inbox.ring);
    free(queue);
}

static int post(struct ubt_queue *base, const struct ubt_work *work, struct ubt_error *error)
{
    static const enum ubt_ta_opcode opcodes[][2] = {{UBT_TA_WRITE, UBT_TA_WRITE_IMMEDIATE},
                                                    {UBT_TA_READ, UBT_TA_READ},
                                                    {UBT_TA_SEND, UBT_TA_SEND_IMMEDIATE},
                                                    {UBT_TA_FETCH_ADD, UBT_TA_FETCH_ADD}};
    struct software_queue *queue = own_queue(base);
    if (!queue->channel)
        return ubt_fail(error, UBT_ERR_INVALID, "the queue is not connected");
    return post_request(queue->channel,
                        &(struct request){opcodes[work->op][work->has_immediate],
                                          work->id,
                                          base->options.memory + work->local,
                                          work->length,
                                          queue->peer.base + work->remote,
                                          queue->peer.token_id,
                                          queue->peer.token,
                                          {work->immediate},
                                          work->quiet},
                        error);
}

static int add_receive(struct ubt_queue *base, uint64_t id, size_t offset, uint32_t length,
                       struct ubt_error *error)
{
    return post_receive(&own_queue(base)->inbox,
                        (struct receive){base->options.memory + offset, length, id})
               ? 0
               : ubt_fail(error, UBT_ERR_LIMIT, "the receive queue is full");
}

static uint64_t retransmitted(const struct ubt_queue *base)
{
    const struct channel *channel = ((const struct software_queue *)base)->channel;
    return channel ? channel_retransmitted(channel) : 0;
}

static void close_device(struct ubt_device *base)
{
    endpoint_free(own(base)->endpoint);
    free(own(base)->completions.data);
    free(base);
}

static struct wire *open_wire(const struct ubt_device_options *options, struct ubt_error *error)
{
    struct ubt_address local = {0};
    if (options->fabric)
        return open_soft_wire(options->fabric, error);
    struct ubt_source_name name = ubt_parse_source_name(options->name);
    bool has_address = name.argument && ubt_parse_address(name.argument, &local) &&
                       (local.family == UBT_IPV4 || local.family == UBT_IPV6);
    if (name.kind != UBT_SOURCE_UBOE || (name.argument ? !has_address : !options->toward)) {
        ubt_fail(error, UBT_ERR_INVALID, "'%s': expected uboe:IP, with an address of this host",
                 options->name);
        return NULL;
    }
    struct wire *wire =
        open_udp_wire(local, options->toward, options->port, options->sleeps, error);
    if (wire && options->answers_echo && lend_udp_port(wire, error) < 0) {
        wire->close(wire);
        return NULL;
    }
    return wire;
}

static struct ubt_device *open_sibling(struct ubt_device *base, unsigned most,
                                       struct ubt_error *error);

/* Takes over the wire, which is NULL if it could not be opened. */
static struct ubt_device *new_device(struct wire *wire, struct endpoint_options options,
                                     struct ubt_error *error)
{
    static const struct device_ops ops = {.close = close_device,
                                          .now = now,
                                          .poll = poll_device,
                                          .open_queue = open_queue,
                                          .connect = connect_queue,
                                          .close_queue = close_queue,
                                          .post = post,
                                          .post_receive = add_receive,
                                          .retransmitted = retransmitted,
                                          .redirect = redirect,
                                          .open_sibling = open_sibling};
    if (!wire)
        return NULL;
    struct software_device *device = calloc(1, sizeof *device);
    options.on_ending = on_ending;
    options.context = device;
    struct endpoint *endpoint = endpoint_new(wire, &options);
    if (!device || !endpoint) {
        endpoint_free(endpoint);
        free(device);
        ubt_fail_memory(error);
        return NULL;
    }
    device->wire = wire;
    device->endpoint = endpoint;
    device->options = options;
    device->base.ops = &ops;
    device->base.facts = (struct ubt_device_facts){
        .name = "UBoE",
        .address = wire->address,
        .simulated = wire->native,
        .counts_retransmissions = true,
        .line_rate = NAN,
        .datapath = wire->native ? UBT_DATAPATH_FABRIC : UBT_DATAPATH_UDP,
        .has_transport = {[UBT_RTP] = true, [UBT_CTP] = wire->native, [UBT_UTP] = true},
        .has_mode = {[UBT_RM] = true, [UBT_RC] = true, [UBT_UM] = true}};
    if (wire->native)
        snprintf(device->base.facts.name, sizeof device->base.facts.name, "soft-ub");
    return &device->base;
}

static struct ubt_device *open_sibling(struct ubt_device *base, unsigned most,
                                       struct ubt_error *error)
{
    if (own(base)->wire->native) {
        ubt_fail(error, UBT_ERR_UNSUPPORTED, "soft-ub has one clock, and so one thread");
        return NULL;
    }
    return new_device(open_udp_sibling(own(base)->wire, MIN(most, MOST_SIBLINGS), error),
                      own(base)->options, error);
}

struct ubt_device *open_software_device(const struct ubt_device_options *options,
                                        struct ubt_error *error)
{
    struct endpoint_options endpoint_options = {.answers_echo = options->answers_echo,
                                                .challenges_peers = options->challenges_peers,
                                                .packet_memory = options->packet_memory};
    return new_device(open_wire(options, error), endpoint_options, error);
}
