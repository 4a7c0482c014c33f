#include "ubperf/workers.h"

#include <glib.h>
#include <signal.h>

/* Between two phases a worker looks this often, so that all flows start together. */
#define READY_NS (20 * NS_PER_US)

void open_workers(struct workers *workers, struct ubt_device *device, size_t most)
{
    struct ubt_device *siblings[MOST_FLOWS];
    size_t count = 0;
    while (count < most && (siblings[count] = ubt_device_open_sibling(device, NULL)))
        count++;
    workers->count = count;
    workers->items = g_new0(struct worker, count);
    for (size_t i = 0; i < count; i++) {
        workers->items[i].device = siblings[i];
        pthread_mutex_init(&workers->items[i].lock, NULL);
    }
}

void assign_stream(struct workers *workers, struct stream *stream)
{
    size_t thread = stream->plan.flow % (workers->count + 1);
    if (!thread)
        return;
    struct worker *worker = &workers->items[thread - 1];
    worker->streams[worker->stream_count++] = stream;
    stream->device = worker->device;
    stream->meter = &worker->meter;
}

static bool awaits_next_phase(const struct worker *worker, const struct stream *stream)
{
    return stream->plan.initiates && stream->finished == stream->limit &&
           !worker->meter.measuring && !worker->has_measured;
}

/* Posts, waits briefly, and takes what completed. It is called and returns with the lock held. */
static int work_once(struct worker *worker, struct ubt_error *error)
{
    int64_t now = ubt_now(worker->device);
    int64_t due_ns = now + WORKERS_ROUND_NS;
    for (size_t i = 0; i < worker->stream_count; i++) {
        struct stream *stream = worker->streams[i];
        if (feed_stream(stream, error) < 0)
            return -1;
        due_ns =
            MIN(due_ns, awaits_next_phase(worker, stream) ? now + READY_NS : stream_due_ns(stream));
    }
    struct ubt_completion completions[COMPLETION_BATCH];
    pthread_mutex_unlock(&worker->lock);
    int count = ubt_poll(worker->device, completions, COMPLETION_BATCH, due_ns, error);
    now = ubt_now(worker->device);
    pthread_mutex_lock(&worker->lock);
    worker->retransmitted = 0;
    for (size_t i = 0; i < worker->stream_count; i++)
        worker->retransmitted += ubt_queue_retransmitted(worker->streams[i]->queue);
    for (int i = 0; i < count; i++)
        if (take_completion(&completions[i], now, error) < 0)
            return -1;
    return MIN(count, 0);
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct ubt_error error;
    pthread_setname_np(pthread_self(), "ubperf-flow");
    pthread_mutex_lock(&worker->lock);
    while (!worker->is_stopping && !worker->error.code)
        if (work_once(worker, &error) < 0)
            worker->error = error;
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

/* Signals are for the side's own thread. */
int start_workers(struct workers *workers, struct ubt_error *error)
{
    sigset_t all, former;
    int status = 0;
    workers->have_started = true;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    for (size_t i = 0; i < workers->count && !status; i++) {
        status = pthread_create(&workers->items[i].thread, NULL, work, &workers->items[i]);
        workers->items[i].is_running = !status;
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (status)
        return ubt_fail(error, UBT_ERR_LIMIT, "cannot start a flow's thread: %s", strerror(status));
    return 0;
}

void lock_workers(struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++)
        pthread_mutex_lock(&workers->items[i].lock);
}

void unlock_workers(struct workers *workers, bool measuring)
{
    for (size_t i = 0; i < workers->count; i++) {
        workers->items[i].meter.measuring = measuring;
        workers->items[i].has_measured |= measuring;
        pthread_mutex_unlock(&workers->items[i].lock);
    }
}

static void add_histogram(struct ubt_histogram *sum, const struct ubt_histogram *part)
{
    struct ubt_spread *spread = &sum->spread;
    spread->min = spread->count ? MIN(spread->min, part->spread.min) : part->spread.min;
    spread->max = MAX(spread->max, part->spread.max);
    spread->count += part->spread.count;
    spread->sum += part->spread.sum;
    for (size_t i = 0; i < UBT_HISTOGRAM_BUCKETS; i++)
        sum->buckets[i] += part->buckets[i];
}

static void move_measurements(struct meter *sum, struct meter *part)
{
    if (part->rtt.spread.count) {
        add_histogram(&sum->rtt, &part->rtt);
        if (sum->interval)
            add_histogram(sum->interval, &part->rtt);
        memset(&part->rtt, 0, sizeof part->rtt);
    }
    if (part->arrivals) {
        if (!sum->arrivals || part->first_arrival_ns < sum->first_arrival_ns)
            sum->first_arrival_ns = part->first_arrival_ns;
        sum->last_arrival_ns = MAX(sum->last_arrival_ns, part->last_arrival_ns);
    }
    if (!*sum->failure)
        g_strlcpy(sum->failure, part->failure, sizeof sum->failure);
    sum->latest_ns = MAX(sum->latest_ns, part->latest_ns);
    sum->operations += part->operations;
    sum->arrivals += part->arrivals;
    sum->lost += part->lost;
    sum->corrupted += part->corrupted;
    sum->duplicates += part->duplicates;
    part->operations = part->arrivals = part->lost = part->corrupted = part->duplicates = 0;
}

int collect_from_workers(struct workers *workers, struct meter *meter, struct ubt_error *error)
{
    int status = 0;
    workers->retransmitted = 0;
    for (size_t i = 0; i < workers->count; i++) {
        struct worker *worker = &workers->items[i];
        move_measurements(meter, &worker->meter);
        workers->retransmitted += worker->retransmitted;
        if (worker->error.code)
            status = ubt_fail(error, worker->error.code, "%s", worker->error.message);
    }
    return status;
}

void stop_workers(struct workers *workers)
{
    lock_workers(workers);
    for (size_t i = 0; i < workers->count; i++)
        workers->items[i].is_stopping = true;
    unlock_workers(workers, false);
    for (size_t i = 0; i < workers->count; i++) {
        if (workers->items[i].is_running)
            pthread_join(workers->items[i].thread, NULL);
        workers->items[i].is_running = false;
    }
}

void close_workers(struct workers *workers)
{
    for (size_t i = 0; i < workers->count; i++) {
        ubt_device_close(workers->items[i].device);
        pthread_mutex_destroy(&workers->items[i].lock);
    }
    g_free(workers->items);
}
