/* The optics check: from the symptoms of lanes to the module or fibre that causes them. */
#include "health/optics.h"

#include "fabric/indicators.h"

/* What is to blame when a port receives badly. */
enum culprit { CULPRIT_UNKNOWN, CULPRIT_SENDER, CULPRIT_FIBRE, CULPRIT_RECEIVER };

struct module_title {
    char text[4 * UBT_MAX_NAME];
};

/* "node7/Optical_9 (serial number X)": all that one needs to find it in the rack. */
static struct module_title title_of(const struct ubt_module *module)
{
    struct module_title title;
    struct ubt_text text = UBT_TEXT(title.text);
    const char *label = ubt_string(&module->values, UBT_MODULE_LABEL);
    const char *serial_number = ubt_string(&module->values, UBT_SERIAL_NUMBER);
    ubt_text_printf(&text, "%s (", module->name);
    if (label && !strstr(module->name, label))
        ubt_text_printf(&text, "label %s, ", label);
    ubt_text_printf(&text, "serial number %s)", serial_number ? serial_number : "unknown");
    return title;
}

static struct ubt_finding *finding_for(struct optics *optics, struct module_notes *module)
{
    if (!module->finding)
        module->finding = new_finding(optics->judge, UBT_CHECK_OPTICS,
                                      "Module %s:", title_of(module->group.module).text);
    return module->finding;
}

static void advise_once(struct judge *judge, struct ubt_finding *finding, const char *advice)
{
    if (advice && (!finding->advice || !strstr(finding->advice, advice)))
        advise(judge, finding, "%s", advice);
}

/* The finding that all these lanes' links have as their cause already, if there is one. */
static struct ubt_finding *common_finding(const struct optics *optics,
                                          const struct lane_group *group, uint32_t lanes)
{
    struct ubt_finding *cause = notes_of(optics, group->lanes[__builtin_ctz(lanes)].port)->cause;
    for (size_t i = 0; i < group->count; i++)
        if (lanes >> i & 1 && notes_of(optics, group->lanes[i].port)->cause != cause)
            return NULL;
    return cause;
}

/* The module as a whole, or what it sends: nothing at the far end can be the cause. */
static void check_module(struct optics *optics, struct module_notes *module, enum side side)
{
    const struct lane_group *group = &module->group;
    struct symptoms symptoms;
    find_symptoms(group, side, &symptoms);
    if (!symptoms.count)
        return;
    /* The lanes that a narrowed link has given up may look bad at both its ends. */
    if (!module->finding && side == SIDE_SENDING) {
        module->finding = common_finding(optics, group, symptoms.lanes);
        if (module->finding)
            add_evidence(optics->judge, module->finding,
                         "Also module %s:", title_of(group->module).text);
    }
    struct ubt_finding *finding = finding_for(optics, module);
    describe_symptoms(optics->judge, finding, group, &symptoms, symptoms.lanes);
    for (size_t i = 0; i < symptoms.count; i++)
        advise_once(optics->judge, finding, ubt_measurement(symptoms.items[i].id)->advice);
    for (size_t i = 0; i < group->count; i++) {
        const struct ubt_port *port = group->lanes[i].port;
        if (!(symptoms.lanes >> i & 1))
            continue;
        blame_optical_link(optics, finding, port);
        if (side == SIDE_SENDING)
            notes_of(optics, port)->sender = finding;
    }
}

static bool has_weak_light(const struct symptoms *symptoms, uint32_t lanes)
{
    for (size_t i = 0; i < symptoms->count; i++) {
        const struct symptom *symptom = &symptoms->items[i];
        if (symptom->lanes & lanes && symptom->kind != FLAGGED && symptom->id == UBT_RX_POWER &&
            symptom->threshold <= UBT_LOW_WARNING)
            return true;
    }
    return false;
}

static enum culprit find_culprit(const struct optics *optics, const struct ubt_port *port,
                                 bool is_weak)
{
    const struct ubt_port *far = notes_of(optics, port)->far;
    if (far && notes_of(optics, far)->sender)
        return CULPRIT_SENDER;
    if (!sends_light(far) || isnan(least_of_lanes(port, UBT_RX_POWER)))
        return CULPRIT_UNKNOWN;
    return is_weak ? CULPRIT_FIBRE : CULPRIT_RECEIVER;
}

static void name_culprit(struct optics *optics, struct ubt_finding *finding,
                         const struct ubt_port *port, enum culprit culprit)
{
    struct judge *judge = optics->judge;
    const struct ubt_port *far = notes_of(optics, port)->far;
    double sent = least_of_lanes(far, UBT_TX_POWER);
    switch (culprit) {
    case CULPRIT_SENDER:
        add_evidence(judge, finding, "So the sender, at %s, is at fault.", PORT_NAME(far));
        break;
    case CULPRIT_FIBRE:
        add_evidence(judge, finding, "%s sends %.2f dBm or more, so the fibre is at fault.",
                     PORT_NAME(far), sent);
        advise_once(judge, finding,
                    "Clean the connectors at both ends, and look for a sharp bend; then replace "
                    "the fibre.");
        break;
    case CULPRIT_RECEIVER:
        add_evidence(judge, finding,
                     "%s sends well and enough light arrives, so the receiver is at fault.",
                     PORT_NAME(far));
        advise_once(judge, finding, "Reseat the module that receives; then replace it.");
        break;
    case CULPRIT_UNKNOWN:
        advise_once(judge, finding,
                    "Clean the connectors at both ends. If that does not help, read the light that "
                    "the far end sends: if it is weak, replace that module; if not, the cable, and "
                    "then this module.");
        break;
    }
}

/* A link that is down for want of any light has most likely lost its cable or its far end. */
static bool is_just_down(const struct optics *optics, const struct ubt_port *port)
{
    const struct port_notes *notes = notes_of(optics, port);
    if (!notes->is_interrupted || !is_unlit(port))
        return false;
    if (notes->far && notes_of(optics, notes->far)->sender)
        return false;
    return !sends_light(notes->far) || is_unlit(notes->far);
}

/* The sender's finding takes this end in, and so does that of a fibre that is bad both ways. */
static struct ubt_finding *finding_at_far_end(const struct optics *optics,
                                              const struct ubt_port *port, enum culprit culprit)
{
    const struct ubt_port *far = notes_of(optics, port)->far;
    if (culprit == CULPRIT_SENDER)
        return notes_of(optics, far)->sender;
    if (culprit == CULPRIT_FIBRE)
        return notes_of(optics, far)->fibre;
    return NULL;
}

static uint32_t lanes_of_port(const struct lane_group *group, const struct ubt_port *port)
{
    uint32_t lanes = 0;
    for (size_t i = 0; i < group->count; i++)
        if (group->lanes[i].port == port)
            lanes |= 1U << i;
    return lanes;
}

static void check_reception(struct optics *optics, struct module_notes *module)
{
    const struct lane_group *group = &module->group;
    struct symptoms symptoms;
    find_symptoms(group, SIDE_RECEIVING, &symptoms);
    uint32_t without_far_end = 0;
    for (uint32_t left = symptoms.lanes, lanes; left; left &= ~lanes) {
        const struct ubt_port *port = group->lanes[__builtin_ctz(left)].port;
        struct port_notes *notes = notes_of(optics, port);
        lanes = lanes_of_port(group, port);
        if (is_just_down(optics, port)) {
            if (notes->trouble)
                add_evidence(optics->judge, notes->trouble, "No light reaches module %s.",
                             title_of(group->module).text);
            continue;
        }
        enum culprit culprit = find_culprit(optics, port, has_weak_light(&symptoms, lanes));
        struct ubt_finding *finding = finding_at_far_end(optics, port, culprit);
        if (finding)
            add_evidence(optics->judge, finding,
                         "At the far end, module %s:", title_of(group->module).text);
        else
            finding = finding_for(optics, module);
        if (culprit == CULPRIT_UNKNOWN)
            without_far_end |= lanes;
        else
            describe_symptoms(optics->judge, finding, group, &symptoms, lanes);
        name_culprit(optics, finding, port, culprit);
        blame_optical_link(optics, finding, port);
        if (culprit == CULPRIT_FIBRE)
            notes->fibre = finding;
    }
    describe_symptoms(optics->judge, module->finding, group, &symptoms, without_far_end);
}

/* The links through a module. */
struct served_links {
    const struct ubt_port *troubled[MOST_GROUP_LANES]; /* with no other cause than this module */
    size_t troubled_count, unexplained_count, count;
};

static struct served_links count_links(const struct optics *optics,
                                       const struct module_notes *module)
{
    const struct lane_group *group = &module->group;
    struct served_links links = {.count = 0};
    for (size_t i = 0; i < group->count; i++) {
        const struct ubt_port *port = group->lanes[i].port;
        const struct port_notes *notes = notes_of(optics, port);
        if (i && port == group->lanes[i - 1].port)
            continue;
        links.count++;
        if (notes->trouble && (!notes->cause || notes->cause == module->finding)) {
            links.troubled[links.troubled_count++] = port;
            links.unexplained_count += !notes->cause;
        }
    }
    return links;
}

/* A port's lanes may pass through two modules, and there are more at the far end. */
static void name_other_modules(struct optics *optics, const struct module_notes *module,
                               const struct served_links *links, const struct ubt_port *end)
{
    for (uint32_t i = 0; end && i < end->lane_count; i++) {
        const struct ubt_module *other = end->lanes[i].module;
        bool serves_all = ubt_is_first_in_module(end, i) && other != module->group.module;
        for (size_t k = 0; k < links->troubled_count; k++)
            serves_all &= passes_through(links->troubled[k], other) ||
                          passes_through(notes_of(optics, links->troubled[k])->far, other);
        if (serves_all)
            add_evidence(optics->judge, module->finding, "They also share module %s.",
                         title_of(other).text);
    }
}

/* When most of a module's links are in trouble, it is their likely cause, whatever it reads. */
static void check_common_cause(struct optics *optics, struct module_notes *module,
                               size_t least_links)
{
    struct served_links links = count_links(optics, module);
    if (!links.unexplained_count || links.troubled_count < least_links ||
        2 * links.troubled_count <= links.count)
        return;
    bool has_symptoms = module->finding;
    struct ubt_finding *finding = finding_for(optics, module);
    add_evidence(optics->judge, finding,
                 "%zu of its %zu links are down, flapping, narrowed or noisy.",
                 links.troubled_count, links.count);
    if (!has_symptoms) {
        name_other_modules(optics, module, &links, links.troubled[0]);
        name_other_modules(optics, module, &links, notes_of(optics, links.troubled[0])->far);
    }
    advise_once(optics->judge, finding,
                "Reseat the module and its fibre, and clean the connectors; then replace the "
                "module.");
    for (size_t i = 0; i < links.troubled_count; i++)
        blame_optical_link(optics, finding, links.troubled[i]);
}

/* The module that explains the most links comes first. */
static void check_common_causes(struct optics *optics)
{
    size_t module_count = optics->judge->fabric->module_count;
    size_t most = 0;
    for (size_t i = 0; i < module_count; i++)
        most = MAX(most, count_links(optics, &optics->modules[i]).troubled_count);
    for (size_t least_links = most; least_links >= 2; least_links--)
        for (size_t i = 0; i < module_count; i++)
            check_common_cause(optics, &optics->modules[i], least_links);
}

/* A poor SerDes lane is a finding of its own only while the link has no other. */
static void check_serdes(struct optics *optics, const struct ubt_port *port)
{
    struct used_lane lanes[UBT_MAX_LANES];
    struct lane_group group = {.lanes = lanes, .count = list_used_lanes(optics, port, lanes)};
    struct symptoms symptoms;
    find_symptoms(&group, SIDE_SERDES, &symptoms);
    if (!symptoms.count)
        return;
    const struct port_notes *notes = notes_of(optics, port);
    struct ubt_finding *finding = notes->cause ? notes->cause : notes->trouble;
    if (!finding) {
        finding = new_finding(optics->judge, UBT_CHECK_OPTICS, "A lane's signal is poor.");
        advise_once(optics->judge, finding, ubt_measurement(UBT_SERDES_SNR)->advice);
        blame_optical_link(optics, finding, port);
    }
    describe_symptoms(optics->judge, finding, &group, &symptoms, symptoms.lanes);
}

static void note_missing_light(const struct optics *optics)
{
    size_t count = 0;
    for (size_t i = 0; i < optics->judge->fabric->module_count; i++) {
        const struct lane_group *group = &optics->modules[i].group;
        count += group->count && !ubt_has(&group->lanes->lane->values, UBT_RX_POWER);
    }
    if (count)
        not_checked(optics->judge, UBT_GAP_UNSUPPORTED,
                    "optics: the light of %zu module%s, copper or without a monitor for it", count,
                    PLURAL(count));
}

/* There are no vendor's limits for some measurements. */
static void note_missing_limits(const struct optics *optics)
{
    const struct ubt_fabric *fabric = optics->judge->fabric;
    UBT_EACH_MEASUREMENT(row, UBT_OF_MODULE) {
        size_t count = 0;
        for (size_t i = 0; i < fabric->module_count && row->limit; i++) {
            struct ubt_range range = ubt_allowed_range(fabric->modules[i], row->id);
            count += optics->modules[i].group.count &&
                     ubt_has(&fabric->modules[i]->values, row->id) && !ubt_has_thresholds(&range);
        }
        if (count)
            not_checked(optics->judge, UBT_GAP_UNSUPPORTED,
                        "optics: %s of %zu module%s without limits for it", row->name, count,
                        PLURAL(count));
    }
}

static void find_causes(struct optics *optics)
{
    const struct ubt_fabric *fabric = optics->judge->fabric;
    for (size_t i = 0; i < fabric->module_count; i++) {
        check_module(optics, &optics->modules[i], SIDE_MODULE);
        check_module(optics, &optics->modules[i], SIDE_SENDING);
    }
    /* Only now is it known which senders are at fault. */
    for (size_t i = 0; i < fabric->module_count; i++)
        check_reception(optics, &optics->modules[i]);
    check_common_causes(optics);
    EACH_PORT(port, fabric) {
        if (port->lane_count)
            check_serdes(optics, port);
    }
}

void check_optics(struct judge *judge)
{
    struct optics optics = {.judge = judge};
    if (is_wanted(judge, UBT_CHECK_OPTICS) && note_links(&optics)) {
        find_causes(&optics);
        note_missing_light(&optics);
        note_missing_limits(&optics);
        fold_link_findings(&optics);
    }
    free(optics.ports);
    free(optics.modules);
    free(optics.lanes);
}
