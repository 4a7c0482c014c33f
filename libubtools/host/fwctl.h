/* Queries to the firmware of a host's I/O dies. None of them writes. */
#ifndef UBTOOLS_HOST_FWCTL_H
#define UBTOOLS_HOST_FWCTL_H

#include "host/sysfs.h"

enum query {
    QUERY_DIE,
    QUERY_VERSION,
    QUERY_MODULES,
    QUERY_PHY,
    QUERY_HISTORY,
    QUERY_TRAFFIC,
    QUERY_FEC,
    QUERY_NETWORK,
    QUERY_DROPS,
    QUERY_COUNT
};

enum {
    MOST_DIE_PORTS = 32,
    UB_PHY_MODULE = 8,
    PAYLOAD_WORDS = 2048,
    /* The kernel allows all processes together 1,024 requests in any 3 seconds. */
    OUR_SHARE = 300,
};

struct die_port {
    uint32_t id;
    bool up, is_ub;
    uint32_t refused; /* a bit for each query */
    int32_t modules;  /* 0 until it is asked */
};

struct die {
    int fd;
    char name[NAME_MAX + 1];
    int32_t entity, chip, number;
    unsigned header_words; /* of a reply; 0 until that is known */
    uint32_t refused;      /* a bit for each query */
    uint32_t answered;     /* likewise, with more than zeros */
    struct die_port ports[MOST_DIE_PORTS];
    size_t port_count;

    int64_t sent_ns[OUR_SHARE];
    size_t sent;
    int64_t quiet_until_ns;

    uint32_t words[PAYLOAD_WORDS]; /* of the latest reply */
    size_t word_count;
};

struct dies {
    struct die **list;
    size_t count;
};

/* Opens those that are not open yet, and reads each one's ports. */
int find_dies(struct host *host, struct dies *dies, struct ubt_fabric *fabric,
              struct ubt_error *error);
void close_dies(struct dies *dies);

/* `port` is NULL for a query about the die. A failure adds a gap, unless `fabric` is NULL. */
bool ask_die(struct host *host, struct die *die, struct die_port *port, enum query query,
             struct ubt_fabric *fabric);
/* A field of the latest reply. False if the reply is too short for it. */
bool reply_field(const struct die *die, unsigned word, unsigned lsb, unsigned width,
                 uint64_t *value);

#endif
