/* The trends of every port's error rates and light, which a monitor keeps from look to look. */
#ifndef UBTOOLS_HEALTH_PORT_TRENDS_H
#define UBTOOLS_HEALTH_PORT_TRENDS_H

#include <ubtools/fabric.h>

#include "base/table.h"
#include "fabric/indicators.h"
#include "health/trend.h"

/* Of the light, a port's weakest lane counts. The order is that of light_indicator(). */
enum indicator {
    INDICATOR_BER,
    INDICATOR_RETRIES,
    INDICATOR_LIGHT,
    INDICATORS = INDICATOR_LIGHT + LIGHT_INDICATORS
};

/* What a port's next samples are compared with. A state file holds these bytes. */
struct port_marks {
    int64_t counted_ns; /* when the next two were read; 0 if they were not */
    uint64_t retries, rx_flits;
    uint32_t link_ups;
    float usual_ber;  /* also where that is below the noise, at which its trend stops */
    float usual_load; /* flits a second, while the retries were calm */
    float retries_per_second;
};

struct port_trends {
    struct port_marks marks;
    uint32_t
        count; /* of `trends`, by enum indicator: those that the port has had, and all before */
    struct trend *trends;
};

struct node_trends {
    struct table_entry entry;
    int64_t seen_ns;
    uint32_t port_count;
    struct port_trends *ports;
    char key[UBT_MAX_NAME + 1]; /* its GUID, or else its name */
};

/* Starts as all zero. */
struct fabric_trends {
    struct table nodes;
};

/* port_trends.c */
/* Adds a look's samples. A node that has been gone for months is forgotten. */
int follow_trends(struct fabric_trends *trends, const struct ubt_fabric *fabric,
                  struct ubt_error *error);
void clear_trends(struct fabric_trends *trends);
/* NULL if it has none. */
const struct node_trends *trends_of_node(const struct fabric_trends *trends,
                                         const struct ubt_node *node);
/* Finds or adds a node, with room for so many ports. NULL if memory ran out. */
struct node_trends *add_node_trends(struct fabric_trends *trends, const char *key,
                                    uint32_t port_count);
/* Makes room for it. NULL if memory ran out. */
struct trend *add_trend(struct port_trends *port, enum indicator indicator);
/* Between an indicator's own unit and the scale of its trend. */
double to_trend_scale(enum indicator indicator, double value);
double from_trend_scale(enum indicator indicator, double value);
/* The warning limit for one of a port's indicators of light; NAN if it has none. */
double light_limit(const struct ubt_port *port, enum indicator indicator);

/* trend_bytes.c */
/* All of it as bytes for a state file, which the caller frees. NULL if memory ran out. */
void *pack_trends(const struct fabric_trends *trends, size_t *size);
/* Fills empty trends. Bytes that are damaged, or of another format, leave them empty. */
void unpack_trends(struct fabric_trends *trends, const void *bytes, size_t size);

#endif
