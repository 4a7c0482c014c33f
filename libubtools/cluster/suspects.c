/* From blamed groups to suspects, each with its names and its evidence. */
#include "base/array.h"
#include "cluster/blame.h"
#include "cluster/tally.h"

#include <math.h>

enum { FEWEST_PAIRS_TO_CLEAR = 20 };

static const double ALL_PATHS = 0.9999; /* a share of 1, but for rounding */

/* A suspect in the making. */
struct draft {
    struct ubt_suspect suspect;
    uint32_t group;
    struct pair_tally tally; /* of the bad pairs that use it most */
    double share;            /* that it has of those */
    size_t uneven_pairs;     /* some of whose flows are clean and some lossy */
    uint32_t hops;           /* of its example */
};

struct report {
    const struct blame *blame;
    struct part_numbers parts;
    struct draft *drafts;
    size_t count;
    uint32_t *draft_of_group;
    const struct ubt_port **ports; /* by their index in the plan */
    uint32_t *named_in;            /* for each part, the last draft that has named it, plus 1 */
};

static void add_evidence(struct draft *draft, const struct pair *pair, struct ubt_bad_pair bad,
                         double share)
{
    struct ubt_suspect *suspect = &draft->suspect;
    /* Pairs that cross it only one way, or in some flows, would make the fault look smaller. */
    if (suspect->bad_pairs++ == 0 || ALL_PATHS * share > draft->share) {
        draft->tally = (struct pair_tally){0};
        draft->share = share;
        suspect->example = bad;
        draft->hops = pair->hops;
    }
    suspect->symptoms |= bad.symptoms;
    suspect->retried += pair->attempt > 0;
    suspect->confirmed += pair->attempt > 0 && pair->lasting;
    suspect->flows += pair->flows;
    suspect->bad_flows += pair->bad_flows;
    draft->uneven_pairs += pair->has_clean_flow && pair->has_lossy_flow;
    if (share >= ALL_PATHS * draft->share)
        tally_pair(&draft->tally, pair);
}

static bool add_name(struct report *report, struct draft *draft, uint32_t part, const char *name)
{
    struct ubt_suspect *suspect = &draft->suspect;
    uint32_t mark = (uint32_t)(draft - report->drafts) + 1;
    if (report->named_in[part] == mark)
        return true;
    report->named_in[part] = mark;
    if (!PUSH(suspect->nodes, suspect->node_count))
        return false;
    suspect->nodes[suspect->node_count - 1] = name;
    return true;
}

/* Its machine and its nodes in the plan are then no other suspects than the host itself. */
static bool add_host(struct report *report, struct draft *draft, uint32_t index)
{
    const struct host *host = &report->blame->cluster->hosts[index];
    uint32_t mark = (uint32_t)(draft - report->drafts) + 1;
    if (host->machine != NOTHING)
        report->named_in[report->parts.machines + host->machine] = mark;
    for (size_t i = 0; i < host->node_count; i++)
        report->named_in[report->parts.nodes + host->nodes[i]] = mark;
    return add_name(report, draft, index, host->name);
}

static bool add_machine(struct report *report, struct draft *draft, uint32_t part)
{
    const struct host *first = &report->blame->cluster->hosts[part - report->parts.machines];
    const struct ubt_fabric *plan = report->blame->cluster->plan;
    const struct ubt_node *node = plan ? ubt_node_by_name(plan, first->machine_name) : NULL;
    if (node)
        report->named_in[report->parts.nodes + node->index] =
            (uint32_t)(draft - report->drafts) + 1;
    return add_name(report, draft, part, first->machine_name);
}

static bool add_part(struct report *report, struct draft *draft, uint32_t part)
{
    struct ubt_suspect *suspect = &draft->suspect;
    if (part < report->parts.machines)
        return add_host(report, draft, part);
    if (part < report->parts.nodes)
        return add_machine(report, draft, part);
    if (part < report->parts.links)
        return add_name(report, draft, part,
                        report->blame->cluster->plan->nodes[part - report->parts.nodes]->name);
    if (!PUSH(suspect->links, suspect->link_count))
        return false;
    suspect->links[suspect->link_count - 1] = report->ports[part - report->parts.links];
    return true;
}

/* Those of a group's parts that serve fewer pairs than `bound`. */
static bool add_parts(struct report *report, struct draft *draft, const struct group *group,
                      double bound)
{
    const struct groups *groups = &report->blame->groups;
    const uint32_t *parts = &groups->parts[group->first_part];
    for (uint32_t i = 0; i < group->part_count; i++)
        if (groups->usages[parts[i]].pairs < bound && !add_part(report, draft, parts[i]))
            return false;
    return true;
}

/* If some flows of a pair are clean and others lossy, what all of them cross is not to blame. */
static bool add_group(struct report *report, struct draft *draft, uint32_t index)
{
    const struct groups *groups = &report->blame->groups;
    const struct group *group = &groups->items[index];
    const uint32_t *parts = &groups->parts[group->first_part];
    double bound = INFINITY;
    if (2 * draft->uneven_pairs > draft->suspect.bad_pairs && group->rows->share > ALL_PATHS)
        for (uint32_t i = 0; i < group->part_count; i++)
            if (groups->usages[parts[i]].pairs < ALL_PATHS * group->pairs)
                bound = ALL_PATHS * group->pairs;
    return add_parts(report, draft, group, bound);
}

static struct draft *new_draft(struct report *report, enum ubt_suspect_kind kind, uint32_t group)
{
    struct draft *draft = PUSH(report->drafts, report->count);
    if (draft) {
        draft->suspect.kind = kind;
        draft->suspect.is_uncertain = report->blame->is_uncertain[group];
        draft->group = group;
    }
    return draft;
}

static struct draft *draft_for(struct report *report, uint32_t group, size_t unexplained)
{
    bool are_all = unexplained > 1 && unexplained == report->blame->cluster->pair_count;
    if (group == GROUP_CHANCE && unexplained <= MOST_LONE_PAIRS && !are_all)
        return new_draft(report, UBT_SUSPECT_PAIR, group);
    if (report->draft_of_group[group] != NOTHING)
        return &report->drafts[report->draft_of_group[group]];
    report->draft_of_group[group] = (uint32_t)report->count;
    return new_draft(report, group == GROUP_CHANCE ? UBT_SUSPECT_WIDESPREAD : UBT_SUSPECT_PART,
                     group);
}

static double share_of(const struct groups *groups, const struct row *row, uint32_t group)
{
    for (size_t i = 0; i < row->share_count; i++)
        if (groups->by_row[row->first_share + i].index == group)
            return groups->by_row[row->first_share + i].share;
    return 0;
}

/* A symptom without a cause of its own is taken as a consequence of the pair's first. */
static bool add_bad_pair(struct report *report, size_t index, size_t unexplained)
{
    const struct groups *groups = &report->blame->groups;
    const struct pair *pair = groups->rows[index].pair;
    struct row_blame row = report->blame->rows[index];
    if (row.cause_count == 0)
        row.causes[row.cause_count++].group = GROUP_CHANCE;
    unsigned rest = row.symptoms;
    for (size_t i = 0; i < row.cause_count; i++)
        rest &= ~(unsigned)row.causes[i].symptoms;
    row.causes[0].symptoms |= (uint8_t)rest;
    for (size_t i = 0; i < row.cause_count; i++) {
        struct draft *draft = draft_for(report, row.causes[i].group, unexplained);
        if (!draft)
            return false;
        add_evidence(draft, pair, as_bad_pair(pair, row.causes[i].symptoms),
                     share_of(groups, &groups->rows[index], row.causes[i].group));
        draft->suspect.pairs += row.took_detour;
        draft->suspect.detours += row.took_detour;
    }
    return true;
}

static bool gather_evidence(struct report *report, struct ubt_suspects *suspects)
{
    const struct blame *blame = report->blame;
    size_t unexplained = 0;
    for (size_t i = 0; i < blame->groups.row_count; i++)
        unexplained += is_unexplained(&blame->rows[i]);
    for (size_t i = 0; i < blame->groups.row_count; i++) {
        const struct pair *pair = blame->groups.rows[i].pair;
        if (!blame->rows[i].symptoms)
            continue;
        struct ubt_bad_pair *bad = PUSH(suspects->bad.items, suspects->bad.count);
        if (!bad || !add_bad_pair(report, i, unexplained))
            return false;
        *bad = as_bad_pair(pair, blame->rows[i].symptoms);
    }
    return true;
}

static bool name_hosts_of_unexplained_pairs(struct report *report, struct draft *draft)
{
    const struct blame *blame = report->blame;
    for (size_t i = 0; i < blame->groups.row_count; i++) {
        const struct pair *pair = blame->groups.rows[i].pair;
        if (!is_unexplained(&blame->rows[i]))
            continue;
        if (!add_host(report, draft, pair->from) || !add_host(report, draft, pair->target))
            return false;
    }
    return true;
}

/* The draft whose group this is, or is a rival of; or NOTHING. */
static uint32_t draft_with(const struct report *report, uint32_t group)
{
    uint32_t blamed = report->blame->rival_of[group];
    if (report->draft_of_group[group] != NOTHING || blamed == NOTHING ||
        blamed < FIRST_GROUP_OF_PARTS)
        return report->draft_of_group[group];
    return report->draft_of_group[blamed];
}

/*
 * Where a suspect serves one pair only, as when each host was tested once, a few good pairs do not
 * clear the links that only some of their flows crossed.
 */
static bool add_uncleared_links(struct report *report, struct draft *draft)
{
    const struct groups *groups = &report->blame->groups;
    const struct group *own = &groups->items[draft->group];
    if (own->row_count > 1 || ALL_PATHS * own->pairs > 1)
        return true;
    const struct row *row = &groups->rows[own->rows->index];
    for (size_t i = 0; i < row->share_count; i++) {
        const struct share *share = &groups->by_row[row->first_share + i];
        const struct group *group = &groups->items[share->index];
        double pairs = group->pairs / share->share;
        if (pairs < FEWEST_PAIRS_TO_CLEAR && draft_with(report, share->index) == NOTHING &&
            !add_parts(report, draft, group, ALL_PATHS * pairs))
            return false;
    }
    return true;
}

static bool name_suspect(struct report *report, uint32_t index)
{
    struct draft *draft = &report->drafts[index];
    struct ubt_suspect *suspect = &draft->suspect;
    suspect->alternatives = 1;
    if (suspect->kind == UBT_SUSPECT_PAIR) {
        suspect->pairs = 1;
        return add_host(report, draft, suspect->example.from) &&
               add_host(report, draft, suspect->example.target);
    }
    if (suspect->kind == UBT_SUSPECT_WIDESPREAD) {
        suspect->pairs = report->blame->cluster->pair_count;
        return name_hosts_of_unexplained_pairs(report, draft);
    }
    if (!add_group(report, draft, draft->group) || !add_uncleared_links(report, draft))
        return false;
    for (uint32_t group = FIRST_GROUP_OF_PARTS; group < report->blame->groups.count; group++)
        if (group != draft->group && draft_with(report, group) == index &&
            !add_group(report, draft, group))
            return false;
    suspect->alternatives = suspect->node_count + suspect->link_count;
    return true;
}

static bool count_pairs_of_parts(struct report *report)
{
    const struct groups *groups = &report->blame->groups;
    for (size_t first = 0; first < report->count; first += 64) {
        struct draft *drafts = &report->drafts[first];
        size_t batch = MIN(report->count - first, 64), counts[64] = {0};
        uint64_t *marks = calloc(report->parts.count, sizeof *marks);
        if (!marks)
            return false;
        for (size_t i = 0; i < batch; i++)
            if (drafts[i].suspect.kind == UBT_SUSPECT_PART)
                marks[groups->parts[groups->items[drafts[i].group].first_part]] |= UINT64_C(1) << i;
        count_crossing_pairs(report->blame->paths, marks, counts);
        for (size_t i = 0; i < batch; i++)
            drafts[i].suspect.pairs += counts[i];
        free(marks);
    }
    return true;
}

/* The usual figures are those of good pairs as far apart as the example, or else of all good ones.
 */
static bool add_figures(struct report *report)
{
    const struct ubt_cluster *cluster = report->blame->cluster;
    struct pair_tally *by_hops = calloc(UINT8_MAX + 1, sizeof *by_hops), all = {0};
    if (!by_hops)
        return false;
    for (size_t i = 0; i < cluster->pair_count; i++) {
        const struct pair *pair = &cluster->pairs[i];
        if (!pair->at_first) {
            tally_pair(&by_hops[MIN(pair->hops, UINT8_MAX)], pair);
            tally_pair(&all, pair);
        }
    }
    for (size_t i = 0; i < report->count; i++) {
        struct draft *draft = &report->drafts[i];
        const struct pair_tally *peers = &by_hops[MIN(draft->hops, UINT8_MAX)];
        draft->suspect.actual = tallied_figures(&draft->tally);
        draft->suspect.usual =
            tallied_figures(peers->rtt_count || peers->bandwidth_count ? peers : &all);
    }
    free(by_hops);
    return true;
}

static int by_gravity(const void *left, const void *right)
{
    const struct ubt_suspect *a = left, *b = right;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    if (a->is_uncertain != b->is_uncertain)
        return COMPARE(a->is_uncertain, b->is_uncertain);
    if (ffs((int)a->symptoms) != ffs((int)b->symptoms))
        return COMPARE(ffs((int)a->symptoms), ffs((int)b->symptoms));
    if (a->bad_pairs != b->bad_pairs)
        return COMPARE(b->bad_pairs, a->bad_pairs);
    if (a->example.from != b->example.from)
        return COMPARE(a->example.from, b->example.from);
    return COMPARE(a->example.target, b->example.target);
}

static void free_suspect(struct ubt_suspect *suspect)
{
    free(suspect->nodes);
    free(suspect->links);
    free(suspect->reason);
}

static bool fill_report(struct report *report, struct ubt_suspects *suspects)
{
    const struct ubt_fabric *plan = report->blame->cluster->plan;
    for (size_t i = 0; i < report->blame->groups.count; i++)
        report->draft_of_group[i] = NOTHING;
    for (const struct ubt_port *port = plan ? ubt_next_port(plan, NULL) : NULL; port;
         port = ubt_next_port(plan, port))
        report->ports[ubt_port_index(port)] = port;
    if (!gather_evidence(report, suspects))
        return false;
    for (uint32_t i = 0; i < report->count; i++)
        if (!name_suspect(report, i))
            return false;
    return count_pairs_of_parts(report) && add_figures(report);
}

static int report_suspects(const struct blame *blame, struct ubt_suspects *suspects,
                           struct ubt_error *error)
{
    struct report report = {.blame = blame, .parts = number_parts(blame->cluster)};
    report.draft_of_group = calloc(blame->groups.count, sizeof *report.draft_of_group);
    report.ports = calloc(report.parts.count - report.parts.links + 1, sizeof(struct ubt_port *));
    report.named_in = calloc(report.parts.count, sizeof *report.named_in);
    if (report.draft_of_group && report.ports && report.named_in && fill_report(&report, suspects))
        suspects->items = calloc(report.count + 1, sizeof *suspects->items);
    for (size_t i = 0; i < report.count; i++) {
        if (suspects->items)
            suspects->items[suspects->count++] = report.drafts[i].suspect;
        else
            free_suspect(&report.drafts[i].suspect);
    }
    free(report.drafts);
    free(report.draft_of_group);
    free(report.ports);
    free(report.named_in);
    if (!suspects->items)
        return ubt_fail_memory(error);
    qsort(suspects->items, suspects->count, sizeof *suspects->items, by_gravity);
    return 0;
}

static int list_unplanned(const struct ubt_cluster *cluster, struct ubt_suspects *suspects,
                          struct ubt_error *error)
{
    for (uint32_t i = 0; i < cluster->host_count && cluster->plan; i++) {
        if (cluster->hosts[i].node_count > 0)
            continue;
        if (!PUSH(suspects->unplanned, suspects->unplanned_count))
            return ubt_fail_memory(error);
        suspects->unplanned[suspects->unplanned_count - 1] = i;
    }
    return 0;
}

int ubt_find_suspects(struct ubt_cluster *cluster, struct ubt_suspects *suspects,
                      struct ubt_error *error)
{
    *suspects = (struct ubt_suspects){.pairs = cluster->pair_count};
    if (list_unplanned(cluster, suspects, error) < 0 || judge_pairs(cluster, error) < 0)
        return -1;
    size_t bad_at_first = 0;
    for (size_t i = 0; i < cluster->pair_count; i++)
        bad_at_first += cluster->pairs[i].at_first != 0;
    if (bad_at_first == 0)
        return 0;
    struct blame blame = {.cluster = cluster};
    int status = assign_blame(&blame, error);
    if (status == 0)
        status = blame_detours(&blame, error);
    if (status == 0)
        status = report_suspects(&blame, suspects, error);
    suspects->cleared_pairs = bad_at_first - suspects->bad.count;
    free_blame(&blame);
    return status;
}

void ubt_suspects_free(struct ubt_suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++)
        free_suspect(&suspects->items[i]);
    free(suspects->items);
    free(suspects->bad.items);
    free(suspects->unplanned);
    *suspects = (struct ubt_suspects){0};
}
