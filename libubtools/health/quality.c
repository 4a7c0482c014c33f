/* Links that are up: their errors over the window, and since the last run. */
#include <ubtools/acceptance.h>

#include "health/judge.h"

#include <stdarg.h>

/* An outlier is a warning from a tenth of the limit, which is the vendor's at acceptance.
 * Where links are held to that or less, the limit itself decides. */
enum { OUTLIER_FACTOR = 100, OUTLIER_SHARE_OF_LIMIT = 10, NOTABLE_SHARE_OF_LIMIT = 500 };
enum { LEAST_PEERS = 4 };

/* One end of a link, over some time. */
struct view {
    const struct ubt_port *port; /* NULL if there is none */
    const struct ubt_rates *rates;
};

struct link {
    struct judge *judge;
    const struct ubt_port *ends[2]; /* the far one may be NULL */
    /* Of copies of the ends, whose readings before are those of the last run. */
    struct view since_last_run[2];
    struct ubt_finding *cause; /* of its errors */
};

struct worst {
    const struct ubt_port *port;
    const struct ubt_rates *rates;
    double value;     /* NAN if neither end knows */
    const char *when; /* to add to a sentence */
};

typedef double view_measure(struct view view);

static void consider(struct worst *worst, struct view view, view_measure *measure, const char *when)
{
    double value = view.port ? measure(view) : NAN;
    if (value > worst->value || (isnan(worst->value) && !isnan(value)))
        *worst =
            (struct worst){.port = view.port, .rates = view.rates, .value = value, .when = when};
}

static struct view in_window(const struct ubt_health *health, const struct ubt_port *port)
{
    return (struct view){.port = port, .rates = port ? rates_of(health, port) : NULL};
}

/* Of `count` ends from `first`, in the window and since the last run. */
static struct worst worst_of_ends(const struct link *link, size_t first, size_t count,
                                  view_measure *measure)
{
    struct worst worst = {.port = link->ends[first], .value = NAN, .when = ""};
    for (size_t i = first; i < first + count; i++)
        consider(&worst, in_window(link->judge->health, link->ends[i]), measure, "");
    for (size_t i = first; i < first + count; i++)
        consider(&worst, link->since_last_run[i], measure, " since the last run");
    return worst;
}

static struct worst worst_of(const struct link *link, view_measure *measure)
{
    return worst_of_ends(link, 0, 2, measure);
}

static struct ubt_finding *blame_link(const struct link *link, struct ubt_finding *finding)
{
    blame_port(link->judge, finding, link->ends[0]);
    blame_port(link->judge, finding, link->ends[1]);
    return finding;
}

/* The first symptom of a link is its finding, and the others go under that. */
PRINTF_AT(4)
static void symptom(struct link *link, enum ubt_check check, const char *advice, const char *format,
                    ...)
{
    char text[1024];
    va_list arguments;
    if (!is_wanted(link->judge, check))
        return;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (link->cause) {
        link->cause->symptoms |= UINT64_C(1) << check;
        add_text(link->judge, &link->cause->consequences, "%s: %s",
                 ubt_name_of(ubt_check_names(), check), text);
        return;
    }
    link->cause = blame_link(link, new_finding(link->judge, check, "%s", text));
    advise(link->judge, link->cause, "%s", advice);
}

/* So that an acknowledgement can tell when it has grown. */
static void note_rate(const struct link *link, enum ubt_check check, double rate)
{
    if (link->cause && link->cause->check == check)
        link->cause->rate = fmax(link->cause->rate, rate);
}

static double ber_before(struct view view)
{
    return view.rates->ber.before_fec;
}

/* Without FEC, link retry is what repairs errors, and they are judged as retries. */
static double ber_after(struct view view)
{
    return view.rates->bypasses_fec ? NAN : view.rates->ber.after_fec;
}

/* The least rate that so many events show with 95% confidence (Wilson and Hilferty). */
static double proven_ber_after(struct view view)
{
    double events = (double)view.rates->ber.failures;
    double share = events > 0 ? pow(1 - 1 / (9 * events) - 1.645 / (3 * sqrt(events)), 3) : 1;
    return share * ber_after(view);
}

static double retries(struct view view)
{
    return view.rates->repairs_per_second;
}

static double drops(struct view view)
{
    return view.rates->drops_per_second;
}

static double retrains(struct view view)
{
    return view.rates->retrainings;
}

static double starvation(struct view view)
{
    return ubt_number(&view.port->before.values, UBT_LEAST_CREDIT) == 0 &&
           ubt_number(&view.port->latest.values, UBT_LEAST_CREDIT) == 0;
}

bool has_error_rates(const struct ubt_health *health, const struct ubt_port *port)
{
    struct view view = in_window(health, port);
    return !isnan(retries(view)) || !isnan(ber_after(view)) || !isnan(ber_before(view));
}

static const char *advice_for(enum ubt_measurement_id id)
{
    return ubt_measurement(id)->advice;
}

static void check_errors(struct link *link, double usual_ber)
{
    struct judge *judge = link->judge;
    const struct ubt_limits *limits = &judge->input->limits;
    struct worst proven = worst_of(link, proven_ber_after);
    struct worst before = worst_of(link, ber_before);
    struct worst retry = worst_of(link, retries);
    if (proven.rates && proven.value > limits->ber_after_fec)
        symptom(link, UBT_CHECK_BER_POST_FEC, advice_for(UBT_BER_BEFORE_FEC),
                "%s receives with a bit error rate of %.2g after FEC%s; the limit is %g.",
                PORT_NAME(proven.port), proven.rates->ber.after_fec, proven.when,
                limits->ber_after_fec);
    if (before.value > limits->ber_before_fec)
        symptom(link, UBT_CHECK_BER_PRE_FEC, advice_for(UBT_BER_BEFORE_FEC),
                "%s receives with a bit error rate of %.2g before FEC%s; the limit is %g.",
                PORT_NAME(before.port), before.value, before.when, limits->ber_before_fec);
    if (retry.value > limits->retries_per_second)
        symptom(link, UBT_CHECK_LINK_RETRY, advice_for(UBT_BER_BEFORE_FEC),
                "%s has %.3g CRC errors or retries a second%s; the limit is %g.",
                PORT_NAME(retry.port), retry.value, retry.when, limits->retries_per_second);
    if (!link->cause && before.value <= limits->ber_before_fec &&
        before.value > OUTLIER_FACTOR * usual_ber &&
        before.value > limits->ber_before_fec / NOTABLE_SHARE_OF_LIMIT) {
        symptom(link, UBT_CHECK_BER_OUTLIER,
                "FEC still hides it. Clean and reseat the connectors when there is a chance.",
                "%s receives with a bit error rate of %.2g before FEC, where its peers have %.2g.",
                PORT_NAME(before.port), before.value, usual_ber);
        if (link->cause && (before.value < limits->ber_before_fec / OUTLIER_SHARE_OF_LIMIT ||
                            limits->ber_before_fec <= UBT_ACCEPTANCE_BER)) {
            link->cause->severity = UBT_INFO;
            link->cause = NULL;
        }
    }
    struct worst after = worst_of(link, ber_after);
    note_rate(link, UBT_CHECK_BER_POST_FEC, after.value);
    note_rate(link, UBT_CHECK_BER_PRE_FEC, before.value);
    note_rate(link, UBT_CHECK_BER_OUTLIER, before.value);
    note_rate(link, UBT_CHECK_LINK_RETRY, retry.value);
    if (!link->cause && after.value > limits->ber_after_fec &&
        is_wanted(judge, UBT_CHECK_BER_POST_FEC)) {
        struct ubt_finding *finding = blame_link(
            link, new_finding(judge, UBT_CHECK_BER_POST_FEC,
                              "%s had errors after FEC, too few to prove a rate above the limit.",
                              PORT_NAME(after.port)));
        finding->severity = UBT_INFO;
        advise(judge, finding, "A longer window will tell.");
    }
}

struct ubt_finding *cause_of_forwarding_drops(const struct judge *judge,
                                              const struct ubt_node *node)
{
    EACH_PORT_OF(port, node) {
        struct ubt_finding *finding = finding_of(judge, port);
        if (finding && finding->severity == UBT_CRITICAL &&
            finding->check != UBT_CHECK_BER_POST_FEC)
            return finding;
    }
    return judge->of_node[node->index];
}

static void check_drops(struct link *link, size_t end)
{
    struct judge *judge = link->judge;
    struct worst worst = worst_of_ends(link, end, 1, drops);
    const struct ubt_port *port = worst.port;
    double rate = worst.value;
    if (!port || !(rate > judge->input->limits.drops_per_second))
        return;
    const struct ubt_measurement *most = ubt_measurement(UBT_RX_ERROR_DROPS);
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT)
        if (ubt_counts_drops(row) &&
            ubt_port_delta(port, row->id).count > ubt_port_delta(port, most->id).count)
            most = row;
    struct link elsewhere = {.judge = judge};
    if (most->tally == UBT_TALLY_ROUTE_DROP)
        elsewhere.cause = cause_of_forwarding_drops(judge, port->node);
    double share = most->id == UBT_RX_ERROR_DROPS
                       ? rate / ubt_port_delta(port, UBT_RX_PACKETS).per_second
                       : NAN;
    char of_all[48] = "";
    if (share <= 1)
        snprintf(of_all, sizeof of_all, ", %.2g%% of those that it gets", 100 * share);
    symptom(elsewhere.cause ? &elsewhere : link, UBT_CHECK_DROPS,
            most->advice ? most->advice : advice_for(UBT_RX_ERROR_DROPS),
            "%s drops %.3g packets a second%s%s (%s).", PORT_NAME(port), rate, worst.when, of_all,
            most->name);
    note_rate(link, UBT_CHECK_DROPS, rate);
}

static void check_new_errors(struct link *link, const struct ubt_port *port)
{
    uint32_t flags = new_port_errors(link->judge, port);
    if (!flags)
        return;
    char names[512];
    struct ubt_text text = UBT_TEXT(names);
    ubt_text_error_flags(&text, flags);
    symptom(link, UBT_CHECK_ERROR_RECORD,
            "Watch the link with ubtop, and reseat its cable if more errors come.",
            "%s has newly recorded %s.", PORT_NAME(port), names);
}

static void take_cause(struct link *link)
{
    struct ubt_finding *known = finding_of(link->judge, link->ends[0]);
    if (!link->cause && known && known->severity > UBT_INFO && is_wanted(link->judge, known->check))
        link->cause = known;
}

static void check_link(struct judge *judge, const struct ubt_port *port, double usual_ber)
{
    struct link link = {.judge = judge, .ends = {port, ubt_far_end(port)}};
    struct ubt_port copies[2];
    struct ubt_rates rates[2];
    for (size_t i = 0; i < 2 && link.ends[i] && judge->input->last_run; i++) {
        const struct ubt_port *then = earlier_port(judge, link.ends[i]);
        if (then && then->latest.time_ns < link.ends[i]->before.time_ns) {
            copies[i] = *link.ends[i];
            copies[i].before = then->latest;
            rates[i] = ubt_port_rates(&copies[i]);
            link.since_last_run[i] = (struct view){.port = &copies[i], .rates = &rates[i]};
        }
    }
    struct ubt_finding *known = finding_of(judge, port);
    if (known && known->check == UBT_CHECK_LINK_FLAP)
        take_cause(&link);
    check_speed(judge, port);
    check_errors(&link, usual_ber);
    for (size_t i = 0; i < 2 && link.ends[i]; i++)
        check_drops(&link, i);
    /* Whatever is wrong with the link explains the rest. */
    take_cause(&link);
    struct worst again = worst_of(&link, retrains);
    struct worst starved = worst_of(&link, starvation);
    /* A flapping link's two counters are read at different times, so they need not agree. */
    if (again.value > 1 && !(link.cause && link.cause->check == UBT_CHECK_LINK_FLAP))
        symptom(&link, UBT_CHECK_LINK_RETRAIN, advice_for(UBT_BER_BEFORE_FEC),
                "%s trained again %.0f times without going down.", PORT_NAME(again.port),
                again.value);
    if (starved.value > 0)
        symptom(&link, UBT_CHECK_CONGESTION,
                "More is offered than the link or its receiver can take. ubtop shows where the "
                "traffic goes.",
                "%s had no credit to send with, at both readings.", PORT_NAME(starved.port));
    for (size_t i = 0; i < 2 && link.ends[i]; i++)
        check_new_errors(&link, link.ends[i]);
}

static void check_suspect(struct judge *judge, const struct ubt_probed_link *suspect)
{
    struct link link = {judge, {suspect->port, ubt_far_end(suspect->port)}};
    char delay[32];
    struct ubt_text text = UBT_TEXT(delay);
    ubt_text_duration(&text, suspect->delay_ns);
    take_cause(&link);
    if (suspect->loss > 0)
        symptom(&link, UBT_CHECK_DROPS, "Reseat the cable; then replace it, or try another port.",
                "%.2g%% of the probes over the link were lost.", 100 * suspect->loss);
    if (suspect->delay_ns > 0)
        symptom(&link, UBT_CHECK_LINK_DELAY,
                "Look for a long cable, a retimer, or a queue that never drains.",
                "The link adds %s more to a round trip than its peers.", delay);
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* The median before FEC; NAN if there are too few ports to tell. */
static double find_usual_ber(struct judge *judge)
{
    double *rates = allocate(judge, judge->fabric->port_count, sizeof *rates);
    size_t count = 0;
    EACH_PORT(port, judge->fabric)
        if (rates && !isnan(rates[count] = rates_of(judge->health, port)->ber.before_fec))
            count++;
    if (count)
        qsort(rates, count, sizeof *rates, by_size);
    double median = count >= LEAST_PEERS ? rates[(count - 1) / 2] : NAN;
    free(rates);
    return median;
}

void check_quality(struct judge *judge)
{
    struct ubt_health *health = judge->health;
    health->rates = allocate(judge, judge->fabric->port_count, sizeof *health->rates);
    if (!health->rates)
        return;
    EACH_PORT(port, judge->fabric)
        health->rates[ubt_port_index(port)] = ubt_port_rates(port);
    double usual_ber = find_usual_ber(judge);
    size_t without_speed = 0;
    EACH_PORT(port, judge->fabric) {
        const struct ubt_port *far = ubt_far_end(port);
        bool far_leads = far && far->node->presence == UBT_OBSERVED && far->state == UBT_PORT_UP &&
                         ubt_port_index(far) < ubt_port_index(port);
        if (port->state != UBT_PORT_UP || port->kind != UBT_PORT_PHYSICAL ||
            port->node->presence != UBT_OBSERVED || far_leads)
            continue;
        health->links++;
        health->links_with_rates +=
            has_error_rates(health, port) || (far && has_error_rates(health, far));
        without_speed +=
            ubt_number(&port->values, UBT_TX_WIDTH) <= 0 || ubt_link_potential(port).width <= 0;
        if (!judge->twins || finding_of(judge, port) != judge->twins)
            check_link(judge, port, usual_ber);
    }
    for (size_t i = 0; i < judge->input->suspect_count; i++)
        check_suspect(judge, &judge->input->suspects[i]);
    if (without_speed)
        not_checked(judge, UBT_GAP_UNSUPPORTED, "the width and rate of %zu of %zu links",
                    without_speed, health->links);
    if (health->links_with_rates < health->links)
        not_checked(
            judge, UBT_GAP_UNSUPPORTED,
            "the error rates of %zu of %zu links, which lack two readings of their counters",
            health->links - health->links_with_rates, health->links);
    if (!oldest_look(judge->input) && health->links && is_wanted(judge, UBT_CHECK_ERROR_RECORD))
        not_checked(judge, UBT_GAP_UNSUPPORTED,
                    "whether correctable errors on record are new, which takes two looks");
}
