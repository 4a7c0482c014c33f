/* The nodes and links of a `layers:` shape. */
#include "fabric/layers.h"

#include "base/util.h"

#include <stdio.h>

struct link_walk {
    const struct layers *shape;
    const struct link_rule *rule;
    link_visitor *visit;
    void *context;
    bool stopped;
};

/* One dimension of a layer. Two nodes that are next to each other in it are `stride` apart. */
struct axis {
    uint32_t stride, size;
    uint32_t next_size; /* of the following dimension, or 1 */
};

struct link_rule default_rule(enum rule_kind kind, uint32_t layer)
{
    return (struct link_rule){
        .kind = kind, .layer = layer, .links = 1, .blocks = 1, .scale = 1, .step = 1};
}

uint32_t layer_size(const struct layer *layer)
{
    uint32_t size = 1;
    for (uint32_t i = 0; i < layer->dimension_count; i++)
        size *= layer->dimensions[i];
    return size;
}

uint32_t first_of_layer(const struct layers *shape, uint32_t layer)
{
    uint32_t first = 0;
    for (uint32_t i = 0; i < layer; i++)
        first += layer_size(&shape->layers[i]);
    return first;
}

static void join(struct link_walk *walk, uint32_t a, uint32_t b)
{
    for (uint32_t i = 0; i < walk->rule->links && !walk->stopped; i++)
        walk->stopped = !walk->visit(walk->context, a, b);
}

/* Blocks differ in size by one node at most. */
static uint32_t block_start(const struct link_walk *walk, uint32_t layer, uint32_t block)
{
    uint64_t size = layer_size(&walk->shape->layers[layer]);
    return first_of_layer(walk->shape, layer) + (uint32_t)(size * block / walk->rule->blocks);
}

static void link_block(struct link_walk *walk, uint32_t block)
{
    const struct link_rule *rule = walk->rule;
    uint32_t other_block = (block + rule->shift) % rule->blocks;
    uint32_t first_peer = block_start(walk, rule->other_layer, other_block);
    uint32_t end_of_peers = block_start(walk, rule->other_layer, other_block + 1);
    uint32_t peers = rule->peers ? rule->peers : end_of_peers - first_peer;
    uint32_t end = block_start(walk, rule->layer, block + 1);
    uint32_t peer = first_peer;
    for (uint32_t node = block_start(walk, rule->layer, block); node < end; node++) {
        for (uint32_t i = 0; i < peers && !walk->stopped; i++) {
            join(walk, node, peer);
            peer = peer + 1 < end_of_peers ? peer + 1 : first_peer;
        }
    }
}

static uint32_t next_in_ring(const struct link_rule *rule, struct axis axis, uint64_t x, uint64_t y)
{
    return (uint32_t)((rule->scale * x + rule->skew * y + rule->step) % axis.size);
}

static void link_along(struct link_walk *walk, struct axis axis)
{
    const struct link_rule *rule = walk->rule;
    uint32_t first = first_of_layer(walk->shape, rule->layer);
    uint32_t count = layer_size(&walk->shape->layers[rule->layer]);
    for (uint32_t node = 0; node < count && !walk->stopped; node++) {
        uint32_t x = node / axis.stride % axis.size;
        uint32_t row_start = first + node - x * axis.stride;
        if (rule->kind == RULE_MESH) {
            for (uint32_t other = x + 1; other < axis.size; other++)
                join(walk, first + node, row_start + other * axis.stride);
            continue;
        }
        uint32_t y = node / axis.stride / axis.size % axis.next_size;
        uint32_t other = next_in_ring(rule, axis, x, y);
        bool is_linked_already = other < x && next_in_ring(rule, axis, other, y) == x;
        if (other != x && !is_linked_already)
            join(walk, first + node, row_start + other * axis.stride);
    }
}

static void link_within_layer(struct link_walk *walk)
{
    const struct layer *layer = &walk->shape->layers[walk->rule->layer];
    uint32_t stride = 1;
    for (uint32_t i = 0; i < layer->dimension_count; i++) {
        struct axis axis = {.stride = stride, .size = layer->dimensions[i], .next_size = 1};
        if (i + 1 < layer->dimension_count)
            axis.next_size = layer->dimensions[i + 1];
        if (!walk->rule->dimension || walk->rule->dimension == i + 1)
            link_along(walk, axis);
        stride *= axis.size;
    }
}

bool visit_links(const struct layers *shape, link_visitor *visit, void *context)
{
    struct link_walk walk = {.shape = shape, .visit = visit, .context = context};
    for (uint32_t i = 0; i < shape->rule_count && !walk.stopped; i++) {
        walk.rule = &shape->rules[i];
        if (walk.rule->kind == RULE_LINK) {
            for (uint32_t block = 0; block < walk.rule->blocks && !walk.stopped; block++)
                link_block(&walk, block);
        } else {
            link_within_layer(&walk);
        }
    }
    return !walk.stopped;
}

static bool lay_link(void *context, uint32_t a, uint32_t b)
{
    struct plan *plan = context;
    plan_link(plan, a, b);
    return !plan->failed;
}

/* Whether it is what `mesh:` gives, so that routes can go in dimension order. */
static bool is_full_mesh(const struct layers *shape)
{
    const struct link_rule *rule = &shape->rules[0];
    return shape->layer_count == 1 && shape->rule_count == 1 && rule->kind == RULE_MESH &&
           !rule->dimension && rule->links == 1;
}

static void refuse_unlinked_nodes(struct plan *plan)
{
    for (size_t i = 0; i < plan->fabric->node_count && !plan->failed; i++) {
        const struct ubt_node *node = plan->fabric->nodes[i];
        if (!node->port_count)
            plan->failed = ubt_fail(plan->error, UBT_ERR_INVALID, "layers: no rule gives %s a link",
                                    node->name);
    }
}

void plan_layers(struct plan *plan, const char *text)
{
    struct layers shape;
    if (parse_layers(text, &shape, plan->error) < 0) {
        plan->failed = true;
        return;
    }
    plan_nodes(plan, "npu", layer_size(&shape.layers[0]), CLASS_NPU);
    for (uint32_t i = 1; i < shape.layer_count; i++) {
        char role[24];
        snprintf(role, sizeof role, "l%usw", i);
        plan_nodes(plan, role, layer_size(&shape.layers[i]), CLASS_SWITCH);
    }
    visit_links(&shape, lay_link, plan);
    refuse_unlinked_nodes(plan);
    plan->fabric->full_mesh = is_full_mesh(&shape);
}
