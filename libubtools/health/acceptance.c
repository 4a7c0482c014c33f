/* The verdict at acceptance: the worst of all that keeps a fabric from an unqualified pass. */
#include "base/array.h"
#include "health/accepting.h"

#include <inttypes.h>
#include <stdarg.h>

/* What a reservation makes of the verdict and the status. */
struct weight {
    enum ubt_acceptance_verdict verdict;
    enum ubt_status status;
};

static const struct weight grave_fault = {UBT_ACCEPTANCE_FAILED, UBT_STATUS_CRITICAL};
static const struct weight fault = {UBT_ACCEPTANCE_FAILED, UBT_STATUS_WARNING};
static const struct weight unknown = {UBT_ACCEPTANCE_INCOMPLETE, UBT_STATUS_UNKNOWN};
static const struct weight known_fault = {UBT_ACCEPTANCE_PROVISIONAL, UBT_STATUS_WARNING};
static const struct weight short_of_proof = {UBT_ACCEPTANCE_PROVISIONAL, UBT_STATUS_OK};

const struct ubt_value_name *ubt_acceptance_verdict_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_ACCEPTANCE_PASSED, "passed"},
                                                  {UBT_ACCEPTANCE_PROVISIONAL, "provisional"},
                                                  {UBT_ACCEPTANCE_INCOMPLETE, "incomplete"},
                                                  {UBT_ACCEPTANCE_FAILED, "failed"},
                                                  {0}};
    return names;
}

const struct ubt_value_name *ubt_acceptance_result_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_RESULT_PASSED, "passed"},
                                                  {UBT_RESULT_ONE_WAY, "one-way"},
                                                  {UBT_RESULT_UNPROVEN, "unproven"},
                                                  {UBT_RESULT_NOT_JUDGED, "not-judged"},
                                                  {UBT_RESULT_ACKNOWLEDGED, "acknowledged"},
                                                  {UBT_RESULT_SUSPECT, "suspect"},
                                                  {UBT_RESULT_FAILED, "failed"},
                                                  {0}};
    return names;
}

const struct ubt_value_name *ubt_cabling_names(void)
{
    static const struct ubt_value_name names[] = {{UBT_CABLING_AS_PLANNED, "as-planned"},
                                                  {UBT_CABLING_UNCONFIRMED, "unconfirmed"},
                                                  {UBT_CABLING_MISSING, "missing"},
                                                  {UBT_CABLING_UNPLANNED, "unplanned"},
                                                  {0}};
    return names;
}

PRINTF_AT(4)
static void reserve(struct accepting *accepting, struct weight weight, const char *advice,
                    const char *format, ...)
{
    struct ubt_acceptance *acceptance = accepting->acceptance;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    struct ubt_reservation *slot =
        text ? PUSH(acceptance->reservations, acceptance->reservation_count) : NULL;
    if (!slot) {
        free(text);
        accepting->is_out_of_memory = true;
        return;
    }
    /* Worst first, and otherwise in the order in which they came. */
    for (; slot > acceptance->reservations; slot--) {
        if (slot[-1].verdict > weight.verdict ||
            (slot[-1].verdict == weight.verdict && slot[-1].status >= weight.status))
            break;
        *slot = slot[-1];
    }
    *slot = (struct ubt_reservation){
        .verdict = weight.verdict, .status = weight.status, .text = text, .advice = advice};
}

static void weigh_findings(struct accepting *accepting)
{
    const struct ubt_health *health = accepting->acceptance->health;
    size_t critical = 0, warnings = 0, acknowledged = 0;
    for (size_t i = 0; i < health->finding_count; i++) {
        const struct ubt_finding *finding = health->findings[i];
        if (is_acknowledged(finding))
            acknowledged++;
        else if (finding->severity == UBT_CRITICAL)
            critical++;
        else if (finding->severity == UBT_WARNING)
            warnings++;
    }
    if (critical || warnings)
        reserve(accepting, critical ? grave_fault : fault,
                "Mend what the findings name, and run the acceptance again.",
                "Faults were found: %zu critical, %zu warning%s.", critical, warnings,
                PLURAL(warnings));
    if (acknowledged)
        reserve(accepting, known_fault, "Mend them, or record them as exceptions when signing.",
                "Faults that are acknowledged and still there: %zu.", acknowledged);
    if (health->why_unknown)
        reserve(accepting, unknown, "Remove the cause, and run the acceptance again.",
                "Not checked: %s", health->why_unknown->text);
}

static void weigh_options(struct accepting *accepting)
{
    const struct ubt_limits *limits = &accepting->options->limits;
    struct ubt_limits usual = ubt_usual_monitor_options().limits;
    if (accepting->acceptance->was_interrupted)
        reserve(accepting, unknown, "Run the acceptance again, to its end.",
                "The watch was interrupted after %s.",
                duration_text(accepting->acceptance->health->window_ns).text);
    struct name_list skipped = {0};
    for (enum ubt_check check = 0; check < UBT_CHECK_COUNT; check++)
        if (limits->skipped >> check & 1)
            list_name(&skipped, ubt_name_of(ubt_check_names(), check));
    if (skipped.count)
        reserve(accepting, short_of_proof, "Run the acceptance with all checks.",
                "Checks were left out: %s.", listed_names(&skipped));
    if (limits->ber_before_fec > UBT_ACCEPTANCE_BER ||
        limits->ber_after_fec > usual.ber_after_fec ||
        limits->retries_per_second > usual.retries_per_second ||
        limits->drops_per_second > usual.drops_per_second)
        reserve(accepting, short_of_proof, "Check that the contract allows these limits.",
                "The limits are looser than the usual ones: %g before FEC, %g after it, %g retry a "
                "second and no drops.",
                UBT_ACCEPTANCE_BER, usual.ber_after_fec, usual.retries_per_second);
}

/* The links of each kind, by their first ends. */
struct link_lists {
    struct name_list missing, went_down, not_judged, unproven, one_way, unconfirmed, unplanned;
};

static void sort_link(struct link_lists *lists, const struct ubt_accepted_link *link)
{
    struct port_text name = port_text(link->ends[0]);
    bool has_own_fault = link->result == UBT_RESULT_FAILED && link->remark;
    if (has_own_fault && link->cabling == UBT_CABLING_MISSING)
        list_name(&lists->missing, name.text);
    else if (has_own_fault)
        list_name(&lists->went_down, name.text);
    else if (link->result == UBT_RESULT_NOT_JUDGED)
        list_name(&lists->not_judged, name.text);
    else if (link->result == UBT_RESULT_UNPROVEN)
        list_name(&lists->unproven, name.text);
    else if (link->result == UBT_RESULT_ONE_WAY)
        list_name(&lists->one_way, name.text);
    if (link->result < UBT_RESULT_NOT_JUDGED && link->cabling == UBT_CABLING_UNCONFIRMED)
        list_name(&lists->unconfirmed, name.text);
    if (link->result < UBT_RESULT_NOT_JUDGED && link->cabling == UBT_CABLING_UNPLANNED)
        list_name(&lists->unplanned, name.text);
}

/* "Nothing measured 3 of 8 links, at a:0, b:0, c:0." */
static void reserve_links(struct accepting *accepting, struct weight weight,
                          struct name_list *links, const char *start, const char *advice)
{
    size_t all = accepting->acceptance->link_count;
    if (links->count > 1 && links->count == all)
        reserve(accepting, weight, advice, "%s all %zu links.", start, all);
    else if (links->count)
        reserve(accepting, weight, advice, "%s %zu of %zu link%s, at %s.", start, links->count, all,
                PLURAL(all), listed_names(links));
}

static void weigh_links(struct accepting *accepting)
{
    const struct ubt_acceptance *acceptance = accepting->acceptance;
    struct link_lists lists = {0};
    for (size_t i = 0; i < acceptance->link_count; i++)
        sort_link(&lists, &acceptance->links[i]);
    reserve_links(accepting, grave_fault, &lists.missing, "The plan is not met by",
                  "Bring these links up as planned, or put the plan right.");
    reserve_links(accepting, fault, &lists.went_down, "There was an outage in the watch on",
                  "Unless somebody was at work on them, reseat their cables. Then watch again.");
    reserve_links(accepting, unknown, &lists.not_judged, "No verdict could be reached on",
                  "The list of links gives the cause for each. What no host can see has to be "
                  "accepted on the switches' own figures.");
    char too_few[160];
    snprintf(too_few, sizeof too_few,
             "Proving %g after FEC takes %" PRId64 " s, so too few bits were seen on",
             accepting->options->limits.ber_after_fec, acceptance->needed_ns / NS_PER_S);
    /* The user chose that window, or that recording, so the status stays ok. */
    reserve_links(accepting, short_of_proof, &lists.unproven, too_few,
                  "Watch for that long, or take snapshots with that window.");
    reserve_links(accepting, short_of_proof, &lists.one_way, "Only one direction was measured on",
                  "Check the error rates at their far ends, with the switches' own tools.");
    reserve_links(accepting, short_of_proof, &lists.unconfirmed,
                  "Nothing confirms the planned far end of",
                  "Check these cables against their labels, since swapped ones look right.");
    reserve_links(accepting, short_of_proof, &lists.unplanned, "The plan does not have",
                  "Pull these cables, or add them to the plan.");
    if (!acceptance->link_count)
        reserve(accepting, unknown, "Check the source and the plan.", "There is no link to judge.");
}

/* By itself a host answers for its own board, and an acceptance is of the whole plan. */
static void weigh_nodes(struct accepting *accepting)
{
    const struct ubt_acceptance *acceptance = accepting->acceptance;
    struct name_list unseen = {0};
    for (size_t i = 0; i < acceptance->node_count; i++)
        if (acceptance->nodes[i].result == UBT_RESULT_NOT_JUDGED &&
            !ubt_is_switch(acceptance->nodes[i].node))
            list_name(&unseen, acceptance->nodes[i].node->name);
    if (unseen.count && !acceptance->health->why_unknown)
        reserve(accepting, unknown,
                "Bring them up, or judge a folder with a snapshot of every host.",
                "Endpoints were not seen: %s.", listed_names(&unseen));
}

static void weigh_test(struct accepting *accepting, const struct ubt_cluster_test *test)
{
    static const char *const again = "Run the cluster test again, over the whole fabric.";
    if (test->suspect_count || test->bad_results || test->failures)
        reserve(accepting, test->failures ? grave_fault : fault,
                "Mend what the cluster test blames, and run it again.",
                "The cluster test %s has %zu suspect%s, %" PRIu64 " bad result%s and %" PRIu64
                " failure%s.",
                test->path, test->suspect_count, PLURAL(test->suspect_count), test->bad_results,
                PLURAL(test->bad_results), test->failures, PLURAL(test->failures));
    if (test->why_incomplete)
        reserve(accepting, unknown, again, "The cluster test %s is incomplete: %s.", test->path,
                test->why_incomplete);
    else if (test->untested_pairs)
        reserve(accepting, short_of_proof, again,
                "The cluster test %s left out %" PRIu64 " pair%s.", test->path,
                test->untested_pairs, PLURAL(test->untested_pairs));
    if (test->simulated && !accepting->acceptance->health->fabric->simulated)
        reserve(accepting, unknown, again,
                "The cluster test %s was simulated, and says nothing of this fabric.", test->path);
}

static void reach_verdict(struct accepting *accepting)
{
    struct ubt_acceptance *acceptance = accepting->acceptance;
    weigh_findings(accepting);
    weigh_options(accepting);
    weigh_links(accepting);
    weigh_nodes(accepting);
    for (size_t i = 0; i < accepting->options->test_count; i++)
        weigh_test(accepting, accepting->options->tests[i]);
    if (acceptance->reservation_count) {
        acceptance->verdict = acceptance->reservations[0].verdict;
        acceptance->status = acceptance->reservations[0].status;
    }
}

struct ubt_acceptance *ubt_accept(struct ubt_monitor *monitor, struct ubt_source *source,
                                  const struct ubt_acceptance_options *options,
                                  struct ubt_error *error)
{
    struct accepting accepting = {.options = options,
                                  .acceptance = calloc(1, sizeof *accepting.acceptance)};
    int result = accepting.acceptance ? watch_fabric(&accepting, monitor, source, error)
                                      : ubt_fail_memory(error);
    if (result == 0 && accepting.acceptance) {
        list_parts(&accepting);
        reach_verdict(&accepting);
    }
    if (accepting.is_out_of_memory)
        result = ubt_fail_memory(error);
    free(accepting.events);
    if (result == 0)
        return accepting.acceptance;
    ubt_acceptance_free(accepting.acceptance);
    return NULL;
}

void ubt_acceptance_free(struct ubt_acceptance *acceptance)
{
    if (!acceptance)
        return;
    for (size_t i = 0; i < acceptance->reservation_count; i++)
        free(acceptance->reservations[i].text);
    free(acceptance->reservations);
    free(acceptance->links);
    free(acceptance->nodes);
    ubt_health_free(acceptance->health);
    free(acceptance);
}
