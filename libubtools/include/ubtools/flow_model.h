/*
 * The flow-level model: flows share directed links with max-min fairness. It knows no packets and
 * no queues, so whatever shows its results should say that they are modelled. See docs/model.md.
 */
#ifndef UBTOOLS_FLOW_MODEL_H
#define UBTOOLS_FLOW_MODEL_H

#include <ubtools/fabric.h>

UBT_BEGIN_DECLS

#define UBT_NO_LINK UINT32_MAX

/* One direction of a link. Rates count payload. */
struct ubt_model_link {
    uint32_t from, to;      /* nodes */
    double bits_per_second; /* its capacity; 0 if it carries nothing */
    double loss;            /* the share of packets that it loses */
    bool is_assumed;        /* the fabric does not say how fast it is, or whether it is up */
    /* Results. */
    double load;    /* from ubt_model_share(), in bits a second; never above the capacity */
    double offered; /* from ubt_model_offer(), in the unit of the flows' weights */
};

/*
 * Fills in the links by which `node` sends toward `destination`, and returns how many. There is
 * room for each of the node's links once. The model skips those that carry nothing.
 */
typedef size_t ubt_model_routes(void *context, uint32_t node, uint32_t destination,
                                uint32_t *links);

/* When sprayed flows take the longer paths of all-path routing, if the network has it. */
enum ubt_model_steering {
    UBT_STEER_UNLESS_WORSE, /* unless that makes their busiest link busier */
    UBT_STEER_ALWAYS,
    UBT_STEER_NEVER,
};

/* A network. Between calls its owner may change all but the counts and where the arrays lie. */
struct ubt_model {
    size_t node_count, link_count;
    bool *forwards;               /* for each node: traffic may pass through it */
    struct ubt_model_link *links; /* in any order */
    ubt_model_routes *routes;     /* NULL for all shortest paths */
    void *routes_context;
    /*
     * The library's own, from a fabric whose nodes say that they route so; else NULL. Whatever
     * `steering` says, a call with thousands of sprayed flows leaves them to the routes.
     */
    struct all_paths *all_paths;
    enum ubt_model_steering steering;
};

/* A network in which every node forwards, and whose links the caller fills in. NULL on failure. */
struct ubt_model *ubt_model_new(size_t node_count, size_t link_count, struct ubt_error *error);

/*
 * The network of a plan, a scan or a snapshot, for writes with 4 KiB in a packet. Nodes keep their
 * indexes, and link ubt_port_index(port) is what that port sends. Widths, rates and FEC give the
 * capacity; retries and losses enter where a port has two readings. A link of unknown speed is
 * taken to be as fast as the slowest known one, or 400 Gb/s. The model keeps no pointer to the
 * fabric. NULL on failure.
 */
struct ubt_model *ubt_model_of_fabric(const struct ubt_fabric *fabric, struct ubt_error *error);

/* Takes NULL too. */
void ubt_model_free(struct ubt_model *model);

/* Sets the capacity of all links from and to a node to 0. It goes through every link. */
void ubt_model_remove_node(struct ubt_model *model, uint32_t node);
/* How many links are of assumed speed. Both directions count as one. */
size_t ubt_model_assumed_links(const struct ubt_model *model);

enum ubt_model_spread {
    UBT_SPRAYED,     /* each node splits it evenly over its next links */
    UBT_ONE_PATH,    /* each node picks one of them, by a hash of the flow's ends and its `seed` */
    UBT_GIVEN_PATHS, /* it is split over `paths` by their weights */
};

struct ubt_model_path {
    const uint32_t *links; /* in order, from the flow's source to its destination */
    uint32_t link_count;
    double weight; /* 0 counts as 1 */
};

/*
 * A flow keeps its split, so its most crowded path holds back the others. For paths that each take
 * what they can get, make a flow of each.
 */
struct ubt_model_flow {
    uint32_t from, to; /* two different nodes */
    enum ubt_model_spread spread;
    uint32_t seed;
    double demand; /* the most that it sends, in bits a second; 0 for no limit */
    double weight; /* it gets the share of so many flows; 0 counts as 1 */
    const struct ubt_model_path *paths;
    uint32_t path_count;
    /* Results. */
    uint32_t limit;         /* the full link that holds it back; UBT_NO_LINK if none does */
    double bits_per_second; /* that arrive: its share of the links, less what losses cost */
    float hops;             /* the mean over its paths */
    float loss;             /* the share of its packets that are lost on the way */
    bool is_unreachable;    /* some or all of it meets a dead end or a loop; its rate is 0 */
};

/*
 * Gives each flow its max-min fair rate, and each link its `load`: no flow could get more but at
 * the cost of one that has no more than itself. Flows to one destination share the work and the
 * memory, which grow with the links that lead there and not with the number of paths. Returns 0,
 * or -1 for a flow that makes no sense or if memory ran out.
 */
int ubt_model_share(struct ubt_model *model, struct ubt_model_flow *flows, size_t count,
                    struct ubt_error *error);

/*
 * Routes each flow's `weight` without regard to capacities, and adds it to the links' `offered`,
 * which the caller clears. With weights in bits, the greatest offered / bits_per_second is the time
 * until all have arrived. Of a flow's results it sets only `hops`, `loss` and `is_unreachable`. It
 * is faster than ubt_model_share(), and needs memory for only one destination at a time.
 */
int ubt_model_offer(struct ubt_model *model, struct ubt_model_flow *flows, size_t count,
                    struct ubt_error *error);
void ubt_model_clear_offers(struct ubt_model *model);

UBT_END_DECLS

#endif
