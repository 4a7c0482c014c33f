/* The model's network, and the capacities that a fabric's ports give it. */
#include <ubtools/flow_model.h>

#include "base/util.h"
#include "fabric/all_paths.h"
#include "flow/rates.h"

#include <math.h>
#include <stdlib.h>

#define USUAL_LINE_RATE 425e9 /* of a 400 Gb/s link */

struct ubt_model *ubt_model_new(size_t node_count, size_t link_count, struct ubt_error *error)
{
    if (node_count > UBT_MAX_NODES || link_count > UBT_MAX_PORTS) {
        ubt_fail(error, UBT_ERR_LIMIT, "the model takes up to %d nodes and %d directed links",
                 UBT_MAX_NODES, UBT_MAX_PORTS);
        return NULL;
    }
    struct ubt_model *model = calloc(1, sizeof *model);
    if (model) {
        model->node_count = node_count;
        model->link_count = link_count;
        model->forwards = calloc(node_count + 1, sizeof *model->forwards);
        model->links = calloc(link_count + 1, sizeof *model->links);
    }
    if (!model || !model->forwards || !model->links) {
        ubt_model_free(model);
        ubt_fail_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < node_count; i++)
        model->forwards[i] = true;
    return model;
}

void ubt_model_free(struct ubt_model *model)
{
    if (!model)
        return;
    all_paths_free(model->all_paths);
    free(model->forwards);
    free(model->links);
    free(model);
}

void ubt_model_remove_node(struct ubt_model *model, uint32_t node)
{
    for (size_t i = 0; i < model->link_count; i++)
        if (model->links[i].from == node || model->links[i].to == node)
            model->links[i].bits_per_second = 0;
}

void ubt_model_clear_offers(struct ubt_model *model)
{
    for (size_t i = 0; i < model->link_count; i++)
        model->links[i].offered = 0;
}

size_t ubt_model_assumed_links(const struct ubt_model *model)
{
    size_t count = 0;
    for (size_t i = 0; i < model->link_count; i++)
        count += model->links[i].is_assumed && model->links[i].from < model->links[i].to;
    return count;
}

static bool may_carry(const struct ubt_port *port)
{
    return port->peer && ubt_is_port(port) && !ubt_is_dark(port) && !ubt_is_dark(ubt_far_end(port));
}

/* Either end may know it. NAN if neither does. */
static double line_rate_of(const struct ubt_port *port)
{
    return fmin(ubt_line_rate(port, true), ubt_line_rate(ubt_far_end(port), false));
}

static double slowest_line_rate(const struct ubt_fabric *fabric)
{
    double slowest = NAN;
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        if (may_carry(port))
            slowest = fmin(slowest, line_rate_of(port));
    return isnan(slowest) ? USUAL_LINE_RATE : slowest;
}

/* The share of its time that retries leave the link. One in either direction holds both. */
static double time_left_by_retries(const struct ubt_port *port)
{
    double retries = fmax(ubt_port_delta(port, UBT_RETRY_REQUESTS).per_second,
                          ubt_port_delta(ubt_far_end(port), UBT_RETRY_REQUESTS).per_second);
    if (isnan(retries))
        return 1;
    return fmax(1 - retries * RETRY_COST_NS / 1e9, 1e-3);
}

static double loss_at(const struct ubt_port *receiver)
{
    struct ubt_delta received = ubt_port_delta(receiver, UBT_RX_PACKETS);
    struct ubt_delta dropped = ubt_port_delta(receiver, UBT_RX_ERROR_DROPS);
    if (!ubt_is_counted(received) || !ubt_is_counted(dropped) || !dropped.count)
        return 0;
    return (double)dropped.count / (double)MAX(received.count, dropped.count);
}

static struct ubt_model_link link_of(const struct ubt_port *port, double assumed_line_rate)
{
    struct ubt_model_link link = {.from = port->node->index, .to = port->node->index};
    if (port->peer)
        link.to = port->peer->index;
    if (!may_carry(port))
        return link;
    double line_rate = line_rate_of(port);
    link.is_assumed = isnan(line_rate);
    if (link.is_assumed)
        line_rate = assumed_line_rate;
    double after_fec = ubt_number(&port->values, UBT_FEC) == 0 ? 1 : 120.0 / 128;
    double flits = line_rate * after_fec / (8 * UBT_FLIT) * time_left_by_retries(port);
    link.bits_per_second = flits * PAYLOAD_BITS_PER_FLIT;
    link.loss = loss_at(ubt_far_end(port));
    return link;
}

struct ubt_model *ubt_model_of_fabric(const struct ubt_fabric *fabric, struct ubt_error *error)
{
    struct ubt_model *model = ubt_model_new(fabric->node_count, fabric->port_count, error);
    if (!model)
        return NULL;
    for (size_t i = 0; i < fabric->node_count; i++)
        model->forwards[i] = ubt_forwards(fabric->nodes[i]);
    double assumed_line_rate = slowest_line_rate(fabric);
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));)
        model->links[ubt_port_index(port)] = link_of(port, assumed_line_rate);
    if (!uses_all_paths(fabric))
        return model;
    model->all_paths = all_paths_of_fabric(fabric);
    if (model->all_paths)
        return model;
    ubt_model_free(model);
    ubt_fail_memory(error);
    return NULL;
}
