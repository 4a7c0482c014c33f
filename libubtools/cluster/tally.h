/* The figures of one pair, or the means of several. */
#ifndef UBTOOLS_CLUSTER_TALLY_H
#define UBTOOLS_CLUSTER_TALLY_H

#include "cluster/cluster.h"

/* Starts as all zero. */
struct pair_tally {
    double sent, lost;
    double retransmitted, rtt_ns, bits_per_second;
    size_t retransmitted_count, rtt_count, bandwidth_count;
};

void tally_pair(struct pair_tally *tally, const struct pair *pair);
struct ubt_pair_figures tallied_figures(const struct pair_tally *tally);

#endif
