/* What ubping's parts share. */
#ifndef UBPING_H
#define UBPING_H

#include <ubtools/echo.h>

#include "common/ends.h"

struct settings {
    struct end_settings ends;
    uint64_t count, size;
    int64_t interval_ns, timeout_ns, deadline_ns;
    bool quiet, flood, quick, csv;
    const char *expect; /* a plan's file */
};

/* Starts as all zero. */
struct tally {
    uint64_t sent, received, duplicates, late, corrupted;
    struct ubt_histogram rtt;
    int64_t latest_ns;
    double steps_ns; /* between each round trip and the one before, added up */
};

void count_reply(struct tally *tally, int64_t rtt_ns);
void count_fate(struct tally *tally, enum ubt_echo_fate fate, int64_t rtt_ns);
bool is_flawless(const struct tally *tally);
void put_tally(json_object *object, const struct tally *tally);
/* The line for one packet, unless the settings ask for none. */
void print_fate(const struct settings *settings, const char *name, uint64_t number,
                enum ubt_echo_fate fate, int64_t rtt_ns);
/* `method` says what made the round trips, and `failure` may be NULL. */
void print_summary(const struct settings *settings, const struct ends *ends,
                   const struct tally *tally, const char *method, const char *failure);

/* Opens the source if an NPU is to send the pings. Else it leaves the ends empty, and says nothing.
 */
bool open_npus(struct ends *ends, const struct end_settings *settings, const char *target);

/* Of --all. */
enum output_format format_of_pairs(const struct settings *settings);

/* Each returns the exit status. */
int ping_target(const struct settings *settings, const struct ends *ends);
int ping_hops(const struct settings *settings, const struct ends *ends);
int ping_all_ranks(const struct settings *settings);
int judge_ping_results(const struct settings *settings, const char *path);
int ping_all_endpoints(const struct settings *settings, const struct ends *ends);
int ping_from_npus(const struct settings *settings, struct ends *ends, const char *target);
int ping_in_capture(struct settings *settings, struct ends *ends, const char *target);

#endif
