/* What a test is, and what each side has to say of it. */
#ifndef UBPERF_TEST_H
#define UBPERF_TEST_H

#include <ubtools/datapath.h>
#include <ubtools/wire.h>

enum { MOST_FLOWS = 64, MOST_STREAMS = 2 * MOST_FLOWS + 1, LARGEST_MESSAGE = 1 << 28 };

struct test {
    unsigned op, transport, mode, go_back_n;
    bool latency, both_directions, spray, verify, under_load, offload;
    uint64_t size, depth, flows, mtu;
    uint64_t count, warmup_count;   /* for each flow */
    int64_t duration_ns, warmup_ns; /* where there is no count */
    uint64_t rate;                  /* bits a second that a side may offer; 0 for no limit */
    uint64_t key;                   /* of the data */
};

/* One queue pair, with the initiator on one side and the target on the other. */
struct plan {
    enum ubt_op op;
    uint32_t size, depth, flow;
    bool initiates, is_load, ping_pong, verifies;
    bool numbered; /* each message carries its number as the immediate */
    uint32_t receives;
    /* The memory: slots for what the other side does, then slots for this side's own work. */
    size_t stride, in_slots, own_start, own_slots;
};

size_t stream_count(const struct test *test);
struct plan plan_stream(const struct test *test, size_t index, bool is_client);
uint64_t memory_needed(const struct test *test, bool is_client);
/* Why the test makes no sense, or NULL. */
const char *find_flaw(const struct test *test);

/* False unless it is a rate from 1 kb/s up. */
bool parse_offered_rate(const char *text, uint64_t *bits_per_second);
/* As they are typed. Each table ends with a row of zeros. */
const struct ubt_value_name *op_names(void);
const struct ubt_value_name *transport_names(void);
const struct ubt_value_name *mode_names(void);

struct tally {
    uint64_t operations, elapsed_ns; /* of this side's work, warm-up left out */
    uint64_t bits_per_second, load_bits_per_second;
    uint64_t lost, corrupted, retransmitted, duplicates;
};

#endif
