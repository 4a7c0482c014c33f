#include "health/lanes.h"

#include "fabric/indicators.h"

/* Modules report darkness as -30 dBm, -40 dBm or the like. */
#define DARK_DBM (-30.0)
/* The spread between lanes that Huawei's fault diagnosis allows, for light and for SNR. */
#define MOST_SPREAD_DB 3.0

#define SENDING_FLAGS (UBT_TX_FAULT | UBT_TX_LOSS_OF_SIGNAL | UBT_TX_LOSS_OF_LOCK)
#define RECEIVING_FLAGS (UBT_RX_LOSS_OF_SIGNAL | UBT_RX_LOSS_OF_LOCK)

static enum side side_of(const struct ubt_measurement *row)
{
    switch (row->id) {
    case UBT_RX_POWER:
    case UBT_MEDIA_SNR:
        return SIDE_RECEIVING;
    case UBT_SERDES_SNR:
        return SIDE_SERDES;
    default:
        return row->scope == UBT_OF_MODULE ? SIDE_MODULE : SIDE_SENDING;
    }
}

static bool is_snr(enum ubt_measurement_id id)
{
    return id == UBT_HOST_SNR || id == UBT_MEDIA_SNR || id == UBT_SERDES_SNR;
}

static uint32_t flags_of(const struct ubt_lane *lane)
{
    return (uint32_t)ubt_count(&lane->values, UBT_LOSS_FLAGS);
}

/* A host may switch off the laser of a link that is down, and so may a module without a signal. */
static bool is_switched_off(const struct used_lane *used)
{
    uint32_t flags = flags_of(used->lane);
    return used->is_interrupted && !(flags & UBT_TX_FAULT) &&
           (flags & UBT_TX_LOSS_OF_SIGNAL ||
            ubt_real(&used->lane->values, UBT_TX_POWER) <= DARK_DBM);
}

/* NAN if it is unknown, or says nothing of a cause. */
static double judged_value(const struct used_lane *used, const struct ubt_measurement *row)
{
    if (row->scope == UBT_OF_MODULE)
        return ubt_real(&used->lane->module->values, row->id);
    double value = ubt_real(&used->lane->values, row->id);
    /* An SNR of 0 is what a lane shows that does not measure it. */
    if (is_snr(row->id) && (used->is_interrupted || value == 0))
        return NAN;
    if (side_of(row) == SIDE_SENDING && is_switched_off(used))
        return NAN;
    return value;
}

static uint32_t judged_flags(const struct used_lane *used, enum side side)
{
    uint32_t flags = flags_of(used->lane);
    if (used->is_interrupted)
        flags &= UBT_TX_FAULT | UBT_RX_LOSS_OF_SIGNAL;
    return flags & (side == SIDE_SENDING ? SENDING_FLAGS : RECEIVING_FLAGS);
}

static void add_symptom(struct symptoms *found, struct symptom symptom)
{
    if (symptom.lanes && found->count < MOST_SYMPTOMS) {
        found->items[found->count++] = symptom;
        found->lanes |= symptom.lanes;
    }
}

static double decibels_apart(enum ubt_measurement_id id, double higher, double lower)
{
    return id == UBT_SERDES_SNR ? 10 * log10(higher / lower) : higher - lower;
}

/* The odd lanes are the weak ones, unless most lanes are weak. */
static void find_spread(enum ubt_measurement_id id, const double *values, size_t count,
                        struct symptoms *found)
{
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
    }
    if (most <= least || decibels_apart(id, most, least) <= MOST_SPREAD_DB)
        return;
    struct symptom weak = {
        .kind = FAR_FROM_FELLOWS, .id = id, .threshold = UBT_LOW_WARNING, .fellow = most};
    struct symptom strong = {
        .kind = FAR_FROM_FELLOWS, .id = id, .threshold = UBT_HIGH_WARNING, .fellow = least};
    for (size_t i = 0; i < count; i++) {
        if (decibels_apart(id, most, values[i]) > MOST_SPREAD_DB)
            weak.lanes |= 1U << i;
        if (decibels_apart(id, values[i], least) > MOST_SPREAD_DB)
            strong.lanes |= 1U << i;
    }
    bool most_are_weak = __builtin_popcount(weak.lanes) > __builtin_popcount(strong.lanes);
    add_symptom(found, most_are_weak && !is_snr(id) ? strong : weak);
}

static void judge_measurement(const struct lane_group *group, const struct ubt_measurement *row,
                              struct symptoms *found)
{
    struct ubt_range range = ubt_allowed_range(group->module, row->id);
    uint32_t beyond[UBT_THRESHOLDS] = {0};
    double within[MOST_GROUP_LANES];
    for (size_t i = 0; i < group->count; i++) {
        within[i] = judged_value(&group->lanes[i], row);
        enum ubt_threshold crossed = ubt_crossed_threshold(&range, within[i]);
        if (crossed != UBT_THRESHOLDS) {
            beyond[crossed] |= 1U << i;
            within[i] = NAN;
        }
    }
    for (enum ubt_threshold threshold = 0; threshold < UBT_THRESHOLDS; threshold++)
        add_symptom(found, (struct symptom){.kind = BEYOND_LIMIT,
                                            .id = row->id,
                                            .lanes = beyond[threshold],
                                            .threshold = threshold});
    if (is_snr(row->id) || row->id == UBT_TX_POWER || row->id == UBT_RX_POWER)
        find_spread(row->id, within, group->count, found);
}

void find_symptoms(const struct lane_group *group, enum side side, struct symptoms *found)
{
    found->count = 0;
    found->lanes = 0;
    UBT_EACH_MEASUREMENT(row, side == SIDE_MODULE ? UBT_OF_MODULE : UBT_OF_LANE) {
        if (row->limit && row->limit->check == UBT_CHECK_OPTICS && side_of(row) == side)
            judge_measurement(group, row, found);
    }
    if (side != SIDE_SENDING && side != SIDE_RECEIVING)
        return;
    struct symptom flagged = {.kind = FLAGGED,
                              .id = side == SIDE_SENDING ? UBT_TX_POWER : UBT_RX_POWER};
    for (size_t i = 0; i < group->count; i++)
        if (judged_flags(&group->lanes[i], side))
            flagged.lanes |= 1U << i;
    add_symptom(found, flagged);
}

/* "lanes 0, 1 of leaf0:2 and lane 3 of leaf0:3". A port's lanes follow each other in a group. */
static void name_lanes(struct ubt_text *text, const struct lane_group *group, uint32_t chosen)
{
    const char *joint = "";
    for (size_t i = 0, next; i < group->count; i = next) {
        const struct ubt_port *port = group->lanes[i].port;
        uint32_t of_port = 0;
        for (next = i; next < group->count && group->lanes[next].port == port; next++)
            of_port |= chosen & 1U << next;
        if (!of_port)
            continue;
        ubt_text_add(text, joint);
        if (port->lane_count > 1 && (uint32_t)__builtin_popcount(of_port) == port->lane_count) {
            ubt_text_add(text, "all lanes");
            of_port = 0;
        } else {
            ubt_text_printf(text, "lane%s", PLURAL(__builtin_popcount(of_port)));
        }
        for (const char *comma = ""; of_port; of_port &= of_port - 1, comma = ",")
            ubt_text_printf(text, "%s %td", comma,
                            group->lanes[__builtin_ctz(of_port)].lane - port->lanes);
        ubt_text_add(text, " of ");
        ubt_text_port(text, port);
        joint = " and ";
    }
}

static void describe_flags(struct ubt_text *text, const struct lane_group *group,
                           const struct symptom *symptom, uint32_t chosen)
{
    uint32_t flags = 0;
    for (size_t i = 0; i < group->count; i++)
        if (chosen >> i & 1)
            flags |= judged_flags(&group->lanes[i], side_of(ubt_measurement(symptom->id)));
    ubt_text_add(text, "The module flags ");
    ubt_text_loss_flags(text, flags);
    ubt_text_add(text, " on ");
    name_lanes(text, group, chosen);
}

static void describe_value(struct ubt_text *text, const struct lane_group *group,
                           const struct symptom *symptom, uint32_t chosen)
{
    const struct ubt_measurement *row = ubt_measurement(symptom->id);
    bool is_low = symptom->threshold <= UBT_LOW_WARNING;
    double least = NAN, most = NAN;
    for (size_t i = 0; i < group->count; i++) {
        if (chosen >> i & 1) {
            least = fmin(least, judged_value(&group->lanes[i], row));
            most = fmax(most, judged_value(&group->lanes[i], row));
        }
    }
    ubt_text_printf(text, "%s is ", row->meaning);
    if (most > least)
        ubt_text_add(text, is_low ? "as low as " : "as high as ");
    ubt_text_measurement(text, row->id, is_low ? least : most);
    if (row->scope == UBT_OF_LANE) {
        ubt_text_add(text, " on ");
        name_lanes(text, group, chosen);
    }
    if (symptom->kind == FAR_FROM_FELLOWS) {
        ubt_text_printf(text, ", more than %g dB from another lane's ", MOST_SPREAD_DB);
        ubt_text_measurement(text, row->id, symptom->fellow);
        return;
    }
    struct ubt_range range = ubt_allowed_range(group->module, row->id);
    ubt_text_printf(text, ", %s the %s's %s limit of ", is_low ? "below" : "above",
                    range.is_modules_own ? "module" : "vendor",
                    ubt_is_alarm(symptom->threshold) ? "alarm" : "warning");
    ubt_text_measurement(text, row->id, range.thresholds[symptom->threshold]);
}

void describe_symptoms(struct judge *judge, struct ubt_finding *finding,
                       const struct lane_group *group, const struct symptoms *symptoms,
                       uint32_t chosen)
{
    for (size_t i = 0; i < symptoms->count; i++) {
        const struct symptom *symptom = &symptoms->items[i];
        char sentence[2048];
        struct ubt_text text = UBT_TEXT(sentence);
        if (!(symptom->lanes & chosen))
            continue;
        if (symptom->kind == FLAGGED)
            describe_flags(&text, group, symptom, symptom->lanes & chosen);
        else
            describe_value(&text, group, symptom, symptom->lanes & chosen);
        add_evidence(judge, finding, "%s.", sentence);
        if (symptom->kind == BEYOND_LIMIT && ubt_is_alarm(symptom->threshold))
            finding->severity = UBT_CRITICAL;
    }
}

bool is_unlit(const struct ubt_port *port)
{
    bool has_dark_lane = false;
    for (uint32_t i = 0; i < port->lane_count; i++) {
        double light = ubt_real(&port->lanes[i].values, UBT_RX_POWER);
        if (light > DARK_DBM)
            return false;
        has_dark_lane |= light <= DARK_DBM || flags_of(&port->lanes[i]) & UBT_RX_LOSS_OF_SIGNAL;
    }
    return has_dark_lane;
}

bool sends_light(const struct ubt_port *port)
{
    return least_of_lanes(port, UBT_TX_POWER) > DARK_DBM;
}
