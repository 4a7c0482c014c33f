#include "cluster/model.h"

#include <math.h>

enum { MOST_ROUNDS = 8, MOST_SWEEPS = 30, MOST_NEWTON_STEPS = 40 };

/* All likelihoods are natural logarithms. A rival is at least a hundredth as likely. */
static const double RIVAL_MARGIN = 4.6;
/* As if so many more pairs had been good: chance is a poor explanation in a small cluster. */
static const double GOOD_PAIRS_BEFORE = 200;
/* Keeps the rate finite where all of a group's pairs are bad. */
static const double GOOD_SHARE_BEFORE = 0.05;
static const double LEAST_HAZARD = 1e-12;
/* Real routes are not evenly spread. A group that only mends that adds little to its pairs' hazard.
 */
static const double LEAST_PART_OF_HAZARD = 1.0 / 3;

struct ranked_group {
    uint32_t group;
    double gain;
};

struct proposal {
    double rate;
    double gain; /* in likelihood, over the rate that the group has */
};

int init_model(struct model *model, const struct groups *groups, struct ubt_error *error)
{
    *model = (struct model){
        .groups = groups,
        .estimates = calloc(groups->count, sizeof *model->estimates),
        .ranking = calloc(groups->count, sizeof *model->ranking),
        .states = calloc(groups->row_count + 1, sizeof *model->states),
        .weights = calloc(groups->row_count + 1, sizeof *model->weights),
        .hazards = calloc(groups->row_count + 1, sizeof *model->hazards),
    };
    if (!model->estimates || !model->ranking || !model->states || !model->weights ||
        !model->hazards)
        return ubt_fail_memory(error);
    return 0;
}

void free_model(struct model *model)
{
    free(model->estimates);
    free(model->ranking);
    free(model->states);
    free(model->weights);
    free(model->hazards);
}

/* The hazard that a row gets from each unit of the group's rate. */
static double exposure(const struct model *model, const struct share *row)
{
    return row->share * model->weights[row->index];
}

static double hazard_with(const struct model *model, const struct share *row, double more_rate)
{
    return fmax(model->hazards[row->index] + exposure(model, row) * more_rate, LEAST_HAZARD);
}

static void set_rate(struct model *model, uint32_t index, double rate)
{
    const struct group *group = &model->groups->items[index];
    double more = rate - model->estimates[index].rate;
    for (size_t i = 0; i < group->row_count; i++)
        model->hazards[group->rows[i].index] += exposure(model, &group->rows[i]) * more;
    model->estimates[index].rate = rate;
}

/*
 * The likelihood is greatest where the bad pairs' pull equals the good pairs. The pull's logarithm
 * is convex and falls as the rate grows, so Newton's method finds that from anywhere.
 */
static double best_rate(const struct model *model, uint32_t index)
{
    const struct group *group = &model->groups->items[index];
    const struct estimate *estimate = &model->estimates[index];
    double rate = estimate->rate;
    for (int step = 0; step < MOST_NEWTON_STEPS; step++) {
        double pull = 0, slope = 0;
        for (const struct share *row = group->rows; row < group->rows + group->row_count; row++) {
            if (model->states[row->index] != ROW_BAD)
                continue;
            double odds = 1 / expm1(hazard_with(model, row, rate - estimate->rate));
            double share = exposure(model, row);
            pull += share * odds;
            slope += share * odds * share * (1 + odds);
        }
        if (slope <= 0)
            return 0;
        double excess = log(pull / estimate->good_pairs);
        rate = fmax(rate + excess * pull / slope, 0);
        if (fabs(excess) < 1e-3 || (rate == 0 && excess < 0 && step > 0))
            break;
    }
    return rate;
}

static struct proposal propose(const struct model *model, uint32_t index)
{
    const struct group *group = &model->groups->items[index];
    struct proposal proposal = {.rate = best_rate(model, index)};
    double more = proposal.rate - model->estimates[index].rate;
    proposal.gain = -more * model->estimates[index].good_pairs;
    for (size_t i = 0; i < group->row_count && more != 0; i++) {
        const struct share *row = &group->rows[i];
        if (model->states[row->index] == ROW_BAD)
            proposal.gain +=
                log(expm1(-hazard_with(model, row, more)) / expm1(-hazard_with(model, row, 0)));
    }
    return proposal;
}

static void set_blame(struct model *model, uint32_t index, double rate)
{
    set_rate(model, index, rate);
    model->estimates[index].is_blamed = rate > 0;
}

/* What it takes to blame a group that is not blamed now. */
static double cost_of(const struct model *model, uint32_t index)
{
    if (index == GROUP_CHANCE || model->estimates[index].was_blamed)
        return 0;
    /* A part that all pairs cross says more than "everything". */
    return index == GROUP_EVERYTHING ? model->cost + 1 : model->cost;
}

static bool may_be_blamed(const struct model *model, uint32_t index)
{
    const struct estimate *estimate = &model->estimates[index];
    if (model->is_exact)
        return estimate->has_no_good_pair && estimate->bad_rows >= 2;
    return estimate->bad_rows >= (cost_of(model, index) > 0 ? 2 : 1);
}

/* Moves one rate after another to its best, until none moves. */
static void refit(struct model *model)
{
    bool has_moved = true;
    for (int sweep = 0; sweep < MOST_SWEEPS && has_moved; sweep++) {
        has_moved = false;
        for (uint32_t i = (uint32_t)model->groups->count; i-- > 0;) {
            const struct estimate *estimate = &model->estimates[i];
            if (!estimate->is_blamed && (i != GROUP_CHANCE || model->is_exact))
                continue;
            struct proposal proposal = propose(model, i);
            has_moved |= proposal.gain > 0.02;
            set_blame(model, i, proposal.rate);
        }
    }
}

static int by_falling_gain(const void *left, const void *right)
{
    const struct ranked_group *a = left, *b = right;
    return a->gain != b->gain ? COMPARE(b->gain, a->gain) : COMPARE(a->group, b->group);
}

/*
 * Blames more groups, the best first. One whose gain has halved since the ranking waits for the
 * next round. A part of the cost is enough here, since a gain grows once the others are refitted.
 */
static void blame_more(struct model *model)
{
    size_t count = 0;
    for (uint32_t i = GROUP_EVERYTHING; i < model->groups->count; i++) {
        if (model->estimates[i].is_blamed || !may_be_blamed(model, i))
            continue;
        double gain = propose(model, i).gain - cost_of(model, i) / 2;
        if (gain > 0)
            model->ranking[count++] = (struct ranked_group){.group = i, .gain = gain};
    }
    qsort(model->ranking, count, sizeof *model->ranking, by_falling_gain);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = model->ranking[i].group;
        struct proposal proposal = propose(model, index);
        if (proposal.gain - cost_of(model, index) / 2 > model->ranking[i].gain / 2)
            set_blame(model, index, proposal.rate);
    }
}

/* Lists in `ranking` the groups that have most of a group's bad rows, itself among them. */
static size_t list_rivals(struct model *model, uint32_t index)
{
    const struct groups *groups = model->groups;
    const struct group *group = &groups->items[index];
    size_t bad_rows = model->estimates[index].bad_rows, touched = 0, count = 0;
    for (size_t i = 0; i < group->row_count; i++) {
        const struct row *row = &groups->rows[group->rows[i].index];
        if (model->states[group->rows[i].index] != ROW_BAD)
            continue;
        for (size_t j = 0; j < row->share_count; j++) {
            uint32_t other = groups->by_row[row->first_share + j].index;
            if (model->estimates[other].overlap++ == 0)
                model->ranking[touched++].group = other;
        }
    }
    for (size_t i = 0; i < touched; i++) {
        uint32_t other = model->ranking[i].group;
        struct estimate *estimate = &model->estimates[other];
        /* One that is far larger cannot stand in for it, and would take long to try. */
        bool is_too_large = bad_rows > 50 && estimate->bad_rows > 32 * bad_rows;
        if (2 * estimate->overlap > bad_rows && !is_too_large && may_be_blamed(model, other))
            model->ranking[count++].group = other;
        estimate->overlap = 0;
    }
    return count;
}

static double part_of_hazard(const struct model *model, uint32_t index)
{
    const struct group *group = &model->groups->items[index];
    const struct estimate *estimate = &model->estimates[index];
    double sum = 0;
    for (const struct share *row = group->rows; row < group->rows + group->row_count; row++)
        if (model->states[row->index] == ROW_BAD)
            sum += exposure(model, row) * estimate->rate / hazard_with(model, row, 0);
    return sum / (double)estimate->bad_rows;
}

/* Takes the blame off a group, and gives it to whichever explains its pairs best, or to none. */
static void review(struct model *model, uint32_t index)
{
    bool is_minor = part_of_hazard(model, index) < LEAST_PART_OF_HAZARD;
    set_blame(model, index, 0);
    size_t count = list_rivals(model, index);
    uint32_t best = NOTHING;
    struct proposal best_proposal = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t rival = model->ranking[i].group;
        bool is_new = !model->estimates[rival].is_blamed;
        struct proposal proposal = propose(model, rival);
        if (is_new)
            proposal.gain -= cost_of(model, rival);
        if (is_new && is_minor && rival != GROUP_CHANCE)
            proposal.gain = -INFINITY;
        model->ranking[i].gain = proposal.gain;
        if (proposal.gain > best_proposal.gain) {
            best = rival;
            best_proposal = proposal;
        }
    }
    if (best == NOTHING)
        return;
    bool takes_its_place = !model->estimates[best].is_blamed;
    set_blame(model, best, best_proposal.rate);
    for (size_t i = 0; i < count && takes_its_place; i++) {
        struct estimate *rival = &model->estimates[model->ranking[i].group];
        if (!rival->is_blamed && model->ranking[i].gain > best_proposal.gain - RIVAL_MARGIN)
            rival->rival_of = best;
    }
}

/* Reviews each blamed group. Returns a hash of those that are blamed then. */
static uint64_t review_all(struct model *model)
{
    uint32_t count = (uint32_t)model->groups->count;
    for (uint32_t i = 0; i < count; i++)
        model->estimates[i].rival_of = NOTHING;
    for (uint32_t i = GROUP_EVERYTHING; i < count; i++)
        if (model->estimates[i].is_blamed)
            review(model, i);
    uint64_t hash = 0;
    for (uint32_t i = GROUP_EVERYTHING; i < count; i++)
        if (model->estimates[i].is_blamed)
            hash = hash_mix(hash, i);
    return hash;
}

static void search(struct model *model)
{
    memset(model->hazards, 0, model->groups->row_count * sizeof *model->hazards);
    for (size_t i = 0; i < model->groups->count; i++) {
        model->estimates[i].rate = 0;
        model->estimates[i].is_blamed = false;
    }
    set_rate(model, GROUP_CHANCE, 1 / model->estimates[GROUP_CHANCE].good_pairs);
    uint64_t before = 0;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        blame_more(model);
        refit(model);
        uint64_t blamed = review_all(model);
        if (round > 0 && blamed == before)
            break;
        before = blamed;
        refit(model);
    }
}

static void count_pairs(struct model *model, uint32_t index)
{
    const struct group *group = &model->groups->items[index];
    struct estimate *estimate = &model->estimates[index];
    double all = model->by_echoes ? group->echoes : group->pairs;
    double good = all, greatest_share = 0, least_weight = all / group->pairs;
    estimate->bad_rows = 0;
    for (const struct share *row = group->rows; row < group->rows + group->row_count; row++) {
        if (model->states[row->index] != ROW_GOOD)
            good -= exposure(model, row);
        estimate->bad_rows += model->states[row->index] == ROW_BAD;
        greatest_share = fmax(greatest_share, row->share);
        least_weight = fmin(least_weight, model->weights[row->index]);
    }
    /* The shares are floats, and leave a rest. */
    estimate->has_no_good_pair = good < 1e-6 * all;
    estimate->good_pairs = fmax(good, 0) + GOOD_SHARE_BEFORE * greatest_share * least_weight;
    if (index == GROUP_CHANCE)
        estimate->good_pairs += GOOD_PAIRS_BEFORE * all / group->pairs;
}

uint32_t likeliest_group(const struct model *model, uint32_t index)
{
    const struct row *row = &model->groups->rows[index];
    uint32_t best = GROUP_CHANCE;
    double most = 0;
    for (size_t i = 0; i < row->share_count; i++) {
        const struct share *share = &model->groups->by_row[row->first_share + i];
        double hazard = share->share * model->estimates[share->index].rate;
        if (hazard > most) {
            most = hazard;
            best = share->index;
        }
    }
    return best;
}

static bool is_unexplained(const struct model *model, uint32_t row)
{
    return model->states[row] == ROW_BAD && likeliest_group(model, row) == GROUP_CHANCE;
}

static bool explains_all(const struct model *model)
{
    for (uint32_t i = 0; i < model->groups->row_count; i++)
        if (is_unexplained(model, i))
            return false;
    return true;
}

/* One bad pair is enough for what serves no other: a link of a full mesh, or hosts tested once. */
static void blame_groups_of_one_pair(struct model *model)
{
    for (uint32_t i = FIRST_GROUP_OF_PARTS; i < model->groups->count; i++) {
        const struct group *group = &model->groups->items[i];
        if (group->row_count == 1 && model->estimates[i].has_no_good_pair &&
            is_unexplained(model, group->rows->index))
            set_blame(model, i, best_rate(model, i));
    }
}

void fit_model(struct model *model, bool by_echoes)
{
    model->by_echoes = by_echoes;
    for (size_t i = 0; i < model->groups->row_count; i++)
        model->weights[i] = by_echoes ? echoes_of(model->groups->rows[i].pair) : 1;
    for (uint32_t i = 0; i < model->groups->count; i++)
        count_pairs(model, i);

    /* If there are good pairs, and groups without any cover all the bad ones, that is the answer.
     */
    if (!model->estimates[GROUP_EVERYTHING].has_no_good_pair) {
        model->is_exact = true;
        model->cost = 1;
        search(model);
        if (explains_all(model))
            return;
    }
    /* The more groups there are, the more one of them gains by chance. */
    model->is_exact = false;
    model->cost = 1.5 * log((double)model->groups->count) + 2;
    search(model);
    blame_groups_of_one_pair(model);
}
