/* Taking what is acknowledged out of a verdict's status. */
#include "health/faults.h"

static void acknowledge(struct judge *judge, struct ubt_finding *finding,
                        const struct acknowledgement *acknowledgement)
{
    if (finding->acknowledged_why && finding->acknowledged_until_ns >= acknowledgement->until_ns)
        return;
    free(finding->acknowledged_why);
    finding->acknowledged_why = strdup(acknowledgement->why);
    finding->acknowledged_until_ns = acknowledgement->until_ns;
    if (!finding->acknowledged_why)
        judge->failed = ubt_fail_memory(judge->error);
}

static void check_finding(struct judge *judge, struct ubt_finding *finding, const json_object *now)
{
    const struct acknowledgements *all = judge->input->acknowledgements;
    const char *worse = NULL;
    for (size_t i = 0; i < all->count; i++) {
        if (!is_same_fault(all->items[i].fault, now))
            continue;
        if (how_worse(all->items[i].fault, now))
            worse = how_worse(all->items[i].fault, now);
        else
            acknowledge(judge, finding, &all->items[i]);
    }
    if (worse && !finding->acknowledged_why)
        add_evidence(judge, finding, "This is worse than what was acknowledged: %s.", worse);
}

/* A lesser finding that is not acknowledged now decides the status of its ports. */
static void uncover_ports(struct judge *judge, struct ubt_finding *finding)
{
    for (size_t i = 0; i < finding->port_count; i++) {
        const struct ubt_finding *first = finding_of(judge, finding->ports[i]);
        if (first && (first->acknowledged_why || first->severity < finding->severity))
            judge->health->of_port[ubt_port_index(finding->ports[i])] = finding;
    }
}

static const struct acknowledgement *absence_for(const struct judge *judge, const char *text)
{
    const struct acknowledgements *all = judge->input->acknowledgements;
    for (size_t i = 0; i < all->count; i++) {
        const char *away = get_text(all->items[i].fault, "away");
        if (away && is_about(text, away))
            return &all->items[i];
    }
    return NULL;
}

/* The finding under which an absence is listed. Only a node that is silent has one of its own. */
static void list_absence(struct judge *judge, const struct acknowledgement *acknowledgement)
{
    const char *name = get_text(acknowledgement->fault, "away");
    for (size_t i = 0; i < judge->health->finding_count; i++) {
        struct ubt_finding *finding = judge->health->findings[i];
        if (finding->check == UBT_CHECK_NODE_SILENT && finding->node_count &&
            strcasecmp(finding->nodes[0]->name, name) == 0) {
            acknowledge(judge, finding, acknowledgement);
            return;
        }
    }
    struct ubt_finding *finding =
        new_finding(judge, UBT_CHECK_NODE_SILENT, "Nothing recent is known of %s.", name);
    advise(judge, finding, "Nothing, while it is away. It is judged again once it is seen.");
    name_absent_node(judge, finding, name);
    if (!judge->failed)
        acknowledge(judge, finding, acknowledgement);
}

static bool names_unobserved(const struct ubt_gap *gap)
{
    return strstr(gap->text, UNOBSERVED_WORDS);
}

/* Such a gap stays listed, and is no longer a reason for doubt. */
static void excuse_absences(struct judge *judge)
{
    struct ubt_health *health = judge->health;
    size_t excused = 0;
    for (size_t i = 0; i < judge->unobserved.count; i++) {
        const struct acknowledgement *absence = absence_for(judge, judge->unobserved.items[i]);
        if (absence)
            list_absence(judge, absence);
        excused += absence != NULL;
    }
    for (size_t i = 0; i < health->unchecked_count; i++) {
        struct ubt_gap *gap = &health->unchecked[i];
        if (!may_be_absence(gap))
            continue;
        const struct acknowledgement *absence = absence_for(judge, gap->text);
        if (absence)
            list_absence(judge, absence);
        if (absence || (excused && excused == judge->unobserved.count && names_unobserved(gap)))
            gap->kind = UBT_GAP_UNSUPPORTED;
    }
}

void honour_acknowledgements(struct judge *judge, const json_object *faults)
{
    struct ubt_health *health = judge->health;
    if (!judge->input->acknowledgements || !judge->input->acknowledgements->count)
        return;
    for (size_t i = 0; i < health->finding_count; i++)
        if (json_object_array_get_idx(faults, i))
            check_finding(judge, health->findings[i], json_object_array_get_idx(faults, i));
    for (size_t i = 0; i < health->finding_count; i++)
        if (!health->findings[i]->acknowledged_why && health->findings[i]->severity > UBT_INFO)
            uncover_ports(judge, health->findings[i]);
    /* A job cannot do without one of its nodes, whatever the reason. */
    if (!judge->scope)
        excuse_absences(judge);
}
