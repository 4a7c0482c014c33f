/* Workers that each take a part of a batch through all steps, and take turns at those in order. */
#include <ubtools/pipeline.h>

#include "base/cores.h"
#include "base/turns.h"

#include <signal.h>
#include <stdlib.h>

enum {
    USUAL_MOST_THREADS = 8,
    /* A frame takes 18 KiB of addresses, of which a page or two are used. */
    MOST_PART_FRAMES = 512,
    LEAST_PART_FRAMES = 64,
    FRAMES_IN_ALL = 2048,
    BATCH_BYTES_A_FRAME = 256,
    PREFETCH_AHEAD = 2,
};

/* How far a frame has got. */
enum frame_state { NOT_UB, LEFT_OUT, DECODED, SHOWN };

/* Records of one batch, which one worker takes through the steps; or else why there are none. */
struct part {
    enum ubt_capture_result result;
    struct ubt_batch *batch;
    size_t first, count;
    int64_t first_ns;
};

struct worker {
    _Alignas(CACHE_LINE) struct run *run;
    unsigned index;
    pthread_t thread;
    struct ubt_pipeline_frame *frames;
    char *extras;
    uint8_t states[MOST_PART_FRAMES]; /* enum frame_state */
};

/* What only the thread whose turn it is to read may touch. */
struct reading {
    struct turns turns;
    /* One for each worker. Parts end in order, so a batch is free when it comes round again. */
    struct ubt_batch *batches[UBT_MAX_THREADS];
    unsigned batch;
    size_t next_record;
    enum ubt_capture_result result;
    struct ubt_error error;
    bool has_begun, has_ended;
    int64_t first_ns;
};

/* The same for judging. */
struct judging {
    struct turns turns;
    struct ubt_pipeline_totals totals;
    struct ubt_error error;
    bool has_failed, has_shown;
    int64_t previous_ns;
};

struct run {
    struct ubt_pipeline pipeline;
    size_t part_frames;
    bool caller_reads;
    _Atomic bool stopped; /* set while judging: all later parts are dropped */
    _Atomic uint64_t tickets;
    struct reading reading;
    struct judging judging;
    struct turns writing;
    struct turns asked, answered; /* for reads on the caller's thread */
    struct worker workers[UBT_MAX_THREADS];
};

unsigned ubt_usual_threads(void)
{
    return MIN(usable_cores(), USUAL_MOST_THREADS);
}

static void call_read(struct run *run)
{
    struct reading *reading = &run->reading;
    reading->result = run->pipeline.hooks.read(run->pipeline.context,
                                               reading->batches[reading->batch], &reading->error);
}

/* Has the caller's thread read, or tells it that reading has ended. */
static void ask_caller(struct run *run)
{
    uint64_t answers = run->answered.current;
    pass_turn(&run->asked);
    await_turn(&run->answered, answers + 1);
}

static void serve_reads(struct run *run)
{
    bool has_ended = false;
    for (uint64_t question = 1; !has_ended; question++) {
        await_turn(&run->asked, question);
        has_ended = run->reading.has_ended;
        if (!has_ended)
            call_read(run);
        pass_turn(&run->answered);
    }
}

static void end_reading(struct run *run)
{
    bool had_ended = run->reading.has_ended;
    run->reading.has_ended = true;
    if (run->caller_reads && !had_ended)
        ask_caller(run);
}

static void read_batch(struct run *run)
{
    struct reading *reading = &run->reading;
    reading->batch = (reading->batch + 1) % run->pipeline.threads;
    reading->next_record = 0;
    if (run->caller_reads)
        ask_caller(run);
    else
        call_read(run);
    if (reading->result == UBT_CAPTURE_END || reading->result == UBT_CAPTURE_FAILED)
        end_reading(run);
}

static struct part read_part(struct run *run)
{
    struct reading *reading = &run->reading;
    if (run->stopped)
        end_reading(run);
    if (reading->has_ended)
        return (struct part){.result = UBT_CAPTURE_END};
    if (reading->result != UBT_CAPTURE_RECORD ||
        reading->next_record == reading->batches[reading->batch]->count)
        read_batch(run);
    if (reading->result != UBT_CAPTURE_RECORD)
        return (struct part){.result = reading->result};

    struct ubt_batch *batch = reading->batches[reading->batch];
    if (batch->count && !reading->has_begun) {
        reading->first_ns = batch->records[0].time_ns;
        reading->has_begun = true;
    }
    /* Parts of equal size, since a small one would only wait for its turns. */
    size_t left = batch->count - reading->next_record;
    struct part part = {
        .result = UBT_CAPTURE_RECORD,
        .batch = batch,
        .first = reading->next_record,
        .count = left ? howmany(left, howmany(left, run->part_frames)) : 0,
        .first_ns = reading->first_ns,
    };
    reading->next_record += part.count;
    return part;
}

/* Frames lie too far apart for the processor to see which comes next. */
static void prefetch_frame(const struct worker *worker, const struct part *part, size_t index)
{
    if (index >= part->count)
        return;
    const char *start = (const char *)&worker->frames[index];
    size_t used = offsetof(struct ubt_pipeline_frame, packet.layers) + CACHE_LINE;
#pragma GCC unroll 16
    for (size_t offset = 0; offset < used; offset += CACHE_LINE)
        __builtin_prefetch(start + offset);
    const uint8_t *headers = part->batch->records[part->first + index].data;
    __builtin_prefetch(headers);
    __builtin_prefetch(headers + CACHE_LINE);
}

static enum frame_state decode_frame(const struct ubt_pipeline *pipeline,
                                     struct ubt_pipeline_frame *frame)
{
    ubt_decode(&frame->packet, &frame->unwrapped.frame, &pipeline->decode);
    if (pipeline->hooks.select && !pipeline->hooks.select(pipeline->context, frame))
        return LEFT_OUT;
    return DECODED;
}

static void decode_part(struct worker *worker, const struct part *part)
{
    const struct ubt_pipeline *pipeline = &worker->run->pipeline;
    for (size_t i = 0; i < part->count; i++) {
        struct ubt_pipeline_frame *frame = &worker->frames[i];
        prefetch_frame(worker, part, i + PREFETCH_AHEAD);
        frame->record = part->batch->records[part->first + i];
        frame->first_ns = part->first_ns;
        frame->extra = worker->extras ? worker->extras + i * pipeline->extra_bytes : NULL;
        bool is_ub = ubt_unwrap(&frame->record, pipeline->decode.udp_port, &frame->unwrapped);
        worker->states[i] = (uint8_t)(is_ub ? decode_frame(pipeline, frame) : NOT_UB);
    }
}

static void fail(struct run *run)
{
    run->judging.has_failed = true;
    run->stopped = true;
}

static enum frame_state take_other(struct run *run, struct ubt_batch *batch,
                                   struct ubt_pipeline_frame *frame)
{
    const struct ubt_pipeline *pipeline = &run->pipeline;
    int status = pipeline->hooks.take_other(pipeline->context, batch, &frame->record,
                                            &frame->unwrapped, &run->judging.error);
    if (status < 0)
        fail(run);
    return status > 0 ? decode_frame(pipeline, frame) : NOT_UB;
}

/* Returns whether it is shown. */
static bool judge_frame(struct run *run, struct ubt_pipeline_frame *frame)
{
    const struct ubt_pipeline *pipeline = &run->pipeline;
    struct judging *judging = &run->judging;
    ubt_analyse_decoded(pipeline->analysis, &frame->record, &frame->unwrapped, &pipeline->decode,
                        &frame->packet, &frame->verdict);
    frame->previous_ns = judging->has_shown ? judging->previous_ns : frame->record.time_ns;
    enum ubt_frame_choice choice = UBT_FRAME_SHOWN;
    if (pipeline->hooks.take)
        choice = pipeline->hooks.take(pipeline->context, frame, &judging->error);
    if (choice == UBT_FRAME_FAILED)
        fail(run);
    if (choice == UBT_FRAME_FAILED || choice == UBT_FRAME_HIDDEN)
        return false;
    if (choice == UBT_FRAME_SHOWN_LAST) {
        judging->totals.last_frame = frame->record.number;
        run->stopped = true;
    }
    judging->has_shown = true;
    judging->previous_ns = frame->record.time_ns;
    return true;
}

static void judge_part(struct worker *worker, const struct part *part)
{
    struct run *run = worker->run;
    const struct ubt_pipeline *pipeline = &run->pipeline;
    const struct ubt_pipeline_hooks *hooks = &pipeline->hooks;
    for (size_t i = 0; i < part->count && !run->stopped; i++) {
        struct ubt_pipeline_frame *frame = &worker->frames[i];
        enum frame_state state = worker->states[i];
        prefetch_frame(worker, part, i + PREFETCH_AHEAD);
        if (state == NOT_UB && ubt_is_mac_control(&frame->unwrapped))
            ubt_analysis_add_pause(pipeline->analysis, &frame->record);
        if (state == NOT_UB && hooks->take_other)
            state = take_other(run, part->batch, frame);
        run->judging.totals.ub_frames += state != NOT_UB;
        if (state == DECODED && judge_frame(run, frame))
            worker->states[i] = SHOWN;
    }
    if (run->stopped)
        return;
    if (part->result == UBT_CAPTURE_FAILED) {
        run->judging.error = run->reading.error; /* reading has ended, so this stays as it is */
        fail(run);
    } else if (hooks->flush && hooks->flush(pipeline->context, &run->judging.error) < 0) {
        fail(run);
    }
}

static void format_part(struct worker *worker, const struct part *part)
{
    const struct ubt_pipeline *pipeline = &worker->run->pipeline;
    for (size_t i = 0; i < part->count && pipeline->hooks.format; i++) {
        prefetch_frame(worker, part, i + PREFETCH_AHEAD);
        if (worker->states[i] == SHOWN)
            pipeline->hooks.format(pipeline->context, worker->index, &worker->frames[i]);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct run *run = worker->run;
    struct part part;
    do {
        uint64_t ticket = run->tickets++;
        await_turn(&run->reading.turns, ticket);
        part = read_part(run);
        pass_turn(&run->reading.turns);

        decode_part(worker, &part);

        await_turn(&run->judging.turns, ticket);
        judge_part(worker, &part);
        pass_turn(&run->judging.turns);

        format_part(worker, &part);

        await_turn(&run->writing, ticket);
        if (run->pipeline.hooks.write)
            run->pipeline.hooks.write(run->pipeline.context, worker->index);
        pass_turn(&run->writing);
    } while (part.result != UBT_CAPTURE_END);
    return NULL;
}

/* Returns the index after the last that was started. */
static unsigned start_workers(struct run *run, unsigned first)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    /* These are caused by the thread itself, and mean what they would without threads. */
    static const int own[] = {SIGPIPE, SIGXFSZ, SIGTTOU, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sigdelset(&blocked, own[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    unsigned next = first;
    while (next < run->pipeline.threads &&
           pthread_create(&run->workers[next].thread, NULL, work, &run->workers[next]) == 0)
        next++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return next;
}

static void run_workers(struct run *run)
{
    run->caller_reads = run->pipeline.read_blocks && run->pipeline.threads > 1;
    unsigned first = run->caller_reads ? 0 : 1;
    unsigned end = start_workers(run, first);
    if (end == 0)
        run->caller_reads = false;
    if (run->caller_reads)
        serve_reads(run);
    else
        work(&run->workers[0]);
    for (unsigned i = first; i < end; i++)
        pthread_join(run->workers[i].thread, NULL);
}

static bool allocate_workers(struct run *run)
{
    size_t extra_bytes = run->pipeline.extra_bytes;
    for (unsigned i = 0; i < run->pipeline.threads; i++) {
        struct worker *worker = &run->workers[i];
        worker->run = run;
        worker->index = i;
        worker->frames = malloc(run->part_frames * sizeof *worker->frames);
        worker->extras = extra_bytes ? calloc(run->part_frames, extra_bytes) : NULL;
        run->reading.batches[i] = ubt_batch_new(run->part_frames * BATCH_BYTES_A_FRAME);
        if (!worker->frames || (extra_bytes && !worker->extras) || !run->reading.batches[i])
            return false;
    }
    return true;
}

int ubt_pipeline_run(const struct ubt_pipeline *pipeline, struct ubt_pipeline_totals *totals,
                     struct ubt_error *error)
{
    *totals = (struct ubt_pipeline_totals){0};
    if (pipeline->threads < 1 || pipeline->threads > UBT_MAX_THREADS)
        return ubt_fail(error, UBT_ERR_INVALID, "from 1 to %d threads can be used",
                        UBT_MAX_THREADS);
    size_t share = FRAMES_IN_ALL / pipeline->threads;
    if (pipeline->frames_at_a_time)
        share = MIN(share, pipeline->frames_at_a_time);
    struct run run = {
        .pipeline = *pipeline,
        .part_frames = MIN(MAX(share, LEAST_PART_FRAMES), MOST_PART_FRAMES),
        .reading = {.turns = TURNS_INITIALIZER, .result = UBT_CAPTURE_IDLE},
        .judging = {.turns = TURNS_INITIALIZER},
        .writing = TURNS_INITIALIZER,
        .asked = TURNS_INITIALIZER,
        .answered = TURNS_INITIALIZER,
    };
    if (allocate_workers(&run)) {
        run_workers(&run);
    } else {
        ubt_fail_memory(&run.judging.error);
        fail(&run);
    }
    for (unsigned i = 0; i < pipeline->threads; i++) {
        free(run.workers[i].frames);
        free(run.workers[i].extras);
        ubt_batch_free(run.reading.batches[i]);
    }
    *totals = run.judging.totals;
    if (run.judging.has_failed && error)
        *error = run.judging.error;
    return run.judging.has_failed ? -1 : 0;
}
