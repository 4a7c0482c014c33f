/* The plan as a graph, and the ways through it to one host. */
#ifndef UBTOOLS_CLUSTER_SEARCH_H
#define UBTOOLS_CLUSTER_SEARCH_H

#include "cluster/paths.h"

/* One direction of a link. */
struct edge {
    uint32_t to, part;
    float rate;
};

/* A link that leads from a node toward the host. */
struct arrival {
    uint32_t from, part;
    double share; /* of the node's packets */
};

struct vertex {
    uint32_t first_edge, edge_count; /* its arrivals have the same room as its edges */
    bool forwards;

    /* From the host that was searched from last. */
    uint32_t hops; /* NOTHING if it was not reached */
    uint32_t arrival_count;
    double path_count;
    float rate; /* of the widest of those paths */

    struct usage usage; /* on its way back to that host; zero between two walks */
    uint64_t marks;
    float greatest; /* as the marks, for find_greatest_values() */
};

struct paths {
    struct ubt_cluster *cluster;
    struct part_numbers parts;
    struct vertex *vertices;
    struct edge *edges;
    struct arrival *arrivals;
    uint32_t *reached, reached_count; /* the nearest first */
    uint32_t *walk;
    uint32_t *edge_of_port; /* for those that have a link */
    /*
     * The pairs by host, and where each host's begin. Shortest paths are the same both ways, so a
     * pair stands under its lower host. With route tables it stands under both.
     */
    uint32_t *pairs, *first_pair;
    uint64_t *crossed; /* with route tables, the marks on each pair's first way */
};

/* Breadth first, along the shortest paths. */
void search_shortest(struct paths *paths, const struct host *host);
/* Along the route tables from one node. Returns false if a packet may fail to arrive. */
bool search_route(struct paths *paths, uint32_t host, uint32_t from_node);
/* From all hosts: along the route tables if the cluster has them, and else the shortest paths. */
bool search_toward(struct paths *paths, uint32_t host);

#endif
