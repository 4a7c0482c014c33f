/* Segments and their token IDs. */
#include "urma/provider/provider.h"

static urma_token_id_t *alloc_token_id(urma_context_t *context)
{
    return NEW(urma_token_id_t, context, adapter_random(adapter_of(context)) % TOKEN_IDS);
}

static urma_token_id_t *alloc_token_id_ex(urma_context_t *context, urma_token_id_flag_t flag)
{
    (void)flag;
    return alloc_token_id(context);
}

static urma_status_t free_token_id(urma_token_id_t *id)
{
    free(id);
    return URMA_SUCCESS;
}

static urma_target_seg_t *register_seg(urma_context_t *context, urma_seg_cfg_t *config)
{
    unsigned access = config->flag.bs.access;
    urma_seg_attr_t attributes = {.bs = {.token_policy = config->flag.bs.token_policy,
                                         .cacheable = config->flag.bs.cacheable,
                                         .access = config->flag.bs.access}};
    struct soft_segment *segment =
        NEW(struct soft_segment,
            {{{context->eid, 0, config->va}, config->len, attributes, config->token_id->token_id},
             config->user_ctx,
             0,
             context,
             config->token_id},
            {(uint8_t *)(uintptr_t)config->va, config->len, config->va, config->token_id->token_id,
             config->token_value.token, attributes.bs.token_policy != URMA_TOKEN_NONE,
             (access & URMA_ACCESS_READ ? MAY_READ : 0U) |
                 (access & URMA_ACCESS_WRITE ? MAY_WRITE : 0U) |
                 (access & URMA_ACCESS_ATOMIC ? MAY_ATOMIC : 0U)});
    if (segment)
        adapter_expose(adapter_of(context), &segment->segment);
    return (urma_target_seg_t *)segment;
}

static urma_target_seg_t *import_seg(urma_context_t *context, urma_seg_t *remote,
                                     urma_token_t *token, uint64_t address,
                                     urma_import_seg_flag_t flag)
{
    (void)address, (void)flag;
    return NEW(struct soft_segment, {*remote, .urma_ctx = context},
               {.token_id = remote->token_id, token ? token->token : 0});
}

static urma_status_t drop_seg(urma_target_seg_t *segment)
{
    adapter_withdraw(adapter_of(segment->urma_ctx), &((struct soft_segment *)segment)->segment);
    free(segment);
    return URMA_SUCCESS;
}

void add_memory_ops(urma_ops_t *ops)
{
    ops->alloc_token_id = alloc_token_id;
    ops->alloc_token_id_ex = alloc_token_id_ex;
    ops->free_token_id = free_token_id;
    ops->register_seg = register_seg;
    ops->import_seg = import_seg;
    ops->unregister_seg = ops->unimport_seg = drop_seg;
}
