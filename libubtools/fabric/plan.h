/* Laying out a planned fabric. After the first failure every call does nothing. */
#ifndef UBTOOLS_FABRIC_PLAN_H
#define UBTOOLS_FABRIC_PLAN_H

#include <ubtools/topology.h>

#define PLANS_EXPECTED                                                                             \
    "a plan is a cabling CSV or .xlsx (node, port, node, port), an Ascend topology file "          \
    "(atlas_*.json) or the listing of 'ubsectl display topo -t cpu'"

/* Of an NPU in an Ascend topology file: a rack has 64, and one to spare. */
enum { HIGHEST_LOCAL_ID = 64 };

enum node_class { CLASS_HOST = 2, CLASS_SWITCH = 3, CLASS_NPU = 4 };

struct plan {
    struct ubt_fabric *fabric;
    struct ubt_error *error;
    const char *columns; /* as in ubt_source_options */
    bool failed;
    size_t links;
};

struct cable_kind {
    unsigned width;
    int32_t rate; /* its code in PHY mode 2 */
    int32_t delay_ns;
    bool has_width, has_rate; /* the plan gives them, so that links are held to them */
};

#define USUAL_CABLE ((struct cable_kind){.width = 4, .rate = 8, .delay_ns = 20})

/* Refuses sizes past the limits. */
bool plan_allows(struct plan *plan, double nodes, double links);
/* Adds ROLE0, ROLE1 and so on, and returns the index of the first. */
size_t plan_nodes(struct plan *plan, const char *role, size_t count, enum node_class class);
void plan_cable(struct plan *plan, size_t a, uint64_t a_port, size_t b, uint64_t b_port,
                struct cable_kind cable);
/* A port that should be up, and whose far end the plan does not name. */
void plan_open_end(struct plan *plan, size_t node, uint64_t port);
/* Makes the node's port that is written DIE/PORT, and gives its number. */
int plan_die_port(struct plan *plan, struct ubt_node *node, const char *text, uint64_t *number);
/* With the usual cable, on the next free port of each. */
void plan_link(struct plan *plan, size_t a, size_t b);
/* The lane rate's code within a tenth of that many bits a second, or UBT_UNKNOWN. */
int32_t rate_code_near(double lane_rate);

/* Returns false if the text does not start with the name of a shape. */
bool plan_shape(struct plan *plan, const char *specification);
void plan_atlas_950(struct plan *plan);
void plan_ns3_case(struct plan *plan, const char *folder);

/* These read a file's text, and return -1 if it is at fault. */
int plan_cabling(struct plan *plan, const char *path, const char *content, size_t size);
int plan_atlas(struct plan *plan, const char *text, size_t size);
bool is_ubsectl_listing(const char *text);
int plan_ubsectl(struct plan *plan, char *text);

/*
 * Cables a loaded plan's open ends to one more switch, so that they can be simulated. The switch
 * has no GUID, so its neighbours name none and enumeration does not find it.
 */
int add_unnamed_network(struct ubt_fabric *fabric, struct ubt_error *error);

#endif
