/* The genes of a shape. Any genome gives a shape within the limits on ports, connected or not. */
#ifndef UBTOOLS_SEARCH_GENOME_H
#define UBTOOLS_SEARCH_GENOME_H

#include <ubtools/search.h>

#include "fabric/layers.h"

enum { GENOME_LAYERS = 4, MOST_SIZES = 128, MOST_CHORDS = 3 };

/* What the limits leave to choose from. */
struct search_space {
    uint32_t endpoints, ports, radix;
    uint32_t sizes[MOST_SIZES]; /* of a layer of switches, rising */
    uint32_t size_count;
};

/* Amounts other than a plain number. They follow the sizes of layers when those mutate. */
enum { AS_MANY_AS_FIT = 0, HALF_OF_WHAT_FITS = UINT16_MAX };

enum block_choice { ONE_BLOCK, MOST_BLOCKS, EVEN_BLOCKS };

/* The links between a layer and a higher one. */
struct link_genes {
    bool is_present;
    enum block_choice blocks;
    uint16_t divisor; /* for EVEN_BLOCKS: which of the common divisors of the two sizes */
    uint16_t shift;
    uint16_t peers, links; /* amounts */
};

enum inner_links { NO_INNER_LINKS, INNER_RINGS, INNER_MESHES };

struct layer_genes {
    uint16_t size; /* an index into the space's sizes */
    enum inner_links inner;
    uint16_t dimensions;
    uint16_t width; /* which divisor of the size is the first dimension; 0 for even sides */
    uint16_t only_dimension; /* the only one that has links, from 1; 0 for all */
    uint16_t links;          /* an amount */
    uint16_t chords;         /* further rings along the first dimension */
    uint16_t steps[MOST_CHORDS];
    uint16_t scale, skew; /* of the chords */
};

/* A layer of switches that has no links to a lower layer is left out of the shape. */
struct genome {
    struct layer_genes layers[GENOME_LAYERS];
    struct link_genes links[GENOME_LAYERS][GENOME_LAYERS]; /* by lower, then higher layer */
};

void make_search_space(struct search_space *space, const struct ubt_search_options *options);

struct genome random_genome(const struct search_space *space, uint64_t *seed);
/* One ring, of endpoints or else of switches. It is connected wherever anything is. */
struct genome ring_genome(const struct search_space *space);
/* Takes each layer's genes, and those of each pair of layers, from one parent or the other. */
struct genome cross_genomes(const struct genome *a, const struct genome *b, uint64_t *seed);
void mutate_genome(struct genome *genome, const struct search_space *space, uint64_t *seed);

/* expression.c */
void express_genome(const struct genome *genome, const struct search_space *space,
                    struct layers *shape);

#endif
