/* From a genome to its shape. Each rule is cut down to the ports that those before it left free. */
#include "search/genome.h"

#include "base/util.h"

struct expression {
    struct layers *shape;
    uint32_t free_ports[GENOME_LAYERS]; /* of the busiest node in each of the shape's layers */
};

static uint32_t amount_of(uint16_t gene, uint32_t fitting)
{
    if (gene == AS_MANY_AS_FIT)
        return fitting;
    if (gene == HALF_OF_WHAT_FITS)
        return howmany(fitting, 2);
    return MIN(gene, fitting);
}

/* The common divisor that the gene picks. */
static uint32_t common_divisor(uint32_t a, uint32_t b, uint16_t gene)
{
    uint32_t divisors[MOST_SIZES] = {1};
    uint32_t count = 1;
    for (uint32_t divisor = 2; divisor <= MIN(a, b) && count < MOST_SIZES; divisor++)
        if (b % divisor == 0 && a % divisor == 0)
            divisors[count++] = divisor;
    return divisors[gene % count];
}

static uint32_t blocks_of(const struct link_genes *genes, uint32_t low_size, uint32_t high_size)
{
    switch (genes->blocks) {
    case MOST_BLOCKS:
        return MIN(low_size, high_size);
    case EVEN_BLOCKS:
        return common_divisor(low_size, high_size, genes->divisor);
    default:
        return 1;
    }
}

/* Returns whether there was room for any links. */
static bool add_link_rule(struct expression *expression, const struct link_genes *genes,
                          uint32_t low, uint32_t high)
{
    struct layers *shape = expression->shape;
    uint32_t *free_ports = expression->free_ports;
    uint32_t low_size = layer_size(&shape->layers[low]);
    uint32_t high_size = layer_size(&shape->layers[high]);
    struct link_rule rule = default_rule(RULE_LINK, low);
    rule.other_layer = high;
    rule.blocks = blocks_of(genes, low_size, high_size);
    rule.shift = genes->shift % rule.blocks;

    uint32_t largest_low = howmany(low_size, rule.blocks);
    uint32_t largest_high = howmany(high_size, rule.blocks);
    uint32_t smallest_high = high_size / rule.blocks;
    uint32_t fitting = MIN(free_ports[low], free_ports[high] * smallest_high / largest_low);
    uint32_t peers = amount_of(genes->peers, MIN(fitting, smallest_high));
    if (!peers)
        return false;
    uint32_t high_ports = howmany(largest_low * peers, smallest_high);
    rule.peers = peers == largest_high ? 0 : peers;
    rule.links =
        amount_of(genes->links, MIN(free_ports[low] / peers, free_ports[high] / high_ports));
    free_ports[low] -= peers * rule.links;
    free_ports[high] -= high_ports * rule.links;
    shape->rules[shape->rule_count++] = rule;
    return true;
}

/* The least divisor that is no smaller than the side of a cube of that many dimensions. */
static uint32_t even_side(uint32_t size, uint32_t dimensions)
{
    for (uint32_t side = 2; side < size; side++) {
        uint64_t volume = 1;
        for (uint32_t i = 0; i < dimensions && volume < size; i++)
            volume *= side;
        if (volume >= size && size % side == 0)
            return side;
    }
    return size;
}

static struct layer grid_of(const struct layer_genes *genes, uint32_t size)
{
    struct layer grid = {0};
    uint32_t dimensions = genes->only_dimension ? 2 : genes->dimensions;
    for (uint32_t left = dimensions; size > 1; left--) {
        uint32_t side = even_side(size, left);
        if (genes->width && left > 1 && !grid.dimension_count)
            side = common_divisor(size, size, genes->width);
        if (side > 1)
            grid.dimensions[grid.dimension_count++] = side;
        size /= side;
    }
    return grid;
}

static uint32_t ports_along(enum rule_kind kind, uint32_t side)
{
    return kind == RULE_MESH ? side - 1 : MIN(side - 1, 2);
}

static uint32_t inner_ports(const struct link_rule *rule, const struct layer *grid)
{
    uint32_t ports = 0;
    for (uint32_t i = 0; i < grid->dimension_count; i++)
        if (!rule->dimension || rule->dimension == i + 1)
            ports += ports_along(rule->kind, grid->dimensions[i]);
    return ports;
}

/* The greatest that maps coordinates one to one, since any other would crowd some nodes. */
static uint32_t scale_of(uint32_t wanted, uint32_t side)
{
    uint32_t scale = MIN(wanted, side - 1);
    while (common_divisor(side, scale, 1) != 1)
        scale--;
    return scale;
}

static void add_chords(struct expression *expression, const struct layer_genes *genes,
                       uint32_t layer)
{
    struct layers *shape = expression->shape;
    const struct layer *grid = &shape->layers[layer];
    uint32_t side = grid->dimensions[0];
    for (uint32_t i = 0; i < genes->chords && side > 3; i++) {
        struct link_rule rule = default_rule(RULE_RING, layer);
        rule.step = 2 + genes->steps[i] % (side / 2 - 1);
        rule.scale = scale_of(1U + genes->scale, side);
        if (grid->dimension_count > 1) {
            rule.dimension = 1;
            rule.skew = genes->skew;
        }
        bool links_opposites = 2 * rule.step == side && rule.scale == 1 && !rule.skew;
        uint32_t ports = links_opposites ? 1 : 2;
        if (ports > expression->free_ports[layer])
            continue;
        expression->free_ports[layer] -= ports;
        shape->rules[shape->rule_count++] = rule;
    }
}

static void add_inner_rules(struct expression *expression, const struct layer_genes *genes,
                            uint32_t layer)
{
    struct layers *shape = expression->shape;
    uint32_t *free_ports = &expression->free_ports[layer];
    if (genes->inner == NO_INNER_LINKS)
        return;
    struct layer grid = grid_of(genes, layer_size(&shape->layers[layer]));
    struct link_rule rule = default_rule(RULE_MESH, layer);
    if (grid.dimension_count > 1)
        rule.dimension = MIN(genes->only_dimension, grid.dimension_count);
    if (genes->inner == INNER_RINGS || inner_ports(&rule, &grid) > *free_ports)
        rule.kind = RULE_RING;
    uint32_t ports = inner_ports(&rule, &grid);
    if (!ports || ports > *free_ports)
        return;
    rule.links = amount_of(genes->links, *free_ports / ports);
    *free_ports -= ports * rule.links;
    shape->layers[layer] = grid;
    shape->rules[shape->rule_count++] = rule;
    if (rule.kind == RULE_RING)
        add_chords(expression, genes, layer);
}

static struct layer row_of(uint32_t size)
{
    return (struct layer){.dimensions = {size}, .dimension_count = 1};
}

void express_genome(const struct genome *genome, const struct search_space *space,
                    struct layers *shape)
{
    struct expression expression = {.shape = shape, .free_ports = {space->ports}};
    uint32_t in_genome[GENOME_LAYERS] = {0}; /* for each of the shape's layers */
    *shape = (struct layers){.layers = {row_of(space->endpoints)}, .layer_count = 1};
    for (uint32_t i = 1; i < GENOME_LAYERS; i++) {
        uint32_t high = shape->layer_count;
        shape->layers[high] = row_of(space->sizes[genome->layers[i].size]);
        expression.free_ports[high] = space->radix;
        in_genome[high] = i;
        for (uint32_t low = 0; low < high; low++) {
            const struct link_genes *genes = &genome->links[in_genome[low]][i];
            if (genes->is_present && add_link_rule(&expression, genes, low, high))
                shape->layer_count = high + 1;
        }
    }
    for (uint32_t layer = 0; layer < shape->layer_count; layer++)
        add_inner_rules(&expression, &genome->layers[in_genome[layer]], layer);
}
