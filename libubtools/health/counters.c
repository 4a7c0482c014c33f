/* Counters that cannot be true: stuck at their maximum, cleared, or faster than their link. */
#include "health/judge.h"

static bool note_gap(struct judge *judge, const struct ubt_port *port,
                     const struct ubt_reading *before, const char *when)
{
    char gap[512];
    struct ubt_text text = UBT_TEXT(gap);
    if (!ubt_text_counter_gap(&text, port, before))
        return false;
    not_checked(judge, UBT_GAP_DISAGREEMENT, "%s%s", gap, when);
    return true;
}

/* The shortest time in which it shows is the one to name. */
static void note_gaps(struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_port *last_run = judge->input->last_run ? earlier_port(judge, port) : NULL;
    const struct ubt_port *baseline = judge->input->expected ? planned_port(judge, port) : NULL;
    if (rates_of(judge->health, port)->is_doubtful && note_gap(judge, port, &port->before, ""))
        return;
    if (last_run && note_gap(judge, port, &last_run->latest, " since the last run"))
        return;
    if (baseline && is_wanted(judge, UBT_CHECK_PAST_ERRORS))
        note_gap(judge, port, &baseline->latest, " since the baseline");
}

static void check_stuck(struct judge *judge, const struct ubt_port *port)
{
    char names[512];
    struct ubt_text text = UBT_TEXT(names);
    if (!ubt_text_stuck_counters(&text, port))
        return;
    struct ubt_finding *finding = new_finding(
        judge, UBT_CHECK_COUNTER_STUCK,
        "%s has %s stuck at the maximum, so that nothing more is counted.", PORT_NAME(port), names);
    blame_port(judge, finding, port);
    advise(judge, finding,
           "It has counted a great deal, or is broken. Clear it with the vendor's tool, or by a "
           "reset of the device, and look again.");
}

void check_counters(struct judge *judge)
{
    EACH_PORT(port, judge->fabric) {
        if (port->state != UBT_PORT_UP)
            continue;
        check_stuck(judge, port);
        note_gaps(judge, port);
    }
}
