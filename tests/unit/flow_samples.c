/*
 * The flow model against the official simulator, ns-3-ub, where its samples have flows that share a
 * link. Each flow starts when its first packet does, and has its frames' bytes to send. The figures
 * are how much later than there the model has them end; docs/model.md explains them.
 */
#include "support/unit.h"

#include <ubtools/flow_model.h>

#include <math.h>
#include <stdio.h>

#define CAPTURES "../shared/samples/ns-3-ub/captures"

enum { MOST_FLOWS = 4, MOST_COLUMNS = 96, LEAST_PAYLOAD = 64, DIAMOND_PATHS = 3 };

struct sampled_flow {
    char name[64];
    double start_ns, end_ns, bits;
    double modelled_end_ns;
};

struct sample {
    struct sampled_flow flows[MOST_FLOWS];
    size_t count;
};

static void split(char *line, char **cells)
{
    for (size_t i = 0; i < MOST_COLUMNS; i++)
        cells[i] = strsep(&line, "\t\n");
}

static const char *cell(char **titles, char **cells, const char *title)
{
    size_t i = 0;
    while (i < MOST_COLUMNS && titles[i] && strcmp(titles[i], title) != 0)
        i++;
    require(i < MOST_COLUMNS && titles[i] && cells[i]);
    return cells[i];
}

static struct sampled_flow *flow_named(struct sample *sample, const char *name, double now_ns)
{
    for (size_t i = 0; i < sample->count; i++)
        if (strcmp(sample->flows[i].name, name) == 0)
            return &sample->flows[i];
    require(sample->count < MOST_FLOWS);
    struct sampled_flow *flow = &sample->flows[sample->count++];
    snprintf(flow->name, sizeof flow->name, "%s", name);
    flow->start_ns = now_ns;
    return flow;
}

/* The data that one port sends, by source and in the order in which the flows start. */
static void read_sample(FILE *file, const char *port, double bits_per_ns, struct sample *sample)
{
    char head[2048], line[2048], name[64];
    char *titles[MOST_COLUMNS], *cells[MOST_COLUMNS];
    require(fgets(head, sizeof head, file));
    split(head, titles);
    while (fgets(line, sizeof line, file)) {
        split(line, cells);
        if (strcmp(cell(titles, cells, "from"), port) != 0 ||
            strtod(cell(titles, cells, "payload_len"), NULL) < LEAST_PAYLOAD)
            continue;
        snprintf(name, sizeof name, "%s %s", cell(titles, cells, "ip_src"),
                 cell(titles, cells, "scna"));
        double now_ns = strtod(cell(titles, cells, "time_ns"), NULL);
        double bits = 8 * strtod(cell(titles, cells, "len"), NULL);
        struct sampled_flow *flow = flow_named(sample, name, now_ns);
        flow->bits += bits;
        flow->end_ns = now_ns + bits / bits_per_ns;
    }
}

/* Node 0 receives through switch 1. Senders hang on switch 2, which has `paths` links to that. */
static struct ubt_model *new_network(double bits_per_ns, unsigned paths)
{
    struct ubt_model *model = ubt_model_new(3 + MOST_FLOWS, 1 + MOST_FLOWS + paths, NULL);
    require(model);
    struct ubt_model_link *link = model->links;
    *link++ = (struct ubt_model_link){.from = 1, .to = 0, .bits_per_second = bits_per_ns};
    for (uint32_t i = 0; i < MOST_FLOWS; i++)
        *link++ = (struct ubt_model_link){.from = 3 + i, .to = 2, .bits_per_second = bits_per_ns};
    for (uint32_t i = 0; i < paths; i++)
        *link++ =
            (struct ubt_model_link){.from = 2, .to = 1, .bits_per_second = bits_per_ns / paths};
    return model;
}

/* Shares the links out again whenever a flow starts or ends. */
static void replay(struct ubt_model *model, struct sample *sample)
{
    for (double now_ns = sample->flows[0].start_ns;;) {
        struct ubt_model_flow flows[MOST_FLOWS];
        struct sampled_flow *running[MOST_FLOWS];
        size_t count = 0;
        double next_ns = INFINITY;
        for (uint32_t i = 0; i < sample->count; i++) {
            struct sampled_flow *flow = &sample->flows[i];
            if (flow->start_ns > now_ns) {
                next_ns = fmin(next_ns, flow->start_ns);
            } else if (flow->bits > 1e-3) {
                running[count] = flow;
                flows[count++] = (struct ubt_model_flow){.from = 3 + i, .to = 0};
            }
        }
        assert_int_equal(ubt_model_share(model, flows, count, NULL), 0);
        for (size_t i = 0; i < count; i++)
            next_ns = fmin(next_ns, now_ns + running[i]->bits / flows[i].bits_per_second);
        if (isinf(next_ns))
            return;
        for (size_t i = 0; i < count; i++) {
            running[i]->bits -= flows[i].bits_per_second * (next_ns - now_ns);
            running[i]->modelled_end_ns = next_ns;
        }
        now_ns = next_ns;
    }
}

struct scenario {
    const char *name, *port;
    double gbps;
    unsigned paths;
    double percent_for_all, percent_for_each[MOST_FLOWS];
};

static bool is_near(const char *scenario, const char *flow, double percent, double expected)
{
    print_message("%s, %s: %+.1f%%\n", scenario, flow, percent);
    return fabs(percent - expected) < 0.1;
}

static bool differs_as_documented(const struct scenario *scenario, FILE *file)
{
    struct sample sample = {0};
    read_sample(file, scenario->port, scenario->gbps, &sample);
    require(sample.count);
    struct ubt_model *model = new_network(scenario->gbps, scenario->paths);
    replay(model, &sample);
    ubt_model_free(model);
    bool does = true;
    double start_ns = sample.flows[0].start_ns, end_ns = 0, modelled_end_ns = 0;
    for (size_t i = 0; i < sample.count; i++) {
        const struct sampled_flow *flow = &sample.flows[i];
        double later = (flow->modelled_end_ns - flow->end_ns) / (flow->end_ns - flow->start_ns);
        does &= is_near(scenario->name, flow->name, 100 * later, scenario->percent_for_each[i]);
        end_ns = fmax(end_ns, flow->end_ns);
        modelled_end_ns = fmax(modelled_end_ns, flow->modelled_end_ns);
    }
    double later = (modelled_end_ns - end_ns) / (end_ns - start_ns);
    return is_near(scenario->name, "all", 100 * later, scenario->percent_for_all) && does;
}

TEST(flows_end_as_near_to_the_simulators_as_documented)
{
    static const struct scenario scenarios[] = {
        {"spray-receiver", "3:0", 1200, DIAMOND_PATHS, -2.6, {-2.6}},
        {"spray-sack-receiver", "3:0", 1200, DIAMOND_PATHS, -6.3, {-6.3}},
        {"caqm", "3:2", 40, 1, -0.1, {8.3, -0.1}},
        {"clos-mixed", "32:0", 400, 1, -0.1, {-0.1, 101.0, 96.1, 199.7}},
        {"dcqcn", "3:2", 40, 1, -67.1, {-61.2, -68.0}},
    };
    bool all_do = true;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        char path[128];
        snprintf(path, sizeof path, CAPTURES "/%s.tsv", scenarios[i].name);
        FILE *file = fopen(path, "r");
        if (!file) {
            skip();
            return;
        }
        all_do &= differs_as_documented(&scenarios[i], file);
        fclose(file);
    }
    assert_true(all_do);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flows_end_as_near_to_the_simulators_as_documented),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
