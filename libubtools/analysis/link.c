/* One link's negotiation, credit, acknowledgements, retries and width (4.2 to 4.7). */
#include "analysis/state.h"

enum { SET_BLOCKS = 32, LANE_ANSWER_NS = 24000000 };

/* The state of one end as a sender. */
struct end {
    uint8_t init[UBT_SIZE_dllcb_init];
    bool has_init;
    bool granted; /* its initial credit is complete */
    int64_t balance[UBT_VL_COUNT];
    int64_t cost[UBT_VL_COUNT];                                   /* of its latest packet */
    int64_t short_since[UBT_VL_COUNT], empty_since[UBT_VL_COUNT]; /* negative if not */
    uint64_t short_frame[UBT_VL_COUNT];
    int64_t unacked_flits;
    uint32_t flits_to_replay;
    uint32_t set_blocks; /* of the retry set in progress */
    uint8_t previous_block;
    uint32_t retrains;
    uint8_t width_request[UBT_SIZE_dllcb_lane_manage];
    uint64_t width_frame; /* 0 if no request is open */
    int64_t width_ns;
};

struct link {
    struct ubt_link_report report;
    struct end ends[UBT_NO_DIRECTION + 1];
    bool carried_packets;
    uint64_t first_control;
};

static enum ubt_direction opposite(enum ubt_direction direction)
{
    return direction == UBT_NO_DIRECTION ? direction : !direction;
}

static uint32_t subject(enum ubt_direction direction, unsigned vl)
{
    return direction * UBT_VL_COUNT + vl;
}

/* The smallest that both ends offer. */
static unsigned agree(const struct link *link, unsigned place, unsigned otherwise)
{
    uint32_t common = ubt_get32(link->ends[0].init, place) & ubt_get32(link->ends[1].init, place);
    return common ? common & -common : otherwise;
}

/* The Init block spreads each list of sixteen grains over two flits. */
static unsigned grain_place(unsigned vl, unsigned vl0, unsigned split, unsigned first_after)
{
    return vl < split ? vl0 - UBT_PLACE(8 * vl, 0U) : first_after - UBT_PLACE(8 * (vl - split), 0U);
}

static void negotiate(struct link *link)
{
    struct ubt_link_report *report = &link->report;
    const uint8_t *near = link->ends[0].init;
    const uint8_t *far = link->ends[1].init;
    report->negotiated = true;
    report->version =
        MIN(ubt_get32(near, UBT_dllcb_init_feature_id), ubt_get32(far, UBT_dllcb_init_feature_id));
    report->cell_flits = agree(link, UBT_dllcb_init_flow_ctrl_size, 8);
    report->data_ack_flits = agree(link, UBT_dllcb_init_data_ack_grain_size, 32);
    report->control_ack_flits = agree(link, UBT_dllcb_init_ctrl_ack_grain_size, 1);
    report->vl_count = (unsigned)__builtin_ctz(
        ~(ubt_get32(near, UBT_dllcb_init_vl_enable) & ubt_get32(far, UBT_dllcb_init_vl_enable)));
    for (unsigned vl = 0; vl < UBT_VL_COUNT; vl++) {
        report->data_credit_cells[vl] =
            agree(link,
                  grain_place(vl, UBT_dllcb_init_data_credit_grain_size_vl0, 12,
                              UBT_dllcb_init_data_credit_grain_size_vl12),
                  4);
        report->control_credit_cells[vl] =
            agree(link,
                  grain_place(vl, UBT_dllcb_init_ctrl_credit_grain_size_vl0, 14,
                              UBT_dllcb_init_ctrl_credit_grain_size_vl14),
                  1);
    }
}

static bool shares_credit(const struct link *link, enum ubt_direction sender)
{
    return ubt_get(link->ends[!sender].init, UBT_dllcb_init_rxbuf_vl_share);
}

/* What the sender may spend on a VL, and what it was granted. */
static int64_t credit_of(const struct link *link, enum ubt_direction sender, unsigned vl,
                         int64_t *initial)
{
    int64_t balance = *initial = 0;
    bool shared = shares_credit(link, sender);
    for (unsigned i = shared ? 0 : vl; i < (shared ? UBT_VL_COUNT : vl + 1); i++) {
        balance += link->ends[sender].balance[i];
        *initial += link->report.sides[sender].vls[i].initial;
    }
    return balance;
}

/* Ends the spells without credit that a balance of `cells` ends. */
static void end_waits(struct ubt_analysis *analysis, enum ubt_direction sender, unsigned vl,
                      int64_t cells)
{
    struct end *end = &analysis->link->ends[sender];
    struct ubt_lane_credit *lane = &analysis->link->report.sides[sender].vls[vl];
    if (cells > 0 && end->empty_since[vl] >= 0) {
        lane->without_ns =
            MIN(lane->without_ns + since(analysis, end->empty_since[vl]), UBT_LATEST_TIME);
        end->empty_since[vl] = -1;
    }
    if (cells >= end->cost[vl] && end->short_since[vl] >= 0) {
        int64_t ns = since(analysis, end->short_since[vl]);
        lane->short_ns = MIN(lane->short_ns + ns, UBT_LATEST_TIME);
        SIGN(analysis, starved, .subject = subject(sender, vl), .frame = end->short_frame[vl],
             .ns = ns);
        end->short_since[vl] = -1;
    }
}

static void end_all_waits(struct ubt_analysis *analysis)
{
    for (enum ubt_direction sender = UBT_SENT; sender <= UBT_RECEIVED; sender++)
        for (unsigned vl = 0; vl < UBT_VL_COUNT && analysis->link->ends[sender].granted; vl++)
            end_waits(analysis, sender, vl, INT64_MAX);
}

static void break_rule(struct ubt_analysis *analysis, enum finding_kind kind, uint32_t about)
{
    mark(analysis, UBT_MARK_link_fault);
    add_sign(analysis, &(struct sign){kind, .subject = about});
}

static void return_credit(struct ubt_analysis *analysis, enum ubt_direction sender, unsigned vl,
                          unsigned grains, unsigned cells_each)
{
    struct link *link = analysis->link;
    link->report.sides[sender].vls[vl].grains_returned += grains;
    if (!link->ends[sender].granted || !grains)
        return;
    int64_t initial;
    link->ends[sender].balance[vl] += grains * cells_each;
    int64_t balance = credit_of(link, sender, vl, &initial);
    if (balance > initial) {
        break_rule(analysis, FOUND_overreturned, subject(sender, vl));
        link->ends[sender].balance[vl] -= balance - initial;
    }
    bool shared = shares_credit(link, sender);
    for (unsigned i = shared ? 0 : vl; i < (shared ? UBT_VL_COUNT : vl + 1); i++)
        end_waits(analysis, sender, i, balance);
}

static void spend_credit(struct ubt_analysis *analysis, enum ubt_direction sender, unsigned vl,
                         unsigned flits)
{
    struct link *link = analysis->link;
    struct end *end = &link->ends[sender];
    int64_t initial;
    end_waits(analysis, sender, vl, INT64_MAX);
    end->cost[vl] = howmany(flits, link->report.cell_flits);
    end->balance[vl] -= end->cost[vl];
    int64_t balance = credit_of(link, sender, vl, &initial);
    if (balance < 0) {
        break_rule(analysis, FOUND_overspent, subject(sender, vl));
        end->balance[vl] -= balance;
        balance = 0;
    }
    struct ubt_lane_credit *lane = &link->report.sides[sender].vls[vl];
    lane->lowest = MIN(lane->lowest, balance);
    analysis->verdict->has_credit = true;
    analysis->verdict->credit_left = (uint16_t)MIN(balance, UINT16_MAX);
    if (balance < end->cost[vl]) {
        mark(analysis, UBT_MARK_no_credit);
        end->short_since[vl] = analysis->now;
        end->short_frame[vl] = analysis->frame;
        end->empty_since[vl] = balance ? -1 : analysis->now;
    }
}

static void add_unacked(struct ubt_analysis *analysis, enum ubt_direction sender, int64_t flits)
{
    struct link *link = analysis->link;
    struct end *end = &link->ends[sender];
    int64_t depth = link->report.sides[sender].retry_depth;
    end->unacked_flits += flits;
    if (link->report.negotiated && sender != UBT_NO_DIRECTION && depth &&
        (end->unacked_flits < 0 || end->unacked_flits > depth)) {
        break_rule(analysis, FOUND_ack_overflow, subject(sender, 0));
        end->unacked_flits = end->unacked_flits < 0 ? 0 : depth / 2;
    }
}

static void take_init(struct ubt_analysis *analysis, enum ubt_direction sender,
                      const uint8_t *block)
{
    struct link *link = analysis->link;
    if (link->carried_packets) {
        SIGN(analysis, link_restart, NULL);
        end_all_waits(analysis);
        memset(link->ends, 0, sizeof link->ends);
        link->carried_packets = link->report.negotiated = false;
    }
    struct end *end = &link->ends[sender];
    memcpy(end->init, block, sizeof end->init);
    end->has_init = true;
    link->report.sides[sender].retry_depth = ubt_get32(block, UBT_dllcb_init_retry_buf_depth);
    if (link->ends[0].has_init && link->ends[1].has_init)
        negotiate(link);
}

static void take_crd_ack(struct ubt_analysis *analysis, enum ubt_direction from,
                         const uint8_t *block)
{
    struct link *link = analysis->link;
    enum ubt_direction sender = opposite(from);
    struct end *end = &link->ends[sender];
    struct ubt_link_side *side = &link->report.sides[sender];
    bool initial = ubt_get(block, UBT_dllcb_crd_ack_t) && link->report.negotiated &&
                   !end->granted && sender != UBT_NO_DIRECTION;
    for (unsigned vl = 0; vl < UBT_VL_COUNT; vl++) {
        unsigned grains = ubt_get32(block, ubt_credit_place(vl));
        if (!initial) {
            return_credit(analysis, sender, vl, grains, link->report.control_credit_cells[vl]);
            continue;
        }
        end->balance[vl] += grains * link->report.control_credit_cells[vl];
        side->vls[vl].initial = side->vls[vl].lowest = end->balance[vl];
        end->short_since[vl] = end->empty_since[vl] = -1;
    }
    if (initial && ubt_get(block, UBT_dllcb_crd_ack_sd))
        end->granted = side->credit_known = true;
    add_unacked(analysis, sender,
                -(int64_t)ubt_get(block, UBT_dllcb_crd_ack_ack_num) *
                    link->report.control_ack_flits);
}

/* A set is one Retry_Idle and 32 like blocks. Only its first counts. */
static void take_retry(struct ubt_analysis *analysis, enum ubt_direction sender,
                       const uint8_t *block)
{
    struct link *link = analysis->link;
    struct end *end = &link->ends[sender];
    struct ubt_link_side *side = &link->report.sides[sender];
    if (end->previous_block == analysis->packet->control && ++end->set_blocks < SET_BLOCKS)
        return;
    end->set_blocks = 0;
    if (analysis->packet->control == UBT_HDR_dllcb_retry_ack) {
        uint32_t read = ubt_get32(block, UBT_dllcb_retry_ack_rd_ptr);
        uint32_t write = ubt_get32(block, UBT_dllcb_retry_ack_wr_ptr);
        end->flits_to_replay = write >= read              ? write - read
                               : side->retry_depth > read ? write + side->retry_depth - read
                                                          : 0;
        return;
    }
    /* Every link-up begins with a request to replay from the start of an empty buffer. */
    if (!ubt_get(block, UBT_dllcb_retry_req_rcv_ptr))
        return;
    side->retry_requests++;
    mark(analysis, UBT_MARK_link_retry);
    SIGN(analysis, link_retry, .subject = subject(sender, 0));
    uint32_t retrains = ubt_get32(block, UBT_dllcb_retry_req_num_phy_reinit);
    if (retrains > end->retrains)
        SIGN(analysis, link_retrain, .subject = subject(sender, 0));
    end->retrains = retrains;
}

static void set_width(struct ubt_analysis *analysis, enum ubt_direction sender, unsigned lanes)
{
    struct ubt_link_side *side = &analysis->link->report.sides[sender];
    add_sign(analysis, &(struct sign){side->lanes && lanes > side->lanes ? FOUND_widened
                                                                         : FOUND_width_changed,
                                      .subject = subject(sender, 0), .value = lanes});
    side->lanes = lanes;
    side->width_changes++;
}

static void drop_width_request(struct ubt_analysis *analysis, enum ubt_direction asker)
{
    struct end *end = &analysis->link->ends[asker];
    if (end->width_frame)
        SIGN(analysis, width_refused, .subject = subject(asker, 0), .frame = end->width_frame);
    end->width_frame = 0;
}

static void take_lane_manage(struct ubt_analysis *analysis, enum ubt_direction from,
                             const uint8_t *block)
{
    if (ubt_get(block, UBT_dllcb_lane_manage_change_tlw) ||
        ubt_get(block, UBT_dllcb_lane_manage_change_rlw)) {
        struct end *end = &analysis->link->ends[from];
        drop_width_request(analysis, from);
        memcpy(end->width_request, block, sizeof end->width_request);
        end->width_frame = analysis->frame;
        end->width_ns = analysis->now;
        return;
    }
    enum ubt_direction asker = opposite(from);
    struct end *end = &analysis->link->ends[asker];
    const uint8_t *request = end->width_request;
    bool in_time = end->width_frame && since(analysis, end->width_ns) <= LANE_ANSWER_NS;
    bool sending = in_time && ubt_get(request, UBT_dllcb_lane_manage_change_tlw) &&
                   ubt_get(block, UBT_dllcb_lane_manage_rsp_tlw);
    bool receiving = in_time && ubt_get(request, UBT_dllcb_lane_manage_change_rlw) &&
                     ubt_get(block, UBT_dllcb_lane_manage_rsp_rlw);
    if (sending)
        set_width(analysis, asker, ubt_get32(request, UBT_dllcb_lane_manage_tlw));
    if (receiving)
        set_width(analysis, from, ubt_get32(request, UBT_dllcb_lane_manage_rlw));
    if (sending || receiving)
        end->width_frame = 0;
    drop_width_request(analysis, asker);
}

/* An LPH and an LBH carry credit and acknowledgement alike. */
static void take_block_header(struct ubt_analysis *analysis, enum ubt_direction from,
                              const uint8_t *header)
{
    const struct ubt_link_report *report = &analysis->link->report;
    unsigned vl = ubt_get32(header, UBT_lph_crd_vl);
    if (ubt_get(header, UBT_lph_crd))
        return_credit(analysis, opposite(from), vl, 1, report->data_credit_cells[vl]);
    if (ubt_get(header, UBT_lph_ack))
        add_unacked(analysis, opposite(from), -(int64_t)report->data_ack_flits);
}

static void take_packet(struct ubt_analysis *analysis, enum ubt_direction sender, unsigned flits)
{
    struct link *link = analysis->link;
    const struct ubt_packet *packet = analysis->packet;
    unsigned vl = ubt_get32(packet->headers.lph, UBT_lph_vl);
    link->carried_packets = true;
    link->report.sides[sender].packets++;
    link->report.sides[sender].vls[vl].packets++;
    if (link->ends[sender].granted)
        spend_credit(analysis, sender, vl, flits);
    else if (link->report.negotiated && sender != UBT_NO_DIRECTION)
        break_rule(analysis, FOUND_too_early, subject(sender, 0));
    take_block_header(analysis, sender, packet->headers.lph);
    for (uint32_t i = 0; packet->frame.form != UBT_FORM_PACKET && i < packet->layer_count; i++)
        if (packet->layers[i].header == UBT_HDR_lbh)
            take_block_header(analysis, sender, ubt_layer_bytes(packet, &packet->layers[i]));
}

/* Returns whether the frame is sent for the first time, and so moves credit. */
static bool enters_retry_buffer(struct ubt_analysis *analysis, enum ubt_direction sender,
                                unsigned flits)
{
    struct end *end = &analysis->link->ends[sender];
    if (!end->flits_to_replay || sender == UBT_NO_DIRECTION)
        return true;
    end->flits_to_replay -= MIN(flits, end->flits_to_replay);
    analysis->link->report.sides[sender].replayed_flits += flits;
    mark(analysis, UBT_MARK_link_replay);
    return false;
}

static void take_control_block(struct ubt_analysis *analysis, enum ubt_direction sender)
{
    const struct ubt_packet *packet = analysis->packet;
    const uint8_t *block = packet->headers.control;
    unsigned flits = packet->frame.length / UBT_FLIT;
    if (packet->control == UBT_HDR_dllcb_retry_req || packet->control == UBT_HDR_dllcb_retry_ack)
        take_retry(analysis, sender, block);
    if (packet->control == UBT_HDR_dllcb_null ||
        (packet->control >= UBT_HDR_dllcb_retry_idle &&
         packet->control <= UBT_HDR_dllcb_retry_ack) ||
        !enters_retry_buffer(analysis, sender, flits))
        return;
    if (packet->control == UBT_HDR_dllcb_init)
        take_init(analysis, sender, block);
    else if (packet->control == UBT_HDR_dllcb_crd_ack)
        take_crd_ack(analysis, sender, block);
    else if (packet->control == UBT_HDR_dllcb_lane_manage)
        take_lane_manage(analysis, sender, block);
    add_unacked(analysis, sender, flits);
}

void take_link_frame(struct ubt_analysis *analysis, enum ubt_direction direction)
{
    const struct ubt_packet *packet = analysis->packet;
    if (!analysis->link && !(analysis->link = checked(analysis, calloc(1, sizeof(struct link)))))
        return;
    struct link *link = analysis->link;
    link->report.has_directions |= direction != UBT_NO_DIRECTION;
    if (packet->headers.control) {
        if (!link->first_control)
            link->first_control = analysis->frame;
        link->report.sides[direction].control_blocks++;
        take_control_block(analysis, direction);
    } else {
        unsigned flits = packet->frame.form == UBT_FORM_PACKET
                             ? ubt_plength_flits(ubt_get32(packet->headers.lph, UBT_lph_plength))
                             : packet->frame.length / UBT_FLIT;
        if (enters_retry_buffer(analysis, direction, flits)) {
            take_packet(analysis, direction, flits);
            add_unacked(analysis, direction, flits);
        }
    }
    link->ends[direction].previous_block = packet->headers.control ? packet->control : UBT_HDR_lph;
}

void finish_link(struct ubt_analysis *analysis)
{
    const struct link *link = analysis->link;
    if (!link || !link->first_control)
        return;
    end_all_waits(analysis);
    for (enum ubt_direction asker = UBT_SENT; asker <= UBT_NO_DIRECTION; asker++)
        if (since(analysis, link->ends[asker].width_ns) > LANE_ANSWER_NS)
            drop_width_request(analysis, asker);
    if (!link->report.has_directions)
        SIGN(analysis, no_directions, .frame = link->first_control);
    else if (!link->report.sides[0].credit_known || !link->report.sides[1].credit_known)
        SIGN(analysis, no_link_start, .frame = link->first_control);
}

const struct ubt_link_report *ubt_analysis_link(const struct ubt_analysis *analysis)
{
    return analysis->link && analysis->link->first_control ? &analysis->link->report : NULL;
}
