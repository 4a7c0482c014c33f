/* What ubperf's parts share. */
#ifndef UBPERF_H
#define UBPERF_H

#include "common/ends.h"
#include "ubperf/test.h"

enum { MOST_SIZES = 64 };
#define MOST_OWN_MEMORY (UINT64_C(8) << 30)

/* The collectives come last. */
enum pattern {
    NO_PATTERN,
    PATTERN_PAIRS,
    PATTERN_RING,
    PATTERN_INCAST,
    PATTERN_ALL_TO_ALL,
    PATTERN_ALL_REDUCE,
    PATTERN_ALL_GATHER,
    PATTERN_REDUCE_SCATTER,
};

struct settings {
    struct end_settings ends;
    struct test test; /* but for the size, and what follows from it */
    uint64_t sizes[MOST_SIZES];
    size_t size_count;
    bool chose_time;
    bool chose_transport, chose_mode, chose_sizes; /* else the device may change the default */
    unsigned pattern;
    bool quick;
    const char *expect; /* a plan's file */
    const char *nodes;  /* a host list; this and `rings` are for a modelled pattern */
    uint64_t rings;
    int64_t interval_ns;
    bool histogram, csv;
    double least_rate, percentile;
    int64_t longest_rtt_ns;
    GPtrArray *baselines;      /* of files */
    double tolerance_percent;  /* NAN for the usual one */
    struct baseline *baseline; /* read from them where results are printed; may be NULL */
    uint64_t most_memory;      /* these two are a listener's */
    int64_t longest_test_ns;
    const char *key_path;
};

struct test test_of_size(const struct settings *settings, uint64_t size);

/* Moves defaults to what a URMA device has, and checks every size before the first is run. */
int fit_to_device(struct settings *settings, const struct ubt_device *device,
                  struct ubt_error *error);

/* Each returns the exit status. */
int run_client(const struct settings *settings, const struct ends *ends);
int run_server(const struct settings *settings, const struct ends *ends,
               const struct ubt_address *address);
int measure_capture(struct settings *settings, struct ends *ends, const char *target);

static inline enum output_format format_of(const struct settings *settings)
{
    if (settings->ends.source.json)
        return OUTPUT_JSON;
    return settings->csv ? OUTPUT_CSV : OUTPUT_TEXT;
}

static inline uint16_t port_of(const struct settings *settings)
{
    return settings->ends.port ? (uint16_t)settings->ends.port : UBT_UDP_PORT;
}

#endif
