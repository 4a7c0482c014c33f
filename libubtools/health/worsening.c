/* Links that are getting worse, before they reach a limit. */
#include <ubtools/optics.h>

#include "health/lanes.h"
#include "health/port_trends.h"

#include <stdio.h>
#include <time.h>

/* A look may give no rates. What was last seen of them holds for so long. */
#define REMEMBERED_NS (86400 * NS_PER_S)

struct worsening {
    const struct ubt_port *port;
    const struct port_trends *trends;
    enum indicator indicator;
    const struct ubt_port *fellow; /* the link's other end, if it has the same; else NULL */
};

static double limit_of(const struct judge *judge, const struct worsening *worsening)
{
    switch (worsening->indicator) {
    case INDICATOR_BER:
        return judge->input->limits.ber_before_fec;
    case INDICATOR_RETRIES:
        return judge->input->limits.retries_per_second;
    default:
        return light_limit(worsening->port, worsening->indicator);
    }
}

static void add_value(struct ubt_text *text, enum indicator indicator, double value)
{
    if (indicator < INDICATOR_LIGHT)
        ubt_text_printf(text, "%.2g", value);
    else
        ubt_text_measurement(text, light_indicator(indicator - INDICATOR_LIGHT), value);
}

static void add_time(struct ubt_text *text, int64_t time_ns)
{
    struct tm parts;
    char date[64] = "";
    if (localtime_r(&(time_t){time_ns / NS_PER_S}, &parts))
        strftime(date, sizeof date, "%F %T %Z", &parts);
    ubt_text_add(text, date);
}

static void add_outlook(struct ubt_text *text, const struct worsening *worsening, double limit)
{
    enum indicator indicator = worsening->indicator;
    const struct trend *trend = &worsening->trends->trends[indicator];
    if (isnan(limit) || trend->latest >= to_trend_scale(indicator, limit))
        return;
    int64_t reached_ns = time_of_reaching(trend, to_trend_scale(indicator, limit));
    ubt_text_add(text, reached_ns ? " At this pace it reaches the limit of " : " The limit is ");
    add_value(text, indicator, limit);
    int64_t left_ns = reached_ns - trend->time_ns;
    if (reached_ns && left_ns < 120 * NS_PER_S)
        ubt_text_printf(text, " in about %.0f s", ceil((double)left_ns / 1e9));
    else if (reached_ns)
        ubt_text_printf(text, " in about %s", duration_text(left_ns).text);
    ubt_text_add(text, ".");
}

static void describe(struct ubt_text *text, const struct judge *judge,
                     const struct worsening *worsening)
{
    static const char *const subjects[INDICATORS] = {"The bit error rate before FEC",
                                                     "The rate of retries a second",
                                                     "The light received",
                                                     "The light sent",
                                                     "The optical SNR",
                                                     "The electrical SNR"};
    enum indicator indicator = worsening->indicator;
    const struct port_marks *marks = &worsening->trends->marks;
    const struct trend *trend = &worsening->trends->trends[indicator];
    double usual = from_trend_scale(indicator, trend->level);
    double latest = from_trend_scale(indicator, trend->latest);
    if (indicator == INDICATOR_BER)
        usual = fmin(usual, marks->usual_ber);
    if (indicator == INDICATOR_RETRIES)
        latest = marks->retries_per_second;
    ubt_text_printf(text, "%s at %s has %s from %s", subjects[indicator],
                    PORT_NAME(worsening->port), indicator < INDICATOR_LIGHT ? "risen" : "fallen",
                    indicator == INDICATOR_RETRIES ? "at most " : "");
    add_value(text, indicator, usual);
    ubt_text_add(text, " to ");
    add_value(text, indicator, latest);
    ubt_text_add(text, " since about ");
    add_time(text, trend->excursion.began_ns);
    ubt_text_add(text, ".");
    add_outlook(text, worsening, limit_of(judge, worsening));
    if (worsening->fellow)
        ubt_text_printf(text, " It is getting worse at %s too.", PORT_NAME(worsening->fellow));
}

/* Whether the finding is what a link that gets worse comes to, or may have come of. */
static bool explains(const struct judge *judge, const struct ubt_finding *finding)
{
    if (!finding || finding->severity == UBT_INFO || !is_wanted(judge, finding->check))
        return false;
    switch (finding->check) {
    case UBT_CHECK_LINK_FLAP:
    case UBT_CHECK_BER_POST_FEC:
    case UBT_CHECK_BER_PRE_FEC:
    case UBT_CHECK_LINK_RETRY:
    case UBT_CHECK_OPTICS:
        return true;
    default:
        return false;
    }
}

/* That a link stands out from its peers follows from its getting worse. */
static void take_over_outlier(struct judge *judge, struct ubt_finding *finding)
{
    add_text(judge, &finding->consequences, "%s: %s",
             ubt_name_of(ubt_check_names(), finding->check), finding->evidence);
    free(finding->evidence);
    free(finding->advice);
    finding->evidence = finding->advice = NULL;
    finding->check = UBT_CHECK_LINK_WORSENING;
    finding->severity = UBT_WARNING;
}

/* `*own` is the link's finding of this check, or NULL until it has one. */
static void report(struct judge *judge, const struct worsening *worsening, struct ubt_finding **own)
{
    char sentences[1024];
    struct ubt_text text = UBT_TEXT(sentences);
    const struct ubt_port *port = worsening->port;
    struct ubt_finding *known = finding_of(judge, port);
    describe(&text, judge, worsening);
    if (explains(judge, known)) {
        add_text(judge, &known->consequences, "%s: %s",
                 ubt_name_of(ubt_check_names(), UBT_CHECK_LINK_WORSENING), sentences);
        return;
    }
    if (*own) {
        add_evidence(judge, *own, "%s", sentences);
    } else {
        if (known && known->check == UBT_CHECK_BER_OUTLIER) {
            take_over_outlier(judge, known);
            add_evidence(judge, known, "%s", sentences);
            *own = known;
        } else {
            *own = new_finding(judge, UBT_CHECK_LINK_WORSENING, "%s", sentences);
            blame_port(judge, *own, port);
            blame_port(judge, *own, ubt_far_end(port));
        }
        advise(judge, *own,
               "Plan to clean and reseat its connectors before it fails; if that does not help, "
               "replace the cable or the module. 'ubtools history %s' draws the trend.",
               PORT_NAME(port));
    }
    int64_t began_ns = worsening->trends->trends[worsening->indicator].excursion.began_ns;
    (*own)->first_seen_ns = MIN((*own)->first_seen_ns, began_ns);
}

/* A look that did not read the light cannot tell whether that is beyond its limit, or mended. */
static bool is_due(const struct judge *judge, const struct ubt_port *port,
                   const struct port_trends *trends, enum indicator indicator)
{
    if (!trends || indicator >= trends->count || !is_worsening(&trends->trends[indicator]))
        return false;
    if (indicator < INDICATOR_LIGHT)
        return trends->trends[indicator].time_ns > judge->fabric->time_ns - REMEMBERED_NS;
    return is_wanted(judge, UBT_CHECK_OPTICS) &&
           !isnan(least_of_lanes(port, light_indicator(indicator - INDICATOR_LIGHT)));
}

/* NULL unless the port is up, and something of it is getting worse. */
static const struct port_trends *
bad_trends(const struct judge *judge, const struct node_trends *node, const struct ubt_port *port)
{
    if (!node || port->state != UBT_PORT_UP || port->number >= node->port_count)
        return NULL;
    const struct port_trends *trends = &node->ports[port->number];
    for (enum indicator indicator = 0; indicator < trends->count; indicator++)
        if (is_due(judge, port, trends, indicator))
            return trends;
    return NULL;
}

static void check_link(struct judge *judge, const struct ubt_port *port,
                       const struct port_trends *trends)
{
    const struct ubt_port *far = ubt_far_end(port);
    const struct port_trends *far_trends = NULL;
    if (far && ubt_far_end(far) == port)
        far_trends = bad_trends(judge, trends_of_node(judge->input->trends, far->node), far);
    if (far_trends && ubt_port_index(far) < ubt_port_index(port))
        return;
    struct ubt_finding *own = NULL;
    for (enum indicator indicator = 0; indicator < INDICATORS; indicator++) {
        bool is_near = is_due(judge, port, trends, indicator);
        bool is_far = is_due(judge, far, far_trends, indicator);
        struct worsening worse = {.port = port, .trends = trends, .fellow = is_far ? far : NULL};
        if (is_far &&
            (!is_near || far_trends->trends[indicator].latest > trends->trends[indicator].latest))
            worse = (struct worsening){
                .port = far, .trends = far_trends, .fellow = is_near ? port : NULL};
        worse.indicator = indicator;
        if (is_near || is_far)
            report(judge, &worse, &own);
    }
}

void check_worsening(struct judge *judge)
{
    if (!judge->input->trends || !is_wanted(judge, UBT_CHECK_LINK_WORSENING))
        return;
    for (size_t i = 0; i < judge->fabric->node_count; i++) {
        const struct ubt_node *node = judge->fabric->nodes[i];
        const struct node_trends *own = trends_of_node(judge->input->trends, node);
        EACH_PORT_OF(port, node) {
            const struct port_trends *trends = bad_trends(judge, own, port);
            if (trends)
                check_link(judge, port, trends);
        }
    }
}
