/* Work requests, from liburma's form into the endpoint's. */
#include "urma/provider/provider.h"

/* False for more than one element, or for one outside its segment. */
static bool take_local(const urma_sg_t *list, bool is_inline, uint8_t **bytes, uint32_t *length)
{
    const urma_sge_t *element = list->num_sge && list->sge ? list->sge : &(urma_sge_t){0};
    const urma_seg_t *segment = element->tseg && !is_inline ? &element->tseg->seg : NULL;
    *bytes = (uint8_t *)(uintptr_t)element->addr;
    *length = element->len;
    return list->num_sge <= 1 &&
           (!segment || (element->addr >= segment->ubva.va && element->len <= segment->len &&
                         element->addr - segment->ubva.va <= segment->len - element->len));
}

static bool take_remote(const urma_sg_t *list, struct request *request)
{
    const urma_sge_t *element = list->sge;
    if (list->num_sge != 1 || !element || !(element->tseg || element->user_tseg))
        return false;
    const struct soft_segment *imported = (const struct soft_segment *)element->tseg;
    request->address = element->addr;
    request->token_id = imported ? imported->segment.token_id : element->user_tseg->token_id;
    request->token = imported ? imported->segment.token : element->user_tseg->token_value.token;
    return true;
}

static bool translate(const urma_jfs_wr_t *work, struct request *request)
{
    static const enum ubt_ta_opcode atomics[] = {
        UBT_TA_COMPARE_SWAP, UBT_TA_SWAP,     UBT_TA_FETCH_ADD, UBT_TA_FETCH_SUB,
        UBT_TA_FETCH_AND,    UBT_TA_FETCH_OR, UBT_TA_FETCH_XOR};
    urma_sg_t local, remote;
    switch (work->opcode) {
    case URMA_OPC_SEND:
    case URMA_OPC_SEND_IMM:
        *request = (struct request){
            work->opcode == URMA_OPC_SEND ? UBT_TA_SEND : UBT_TA_SEND_IMMEDIATE,
            .operands = {work->send.imm_data}, .copied = work->flag.bs.inline_flag};
        return take_local(&work->send.src, request->copied, &request->bytes, &request->length);
    case URMA_OPC_WRITE:
    case URMA_OPC_WRITE_IMM:
        *request = (struct request){
            work->opcode == URMA_OPC_WRITE ? UBT_TA_WRITE : UBT_TA_WRITE_IMMEDIATE,
            .operands = {work->rw.notify_data}, .copied = work->flag.bs.inline_flag};
        local = work->rw.src;
        remote = work->rw.dst;
        break;
    case URMA_OPC_READ:
        *request = (struct request){UBT_TA_READ};
        local = work->rw.dst;
        remote = work->rw.src;
        break;
    default:
        if (work->opcode < URMA_OPC_CAS || work->opcode > URMA_OPC_FXOR)
            return false;
        bool compares = work->opcode == URMA_OPC_CAS;
        *request = (struct request){atomics[work->opcode - URMA_OPC_CAS],
                                    .operands = {compares ? work->cas.swap_data : work->faa.operand,
                                                 compares ? work->cas.cmp_data : 0}};
        local = (urma_sg_t){compares ? work->cas.src : work->faa.src, 1};
        remote = (urma_sg_t){compares ? work->cas.dst : work->faa.dst, 1};
    }
    return take_local(&local, request->copied, &request->bytes, &request->length) &&
           take_remote(&remote, request) &&
           (!ubt_ta_is_atomic(request->opcode) || request->length == 4 || request->length == 8);
}

static urma_status_t post_all(urma_context_t *context, struct work_queue *queue,
                              urma_target_jetty_t *bound, urma_jfs_wr_t *work, urma_jfs_wr_t **bad)
{
    for (; work; work = work->next) {
        const struct soft_target *target =
            (const struct soft_target *)(bound ? bound : work->tjetty);
        struct request request;
        int status = URMA_EINVAL;
        if (target && translate(work, &request)) {
            request.id = work->user_ctx;
            request.quiet = !work->flag.bs.complete_enable;
            status =
                adapter_post(adapter_of(context), queue, &target->remote, &request, work->next);
        }
        if (status) {
            *bad = work;
            return status;
        }
    }
    return URMA_SUCCESS;
}

static urma_status_t post_jetty_send_wr(urma_jetty_t *jetty, urma_jfs_wr_t *work,
                                        urma_jfs_wr_t **bad)
{
    return post_all(jetty->urma_ctx, &((struct soft_jetty *)jetty)->queue, jetty->remote_jetty,
                    work, bad);
}

static urma_status_t post_jfs_wr(urma_jfs_t *jfs, urma_jfs_wr_t *work, urma_jfs_wr_t **bad)
{
    return post_all(jfs->urma_ctx, &((struct soft_jfs *)jfs)->queue, NULL, work, bad);
}

static urma_status_t post_jfr_wr(urma_jfr_t *jfr, urma_jfr_wr_t *work, urma_jfr_wr_t **bad)
{
    for (; work; work = work->next) {
        struct receive receive = {.id = work->user_ctx};
        bool valid = take_local(&work->src, false, &receive.bytes, &receive.length);
        if (!valid || !adapter_post_receive(adapter_of(jfr->urma_ctx),
                                            &((struct soft_jfr *)jfr)->inbox, receive)) {
            *bad = work;
            return valid ? URMA_ENOMEM : URMA_EINVAL;
        }
    }
    return URMA_SUCCESS;
}

static urma_status_t post_jetty_recv_wr(urma_jetty_t *jetty, urma_jfr_wr_t *work,
                                        urma_jfr_wr_t **bad)
{
    return post_jfr_wr(jetty->jetty_cfg.shared.jfr, work, bad);
}

void add_work_ops(urma_ops_t *ops)
{
    ops->post_jetty_send_wr = post_jetty_send_wr;
    ops->post_jetty_recv_wr = post_jetty_recv_wr;
    ops->post_jfs_wr = post_jfs_wr;
    ops->post_jfr_wr = post_jfr_wr;
}
