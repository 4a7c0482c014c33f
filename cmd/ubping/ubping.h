/* What ubping's parts share. */
#ifndef UBPING_H
#define UBPING_H

#include "common/ends.h"

struct settings {
    struct end_settings ends;
    uint64_t count, size;
    int64_t interval_ns, timeout_ns, deadline_ns;
    bool quiet, flood;
};

/* Starts as all zero. */
struct tally {
    uint64_t sent, received, duplicates, late, corrupted;
    struct ubt_histogram rtt;
    int64_t latest_ns;
    double steps_ns; /* between each round trip and the one before, added up */
};

void count_reply(struct tally *tally, int64_t rtt_ns);
bool is_flawless(const struct tally *tally);
void put_tally(json_object *object, const struct tally *tally);
/* `method` says what made the round trips, and `failure` may be NULL. */
void print_summary(const struct settings *settings, const struct ends *ends,
                   const struct tally *tally, const char *method, const char *failure);

/* Each returns the exit status. */
int ping_target(const struct settings *settings, const struct ends *ends);
int ping_hops(const struct settings *settings, const struct ends *ends);
int ping_all(const struct settings *settings, const struct ends *ends);
int ping_in_capture(struct settings *settings, struct ends *ends, const char *target);

#endif
