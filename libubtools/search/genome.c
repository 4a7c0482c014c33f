/* Drawing, crossing and mutating genomes. */
#include "search/genome.h"

#include "base/random.h"
#include "base/util.h"

enum { SMALL_SIZES = 4, MOST_GENOME_DIMENSIONS = 6 };

/* Whether `size` switches are the fewest that take these links, with some share of their ports. */
static bool just_holds(uint32_t size, uint32_t links, uint32_t radix)
{
    const uint32_t ports[] = {radix, radix - 1, radix - 2, 3 * radix / 4, radix / 2};
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        if ((size - 1) * ports[i] < links && links <= size * ports[i])
            return true;
    return false;
}

static bool is_natural_size(const struct search_space *space, uint32_t size)
{
    uint32_t links = space->endpoints * space->ports;
    return size <= SMALL_SIZES || links % size == 0 || size == space->radix / 2 ||
           just_holds(size, space->endpoints, space->radix) ||
           just_holds(size, links, space->radix);
}

void make_search_space(struct search_space *space, const struct ubt_search_options *options)
{
    *space = (struct search_space){
        .endpoints = options->endpoints, .ports = options->ports, .radix = options->radix};
    /* A layer of a Clos that blocks nothing, for every port of every endpoint. */
    uint32_t largest = howmany(space->endpoints * space->ports, space->radix / 2);
    largest = MIN(MAX(largest, 2), space->endpoints);
    for (uint32_t size = 1; size <= largest && space->size_count < MOST_SIZES; size++)
        if (is_natural_size(space, size))
            space->sizes[space->size_count++] = size;
}

static bool one_in(uint64_t *seed, uint32_t cases)
{
    return random_below(seed, cases) == 0;
}

static uint16_t random_gene(uint64_t *seed, uint32_t bound)
{
    return (uint16_t)random_below(seed, bound);
}

/* Mostly 0, which is the plainest choice. */
static uint16_t rare_gene(uint64_t *seed, uint32_t bound)
{
    return one_in(seed, 4) ? random_gene(seed, bound) : 0;
}

static uint16_t random_peers(uint64_t *seed)
{
    static const uint16_t amounts[] = {
        1, 1, 1, 2, 3, 4, AS_MANY_AS_FIT, AS_MANY_AS_FIT, AS_MANY_AS_FIT, HALF_OF_WHAT_FITS};
    return amounts[random_below(seed, COUNT_OF(amounts))];
}

static uint16_t random_links(uint64_t *seed)
{
    static const uint16_t amounts[] = {1, 1, 1, 1, 1, 2, AS_MANY_AS_FIT, HALF_OF_WHAT_FITS};
    return amounts[random_below(seed, COUNT_OF(amounts))];
}

static struct link_genes random_link_genes(uint64_t *seed)
{
    struct link_genes genes;
    genes.is_present = one_in(seed, 2);
    genes.blocks = (enum block_choice)random_below(seed, EVEN_BLOCKS + 1);
    genes.divisor = random_gene(seed, UINT16_MAX);
    genes.shift = rare_gene(seed, 2);
    genes.peers = random_peers(seed);
    genes.links = random_links(seed);
    return genes;
}

static struct layer_genes random_layer_genes(const struct search_space *space, uint64_t *seed)
{
    struct layer_genes genes;
    genes.size = random_gene(seed, space->size_count);
    genes.inner = NO_INNER_LINKS;
    if (one_in(seed, 3))
        genes.inner = one_in(seed, 2) ? INNER_RINGS : INNER_MESHES;
    genes.dimensions = 1 + random_gene(seed, one_in(seed, 2) ? 2 : MOST_GENOME_DIMENSIONS);
    genes.width = one_in(seed, 2) ? random_gene(seed, UINT16_MAX) : 0;
    genes.only_dimension = rare_gene(seed, 3);
    genes.links = random_links(seed);
    genes.chords = rare_gene(seed, MOST_CHORDS + 1);
    for (size_t i = 0; i < MOST_CHORDS; i++)
        genes.steps[i] = random_gene(seed, UINT16_MAX);
    genes.scale = rare_gene(seed, 4);
    genes.skew = rare_gene(seed, 2);
    return genes;
}

struct genome random_genome(const struct search_space *space, uint64_t *seed)
{
    struct genome genome = {0};
    uint32_t layers = 1 + random_below(seed, GENOME_LAYERS);
    for (uint32_t high = 0; high < GENOME_LAYERS; high++) {
        genome.layers[high] = random_layer_genes(space, seed);
        for (uint32_t low = 0; low < high; low++) {
            struct link_genes *genes = &genome.links[low][high];
            *genes = random_link_genes(seed);
            genes->is_present = high < layers && (genes->is_present || low + 1 == high);
        }
    }
    return genome;
}

struct genome ring_genome(const struct search_space *space)
{
    struct genome genome = {0};
    struct layer_genes ring = {.inner = INNER_RINGS, .dimensions = 1, .links = 1};
    if (space->ports > 1 || space->endpoints == 2) {
        genome.layers[0] = ring;
        return genome;
    }
    uint32_t switches = 1;
    if (space->endpoints > space->radix)
        switches = howmany(space->endpoints, space->radix - 2);
    while (ring.size + 1U < space->size_count && space->sizes[ring.size] < switches)
        ring.size++;
    genome.layers[1] = ring;
    genome.links[0][1] =
        (struct link_genes){.is_present = true, .blocks = MOST_BLOCKS, .peers = 1, .links = 1};
    return genome;
}

struct genome cross_genomes(const struct genome *a, const struct genome *b, uint64_t *seed)
{
    struct genome child = *a;
    for (uint32_t high = 0; high < GENOME_LAYERS; high++) {
        if (one_in(seed, 2))
            child.layers[high] = b->layers[high];
        for (uint32_t low = 0; low < high; low++)
            if (one_in(seed, 2))
                child.links[low][high] = b->links[low][high];
    }
    return child;
}

static void mutate_link(struct link_genes *genes, uint64_t *seed)
{
    struct link_genes fresh = random_link_genes(seed);
    switch (random_below(seed, 5)) {
    case 0:
        genes->is_present = !genes->is_present;
        break;
    case 1:
        genes->blocks = fresh.blocks;
        genes->divisor = fresh.divisor;
        genes->shift = fresh.shift;
        break;
    case 2:
        genes->peers = fresh.peers;
        break;
    case 3:
        genes->links = fresh.links;
        break;
    default:
        *genes = fresh;
    }
}

static void mutate_layer(struct layer_genes *genes, const struct search_space *space,
                         uint64_t *seed)
{
    struct layer_genes fresh = random_layer_genes(space, seed);
    switch (random_below(seed, 6)) {
    case 0:
        genes->size = fresh.size;
        break;
    case 1:
        if (one_in(seed, 2) && genes->size > 0)
            genes->size--;
        else if (genes->size + 1U < space->size_count)
            genes->size++;
        break;
    case 2:
        genes->inner = fresh.inner;
        genes->links = fresh.links;
        break;
    case 3:
        genes->dimensions = fresh.dimensions;
        genes->width = fresh.width;
        break;
    case 4:
        genes->chords = fresh.chords;
        genes->steps[random_below(seed, MOST_CHORDS)] = fresh.steps[0];
        break;
    default:
        fresh.size = genes->size;
        *genes = fresh;
    }
}

void mutate_genome(struct genome *genome, const struct search_space *space, uint64_t *seed)
{
    uint32_t a = random_below(seed, GENOME_LAYERS);
    uint32_t b = random_below(seed, GENOME_LAYERS);
    if (a == b)
        mutate_layer(&genome->layers[a], space, seed);
    else if (a && b && one_in(seed, 4)) /* regular shapes have layers of one size */
        genome->layers[a].size = genome->layers[b].size;
    else
        mutate_link(&genome->links[MIN(a, b)][MAX(a, b)], seed);
}
