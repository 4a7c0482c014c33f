#include "cluster/blame.h"

#include "cluster/model.h"

#include <math.h>

enum {
    FEWEST_CLEARED_FOR_NOISE = 5,
    FEWEST_UNCONFIRMED = 5, /* pairs that make a suspect though no retry lost anything */
};

/* What became of some bad pairs when they were tried again. */
struct retries {
    size_t bad, retried, confirmed;
    double expected; /* confirmations, if the fault is as the model has it */
};

static enum row_state state_of(const struct pair *pair, unsigned symptoms)
{
    if (!(pair->measured & symptoms))
        return ROW_UNMEASURED;
    /* A link that loses one packet in a hundred passes most retries, so any loss is evidence. */
    unsigned shown = symptoms == LOSS_SYMPTOMS ? pair->at_first : pair->lasting;
    return shown & symptoms ? ROW_BAD : ROW_GOOD;
}

static void count_retry(struct retries *retries, const struct pair *pair, unsigned symptoms,
                        double hazard)
{
    retries->bad++;
    if (pair->attempt == 0)
        return;
    double longer = pair->first.sent > 0 ? pair->retries.sent / pair->first.sent : 1;
    retries->retried++;
    retries->confirmed += (pair->lasting & symptoms) != 0;
    retries->expected -= expm1(-hazard * longer);
}

/* The pairs that were slow at first, and not when they were tried alone. */
static size_t count_cleared(const struct groups *groups, unsigned symptoms)
{
    size_t cleared = 0;
    for (size_t i = 0; i < groups->row_count && symptoms != LOSS_SYMPTOMS; i++) {
        unsigned lasting = groups->rows[i].pair->lasting;
        cleared += (groups->rows[i].pair->at_first & ~lasting & symptoms) != 0;
    }
    return cleared;
}

/* Retries mostly cleared their pairs, so little can be made of those for which there was no time.
 */
static bool is_amid_noise(const struct retries *retries, size_t cleared)
{
    return cleared >= FEWEST_CLEARED_FOR_NOISE && cleared > retries->confirmed;
}

/* A busy host drops packets among the others, and none when it is tried alone. */
static bool is_refuted(const struct retries *retries)
{
    return retries->expected >= 3 && 10 * (double)retries->confirmed < retries->expected;
}

static bool stands(const struct retries *retries, size_t cleared)
{
    if (is_amid_noise(retries, cleared))
        return retries->confirmed >= MIN(retries->bad, 2);
    if (is_refuted(retries))
        return false;
    return retries->confirmed > 0 || retries->retried < retries->bad ||
           retries->bad >= FEWEST_UNCONFIRMED;
}

/* Slight loss all over: retries confirm few of the pairs, and yet they all belong to it. */
static bool is_widespread(const struct retries *retries, size_t pair_count)
{
    return retries->bad > MOST_LONE_PAIRS && 100 * retries->bad >= pair_count &&
           retries->confirmed > 0 && !is_refuted(retries);
}

static uint32_t explaining_group(const struct model *model, uint32_t row)
{
    uint32_t group = likeliest_group(model, row);
    return group == GROUP_EVERYTHING ? GROUP_CHANCE : group;
}

static void add_cause(struct row_blame *row, uint32_t group, unsigned symptoms)
{
    uint8_t at = 0;
    while (at < row->cause_count && row->causes[at].group != group)
        at++;
    /* Heavy loss is loss, and has its cause already. */
    if (symptoms & LOSS_SYMPTOMS)
        at = 0;
    if (at == row->cause_count)
        row->causes[row->cause_count++].group = group;
    row->causes[at].symptoms |= (uint8_t)symptoms;
}

/* `retries` has room for each group. */
static void blame_rows(struct blame *blame, struct model *model, unsigned symptoms,
                       struct retries *retries)
{
    const struct groups *groups = &blame->groups;
    memset(retries, 0, groups->count * sizeof *retries);
    for (uint32_t i = 0; i < groups->row_count; i++)
        if (model->states[i] == ROW_BAD)
            count_retry(&retries[explaining_group(model, i)], groups->rows[i].pair, symptoms,
                        model->hazards[i]);
    size_t cleared = count_cleared(groups, symptoms);
    bool all_count = symptoms == LOSS_SYMPTOMS &&
                     is_widespread(&retries[GROUP_CHANCE], blame->cluster->pair_count);

    for (uint32_t i = 0; i < groups->row_count; i++) {
        if (model->states[i] != ROW_BAD)
            continue;
        const struct pair *pair = groups->rows[i].pair;
        uint32_t group = explaining_group(model, i);
        bool is_explained = group != GROUP_CHANCE && stands(&retries[group], cleared);
        bool counts = is_explained || (group == GROUP_CHANCE && all_count);
        if (pair->attempt > 0)
            counts |= (pair->lasting & symptoms) != 0;
        else
            counts |= !is_amid_noise(&retries[group], cleared) && !is_refuted(&retries[group]);
        if (counts)
            blame->rows[i].symptoms |= (uint8_t)(pair->at_first & symptoms);
        if (is_explained) {
            add_cause(&blame->rows[i], group, pair->at_first & symptoms);
            model->estimates[group].was_blamed = true;
        }
    }
}

static void explain(struct blame *blame, struct model *model, unsigned symptoms,
                    struct retries *retries)
{
    const struct groups *groups = &blame->groups;
    bool has_bad_row = false;
    for (size_t i = 0; i < groups->row_count; i++) {
        model->states[i] = (uint8_t)state_of(groups->rows[i].pair, symptoms);
        has_bad_row |= model->states[i] == ROW_BAD;
    }
    if (!has_bad_row)
        return;
    fit_model(model, symptoms == LOSS_SYMPTOMS);
    for (size_t i = FIRST_GROUP_OF_PARTS; i < groups->count; i++) {
        uint32_t blamed = model->estimates[i].rival_of;
        if (blamed != NOTHING && !model->estimates[blamed].was_blamed)
            blame->rival_of[i] = blamed;
    }
    blame_rows(blame, model, symptoms, retries);
}

int assign_blame(struct blame *blame, struct ubt_error *error)
{
    /* Causes before their consequences: loss brings retransmissions, and those cost bandwidth. */
    static const unsigned order[MOST_CAUSES] = {SYMPTOM_HEAVY_LOSS, LOSS_SYMPTOMS,
                                                UBT_SYMPTOM_RETRANSMISSIONS, UBT_SYMPTOM_LATENCY,
                                                UBT_SYMPTOM_BANDWIDTH};
    const struct groups *groups = &blame->groups;
    blame->paths = new_paths(blame->cluster, error);
    if (!blame->paths || form_groups(blame->cluster, blame->paths, &blame->groups, error) < 0)
        return -1;
    blame->rows = calloc(groups->row_count + 1, sizeof *blame->rows);
    blame->rival_of = calloc(groups->count, sizeof *blame->rival_of);
    blame->is_uncertain = calloc(groups->count, sizeof *blame->is_uncertain);
    if (!blame->rows || !blame->rival_of || !blame->is_uncertain)
        return ubt_fail_memory(error);
    for (size_t i = 0; i < groups->count; i++)
        blame->rival_of[i] = NOTHING;

    struct retries *retries = calloc(groups->count, sizeof *retries);
    if (!retries)
        return ubt_fail_memory(error);
    struct model model;
    int status = init_model(&model, groups, error);
    for (size_t i = 0; i < COUNT_OF(order) && status == 0; i++)
        explain(blame, &model, order[i], retries);
    free_model(&model);
    free(retries);
    return status;
}

void free_blame(struct blame *blame)
{
    free_paths(blame->paths);
    free_groups(&blame->groups);
    free(blame->rows);
    free(blame->rival_of);
    free(blame->is_uncertain);
}
