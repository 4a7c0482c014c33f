/* What is wrong with some lanes: those through one module, or those of one port. */
#ifndef UBTOOLS_HEALTH_LANES_H
#define UBTOOLS_HEALTH_LANES_H

#include <ubtools/optics.h>

#include "health/judge.h"

enum { MOST_GROUP_LANES = 32, MOST_SYMPTOMS = 32 };

/* The part of a link that a measurement tells of. */
enum side {
    SIDE_MODULE,    /* the module as a whole */
    SIDE_SENDING,   /* from the port into the fibre */
    SIDE_RECEIVING, /* from the fibre into the module */
    SIDE_SERDES,
};

/* A lane that should be carrying a link. */
struct used_lane {
    const struct ubt_port *port;
    const struct ubt_lane *lane;
    /* The link is down, or was within the window, which by itself takes away lock and signal. */
    bool is_interrupted;
};

struct lane_group {
    const struct ubt_module *module; /* NULL for a port's SerDes lanes */
    struct used_lane *lanes;
    size_t count;
};

enum symptom_kind { BEYOND_LIMIT, FAR_FROM_FELLOWS, FLAGGED };

struct symptom {
    enum symptom_kind kind;
    enum ubt_measurement_id id;
    uint32_t lanes;               /* a bit for each of the group's that has it */
    enum ubt_threshold threshold; /* that was crossed, or the warning on the side that it is off */
    double fellow;                /* the farthest other lane's value */
};

struct symptoms {
    struct symptom items[MOST_SYMPTOMS];
    size_t count;
    uint32_t lanes; /* that have any */
};

void find_symptoms(const struct lane_group *group, enum side side, struct symptoms *found);
/* Adds a sentence for each symptom of the chosen lanes. An alarm makes the finding critical. */
void describe_symptoms(struct judge *judge, struct ubt_finding *finding,
                       const struct lane_group *group, const struct symptoms *symptoms,
                       uint32_t chosen);

/* Whether the port has modules, and they are known to receive no light on any lane. */
bool is_unlit(const struct ubt_port *port);
/* Whether a port's modules are known to send light on every lane. */
bool sends_light(const struct ubt_port *port);

#endif
