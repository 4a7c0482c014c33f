/* A monitor's dealings with its history. No trouble with it keeps a verdict from being given. */
#include "base/files.h"
#include "health/memory.h"
#include "source/ops.h"

static void forget_recalled(struct state *state)
{
    ubt_fabric_free(state->recalled.last_run);
    ubt_fabric_free(state->recalled.away);
    state->recalled = (struct recollection){0};
    clear_trends(&state->trends);
}

static int read_state(struct state *state)
{
    struct database *database = state->history->database;
    size_t size;
    begin_reading(database);
    state->recalled = recall(database);
    const void *trends = read_note(database, "trends", &size);
    if (trends)
        unpack_trends(&state->trends, trends, size);
    if (end_transaction(database, &state->unread) == 0)
        return 0;
    forget_recalled(state);
    return -1;
}

int open_state(struct state *state, const char *path, struct ubt_error *error)
{
    struct ubt_error failure;
    state->history = open_history_to_write(path, &failure);
    if (!state->history && failure.code == UBT_ERR_INVALID)
        return ubt_fail(error, failure.code, "%s", failure.message);
    if (!state->history)
        state->unread = failure;
    else if (read_state(state) < 0 && replace_if_damaged(state->history))
        state->unread.code = UBT_OK;
    return 0;
}

void close_state(struct state *state)
{
    forget_recalled(state);
    table_clear(&state->open_findings, free);
    clear_acknowledgements(&state->acknowledgements);
    ubt_history_close(state->history);
}

static bool is_usable(const struct state *state)
{
    return state->history && state->unread.code == UBT_OK;
}

void renew_state(struct state *state)
{
    forget_recalled(state);
    if (is_usable(state))
        read_state(state);
}

void consult_state(struct state *state, struct ubt_fabric *fabric, bool expects_former_hosts)
{
    if (!is_usable(state))
        return;
    struct database *database = state->history->database;
    struct ubt_error failure;
    begin_reading(database);
    if (expects_former_hosts)
        note_vanished(database, fabric);
    read_acknowledgements(database, &state->acknowledgements);
    if (end_transaction(database, &failure) < 0 && !replace_if_damaged(state->history))
        ubt_add_gap(fabric, UBT_GAP_NO_ANSWER, "what the state holds: %s", failure.message);
}

/* An old recording is not stored, nor a look that another run has overtaken. */
static bool is_news(struct database *database, int64_t time_ns)
{
    int64_t latest_ns = latest_look_ns(database);
    bool clock_went_back = latest_ns > clock_ns(CLOCK_REALTIME);
    return time_ns > 0 && !is_in_future(time_ns) && (time_ns >= latest_ns || clock_went_back);
}

static void store_trends(struct database *database, const struct fabric_trends *trends)
{
    size_t size;
    void *bytes = pack_trends(trends, &size);
    if (bytes)
        write_note(database, "trends", bytes, size);
    else
        fail_for_memory(database);
    free(bytes);
}

static int store_verdict(struct state *state, const struct judge_input *input,
                         const struct ubt_monitor_options *options, struct ubt_health *health,
                         struct ubt_error *error)
{
    struct database *database = state->history->database;
    struct sighting sighting = {
        .input = input, .health = health, .sight = sight_of(input, options)};
    struct look look = {
        .fabric = input->fabric,
        .rates = health->rates,
        .before = state->recalled.last_run,
        .is_folder = input->source->is_folder,
        .is_whole = !options->limits.skipped && options->details == UBT_ALL_DETAILS && !input->job,
    };
    int64_t time_ns = input->fabric->time_ns;
    begin_writing(database);
    bool is_stored = is_news(database, time_ns);
    for (size_t i = 0; i < health->finding_count; i++) {
        struct ubt_finding *finding = health->findings[i];
        char title[UBT_FINDING_TEXT];
        struct ubt_text text = UBT_TEXT(title);
        ubt_text_finding(&text, finding);
        if (is_stored)
            store_event(database, finding, title, time_ns, sighting.sight);
        int64_t began_ns = event_began_ns(database, title);
        if (began_ns > 0)
            finding->first_seen_ns = MIN(finding->first_seen_ns, began_ns);
    }
    if (is_stored) {
        end_events(database, time_ns, would_have_seen, &sighting);
        settle_acknowledgements(database, &state->acknowledgements, health);
        if (store_look(database, &look))
            store_trends(database, &state->trends);
    }
    return end_transaction(database, error);
}

/* Without its state a run misses what happened since the last, so it cannot say ok. */
static int add_doubt(struct ubt_health *health, const struct ubt_error *failure,
                     struct ubt_error *error)
{
    size_t count = health->unchecked_count;
    size_t why = health->why_unknown ? (size_t)(health->why_unknown - health->unchecked) : count;
    struct ubt_gap *gaps = realloc(health->unchecked, (count + 1) * sizeof *gaps);
    if (!gaps)
        return ubt_fail_memory(error);
    health->unchecked = gaps;
    gaps[count].kind = failure->code == UBT_ERR_PERMISSION ? UBT_GAP_PERMISSION : UBT_GAP_NO_ANSWER;
    if (asprintf(&gaps[count].text, "the time between runs, since the state could not be kept: %s",
                 failure->message) < 0)
        return ubt_fail_memory(error);
    health->unchecked_count++;
    health->why_unknown = &gaps[why];
    if (health->status == UBT_STATUS_OK)
        health->status = UBT_STATUS_UNKNOWN;
    return 0;
}

int keep_verdict(struct state *state, const struct judge_input *input,
                 const struct ubt_monitor_options *options, struct ubt_health *health,
                 struct ubt_error *error)
{
    struct ubt_error failure = state->unread;
    if (is_usable(state)) {
        int result = store_verdict(state, input, options, health, &failure);
        if (result < 0 && replace_if_damaged(state->history))
            result = store_verdict(state, input, options, health, &failure);
        if (result == 0)
            return 0;
    }
    if (failure.code != UBT_OK && add_doubt(health, &failure, error) < 0)
        return -1;
    return remember_findings(&state->open_findings, health, error);
}
