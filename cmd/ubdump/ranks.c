#include "ubdump/ranks.h"

#include "common/cli.h"

/* One end of a flow, as the EIDs of its packets show it. */
struct flow_end {
    struct rank_end end;
    bool varies; /* NPUs share the flow's address, so only a packet's own EID tells */
};

struct flow_ends {
    struct flow_end source, destination;
};

struct ranks {
    struct ubt_names *names;
    GArray *flows; /* of struct flow_ends, by the flow's number */
    bool found_any;
};

struct ranks *ranks_load(const char *path)
{
    struct ubt_error error;
    struct ubt_names *names = ubt_names_load(path, &error);
    if (!names) {
        fail_with(&error);
        return NULL;
    }
    struct ranks *ranks = g_new0(struct ranks, 1);
    ranks->names = names;
    ranks->flows = g_array_new(false, true, sizeof(struct flow_ends));
    return ranks;
}

void ranks_free(struct ranks *ranks)
{
    if (!ranks)
        return;
    ubt_names_free(ranks->names);
    g_array_unref(ranks->flows);
    g_free(ranks);
}

static struct rank_end end_at(const struct ranks *ranks, const struct ubt_address *address)
{
    struct rank_end end = {0};
    end.known = ubt_find_rank(ranks->names, address, &end.rank);
    return end;
}

static void remember(struct flow_end *remembered, const struct rank_end *seen)
{
    struct ubt_rank_entry *rank = &remembered->end.rank;
    if (!remembered->end.known)
        remembered->end = *seen;
    else if (rank->rank != seen->rank.rank || rank->device_id != seen->rank.device_id)
        remembered->varies = true;
    else if (strcmp(rank->port, seen->rank.port) != 0)
        rank->port[0] = '\0';
}

static struct rank_end end_of_flow(const struct ranks *ranks, const struct flow_end *remembered,
                                   const struct ubt_address *address)
{
    return remembered->end.known && !remembered->varies ? remembered->end : end_at(ranks, address);
}

static struct rank_end end_of_packet(const struct ranks *ranks, const struct ubt_packet *packet,
                                     bool is_source, struct flow_end *remembered)
{
    const struct ubt_address *address = is_source ? &packet->source : &packet->destination;
    struct ubt_address eid = ubt_packet_eid(packet, is_source);
    if (!eid.family)
        return end_of_flow(ranks, remembered, address);
    struct rank_end end = end_at(ranks, &eid);
    if (!end.known)
        return end_at(ranks, address);
    remember(remembered, &end);
    return end;
}

void ranks_identify(struct ranks *ranks, struct ubt_pipeline_frame *frame)
{
    uint32_t number = frame->verdict.flow;
    struct flow_ends without_flow = {0};
    if (number >= ranks->flows->len)
        g_array_set_size(ranks->flows, number + 1);
    struct flow_ends *flow =
        number ? &g_array_index(ranks->flows, struct flow_ends, number) : &without_flow;
    /* A response belongs to the flow that it answers. */
    bool back = frame->packet.role > UBT_ROLE_DATA;
    struct rank_pair *ends = frame->extra;
    *ends = (struct rank_pair){
        .source =
            end_of_packet(ranks, &frame->packet, true, back ? &flow->destination : &flow->source),
        .destination =
            end_of_packet(ranks, &frame->packet, false, back ? &flow->source : &flow->destination),
    };
    ranks->found_any |= ends->source.known || ends->destination.known;
}

bool ranks_found_any(const struct ranks *ranks)
{
    return ranks->found_any;
}

struct rank_pair ends_of_flow(const struct ranks *ranks, const struct ubt_flow *flow)
{
    if (!ranks || flow->number >= ranks->flows->len)
        return (struct rank_pair){0};
    const struct flow_ends *seen = &g_array_index(ranks->flows, struct flow_ends, flow->number);
    return (struct rank_pair){.source = end_of_flow(ranks, &seen->source, &flow->source),
                              .destination =
                                  end_of_flow(ranks, &seen->destination, &flow->destination)};
}

void add_end(struct ubt_text *text, const struct rank_end *end, const struct ubt_address *address)
{
    if (!end->known) {
        ubt_text_address(text, address);
        return;
    }
    char buffer[UBT_RANK_TEXT];
    struct ubt_text name = UBT_TEXT(buffer);
    ubt_text_rank(&name, &end->rank);
    g_autofree char *safe = printable(buffer);
    ubt_text_add(text, safe);
    if (*end->rank.port) {
        ubt_text_add(text, ":");
        ubt_text_add(text, end->rank.port);
    }
}

const struct end_keys source_keys = {
    .name = "src_name", .rank = "src_rank", .npu = "src_npu", .port = "src_npu_port"};
const struct end_keys destination_keys = {
    .name = "dst_name", .rank = "dst_rank", .npu = "dst_npu", .port = "dst_npu_port"};

void describe_end(struct end_texts *texts, const struct rank_end *end)
{
    texts->name = texts->npu = texts->port = NULL;
    texts->rank = -1;
    if (!end->known)
        return;
    struct ubt_text name = UBT_TEXT(texts->name_buffer);
    struct ubt_text npu = UBT_TEXT(texts->npu_buffer);
    ubt_text_rank(&name, &end->rank);
    ubt_text_npu(&npu, &end->rank);
    texts->name = name.start;
    texts->npu = npu.start;
    texts->port = *end->rank.port ? end->rank.port : NULL;
    texts->rank = end->rank.rank;
}

static void put_end(json_object *object, const struct end_keys *keys, const struct rank_end *end)
{
    struct end_texts texts;
    describe_end(&texts, end);
    put_text(object, keys->name, texts.name);
    put_int_if(object, keys->rank, texts.rank >= 0, texts.rank);
    put_text(object, keys->npu, texts.npu);
    put_text(object, keys->port, texts.port);
}

void put_ends(json_object *object, const struct rank_pair *ends)
{
    put_end(object, &source_keys, &ends->source);
    put_end(object, &destination_keys, &ends->destination);
}
