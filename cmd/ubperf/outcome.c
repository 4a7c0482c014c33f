#include "ubperf/outcome.h"

#include "ubperf/baseline.h"

struct outcome outcome_of(const struct side *side, const struct tally *theirs, uint32_t their_mtu)
{
    struct tally ours = tally_of(side);
    uint32_t mtu = side->descriptors->mtu;
    return (struct outcome){.size = side->test.size,
                            .depth = side->test.depth,
                            .mtu = their_mtu ? MIN(mtu, their_mtu) : mtu,
                            .operations = ours.operations + theirs->operations,
                            .elapsed_ns = ours.elapsed_ns,
                            .bits_per_second = ours.bits_per_second + theirs->bits_per_second,
                            .load_bits_per_second = ours.load_bits_per_second,
                            .retransmitted = ours.retransmitted + theirs->retransmitted,
                            .lost = ours.lost + theirs->lost,
                            .corrupted = ours.corrupted + theirs->corrupted,
                            .duplicates = ours.duplicates + theirs->duplicates,
                            .counts_retransmissions =
                                ubt_device_facts(side->device)->counts_retransmissions,
                            .spread = spread_of_side(side)};
}

void put_outcome(json_object *result, const struct outcome *outcome, const struct test *test,
                 double line_rate)
{
    double rate = (double)outcome->bits_per_second;
    put_count(result, "size", outcome->size);
    put_count(result, "depth", outcome->depth);
    put_count_if(result, "mtu", outcome->mtu, outcome->mtu);
    put_count(result, "operations", outcome->operations);
    put_count(result, "elapsed_ns", outcome->elapsed_ns);
    put_count(result, "bits_per_second", outcome->bits_per_second);
    put_real(result, "operations_per_second", round(rate / 8 / (double)outcome->size));
    put_relative_spread(result, outcome->spread);
    put_real(result, "line_rate_percent",
             test->latency ? NAN : 100 * rate / line_rate / (1 + test->both_directions));
    put_count_if(result, "load_bits_per_second", test->under_load, outcome->load_bits_per_second);
    put_count_if(result, "retransmitted", outcome->counts_retransmissions, outcome->retransmitted);
    put_count(result, "lost", outcome->lost);
    put_count(result, "corrupted", outcome->corrupted);
    put_count(result, "duplicates", outcome->duplicates);
    put_bool(result, "verified", test->verify && !outcome->corrupted && !outcome->lost);
}
