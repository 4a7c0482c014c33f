/*
 * Ports' samples. A period is one look or several, and has a row for each node. Each tier keeps a
 * number of periods, and passes its oldest on to the next, so no clock decides what is deleted.
 */
#include "fabric/indicators.h"
#include "history/store.h"

#include <math.h>
#include <stdlib.h>

/* A value is a code of two bytes, high first. The worse has the higher code. */
enum { CODE_BYTES = 2, PORT_BYTES = UBT_SAMPLED_COUNT * CODE_BYTES };
enum { CODE_UNKNOWN, CODE_ZERO, CODE_LEAST };
enum { STEPS_PER_OCTAVE = 512, LOWEST_OCTAVE = -80, STEPS_PER_DB = 100, BRIGHTEST_DBM = 50 };

/* A row's id is its period's times this, plus its node's, so that a look only appends. */
#define NODE_IDS (INT64_C(1) << 24)

enum { MOST_PERIODS = 1500, FEWEST_PERIODS = 6, ROOM_BYTES = 256 << 20, ROW_BYTES = 16 };
enum { BATCHES_PER_TIER = 100 };
static const int64_t tier_seconds[] = {0, 60, 600, 3600, 6 * 3600, 48 * 3600};

static bool is_light(size_t what)
{
    return what == UBT_SAMPLED_TX_POWER || what == UBT_SAMPLED_RX_POWER;
}

static unsigned encode(size_t what, double value)
{
    if (isnan(value))
        return CODE_UNKNOWN;
    if (!is_light(what) && value <= 0)
        return CODE_ZERO;
    double steps = is_light(what) ? (BRIGHTEST_DBM - value) * STEPS_PER_DB
                                  : (log2(value) - LOWEST_OCTAVE) * STEPS_PER_OCTAVE;
    return CODE_LEAST + (unsigned)(MIN(MAX(steps, 0), UINT16_MAX - CODE_LEAST) + 0.5);
}

static double decode(size_t what, unsigned code)
{
    if (code < CODE_LEAST)
        return code == CODE_ZERO ? 0 : NAN;
    double steps = code - CODE_LEAST;
    if (is_light(what))
        return BRIGHTEST_DBM - steps / STEPS_PER_DB;
    return exp2(steps / STEPS_PER_OCTAVE + LOWEST_OCTAVE);
}

static unsigned code_at(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

static void encode_port(const struct ubt_port *port, const struct ubt_rates *rates, uint8_t *bytes)
{
    double values[UBT_SAMPLED_COUNT] = {
        [UBT_SAMPLED_BER_BEFORE_FEC] = rates->ber.before_fec,
        [UBT_SAMPLED_BER_AFTER_FEC] = rates->ber.after_fec,
        [UBT_SAMPLED_RETRIES] = fmax(rates->retries_per_second, rates->crc_errors_per_second),
        [UBT_SAMPLED_DROPS] = rates->drops_per_second,
        [UBT_SAMPLED_TX_LOAD] = rates->tx_utilisation,
        [UBT_SAMPLED_RX_LOAD] = rates->rx_utilisation,
        [UBT_SAMPLED_DOWN] = port->state == UBT_PORT_UNKNOWN ? NAN : (double)ubt_is_dark(port),
        [UBT_SAMPLED_TX_POWER] = least_of_lanes(port, UBT_TX_POWER),
        [UBT_SAMPLED_RX_POWER] = least_of_lanes(port, UBT_RX_POWER),
    };
    for (size_t what = 0; what < UBT_SAMPLED_COUNT; what++) {
        unsigned code = encode(what, values[what]);
        *bytes++ = (uint8_t)(code >> 8);
        *bytes++ = (uint8_t)code;
    }
}

static void write_row(struct database *database, int64_t id, const uint8_t *bytes, size_t size)
{
    EXECUTE(database, "REPLACE INTO samples VALUES (?, ?)", "ib", id, bytes, size);
}

static const uint8_t *read_row(struct database *database, int64_t id, size_t *size)
{
    struct sqlite3_stmt *row = query(database, "SELECT bytes FROM samples WHERE id = ?", "i", id);
    *size = 0;
    return fetch_row(database, row) ? bytes_at(database, row, 0, size) : NULL;
}

/* `scratch` has room for the largest node. */
static void keep_peaks(struct database *database, int64_t from, int64_t into, uint8_t *scratch)
{
    struct sqlite3_stmt *rows =
        query(database, "SELECT id, bytes FROM samples WHERE id >= ? AND id < ?", "ii",
              from * NODE_IDS, (from + 1) * NODE_IDS);
    while (fetch_row(database, rows)) {
        int64_t id = into * NODE_IDS + number_at(database, rows, 0) % NODE_IDS;
        size_t size, old_size;
        const uint8_t *bytes = bytes_at(database, rows, 1, &size);
        const uint8_t *old = read_row(database, id, &old_size);
        size_t longer = MIN(MAX(size, old_size), (size_t)UBT_MAX_NODE_PORTS * PORT_BYTES);
        bool has_changed = false;
        for (size_t at = 0; at + CODE_BYTES <= longer; at += CODE_BYTES) {
            unsigned code = at + CODE_BYTES <= size ? code_at(bytes + at) : CODE_UNKNOWN;
            unsigned peak = at + CODE_BYTES <= old_size ? code_at(old + at) : CODE_UNKNOWN;
            has_changed |= code > peak;
            scratch[at] = (uint8_t)(MAX(code, peak) >> 8);
            scratch[at + 1] = (uint8_t)MAX(code, peak);
        }
        if (has_changed)
            write_row(database, id, scratch, longer);
    }
}

/* Passes a tier's oldest period on to the next tier. That of the last is deleted. */
static void pass_on(struct database *database, int64_t tier, uint8_t *scratch)
{
    struct sqlite3_stmt *row = query(
        database, "SELECT id, first_ns, last_ns FROM periods WHERE tier = ? ORDER BY first_ns", "i",
        tier);
    if (!fetch_row(database, row))
        return;
    int64_t id = number_at(database, row, 0);
    int64_t first_ns = number_at(database, row, 1), last_ns = number_at(database, row, 2);
    if (id < 0 || id >= INT64_MAX / NODE_IDS || first_ns < 0) {
        fail_as_damaged(database);
        return;
    }
    if (tier + 1 < (int64_t)COUNT_OF(tier_seconds)) {
        int64_t span_ns = tier_seconds[tier + 1] * NS_PER_S;
        int64_t into = only_number(
            database, query(database,
                            "SELECT id FROM periods WHERE tier = ?1 AND first_ns >= ?2 AND "
                            "first_ns < ?2 + ?3",
                            "iii", tier + 1, first_ns - first_ns % span_ns, span_ns));
        if (!into) {
            EXECUTE(database, "UPDATE periods SET tier = tier + 1 WHERE id = ?", "i", id);
            return;
        }
        keep_peaks(database, id, into, scratch);
        EXECUTE(database,
                "UPDATE periods SET first_ns = min(first_ns, ?), last_ns = max(last_ns, ?) "
                "WHERE id = ?",
                "iii", first_ns, last_ns, into);
    }
    EXECUTE(database, "DELETE FROM samples WHERE id >= ? AND id < ?", "ii", id * NODE_IDS,
            (id + 1) * NODE_IDS);
    EXECUTE(database, "DELETE FROM periods WHERE id = ?", "i", id);
}

static int64_t count_periods(struct database *database, int64_t tier)
{
    return only_number(database,
                       query(database, "SELECT count(*) FROM periods WHERE tier = ?", "i", tier));
}

/*
 * Counting many periods costs more than storing a small one, so those are thinned in batches. Two
 * batches a tier at most, so that no look takes long after the fabric has grown.
 */
static void thin(struct database *database, const struct ubt_fabric *fabric, int64_t period,
                 uint8_t *scratch)
{
    size_t period_bytes = fabric->port_count * PORT_BYTES + (fabric->node_count + 1) * ROW_BYTES;
    size_t fitting = ROOM_BYTES / COUNT_OF(tier_seconds) / period_bytes;
    int64_t most = (int64_t)MIN(MAX(fitting, FEWEST_PERIODS), MOST_PERIODS);
    int64_t batch = 1 + most / BATCHES_PER_TIER;
    if (period % batch)
        return;
    for (int64_t tier = 0; tier < (int64_t)COUNT_OF(tier_seconds); tier++) {
        int64_t excess = MIN(count_periods(database, tier) - most, 2 * batch);
        if (excess <= 0)
            break;
        while (excess--)
            pass_on(database, tier, scratch);
    }
}

void store_samples(struct database *database, const struct look *look, const int64_t *node_ids)
{
    const struct ubt_fabric *fabric = look->fabric;
    uint8_t *scratch = malloc((size_t)UBT_MAX_NODE_PORTS * PORT_BYTES);
    if (!scratch) {
        fail_for_memory(database);
        return;
    }
    EXECUTE(database, "INSERT INTO periods VALUES (NULL, 0, ?1, ?1)", "i", fabric->time_ns);
    int64_t period = last_row_id(database);
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (node->presence != UBT_OBSERVED || !node->port_count)
            continue;
        for (size_t k = 0; k < node->port_count; k++)
            encode_port(&node->ports[k], &look->rates[node->first_port + k],
                        scratch + k * PORT_BYTES);
        write_row(database, period * NODE_IDS + node_ids[i], scratch,
                  (size_t)node->port_count * PORT_BYTES);
    }
    thin(database, fabric, period, scratch);
    free(scratch);
}

static void read_samples(struct database *database, int64_t node_id, size_t port, int64_t since_ns,
                         struct ubt_sample *samples, size_t room, size_t *count)
{
    struct sqlite3_stmt *rows =
        query(database,
              "SELECT first_ns, last_ns, bytes FROM periods CROSS JOIN samples ON samples.id = "
              "periods.id * ? + ? WHERE last_ns >= ? ORDER BY first_ns",
              "iii", NODE_IDS, node_id, since_ns);
    while (*count < room && fetch_row(database, rows)) {
        size_t size;
        const uint8_t *bytes = bytes_at(database, rows, 2, &size);
        if (size < (port + 1) * PORT_BYTES)
            continue;
        struct ubt_sample *sample = &samples[(*count)++];
        sample->first_ns = number_at(database, rows, 0);
        sample->last_ns = number_at(database, rows, 1);
        for (size_t what = 0; what < UBT_SAMPLED_COUNT; what++)
            sample->values[what] =
                decode(what, code_at(bytes + port * PORT_BYTES + what * CODE_BYTES));
    }
}

int ubt_history_samples(struct ubt_history *history, const char *port, int64_t since_ns,
                        struct ubt_sample **samples, size_t *count, struct ubt_error *error)
{
    struct database *database = history->database;
    int64_t node_id;
    int number;
    *count = 0;
    begin_reading(database);
    bool is_known = find_place(database, port, &node_id, &number) && number >= 0;
    size_t room =
        (size_t)only_number(database, query(database, "SELECT count(*) FROM periods", ""));
    *samples = calloc(room + 1, sizeof **samples);
    if (!*samples)
        fail_for_memory(database);
    else if (is_known)
        read_samples(database, node_id, (size_t)number, since_ns, *samples, room, count);
    int result = end_transaction(database, error);
    if (result == 0 && !is_known)
        result = ubt_fail(error, UBT_ERR_NOT_FOUND, "the history has no port '%s'", port);
    if (result < 0) {
        free(*samples);
        *samples = NULL;
        *count = 0;
    }
    return result;
}
