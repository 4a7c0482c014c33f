/* A shape by ATOP's parameters: layers of nodes, and rules that link them. See docs/shapes.md. */
#ifndef UBTOOLS_FABRIC_LAYERS_H
#define UBTOOLS_FABRIC_LAYERS_H

#include <ubtools/text.h>

#include "fabric/plan.h"

enum { MOST_LAYERS = 8, MOST_DIMENSIONS = 8, MOST_RULES = 32 };

/* Its nodes form a grid, whose first dimension varies fastest. */
struct layer {
    uint32_t dimensions[MOST_DIMENSIONS];
    uint32_t dimension_count;
};

enum rule_kind {
    RULE_LINK, /* between two layers, block by block */
    RULE_MESH, /* within a layer, to all others along a dimension */
    RULE_RING, /* within a layer, to one other along a dimension */
};

struct link_rule {
    enum rule_kind kind;
    uint32_t layer;
    uint32_t links; /* side by side, between two nodes */

    /* RULE_LINK */
    uint32_t other_layer;
    uint32_t blocks;
    uint32_t shift; /* block i is linked to the other layer's block i + shift */
    uint32_t peers; /* of a node, in that block; 0 for all */

    /* RULE_MESH and RULE_RING */
    uint32_t dimension; /* from 1; 0 for each in turn */

    /* RULE_RING: coordinate x goes to scale * x + skew * y + step, where y is the next coordinate
     */
    uint32_t scale, skew, step;
};

/* Layer 0 has the endpoints, and the others have switches. Nodes are numbered layer by layer. */
struct layers {
    struct layer layers[MOST_LAYERS];
    uint32_t layer_count;
    struct link_rule rules[MOST_RULES];
    uint32_t rule_count;
};

/* A rule with the defaults of a specification. */
struct link_rule default_rule(enum rule_kind kind, uint32_t layer);

uint32_t layer_size(const struct layer *layer);
/* The number of the layer's first node. For `layer_count`, that is the count of all nodes. */
uint32_t first_of_layer(const struct layers *shape, uint32_t layer);

/* Returns false to stop. */
typedef bool link_visitor(void *context, uint32_t a, uint32_t b);
/* Visits the links in the order that gives ports their numbers. False if the visitor stopped. */
bool visit_links(const struct layers *shape, link_visitor *visit, void *context);

/* Reads what follows "layers:", and checks it. */
int parse_layers(const char *text, struct layers *shape, struct ubt_error *error);
/* Writes the whole specification, without what is the default. */
void format_layers(struct ubt_text *text, const struct layers *shape);

/* Lays out what follows "layers:". */
void plan_layers(struct plan *plan, const char *text);

#endif
