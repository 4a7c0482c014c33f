/* Giving a software fabric a round's faults, and having the monitor judge it. */
#include <ubtools/topology.h>

#include "base/random.h"
#include "base/util.h"
#include "fabric/port_text.h"
#include "rounds/round.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const shapes[SHAPE_COUNT] = {
    "mesh:4x3",
    "torus:4x4",
    "clos:leaves=4,spines=3,hosts=2",
    "rail:servers=4,gpus=2,per-leaf=2,spines=2,planes=2",
    "zcube:n=3,levels=2",
    "dragonfly:groups=4,switches=3,hosts=1",
    "ubmesh:rack"};

/* The fabric's clock, so that a round is the same on every run. Links flap while we look. */
static int64_t now_ns, tick_ns;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    now_ns += tick_ns;
    *time = (struct timespec){.tv_sec = now_ns / NS_PER_S, .tv_nsec = now_ns % NS_PER_S};
    return 0;
}

int nanosleep(const struct timespec *time, struct timespec *left)
{
    (void)left;
    now_ns += time->tv_sec * NS_PER_S + time->tv_nsec;
    return 0;
}

void set_clock(int64_t time_ns, int64_t step_ns)
{
    now_ns = time_ns;
    tick_ns = step_ns;
}

void insist(bool succeeded, const struct ubt_error *error)
{
    if (succeeded)
        return;
    fprintf(stderr, "a round cannot be set up: %s\n", error->message);
    abort();
}

/* As soft-ub takes it. */
struct command {
    char target[UBT_PORT_TEXT], word[2 * UBT_PORT_TEXT];
};

static struct command command_for(const struct fault *fault)
{
    const struct fault_type *type = &fault_types[fault->kind];
    struct command command;
    struct ubt_text word = UBT_TEXT(command.word);
    snprintf(command.target, sizeof command.target, "%s",
             type->of_node ? fault->port->node->name : PORT_NAME(fault->port));
    ubt_text_add(&word, type->word);
    if (type->has_other)
        ubt_text_add(&word, type->of_node ? fault->other->node->name : PORT_NAME(fault->other));
    if (fault->kind == ROUTE)
        ubt_text_add(&word, ":none");
    return command;
}

static void set_register(struct ubt_source *source, const char *node, uint64_t address,
                         uint32_t value)
{
    struct ubt_error error;
    struct ubt_fabric *fabric = ubt_scan(source, &error);
    insist(fabric, &error);
    int status =
        ubt_config_write(source, ubt_node_by_name(fabric, node), address, value, 0xf, &error);
    insist(status == 0, &error);
    ubt_fabric_free(fabric);
}

static void apply(struct ubt_source *source, const struct fault *fault)
{
    struct command command = command_for(fault);
    struct ubt_error error;
    if (fault->kind == MTU)
        set_register(source, command.target, UBT_REG_OFFSET(UBT_REG_cfg0_mtu_cfg_mtu_cfg), 2);
    else if (fault->kind == EID) /* a node starts with its CNA as its EID */
        set_register(source, command.target, UBT_REG_OFFSET(UBT_REG_cfg0_eid_eid),
                     (uint32_t)ubt_number(&fault->other->node->values, UBT_CNA));
    else
        insist(ubt_soft_fault(source, command.target, (char *[]){command.word, NULL}, &error) == 0,
               &error);
}

static struct ubt_source *build_fabric(const struct round *round, const char *shape, uint64_t seed)
{
    static const char *const patterns[] = {"uniform", "all-reduce", "all-to-all", "incast"};
    char name[128];
    struct ubt_error error;
    set_clock(NS_PER_S, 1000 << seed % 9);
    snprintf(name, sizeof name, "soft:%s", shape);
    struct ubt_source *source =
        ubt_source_open(name, &(struct ubt_source_options){.seed = seed}, &error);
    insist(source, &error);
    for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
        EACH_FAULT(fault, round)
    if (fault->kind == kind)
        apply(source, fault);
    const char *pattern = patterns[seed % COUNT_OF(patterns)];
    while (ubt_soft_load(source, pattern, round->count ? 70 : 95, NULL, &error) > 0)
        pattern = NULL;
    return source;
}

static void describe(const struct round *round, const struct ubt_health *health)
{
    EACH_FAULT(fault, round)
    {
        struct command command = command_for(fault);
        fprintf(stderr, "  fault %s %s (cable to %s)\n", command.target, command.word,
                PORT_NAME(far_of(round, fault->port)));
    }
    for (size_t i = 0; health && i < health->finding_count; i++) {
        char title[UBT_FINDING_TEXT];
        struct ubt_text text = UBT_TEXT(title);
        ubt_text_finding(&text, health->findings[i]);
        fprintf(stderr, "  found %s: %s\n", title, health->findings[i]->evidence);
    }
}

void play_round(uint64_t number, enum round_kind kind, struct score *score)
{
    const char *shape = shapes[number % SHAPE_COUNT];
    struct ubt_error error = {.message = "the shape is too large"};
    struct ubt_fabric *plan = ubt_topology_load(shape, &error);
    insist(plan && plan->node_count <= MOST_NODES && plan->port_count <= MOST_PORTS, &error);
    struct round round = {.plan = plan, .expecting = number % 2};
    uint64_t seed = number;
    choose_faults(&round, kind == WITHOUT_FAULTS ? 0 : 1 + number % MOST_FAULTS, kind, &seed);
    struct ubt_source *source = build_fabric(&round, shape, random_next(&seed));

    struct ubt_monitor_options options = ubt_usual_monitor_options();
    options.expect = round.expecting ? shape : NULL;
    EACH_FAULT(fault, &round)
    options.probes |= fault->kind == DELAY;
    struct ubt_monitor *monitor = ubt_monitor_new(source, &options, &error);
    insist(monitor, &error);
    int64_t window_ns = NS_PER_S + random_below(&seed, NS_PER_S / 10);
    struct ubt_health *health = ubt_monitor_assess(monitor, window_ns, &error);
    if (!score_round(&round, health, score)) {
        fprintf(stderr, "  in round %" PRIu64 ", on %s, with %s expected\n", number, shape,
                round.expecting ? "the shape" : "nothing");
        describe(&round, health);
    }
    ubt_health_free(health);
    ubt_monitor_free(monitor);
    ubt_source_close(source);
    ubt_fabric_free(plan);
}
