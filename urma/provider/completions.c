/* Completion queues and their events. */
#include "urma/provider/provider.h"

#include "base/util.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { MOST_AT_ONCE = 64 };

struct soft_jfce {
    urma_jfce_t base;
    int writing_fd;
};

static urma_jfce_t *create_jfce(urma_context_t *context)
{
    int fds[2];
    struct soft_jfce *jfce = malloc(sizeof *jfce);
    if (jfce && pipe2(fds, O_CLOEXEC | O_NONBLOCK) == 0) {
        *jfce = (struct soft_jfce){{context, fds[0]}, fds[1]};
        return &jfce->base;
    }
    free(jfce);
    return NULL;
}

static urma_status_t delete_jfce(urma_jfce_t *jfce)
{
    close(jfce->fd);
    close(((struct soft_jfce *)jfce)->writing_fd);
    free(jfce);
    return URMA_SUCCESS;
}

static urma_jfc_t *create_jfc(urma_context_t *context, urma_jfc_cfg_t *config)
{
    return NEW(struct soft_jfc, {context, {context->eid}, *config},
               {config->jfce ? ((struct soft_jfce *)config->jfce)->writing_fd : -1});
}

/* Its events that nobody has taken must not outlive it. */
static urma_status_t delete_jfc(urma_jfc_t *base)
{
    struct completion_queue *queue = &((struct soft_jfc *)base)->queue;
    void *events[1024];
    ssize_t size = base->jfc_cfg.jfce ? read(base->jfc_cfg.jfce->fd, events, sizeof events) : 0;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *events; i++)
        if (events[i] != queue && write(queue->event_fd, &events[i], sizeof *events) < 0)
            break;
    free(queue->records.data);
    free(base);
    return URMA_SUCCESS;
}

static int poll_jfc(urma_jfc_t *jfc, int most, urma_cr_t *results)
{
    struct record records[MOST_AT_ONCE];
    int count = adapter_poll(adapter_of(jfc->urma_ctx), &((struct soft_jfc *)jfc)->queue, records,
                             MIN(most, MOST_AT_ONCE));
    for (int i = 0; i < count; i++) {
        const struct record *record = &records[i];
        results[i] = (urma_cr_t){record->completion.outcome,
                                 record->completion.id,
                                 record->by_write        ? URMA_CR_OPC_WRITE_WITH_IMM
                                 : record->has_immediate ? URMA_CR_OPC_SEND_WITH_IMM
                                                         : URMA_CR_OPC_SEND,
                                 {.bs = {record->completion.is_receive, 1}},
                                 record->completion.length,
                                 record->jetty,
                                 {eid_of(&record->source), 0, record->source_jetty},
                                 .imm_data = record->completion.immediate};
    }
    return count;
}

static urma_status_t rearm_jfc(urma_jfc_t *jfc, bool solicited_only)
{
    (void)solicited_only;
    adapter_arm(adapter_of(jfc->urma_ctx), &((struct soft_jfc *)jfc)->queue);
    return URMA_SUCCESS;
}

static int wait_jfc(urma_jfce_t *jfce, uint32_t most, int ms, urma_jfc_t *ready[])
{
    uint32_t count = 0;
    poll(&(struct pollfd){jfce->fd, POLLIN}, 1, ms);
    for (char *queue; count < most && read(jfce->fd, &queue, sizeof queue) > 0;)
        ready[count++] = (urma_jfc_t *)(void *)(queue - offsetof(struct soft_jfc, queue));
    return (int)count;
}

static void ack_jfc(urma_jfc_t *jfcs[], uint32_t counts[], uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        jfcs[i]->comp_events_acked += counts[i];
}

void add_completion_ops(urma_ops_t *ops)
{
    ops->create_jfce = create_jfce;
    ops->delete_jfce = delete_jfce;
    ops->create_jfc = create_jfc;
    ops->delete_jfc = delete_jfc;
    ops->poll_jfc = poll_jfc;
    ops->rearm_jfc = rearm_jfc;
    ops->wait_jfc = wait_jfc;
    ops->ack_jfc = ack_jfc;
}
