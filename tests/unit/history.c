/* The store by itself: thinning, and nodes as bytes. */
#include "fabric/building.h"
#include "history/packing.h"
#include "history/store.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define MINUTE_NS (60 * NS_PER_S)
#define START_NS (INT64_C(1700000000) * NS_PER_S)

static struct ubt_fabric *make_fabric(void)
{
    struct ubt_fabric *fabric = fabric_new();
    struct ubt_node *node = fabric_add_node(fabric, (struct ubt_guid){0}, "npu0", NULL);
    node->presence = UBT_OBSERVED;
    fabric_need_lane(fabric_need_port(fabric, node, 0, NULL), 0, NULL);
    node->ports->state = UBT_PORT_UP;
    fabric_seal(fabric);
    return fabric;
}

static void thinning_keeps_peaks(void **state)
{
    enum { LOOKS = 4000, WORST = 77 };
    (void)state;
    struct ubt_history *history = open_history_to_write(NULL, NULL);
    struct ubt_fabric *fabric = make_fabric();
    begin_writing(history->database);
    for (int i = 0; i < LOOKS; i++) {
        struct ubt_rates rates = {
            .ber = {.before_fec = i == WORST ? 3e-5 : 1e-9, .after_fec = NAN}};
        ubt_set_real(&fabric->nodes[0]->ports->lanes->values, UBT_RX_POWER, i == WORST ? -9.5 : 1);
        fabric->time_ns = START_NS + i * MINUTE_NS;
        store_look(history->database, &(struct look){.fabric = fabric, .rates = &rates});
    }
    assert_int_equal(end_transaction(history->database, NULL), 0);

    struct ubt_sample *samples;
    size_t count;
    assert_int_equal(ubt_history_samples(history, "NPU0:0", 0, &samples, &count, NULL), 0);
    assert_in_range(count, 3100, 3116);
    int64_t next_ns = START_NS, worst_ns = START_NS + WORST * MINUTE_NS;
    for (const struct ubt_sample *sample = samples; sample < samples + count; sample++) {
        bool has_worst = sample->first_ns <= worst_ns && worst_ns <= sample->last_ns;
        const double *values = sample->values;
        assert_int_equal(sample->first_ns, next_ns);
        next_ns = sample->last_ns + MINUTE_NS;
        assert_true(fabs(values[UBT_SAMPLED_BER_BEFORE_FEC] / (has_worst ? 3e-5 : 1e-9) - 1) <
                    1e-3);
        assert_true(fabs(values[UBT_SAMPLED_RX_POWER] - (has_worst ? -9.5 : 1)) < 0.01);
        assert_true(values[UBT_SAMPLED_DROPS] == 0 && isnan(values[UBT_SAMPLED_BER_AFTER_FEC]));
    }
    assert_int_equal(next_ns, START_NS + LOOKS * MINUTE_NS);
    free(samples);
    assert_int_equal(ubt_history_samples(history, "npu0:1", 0, &samples, &count, NULL), -1);
    ubt_fabric_free(fabric);
    ubt_history_close(history);
}

static struct ubt_node *find_nothing(int64_t id, void *data)
{
    (void)id, (void)data;
    return NULL;
}

static void only_a_whole_node_is_unpacked(void **state)
{
    (void)state;
    struct ubt_fabric *fabric = make_fabric();
    struct ubt_port *port = fabric->nodes[0]->ports;
    ubt_set_string(&port->values, UBT_LAST_PEER, "leaf3");
    ubt_add_time(&port->values, UBT_DOWN_TIMES, START_NS);
    ubt_set_count(&port->latest.values, UBT_RX_FLITS, UINT64_MAX);
    struct packer packer = {0};
    pack_node(&packer, port->node, NULL, NULL);
    for (size_t size = 0; size <= packer.size; size++) {
        struct ubt_fabric *copy = make_fabric();
        bool is_whole = unpack_node(copy, copy->nodes[0], packer.bytes, size, find_nothing, NULL);
        assert_int_equal(is_whole, size == packer.size);
        if (is_whole) {
            const struct ubt_port *read = copy->nodes[0]->ports;
            assert_string_equal(ubt_string(&read->values, UBT_LAST_PEER), "leaf3");
            assert_int_equal(ubt_count(&read->latest.values, UBT_RX_FLITS), UINT64_MAX);
        }
        ubt_fabric_free(copy);
    }
    free(packer.bytes);
    ubt_fabric_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thinning_keeps_peaks),
        cmocka_unit_test(only_a_whole_node_is_unpacked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
