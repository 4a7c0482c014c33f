/*
 * The search. NSGA-II breeds shapes by their estimates. Now and then those that seem to be on the
 * front are measured, and only measured ones are reported.
 */
#include "base/cores.h"
#include "base/random.h"
#include "fabric/messages.h"
#include "search/measure.h"

#include <stdlib.h>

enum {
    POPULATION = 100,
    TRIES_FOR_A_NEW_SHAPE = 20,
    STAGES = 4, /* of breeding, each followed by measuring */
    /* Smaller shapes are measured sooner than a busy machine starts a thread. */
    LEAST_ENDPOINTS_FOR_THREADS = 200,
};

/* Limits on work for each generation that is asked for, in links looked at. */
enum {
    MOST_ESTIMATING = 25000000,
    MOST_EARLY_MEASURING = 1000000, /* in a stage but the last, whose front is mostly overtaken */
    MOST_LAST_MEASURING = 40000000,
};

/* After a stop: a second or two. */
enum { MOST_MEASURING_AFTER_A_STOP = 100000000 };

struct search {
    struct ubt_search_options options;
    struct search_space space;
    struct ubt_error *error;
    uint64_t seed;
    struct table candidates;                       /* by specification */
    struct individual individuals[2 * POPULATION]; /* parents, then their children */
    size_t individual_count;
    uint32_t generation;
    uint64_t estimating_work, measuring_work;
    double fraction_done;
    bool is_stopped, is_sample;
};

static void report_progress(struct search *search, double fraction)
{
    search->fraction_done = MAX(search->fraction_done, MIN(fraction, 1));
    if (search->options.progress && !search->is_stopped)
        search->is_stopped =
            !search->options.progress(search->options.context, search->fraction_done);
}

static void free_candidate(void *entry)
{
    struct candidate *candidate = entry;
    free(candidate->measured);
    free(candidate);
}

/* Adds an individual, unless its shape is known. Returns 1 if it did, 0 if not, or -1. */
static int try_genome(struct search *search, const struct genome *genome)
{
    struct layers shape;
    char topology[LONGEST_TOPOLOGY];
    struct ubt_text text = UBT_TEXT(topology);
    express_genome(genome, &search->space, &shape);
    format_layers(&text, &shape);
    size_t length = ubt_text_length(&text);
    if (table_find(&search->candidates, topology, length))
        return 0;

    struct estimate estimate;
    if (estimate_shape(&shape, search->options.radix, &estimate, search->error) < 0)
        return -1;
    search->estimating_work += estimate.work;
    struct candidate *candidate = calloc(1, sizeof *candidate + length + 1);
    if (!candidate)
        return ubt_fail_memory(search->error);
    candidate->score = estimate.score;
    candidate->links = estimate.links;
    candidate->cost = estimate.cost;
    candidate->length = length;
    memcpy(candidate->topology, topology, length);
    if (!table_add(&search->candidates, candidate, candidate->topology, length)) {
        free(candidate);
        return ubt_fail_memory(search->error);
    }
    search->individuals[search->individual_count++] =
        (struct individual){.genome = *genome, .candidate = candidate};
    return 1;
}

/* The fitter of two, which is the earlier since parents are sorted. */
static const struct genome *pick_parent(struct search *search, size_t parents)
{
    uint32_t a = random_below(&search->seed, (uint32_t)parents);
    uint32_t b = random_below(&search->seed, (uint32_t)parents);
    return &search->individuals[MIN(a, b)].genome;
}

/* Some are drawn afresh, since a good shape may differ from all its neighbours in many genes. */
static struct genome conceive(struct search *search, size_t parents)
{
    uint32_t choice = random_below(&search->seed, 8);
    if (!search->generation || choice == 0)
        return random_genome(&search->space, &search->seed);
    struct genome child = *pick_parent(search, parents);
    if (choice % 2)
        child = cross_genomes(&child, pick_parent(search, parents), &search->seed);
    do
        mutate_genome(&child, &search->space, &search->seed);
    while (random_below(&search->seed, 2));
    return child;
}

static int add_child(struct search *search, size_t parents)
{
    struct genome child = conceive(search, parents);
    int added = try_genome(search, &child);
    for (unsigned i = 1; added == 0 && i < TRIES_FOR_A_NEW_SHAPE; i++) {
        mutate_genome(&child, &search->space, &search->seed);
        added = try_genome(search, &child);
    }
    return added;
}

/* Breeding ends at the last generation or at its limit of work, whichever comes first. */
static double fraction_bred(const struct search *search)
{
    double by_work = (double)search->estimating_work / MOST_ESTIMATING;
    return MAX(search->generation, by_work) / search->options.generations;
}

static int breed_generation(struct search *search)
{
    size_t parents = search->individual_count;
    for (size_t i = 0; i < POPULATION && !search->is_stopped; i++) {
        if (add_child(search, parents) < 0)
            return -1;
        report_progress(search, search->fraction_done);
    }
    sort_by_fitness(search->individuals, search->individual_count);
    search->individual_count = MIN(search->individual_count, POPULATION);
    search->generation++;
    return 0;
}

/* The front of all candidates, or of the measured ones. The caller frees the array. */
static struct candidate **find_front(struct search *search, bool only_measured, size_t *count)
{
    struct candidate **all =
        calloc(table_count(&search->candidates) + 1, sizeof(struct candidate *));
    if (!all) {
        ubt_fail_memory(search->error);
        return NULL;
    }
    *count = 0;
    for (struct candidate *one = table_first(&search->candidates); one; one = table_next(one))
        if (!one->score.flaws && (one->measured || !only_measured))
            all[(*count)++] = one;
    *count = move_front_first(all, *count);
    return all;
}

/* How many of them to measure at once. Work is counted one by one, so cores change no result. */
static size_t take_batch(struct search *search, struct candidate **candidates, size_t count,
                         uint64_t limit)
{
    size_t most = 1;
    if (search->options.endpoints >= LEAST_ENDPOINTS_FOR_THREADS)
        most = MIN(count, MIN(usable_cores(), MOST_THREADS));
    size_t taken = 0;
    while (taken < most && search->measuring_work < limit)
        search->measuring_work +=
            work_to_measure(search->options.endpoints, candidates[taken++]->links);
    return taken;
}

/* Keeps those that are not measured, in random order, so that a part of them is a fair sample. */
static size_t shuffle_unmeasured(struct search *search, struct candidate **front, size_t count)
{
    uint32_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct candidate *candidate = front[i];
        if (candidate->measured)
            continue;
        uint32_t place = random_below(&search->seed, kept + 1);
        front[kept++] = front[place];
        front[place] = candidate;
    }
    return kept;
}

/* If only some can be measured, the best by each objective should be among them. */
static void move_best_first(struct candidate **candidates, size_t count)
{
    for (size_t objective = 0; objective < MIN(count, OBJECTIVES); objective++) {
        struct candidate **best = &candidates[objective];
        for (size_t i = objective + 1; i < count; i++)
            if (candidates[i]->score.objectives[objective] < (*best)->score.objectives[objective])
                best = &candidates[i];
        struct candidate *displaced = candidates[objective];
        candidates[objective] = *best;
        *best = displaced;
    }
}

/*
 * A shape may prove worse than its estimate, which brings others to the front. So this goes on
 * until all of the front is measured, the work is spent, or the search is newly stopped.
 */
static int measure_front(struct search *search, uint64_t most_work, double fraction_after)
{
    uint64_t limit = search->measuring_work + most_work;
    bool was_stopped = search->is_stopped;
    for (;;) {
        size_t count;
        struct candidate **front = find_front(search, false, &count);
        if (!front)
            return -1;
        count = shuffle_unmeasured(search, front, count);
        move_best_first(front, count);
        double step = (fraction_after - search->fraction_done) * 0.8 / (double)(count + 1);
        size_t done = 0;
        int status = 0;
        while (status == 0 && done < count && search->measuring_work < limit &&
               search->is_stopped == was_stopped) {
            size_t batch = take_batch(search, front + done, count - done, limit);
            status = measure_side_by_side(front + done, batch, search->error);
            done += batch;
            report_progress(search, search->fraction_done + step * (double)batch);
        }
        free(front);
        search->is_sample = done < count;
        if (status < 0 || !count || search->is_sample)
            return status;
    }
}

/* Breeding makes the first half of the progress, and the last measuring the second. */
static int run_stage(struct search *search, unsigned stage)
{
    bool is_last = stage + 1 == STAGES;
    double end = (stage + 1.0) / STAGES;
    while (fraction_bred(search) < end && !search->is_stopped) {
        if (breed_generation(search) < 0)
            return -1;
        report_progress(search, MIN(fraction_bred(search), end) / 2);
    }
    if (search->is_stopped)
        return 0;
    uint64_t work = is_last ? MOST_LAST_MEASURING : MOST_EARLY_MEASURING;
    if (measure_front(search, work * search->options.generations, is_last ? 1 : end / 2) < 0)
        return -1;
    sort_by_fitness(search->individuals, search->individual_count);
    return 0;
}

static int run_search(struct search *search)
{
    struct genome ring = ring_genome(&search->space);
    if (try_genome(search, &ring) < 0)
        return -1;
    for (unsigned stage = 0; stage < STAGES && !search->is_stopped; stage++)
        if (run_stage(search, stage) < 0)
            return -1;
    if (search->is_stopped)
        return measure_front(search, MOST_MEASURING_AFTER_A_STOP, 1);
    report_progress(search, 1);
    return 0;
}

/* One block holds the result, the shapes and their specifications. */
static struct ubt_search_result *result_of(const struct search *search, struct candidate **front,
                                           size_t count)
{
    size_t size = sizeof(struct ubt_search_result) + count * sizeof(struct ubt_found_shape);
    for (size_t i = 0; i < count; i++)
        size += front[i]->length + 1;
    struct ubt_search_result *result = malloc(size);
    if (!result) {
        ubt_fail_memory(search->error);
        return NULL;
    }
    *result = (struct ubt_search_result){.front = (struct ubt_found_shape *)(result + 1),
                                         .front_count = count,
                                         .shapes_tried = table_count(&search->candidates),
                                         .generations = search->generation,
                                         .was_stopped = search->is_stopped,
                                         .is_sample = search->is_sample};
    char *text = (char *)(result->front + count);
    for (size_t i = 0; i < count; i++) {
        result->front[i] = *front[i]->measured;
        result->front[i].topology = memcpy(text, front[i]->topology, front[i]->length + 1);
        text += front[i]->length + 1;
    }
    return result;
}

static struct ubt_search_result *conclude(struct search *search)
{
    /* Estimates leave latency out, and so have the scores until now. */
    for (struct candidate *one = table_first(&search->candidates); one; one = table_next(one))
        if (one->measured)
            one->score.objectives[ALL_TO_ALL] = (float)one->measured->all_to_all_ns;
    size_t count;
    struct candidate **front = find_front(search, true, &count);
    struct ubt_search_result *result = NULL;
    if (front && count)
        result = result_of(search, front, count);
    else if (front && search->is_stopped)
        ubt_fail(search->error, UBT_ERR_NOT_FOUND, "stopped before any shape was found");
    else if (front)
        ubt_fail(
            search->error, UBT_ERR_NOT_FOUND,
            "none of the %zu shapes tried connects %u endpoints within these ports and %d hops",
            table_count(&search->candidates), search->options.endpoints, MOST_HOPS);
    free(front);
    return result;
}

static int check_options(const struct ubt_search_options *options, struct ubt_error *error)
{
    uint32_t endpoints = options->endpoints;
    if (endpoints < 2 || endpoints > UBT_MOST_SEARCH_ENDPOINTS || options->ports < 1 ||
        options->ports > UBT_MOST_SEARCH_PORTS || options->radix < 2 ||
        options->radix > UBT_MOST_SEARCH_RADIX ||
        options->generations > UBT_MOST_SEARCH_GENERATIONS)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "a search takes 2 to %d endpoints of 1 to %d ports, a radix of 2 to %d, "
                        "and up to %d generations",
                        UBT_MOST_SEARCH_ENDPOINTS, UBT_MOST_SEARCH_PORTS, UBT_MOST_SEARCH_RADIX,
                        UBT_MOST_SEARCH_GENERATIONS);
    if (options->radix == 2 && options->ports == 1 && endpoints > 2)
        return ubt_fail(error, UBT_ERR_NOT_FOUND,
                        "no shape connects %u endpoints of one port with switches of two ports",
                        endpoints);
    if (options->radix == 2 && options->ports == 2 && endpoints / 2 >= MOST_HOPS)
        return ubt_fail(error, UBT_ERR_NOT_FOUND,
                        "no shape connects %u endpoints of two ports with switches of two ports: "
                        "they make only a ring, and enumeration reaches no farther than %d hops",
                        endpoints, MOST_HOPS);
    return 0;
}

struct ubt_search_result *ubt_search_topologies(const struct ubt_search_options *options,
                                                struct ubt_error *error)
{
    NEED_ERROR(error);
    if (check_options(options, error) < 0)
        return NULL;
    struct search *search = calloc(1, sizeof *search);
    if (!search) {
        ubt_fail_memory(error);
        return NULL;
    }
    search->options = *options;
    search->error = error;
    search->seed = options->seed;
    if (!options->generations)
        search->options.generations = UBT_USUAL_SEARCH_GENERATIONS;
    make_search_space(&search->space, options);
    struct ubt_search_result *result = run_search(search) == 0 ? conclude(search) : NULL;
    table_clear(&search->candidates, free_candidate);
    free(search);
    return result;
}

void ubt_search_result_free(struct ubt_search_result *result)
{
    free(result);
}
