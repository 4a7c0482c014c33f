/*
 * Usage: suspects drawn|sent ROUNDS [FIRST]. In each seeded round, 1 to 5 links of a Clos lose 1%
 * of their packets. Prints as JSON how well they were found.
 *
 * Or: suspects tables|plan ROUNDS FIRST TOPOLOGY. One link loses 1% in each round, and the routes
 * are read from the tables or are unknown.
 */
#include <ubtools/all_pairs.h>

#include "base/random.h"
#include "base/util.h"
#include "support/drawn_cluster.h"

#include <stdio.h>
#include <stdlib.h>

#define CLOS "clos:leaves=32,spines=32,hosts=32"

enum { MOST_FAULTS = 5, MOST_LOSSY_FLOWS = 4096 };

/* As in 007's simulations, good links lose up to one packet in a million. */
static const double FAULTY_LOSS = 0.01, MOST_GOOD_LOSS = 1e-6;

struct round {
    const struct ubt_port *faults[MOST_FAULTS];
    size_t fault_count;
    struct flow_path lossy[MOST_LOSSY_FLOWS];
    size_t lossy_count;
};

struct score {
    size_t faults, found, suspects, wrong;
    size_t guesses;           /* wrong suspects that are marked as uncertain, or blame no part */
    size_t unused;            /* faulty links that were reported as used by no pair */
    size_t links, most_links; /* in the suspects */
};

static bool is_faulty(const struct round *round, size_t link)
{
    for (size_t i = 0; i < round->fault_count; i++)
        if (ubt_port_index(round->faults[i]) == link)
            return true;
    return false;
}

static void choose_faults(struct drawn_cluster *drawn, struct round *round, uint32_t most)
{
    size_t count = 1 + random_below(&drawn->seed, most);
    for (uint32_t i = 0; i < drawn->link_count; i++)
        fault_at(drawn, drawn->links[i])->loss = MOST_GOOD_LOSS * random_fraction(&drawn->seed);
    round->fault_count = round->lossy_count = 0;
    while (round->fault_count < count) {
        const struct ubt_port *link = drawn->links[random_below(&drawn->seed, drawn->link_count)];
        if (!is_faulty(round, ubt_port_index(link)))
            round->faults[round->fault_count++] = link;
        fault_at(drawn, link)->loss = FAULTY_LOSS;
    }
}

static void score_suspects(const struct round *round, const struct ubt_suspects *suspects,
                           struct score *score)
{
    bool is_found[MOST_FAULTS] = {false};
    for (size_t i = 0; i < suspects->count; i++) {
        bool is_right = false;
        for (size_t j = 0; j < round->fault_count; j++)
            if (suspect_has_link(&suspects->items[i], round->faults[j]))
                is_right = is_found[j] = true;
        score->wrong += !is_right;
        score->guesses += !is_right && (suspects->items[i].is_uncertain ||
                                        suspects->items[i].kind != UBT_SUSPECT_PART);
        score->links += suspects->items[i].link_count;
        score->most_links = MAX(score->most_links, suspects->items[i].link_count);
    }
    for (size_t j = 0; j < round->fault_count; j++)
        score->found += is_found[j];
    score->faults += round->fault_count;
    score->suspects += suspects->count;
}

static void keep_lossy_flow(void *context, const struct flow_path *path)
{
    struct round *round = context;
    if (round->lossy_count == MOST_LOSSY_FLOWS)
        abort();
    round->lossy[round->lossy_count++] = *path;
}

/* Each lossy flow shares one vote among its links. Returns the link with most. */
static size_t vote(const struct round *round, double *votes, size_t port_count)
{
    size_t top = 0;
    memset(votes, 0, port_count * sizeof *votes);
    for (size_t i = 0; i < round->lossy_count; i++) {
        const struct flow_path *path = &round->lossy[i];
        for (size_t j = 0; j < path->count; j++) {
            votes[path->links[j]] += 1 / (double)path->count;
            if (votes[path->links[j]] > votes[top])
                top = path->links[j];
        }
    }
    return top;
}

static void discount_flows(struct round *round, size_t link)
{
    for (size_t i = 0; i < round->lossy_count; i++)
        for (size_t j = 0; j < round->lossy[i].count; j++)
            if (round->lossy[i].links[j] == link)
                round->lossy[i].count = 0;
}

/*
 * 007 (NSDI 2018) takes the top link and discounts its flows, while that has 1% of all votes. It is
 * given the true path of each lossy flow, there and back, which it would get by traceroute. It does
 * not try flows again.
 */
static void score_007(struct round *round, size_t port_count, struct score *score)
{
    double *votes = calloc(port_count, sizeof *votes);
    if (!votes)
        abort();
    for (;;) {
        size_t top = vote(round, votes, port_count);
        if (votes[top] == 0 || votes[top] < 0.01 * (double)round->lossy_count)
            break;
        score->suspects++;
        score->found += is_faulty(round, top);
        score->wrong += !is_faulty(round, top);
        discount_flows(round, top);
    }
    score->faults += round->fault_count;
    score->links = score->suspects;
    score->most_links = 1;
    free(votes);
}

static void need(bool has_worked, const struct ubt_error *error)
{
    if (!has_worked) {
        fprintf(stderr, "suspects: %s\n", error->message);
        exit(2);
    }
}

/* What ubping --all does on soft-ub. Only the faulty links lose packets. */
static void send_round(const struct drawn_cluster *drawn, const struct round *round,
                       const char *topology, bool reads_routes, struct score *score)
{
    struct ubt_error error;
    char name[256];
    snprintf(name, sizeof name, "soft:%s", topology);
    struct ubt_source *source = ubt_source_open(name, &(struct ubt_source_options){0}, &error);
    need(source, &error);
    struct ubt_fabric *fabric = ubt_scan(source, &error);
    need(fabric, &error);
    for (size_t i = 0; i < round->fault_count; i++) {
        char port[UBT_PORT_TEXT], loss[] = "loss=1%";
        struct ubt_text text = UBT_TEXT(port);
        ubt_text_port(&text, round->faults[i]);
        need(ubt_soft_fault(source, port, (char *[]){loss, NULL}, &error) == 0, &error);
    }
    struct ubt_device *device = ubt_device_open(
        &(struct ubt_device_options){.fabric = source, .answers_echo = true}, &error);
    need(device, &error);
    struct ubt_all_pairs_options options = {.device = device,
                                            .fabric = fabric,
                                            .plan = drawn->plan,
                                            .routes = reads_routes ? source : NULL};
    struct ubt_all_pairs results;
    struct ubt_suspects suspects;
    need(ubt_ping_all_pairs(&options, &results, &error) == 0, &error);
    need(ubt_find_suspects(results.cluster, &suspects, &error) == 0, &error);
    score_suspects(round, &suspects, score);
    struct ubt_echo_coverage coverage;
    need(ubt_measure_echo_coverage(results.cluster, &coverage, &error) == 0, &error);
    for (size_t i = 0; i < coverage.unused_link_count; i++)
        score->unused += is_faulty(round, ubt_port_index(coverage.unused_links[i]));
    free(coverage.unused_links);
    ubt_suspects_free(&suspects);
    ubt_all_pairs_free(&results);
    ubt_device_close(device);
    ubt_fabric_free(fabric);
    ubt_source_close(source);
}

static void print_score(const char *key, const struct score *score)
{
    printf("\"%s\": {\"faults\": %zu, \"found\": %zu, \"suspects\": %zu, \"wrong\": %zu, "
           "\"guesses\": %zu, \"unused\": %zu, \"links\": %zu, \"most_links\": %zu}",
           key, score->faults, score->found, score->suspects, score->wrong, score->guesses,
           score->unused, score->links, score->most_links);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: suspects drawn|sent|tables|plan ROUNDS [FIRST [TOPOLOGY]]\n", stderr);
        return 2;
    }
    uint64_t first = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
    uint64_t end = first + strtoull(argv[2], NULL, 10);
    static struct round round;
    struct score ours = {0}, baseline = {0};
    struct drawn_cluster drawn;
    const char *how = argv[1], *topology = argc > 4 ? argv[4] : CLOS;
    open_drawn_cluster(&drawn, topology);
    /* One echo for each pair, which is what ubping sends on a soft-ub of this size. */
    drawn.flows = drawn.echoes = 1;
    drawn.is_untimed = true; /* Drawn round trips would all be as planned. */
    drawn.on_lossy_flow = keep_lossy_flow;
    drawn.context = &round;
    for (uint64_t number = first; number < end; number++) {
        drawn.seed = number;
        choose_faults(&drawn, &round, argc > 4 ? 1 : MOST_FAULTS);
        if (strcmp(how, "drawn") != 0) {
            send_round(&drawn, &round, topology, strcmp(how, "plan") != 0, &ours);
            continue;
        }
        struct ubt_suspects suspects;
        struct ubt_cluster *cluster = draw_tests(&drawn, drawn.plan, &suspects);
        score_suspects(&round, &suspects, &ours);
        score_007(&round, drawn.plan->port_count, &baseline);
        ubt_suspects_free(&suspects);
        ubt_cluster_free(cluster);
    }
    close_drawn_cluster(&drawn);
    putchar('{');
    print_score("ours", &ours);
    fputs(", ", stdout);
    print_score("007", &baseline);
    puts("}");
    return 0;
}
