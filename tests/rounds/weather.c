#include "rounds/weather.h"

#include <ubtools/monitor.h>

#include "base/random.h"
#include "base/util.h"
#include "fabric/port_text.h"
#include "rounds/round.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MINUTE_NS (60 * NS_PER_S)
#define DAY_NS (1440 * MINUTE_NS)
#define LIMIT_DECADES (-4.3)
#define LIMIT_DBM (-6.4)

enum { MOST_LINKS = 256, LOOKS_WITH_ONE_LOAD = 45, LONGEST_BURST = 20 };

/* Error rates are in decades. A swing is half of what lies between night and day. */
struct link {
    char port[UBT_PORT_TEXT];
    bool is_optical;
    double ber, ber_swing, ber_noise, light, light_swing;
    unsigned burst_looks;
    double burst;
};

struct game {
    const struct weather *weather;
    struct ubt_source *source;
    struct ubt_monitor *monitor;
    uint64_t seed;
    double phase; /* of the day, at the start */
    struct link links[MOST_LINKS];
    struct link *victim; /* NULL without a ramp */
    int64_t ramp_start_ns;
    bool was_warned;
    struct weather_score score;
};

static double between(struct game *game, double least, double most)
{
    return least + (most - least) * random_fraction(&game->seed);
}

static double gaussian(struct game *game)
{
    return sqrt(-2 * log(between(game, 1e-12, 1))) * cos(between(game, 0, 2 * M_PI));
}

/* From 1e-9 to 1e-6, up to 10 times as high by day as by night; light swings by up to 1 dB. */
static void choose_links(struct game *game)
{
    struct ubt_error error;
    struct ubt_fabric *fabric = ubt_scan(game->source, &error);
    insist(fabric, &error);
    for (const struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));) {
        if (!ubt_heads_link(port) || game->score.links == MOST_LINKS)
            continue;
        struct link *link = &game->links[game->score.links++];
        snprintf(link->port, sizeof link->port, "%s", PORT_NAME(port));
        link->is_optical = ubt_is_switch(port->node) && ubt_is_switch(port->peer);
        link->ber = between(game, -9, -6);
        link->ber_swing = between(game, 0.1, 0.5);
        link->ber_noise = between(game, 0.05, 0.2);
        link->light = between(game, -2, 1);
        link->light_swing = between(game, 0.1, 0.5);
        if (game->weather->ramp_ns && link->is_optical && !game->victim) {
            game->victim = link;
            link->ber = fmin(link->ber, -7);
        }
    }
    ubt_fabric_free(fabric);
}

/* About four spikes a day, of one look, and one burst of up to 20; each 3 to 300 times as high. */
static double disturbance(struct game *game, struct link *link)
{
    double chance = random_fraction(&game->seed) * 1440;
    if (link->burst_looks) {
        link->burst_looks--;
    } else if (chance < 5) {
        link->burst_looks = chance < 1 ? (unsigned)between(game, 2, LONGEST_BURST) : 0;
        link->burst = between(game, 0.5, 2.5);
    } else {
        link->burst = 0;
    }
    return link->burst;
}

/* `ramp` is the share of its way that the victim has gone. */
static void set_link(struct game *game, struct link *link, int64_t elapsed_ns, double ramp)
{
    double warmth = sin(game->phase + 2 * M_PI * (double)elapsed_ns / (double)DAY_NS);
    double ber = link->ber + link->ber_swing * warmth + link->ber_noise * gaussian(game);
    double light = link->light - link->light_swing * warmth + 0.05 * gaussian(game);
    if (link == game->victim && game->weather->fades)
        light += ramp * (LIMIT_DBM - link->light);
    else if (link == game->victim)
        ber += ramp * (LIMIT_DECADES - link->ber);
    char words[2][32];
    struct ubt_error error;
    snprintf(words[0], sizeof words[0], "ber=%g", pow(10, ber + disturbance(game, link)));
    snprintf(words[1], sizeof words[1], "rx-power=%.3f", light);
    char *faults[] = {words[0], link->is_optical ? words[1] : NULL, NULL};
    insist(ubt_soft_fault(game->source, link->port, faults, &error) == 0, &error);
}

static bool names_victim(const struct game *game, const struct ubt_finding *finding)
{
    for (size_t i = 0; game->victim && i < finding->port_count; i++)
        if (strcmp(PORT_NAME(finding->ports[i]), game->victim->port) == 0)
            return true;
    return false;
}

static double share_of_ramp(const struct game *game, int64_t time_ns)
{
    return (double)(time_ns - game->ramp_start_ns) / (double)game->weather->ramp_ns;
}

/* Returns whether the victim has a warning of any kind. */
static bool judge_look(struct game *game, const struct ubt_health *health, double ramp)
{
    bool is_warned = false;
    for (size_t i = 0; i < health->finding_count; i++) {
        const struct ubt_finding *finding = health->findings[i];
        bool is_true = ramp > 0 && names_victim(game, finding);
        is_warned |= is_true && finding->severity > UBT_INFO;
        if (finding->check != UBT_CHECK_LINK_WORSENING)
            continue;
        if (!is_true && !game->score.false_warnings++)
            fprintf(stderr, "  at look %zu: %s\n", game->score.looks, finding->evidence);
        if (is_true && isnan(game->score.warned))
            game->score.warned = share_of_ramp(game, health->fabric->time_ns);
        if (is_true)
            game->score.began = share_of_ramp(game, finding->first_seen_ns);
    }
    return is_warned;
}

static bool look(struct game *game, int64_t elapsed_ns, double ramp)
{
    struct ubt_error error;
    int64_t interval_ns = game->weather->interval_ns;
    for (size_t i = 0; i < game->score.links; i++)
        set_link(game, &game->links[i], elapsed_ns, ramp);
    if (game->score.looks++ % LOOKS_WITH_ONE_LOAD == 0)
        for (const char *pattern = "uniform";
             ubt_soft_load(game->source, pattern, between(game, 1, 90), NULL, &error) > 0;)
            pattern = NULL;
    nanosleep(
        &(struct timespec){.tv_sec = interval_ns / NS_PER_S, .tv_nsec = interval_ns % NS_PER_S},
        NULL);
    struct ubt_health *health = ubt_monitor_look(game->monitor, &error);
    insist(health, &error);
    bool is_warned = judge_look(game, health, ramp);
    ubt_health_free(health);
    return is_warned;
}

static void open_game(struct game *game)
{
    char name[128];
    struct ubt_error error;
    set_clock(1000 * DAY_NS, 10);
    snprintf(name, sizeof name, "soft:%s", game->weather->shape);
    game->source = ubt_source_open(name, &(struct ubt_source_options){.seed = game->seed}, &error);
    insist(game->source, &error);
    struct ubt_monitor_options options = ubt_usual_monitor_options();
    options.limits.skipped = UINT64_C(1) << UBT_CHECK_UNREACHABLE;
    options.limits.skipped |= UINT64_C(1) << UBT_CHECK_CREDIT_LOOP;
    game->monitor = ubt_monitor_new(game->source, &options, &error);
    insist(game->monitor, &error);
    game->phase = between(game, 0, 2 * M_PI);
    choose_links(game);
}

struct weather_score play_weather(const struct weather *weather)
{
    struct game game = {
        .weather = weather, .seed = weather->seed, .score = {.warned = NAN, .began = NAN}};
    int64_t elapsed_ns = 0;
    open_game(&game);
    for (; elapsed_ns < weather->healthy_ns; elapsed_ns += weather->interval_ns)
        look(&game, elapsed_ns, 0);
    game.ramp_start_ns = clock_ns(CLOCK_REALTIME);
    for (int64_t ns = weather->interval_ns; ns <= weather->ramp_ns; ns += weather->interval_ns) {
        bool is_warned = look(&game, elapsed_ns + ns, (double)ns / (double)weather->ramp_ns);
        game.score.interruptions += game.was_warned && !is_warned;
        game.was_warned = is_warned && !isnan(game.score.warned);
    }
    if (game.victim) {
        size_t before = game.score.false_warnings;
        look(&game, elapsed_ns + weather->ramp_ns, 0);
        game.score.ended = game.score.false_warnings == before;
        game.score.false_warnings = before;
    }
    ubt_monitor_free(game.monitor);
    ubt_source_close(game.source);
    return game.score;
}
