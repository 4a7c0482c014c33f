/* The collectives' formulas, and their steps with all ranks on one software fabric. */
#include "support/unit.h"

#include <ubtools/variation.h>

#include "cluster/collective_steps.h"

#include <math.h>

enum { MOST_RANKS = 5, SLOT_BYTES = 256, MOST_POLLS = 1000000 };

static const enum ubt_collective collectives[] = {UBT_ALL_TO_ALL, UBT_ALL_REDUCE, UBT_ALL_GATHER,
                                                  UBT_REDUCE_SCATTER};

struct rig {
    struct ubt_source *source;
    struct ubt_fabric *fabric;
    struct ubt_device *device;
    uint32_t ranks;
    struct peers peers[MOST_RANKS];
    struct operation operations[MOST_RANKS];
    struct ubt_queue_descriptor descriptors[MOST_RANKS][MOST_RANKS];
    uint32_t lazy_rank;     /* it works on one poll in 50; MOST_RANKS for none */
    uint64_t damaged_chunk; /* of those that reach rank 0 from its last peer, from 1; 0 for none */
};

static struct ubt_address address_of(const struct rig *rig, uint32_t rank)
{
    return ubt_cna_address((uint32_t)ubt_number(&rig->fabric->nodes[rank]->values, UBT_CNA));
}

static void open_rank(struct rig *rig, uint32_t rank, enum ubt_collective collective)
{
    struct peers *peers = &rig->peers[rank];
    *peers = (struct peers){.device = rig->device,
                            .rank = rank,
                            .ranks = rig->ranks,
                            .is_ring = collective != UBT_ALL_TO_ALL};
    require(plan_peers(peers, SLOT_BYTES, NULL) == 0);
    for (uint32_t i = 0; i < peers->count; i++) {
        struct ubt_queue_options options = {.local = address_of(rig, rank),
                                            .peer = address_of(rig, peers->items[i].rank)};
        require(open_peer(&peers->items[i], options, &rig->descriptors[rank][i], NULL) == 0);
    }
    rig->operations[rank] = new_operation(peers, collective);
}

static struct rig *open_rig(enum ubt_collective collective, uint32_t ranks)
{
    struct rig *rig = calloc(1, sizeof *rig);
    require(rig);
    rig->ranks = ranks;
    rig->lazy_rank = MOST_RANKS;
    rig->source = ubt_source_open("soft:mesh:5", &(struct ubt_source_options){0}, NULL);
    require(rig->source);
    rig->fabric = ubt_scan(rig->source, NULL);
    rig->device = ubt_device_open(&(struct ubt_device_options){.fabric = rig->source}, NULL);
    require(rig->fabric && rig->device);
    for (uint32_t rank = 0; rank < ranks; rank++)
        open_rank(rig, rank, collective);
    /* In a ring and otherwise, a rank's first peer has it as its last. */
    for (struct peers *peers = rig->peers; peers < rig->peers + ranks; peers++)
        for (uint32_t i = 0; i < peers->count; i++)
            require(connect_peer(&peers->items[i],
                                 &rig->descriptors[peers->items[i].rank][peers->count - 1 - i],
                                 NULL) == 0);
    return rig;
}

static void close_rig(struct rig *rig)
{
    for (uint32_t rank = 0; rank < rig->ranks; rank++)
        close_peers(&rig->peers[rank]);
    ubt_device_close(rig->device);
    ubt_fabric_free(rig->fabric);
    ubt_source_close(rig->source);
    free(rig);
}

static void damage_if_arrived(struct rig *rig)
{
    struct peer *peer = &rig->peers[0].items[rig->peers[0].count - 1];
    uint64_t number = rig->damaged_chunk - 1;
    size_t slot = number % MOST_SLOTS;
    if (rig->damaged_chunk && number - peer->taken < MOST_SLOTS &&
        peer->incoming[slot] == SLOT_ARRIVED) {
        peer->memory[peer->own + slot * SLOT_BYTES + 1] ^= 0x10;
        rig->damaged_chunk = 0;
    }
}

/* Each rank goes on to its next operation without waiting for the others. Returns the wrong ones.
 */
static uint64_t run(struct rig *rig, uint64_t bytes, unsigned iterations)
{
    uint64_t size = ubt_collective_size(rig->operations->collective, bytes, rig->ranks);
    unsigned done[MOST_RANKS] = {0};
    uint64_t wrong = 0;
    for (uint32_t rank = 0; rank < rig->ranks; rank++)
        begin_operation(&rig->operations[rank], size, true);
    for (unsigned polls = 0, finished = 0; finished < rig->ranks; polls++) {
        require(polls < MOST_POLLS);
        damage_if_arrived(rig);
        for (uint32_t rank = 0; rank < rig->ranks; rank++) {
            struct operation *operation = &rig->operations[rank];
            if (done[rank] == iterations || (rank == rig->lazy_rank && polls % 50))
                continue;
            int status = advance_operation(operation, NULL);
            require(status >= 0 && !operation->peers->has_failed);
            if (status && ++done[rank] < iterations)
                begin_operation(operation, size, true);
            finished += done[rank] == iterations;
        }
        require(poll_peers(rig->device, ubt_now(rig->device) + NS_PER_US, NULL) >= 0);
    }
    for (uint32_t rank = 0; rank < rig->ranks; rank++) {
        wrong += rig->operations[rank].wrong;
        rig->operations[rank].wrong = 0;
    }
    return wrong;
}

TEST(every_size_comes_out_right_on_any_number_of_ranks)
{
    static const uint64_t sizes[] = {1, 12, 100, 1028, 10244, 30000};
    for (size_t i = 0; i < COUNT_OF(collectives); i++) {
        for (uint32_t ranks = 2; ranks <= MOST_RANKS; ranks++) {
            struct rig *rig = open_rig(collectives[i], ranks);
            for (size_t k = 0; k < COUNT_OF(sizes); k++)
                assert_int_equal(run(rig, sizes[k], 2), 0);
            close_rig(rig);
        }
    }
}

TEST(a_slow_rank_is_not_overrun)
{
    for (size_t i = 0; i < COUNT_OF(collectives); i++) {
        struct rig *rig = open_rig(collectives[i], MOST_RANKS);
        rig->lazy_rank = 2;
        assert_int_equal(run(rig, 64 << 10, 2), 0);
        close_rig(rig);
    }
}

TEST(a_rank_sends_what_the_bus_factor_says)
{
    for (size_t i = 0; i < COUNT_OF(collectives); i++) {
        struct rig *rig = open_rig(collectives[i], 4);
        uint64_t chunks = 0;
        run(rig, UINT64_C(40) * SLOT_BYTES, 1);
        for (uint32_t peer = 0; peer < rig->peers[1].count; peer++)
            chunks += rig->peers[1].items[peer].posted;
        assert_int_equal(chunks, collectives[i] == UBT_ALL_REDUCE ? 60 : 30);
        assert_int_equal(chunks, lround(40 * ubt_bus_factor(collectives[i], 4)));
        close_rig(rig);
    }
}

/* With one chunk for each piece, chunk k arrives in step k. Every rank after it sees the damage. */
TEST(one_flipped_bit_is_caught_in_every_step)
{
    static const struct {
        enum ubt_collective collective;
        uint64_t chunk, wrong;
    } cases[] = {{UBT_ALL_TO_ALL, 1, 1},     {UBT_ALL_GATHER, 1, 3},     {UBT_ALL_GATHER, 3, 1},
                 {UBT_REDUCE_SCATTER, 1, 1}, {UBT_REDUCE_SCATTER, 3, 1}, {UBT_ALL_REDUCE, 1, 4},
                 {UBT_ALL_REDUCE, 3, 4},     {UBT_ALL_REDUCE, 4, 3},     {UBT_ALL_REDUCE, 6, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig *rig = open_rig(cases[i].collective, 4);
        rig->damaged_chunk = cases[i].chunk;
        assert_int_equal(run(rig, 256, 1), cases[i].wrong);
        assert_int_equal(run(rig, 256, 1), 0);
        close_rig(rig);
    }
}

TEST(a_rank_whose_data_is_of_another_operation_spoils_every_sum)
{
    struct rig *rig = open_rig(UBT_REDUCE_SCATTER, 3);
    rig->operations[1].number++;
    assert_int_equal(run(rig, 480, 1), 120);
    close_rig(rig);
}

TEST(memory_is_bounded_and_too_many_ranks_are_refused)
{
    struct ubt_error error;
    struct peers peers = {.ranks = UBT_MOST_ALL_TO_ALL_RANKS};
    assert_int_equal(plan_peers(&peers, UINT32_MAX, NULL), 0);
    assert_in_range((uint64_t)2 * peers.count * peers.slots * peers.slot_bytes, 32 << 20, 64 << 20);
    close_peers(&peers);
    peers = (struct peers){.ranks = UBT_MOST_ALL_TO_ALL_RANKS + 1};
    assert_int_equal(plan_peers(&peers, UINT32_MAX, &error), -1);
    assert_string_equal(error.message, "all-to-all takes 1024 ranks at most, not 1025");
    close_peers(&peers);
}

TEST(sizes_are_rounded_as_in_nccl_tests)
{
    assert_int_equal(ubt_collective_size(UBT_ALL_REDUCE, 1 << 20, 3), 1048576);
    assert_int_equal(ubt_collective_count(UBT_ALL_REDUCE, 1048576, 3), 262144);
    assert_int_equal(ubt_collective_size(UBT_ALL_REDUCE, 1003, 8), 1000);
    assert_int_equal(ubt_collective_size(UBT_ALL_GATHER, 1 << 20, 3), 1048560);
    assert_int_equal(ubt_collective_count(UBT_ALL_GATHER, 1048560, 3), 87380);
    assert_int_equal(ubt_collective_size(UBT_ALL_TO_ALL, 1000, 5), 960);
    assert_int_equal(ubt_collective_size(UBT_REDUCE_SCATTER, 8, 5), 80);
}

/* A ring of six, in which rank 4 is slow in one direction and so holds up both its neighbours. */
TEST(the_slowest_rank_is_the_cause_and_not_its_neighbour)
{
    for (int sends_slowly = 0; sends_slowly < 2; sends_slowly++) {
        struct ubt_neighbour neighbours[12];
        struct ubt_slowest_rank slowest;
        for (uint32_t i = 0; i < COUNT_OF(neighbours); i++) {
            uint32_t from = i / 2, to = (from + (i % 2 ? 1 : 5)) % 6;
            bool is_slow = (sends_slowly ? from : to) == 4;
            neighbours[i] = (struct ubt_neighbour){
                .from = from, .to = to, .bits_per_second = is_slow ? 10 : 100};
        }
        assert_int_equal(ubt_find_slowest_rank(neighbours, 12, 6, &slowest, NULL), 0);
        assert_int_equal(slowest.rank, 4);
        assert_int_equal(slowest.in_sending, sends_slowly);
        assert_int_equal(slowest.bits_per_second, 10);
        assert_int_equal(slowest.median_bits_per_second, 100);
        assert_int_equal(ubt_find_slowest_rank(NULL, 0, 6, &slowest, NULL), -1);
    }
}

TEST(the_spread_is_that_of_the_rate_over_the_run)
{
    struct ubt_slices steady = {0}, halving = {0};
    assert_true(isnan(ubt_slices_spread(&steady)));
    for (int64_t i = 1; i <= 30000; i++) {
        ubt_slices_note(&steady, 100 * i, (uint64_t)i);
        ubt_slices_note(&halving, i <= 20000 ? 100 * i : 200 * i - 2000000, (uint64_t)i);
    }
    assert_true(ubt_slices_spread(&steady) < 1e-9);
    /* Half of the time at 4/3 of the mean, and half at 2/3. */
    assert_float_equal(ubt_slices_spread(&halving), 1.0 / 3, 0.06);
}

TEST(noise_excuses_a_difference_only_so_far)
{
    assert_float_equal(ubt_allowed_factor(0.001, 0.002, 1.05), 1.05, 1e-6);
    assert_float_equal(ubt_allowed_factor(NAN, NAN, 1.05), 1.05, 1e-6);
    assert_float_equal(ubt_allowed_factor(0.03, 0.04, 1.05), 1.10517, 1e-4);
    assert_float_equal(ubt_allowed_factor(NAN, 0.1, 1.05), 1.32690, 1e-4);
    assert_true(ubt_allowed_factor(5, 5, 1.05) < 1.8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_comes_out_right_on_any_number_of_ranks),
        cmocka_unit_test(a_slow_rank_is_not_overrun),
        cmocka_unit_test(a_rank_sends_what_the_bus_factor_says),
        cmocka_unit_test(one_flipped_bit_is_caught_in_every_step),
        cmocka_unit_test(a_rank_whose_data_is_of_another_operation_spoils_every_sum),
        cmocka_unit_test(memory_is_bounded_and_too_many_ranks_are_refused),
        cmocka_unit_test(sizes_are_rounded_as_in_nccl_tests),
        cmocka_unit_test(the_slowest_rank_is_the_cause_and_not_its_neighbour),
        cmocka_unit_test(the_spread_is_that_of_the_rate_over_the_run),
        cmocka_unit_test(noise_excuses_a_difference_only_so_far),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
