#include "cluster/tally.h"

#include <math.h>

void tally_pair(struct pair_tally *tally, const struct pair *pair)
{
    struct timings best = best_timings(pair);
    tally->sent += pair->first.sent + pair->retries.sent;
    tally->lost += pair->first.lost + pair->retries.lost;
    tally->retransmitted += best.retransmitted;
    tally->retransmitted_count += best.has_retransmissions;
    tally->rtt_ns += best.rtt_ns;
    tally->rtt_count += best.rtt_ns > 0;
    if (best.bit_ns > 0) {
        tally->bits_per_second += 1e9 / best.bit_ns;
        tally->bandwidth_count++;
    }
}

static double mean(double sum, double count)
{
    return count > 0 ? sum / count : NAN;
}

struct ubt_pair_figures tallied_figures(const struct pair_tally *tally)
{
    return (struct ubt_pair_figures){
        .loss = mean(tally->lost, tally->sent),
        .retransmissions = mean(tally->retransmitted, (double)tally->retransmitted_count),
        .rtt_ns = mean(tally->rtt_ns, (double)tally->rtt_count),
        .bits_per_second = mean(tally->bits_per_second, (double)tally->bandwidth_count),
    };
}

size_t ubt_cluster_pair_count(const struct ubt_cluster *cluster)
{
    return cluster->pair_count;
}

struct ubt_pair_figures ubt_cluster_pair(const struct ubt_cluster *cluster, size_t number,
                                         uint32_t *from, uint32_t *target)
{
    const struct pair *pair = &cluster->pairs[number];
    struct pair_tally tally = {0};
    tally_pair(&tally, pair);
    *from = pair->from;
    *target = pair->target;
    return tallied_figures(&tally);
}
