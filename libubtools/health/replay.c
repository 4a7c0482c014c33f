/* Dated snapshots, judged one look after the other as runs with one state would have. */
#include <ubtools/replay.h>

#include "base/array.h"
#include "health/memory.h"
#include "source/snapshot_series.h"

static int list_gaps(const struct ubt_fabric *notes, struct ubt_texts *texts,
                     struct ubt_error *error)
{
    for (size_t i = 0; i < notes->gap_count; i++) {
        char *text = strdup(notes->gaps[i].text);
        char **slot = text ? PUSH(texts->items, texts->count) : NULL;
        if (!slot) {
            free(text);
            return ubt_fail_memory(error);
        }
        *slot = text;
    }
    return 0;
}

static int judge_next_look(struct ubt_monitor *monitor, struct snapshot_series *series,
                           const struct ubt_replay *replay, struct ubt_error *error)
{
    struct ubt_source *source = open_next_look(series, &replay->source, error);
    struct ubt_health *health = source ? judge_as_next_run(monitor, source, error) : NULL;
    int status = health ? 0 : -1;
    ubt_health_free(health);
    ubt_source_close(source);
    if (replay->on_progress)
        replay->on_progress(replay->context, (double)series->next / (double)series->count);
    return status;
}

static struct ubt_history *judge_series(struct snapshot_series *series,
                                        const struct ubt_replay *replay, struct ubt_error *error)
{
    struct ubt_monitor_options options = replay->monitor;
    options.state = NULL;
    options.keeps_history = true;
    options.limits.max_age_ns = 0;
    struct ubt_monitor *monitor = ubt_monitor_new(NULL, &options, error);
    int status = monitor ? 0 : -1;
    while (status == 0 && series->next < series->count)
        status = judge_next_look(monitor, series, replay, error);
    struct ubt_history *history = status == 0 ? take_history(monitor, error) : NULL;
    ubt_monitor_free(monitor);
    return history;
}

struct ubt_history *ubt_history_of_snapshots(const struct ubt_replay *replay,
                                             struct ubt_texts *passed_over, struct ubt_error *error)
{
    NEED_ERROR(error);
    struct snapshot_series series;
    struct ubt_history *history = NULL;
    *passed_over = (struct ubt_texts){0};
    if (list_series(&series, replay->paths, replay->path_count, error) == 0 &&
        list_gaps(series.notes, passed_over, error) == 0)
        history = judge_series(&series, replay, error);
    free_series(&series);
    return history;
}
