/* The faults that an operator can give a link or a node. */
#include <ubtools/parse.h>

#include "base/array.h"
#include "fabric/plan.h"
#include "fabric/port_text.h"
#include "soft/model.h"

#include <stdio.h>

enum { SHORTEST_FLAP_NS = 1000000, LEAST_DBM = -40, MOST_DBM = 8 };

/* `value` is what follows "name=", or NULL if the word is something else. */
static const char *value_of(const char *word, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(word, name, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

static bool parse_probability(const char *text, double most, double *value)
{
    char number[32];
    size_t length = strlen(text);
    bool percent = length && text[length - 1] == '%';
    snprintf(number, sizeof number, "%.*s", (int)(length - percent), text);
    return ubt_parse_real(number, value) && (*value /= percent ? 100 : 1) <= most;
}

/* Such as -8, +1.5 or -8dBm, within what a module can report. */
static bool parse_light(const char *text, float *dbm)
{
    char number[32];
    double magnitude;
    bool is_negative = *text == '-';
    text += is_negative || *text == '+';
    size_t length = strlen(text);
    if (length > 3 && strcasecmp(text + length - 3, "dBm") == 0)
        length -= text[length - 4] == ' ' ? 4 : 3;
    snprintf(number, sizeof number, "%.*s", (int)length, text);
    if (!ubt_parse_real(number, &magnitude) || (!is_negative && magnitude > MOST_DBM))
        return false;
    *dbm = (float)(is_negative ? MAX(-magnitude, LEAST_DBM) : magnitude);
    return true;
}

static bool is_optical_fault(const char *word)
{
    return value_of(word, "rx-power") || value_of(word, "tx-power") || value_of(word, "module");
}

/* These two return what the word should have been like, if it is wrong. */
static const char *read_optical_fault(const char *word, struct end_faults *faults)
{
    static const struct ubt_value_name kinds[] = {{MODULE_LASER, "laser"},
                                                  {MODULE_RECEIVER, "receiver"},
                                                  {MODULE_HOT, "hot"},
                                                  {MODULE_DEAD, "dead"},
                                                  {0}};
    const char *value = strchr(word, '=') + 1;
    unsigned kind;
    if (value_of(word, "rx-power")) {
        faults->sets_rx_power = true;
        if (!parse_light(value, &faults->rx_power_dbm))
            return "light of up to 8 dBm, such as rx-power=-8";
    } else if (value_of(word, "tx-power")) {
        faults->sets_tx_power = true;
        if (!parse_light(value, &faults->tx_power_dbm))
            return "light of up to 8 dBm, such as tx-power=-6";
    } else {
        if (!ubt_value_named(kinds, value, &kind))
            return "module=laser, receiver, hot or dead";
        faults->module = (uint8_t)kind;
    }
    return NULL;
}

static const char *read_link_fault(const char *word, struct faults *faults)
{
    const char *value;
    uint64_t width;
    double rate;
    if (!strcasecmp(word, "down") || !strcasecmp(word, "up")) {
        faults->cut = !strcasecmp(word, "down");
        faults->stuck = false;
        faults->flap_ns = 0;
    } else if (!strcasecmp(word, "stuck")) {
        faults->stuck = true;
    } else if ((value = value_of(word, "flap"))) {
        if (!ubt_parse_duration(value, &faults->flap_ns) ||
            (faults->flap_ns && faults->flap_ns < SHORTEST_FLAP_NS))
            return "a period of a millisecond or more, such as flap=0.5";
        faults->flap_start = 0;
    } else if ((value = value_of(word, "width"))) {
        if (!ubt_parse_number(value + (*value == 'x'), &width) || !width || width > 8 ||
            !powerof2(width))
            return "a width of 1, 2, 4 or 8";
        faults->width = (uint8_t)width;
    } else if ((value = value_of(word, "rate"))) {
        if (!ubt_parse_rate(value, 1e9, &rate) || rate_code_near(rate) < 0)
            return "a lane's rate in Gb/s: 2.578125, 25.78125, 53.125 or 106.25";
        faults->rate = (int8_t)rate_code_near(rate);
    } else if ((value = value_of(word, "ber"))) {
        return parse_probability(value, 0.5, &faults->ber)
                   ? NULL
                   : "a bit error rate up to 0.5, such as ber=1e-4";
    } else if ((value = value_of(word, "loss"))) {
        return parse_probability(value, 1, &faults->loss)
                   ? NULL
                   : "a share of packets, such as loss=0.01 or loss=1%";
    } else if ((value = value_of(word, "delay"))) {
        if (!ubt_parse_duration(value, &faults->delay_ns) || faults->delay_ns > 10 * NS_PER_S)
            return "a time up to 10 s, such as delay=5us";
    } else {
        return "down, up, stuck, clear, flap=, width=, rate=, ber=, loss=, delay=, rx-power=, "
               "tx-power=, ramp=, module=, error= or swap=";
    }
    return NULL;
}

void flag_link_faults(struct soft *soft, const struct cable *cable)
{
    for (size_t i = 0; i < 2 && cable->ends[i]; i++) {
        struct soft_port *port = cable->ends[i];
        if (cable->faults.loss > 0)
            record_errors(soft, port->node, port,
                          ubt_reg_mask(REG(errors_correctable_status_icrc_error)));
        if (cable->efficiency < 0.99)
            port->correctable |= ubt_reg_mask(REG(errors_correctable_status_dl_retry_rollover));
        if (cable->faults.stuck)
            port->correctable |= ubt_reg_mask(REG(errors_correctable_status_dl_retry_ack_timeout));
    }
}

static int set_faults(struct soft *soft, struct cable *cable, struct faults faults,
                      struct ubt_error *error)
{
    if (faults.flap_ns && !cable->faults.flap_ns) {
        struct cable **slot = PUSH(soft->flapping, soft->flapping_count);
        if (!slot)
            return ubt_fail_memory(error);
        *slot = cable;
    }
    if (faults.flap_ns && !faults.flap_start) {
        faults.flap_start = soft->now;
        cable->flap_edges = 0;
    }
    cable->flapped_down &= faults.flap_ns != 0;
    bool new_speed = faults.width != cable->faults.width || faults.rate != cable->faults.rate;
    for (size_t i = 0; i < 2; i++)
        settle(soft, cable->ends[i]);
    cable->faults = faults;
    train(soft, cable->ends[0], false);
    for (size_t i = 0; i < 2 && cable->ends[i]; i++)
        count(cable->ends[i], SOFT_PHY_REINITS, new_speed && cable->ends[i]->peer);
    flag_link_faults(soft, cable);
    soft_tick(soft);
    return 0;
}

static void swap_cables(struct soft *soft, struct soft_port *a, struct soft_port *b)
{
    struct soft_port *ports[] = {a, b};
    struct cable *cables[] = {a->cable, b->cable};
    if (cables[0] == cables[1])
        return;
    for (size_t i = 0; i < 2; i++) {
        if (!cables[i])
            continue;
        bool was_cut = cables[i]->faults.cut;
        cables[i]->faults.cut = true;
        train(soft, ports[i], false);
        cables[i]->faults.cut = was_cut;
        soft->now++; /* two cables are not pulled in the same instant */
    }
    for (size_t i = 0; i < 2; i++) {
        ports[!i]->cable = cables[i];
        if (cables[i])
            cables[i]->ends[cables[i]->ends[1] == ports[i]] = ports[!i];
    }
    train(soft, a, false);
    train(soft, b, false);
}

/* Puts a cable back between the ports that it was laid for. */
static void bring_home(struct soft *soft, struct soft_port *port)
{
    const struct ubt_port *planned = ubt_far_end(&port->node->plan->ports[port->number]);
    struct soft_port *ends[] = {port, planned ? &soft->ports[ubt_port_index(planned)] : NULL};
    for (size_t i = 0; i < 2 && port->home; i++)
        if (ends[i] && ends[i]->cable != port->home)
            swap_cables(soft, ends[i], port->home->ends[port->home->ends[0]->home == port->home]);
}

static int clear_link(struct soft *soft, struct soft_port *port, struct ubt_error *error)
{
    struct soft_port *far = other_end(port);
    struct cable *cables[] = {port->cable, port->home};
    repair_errors(port->node, port);
    if (far) {
        repair_errors(far->node, far);
        bring_home(soft, far);
    }
    bring_home(soft, port);
    for (size_t i = 0; i < 2; i++) {
        end_ramps(soft, cables[i], RAMP_ANY, 0);
        if (cables[i] && set_faults(soft, cables[i], (struct faults){.rate = -1}, error) < 0)
            return -1;
    }
    return 0;
}

static int raise_error(struct soft *soft, struct soft_node *node, struct soft_port *port,
                       const char *name, bool for_real, struct ubt_error *error)
{
    if (!error_flag_named(name))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "'error=%s': expected a flag of an error record, such as dl_retry_error",
                        name);
    if (for_real)
        record_errors(soft, node, port, error_flag_named(name));
    return 0;
}

/* Whether the word is of a fault that can have a ramp, and of which. */
static bool can_ramp(const char *word, enum ramp_quantity *quantity)
{
    static const char *const names[RAMP_ANY] = {[RAMP_BER] = "ber",
                                                [RAMP_LOSS] = "loss",
                                                [RAMP_DELAY] = "delay",
                                                [RAMP_RX_POWER] = "rx-power",
                                                [RAMP_TX_POWER] = "tx-power"};
    for (*quantity = 0; *quantity < RAMP_ANY; ++*quantity)
        if (value_of(word, names[*quantity]))
            return true;
    return false;
}

/* A ramp holds for all the faults of its command, before it or after it. 0 if there is none. */
static int read_ramp(struct reading_head words, int64_t *ramp_ns, struct ubt_error *error)
{
    const char *ramp = NULL;
    bool has_subject = false;
    enum ramp_quantity quantity;
    for (const char *word; (word = take_word(&words));) {
        has_subject |= can_ramp(word, &quantity);
        if (!value_of(word, "ramp"))
            continue;
        ramp = word;
        if (!ubt_parse_duration(value_of(word, "ramp"), ramp_ns))
            return ubt_fail(error, UBT_ERR_INVALID, "'%s': expected a time, such as ramp=10m",
                            word);
    }
    if (ramp && !has_subject)
        return ubt_fail(error, UBT_ERR_INVALID,
                        "'%s' goes with ber=, loss=, delay=, rx-power= or tx-power=", ramp);
    return 0;
}

/* `faults` are the cable's with the word taken in. */
static int change_link(struct soft *soft, const struct soft_port *port, const char *word,
                       struct faults faults, int64_t ramp_ns, struct ubt_error *error)
{
    enum ramp_quantity quantity;
    if (can_ramp(word, &quantity)) {
        end_ramps(soft, port->cable, quantity, end_of(port));
        if (ramp_ns)
            return begin_ramp(soft, port, quantity, &faults, ramp_ns, error);
    }
    return set_faults(soft, port->cable, faults, error);
}

static int apply_to_port(struct soft *soft, struct soft_port *port, const char *word,
                         int64_t ramp_ns, bool for_real, struct ubt_error *error)
{
    struct soft_port *other;
    if (value_of(word, "ramp"))
        return 0;
    if (value_of(word, "error"))
        return raise_error(soft, port->node, port, value_of(word, "error"), for_real, error);
    const char *value = value_of(word, "swap");
    if (value && !soft_find(soft, value, &other, error))
        return -1;
    if (value && (!other || other->cable == port->cable))
        return ubt_fail(error, UBT_ERR_INVALID, "'%s': expected a port that has another cable",
                        word);
    if (value && for_real)
        swap_cables(soft, port, other);
    if (value)
        return 0;
    if (!strcasecmp(word, "clear"))
        return for_real ? clear_link(soft, port, error) : 0;
    if (!port->cable)
        return ubt_fail(error, UBT_ERR_INVALID, "%s has no cable",
                        PORT_NAME(&port->node->plan->ports[port->number]));
    struct faults faults = port->cable->faults;
    if (is_optical_fault(word) && !port->cable->is_optical)
        return ubt_fail(error, UBT_ERR_INVALID, "%s has no optical module; its link is copper",
                        PORT_NAME(&port->node->plan->ports[port->number]));
    const char *wanted = is_optical_fault(word)
                             ? read_optical_fault(word, &faults.ends[end_of(port)])
                             : read_link_fault(word, &faults);
    if (wanted)
        return ubt_fail(error, UBT_ERR_INVALID, "'%s': expected %s", word, wanted);
    return for_real ? change_link(soft, port, word, faults, ramp_ns, error) : 0;
}

/* DESTINATION:PORT or DESTINATION:none */
static int misroute(struct soft *soft, struct soft_node *node, const char *value, bool for_real,
                    struct ubt_error *error)
{
    char name[UBT_MAX_NAME];
    const char *colon = strrchr(value, ':');
    uint64_t egress = UINT64_MAX;
    struct soft_port *port;
    if (!colon || (strcasecmp(colon + 1, "none") != 0 &&
                   (!ubt_parse_number(colon + 1, &egress) || egress >= node->port_count)))
        return ubt_fail(
            error, UBT_ERR_INVALID,
            "expected route=DESTINATION:PORT with a port of %s, or route=DESTINATION:none",
            node->plan->name);
    snprintf(name, sizeof name, "%.*s", (int)(colon - value), value);
    const struct soft_node *to = soft_find(soft, name, &port, error);
    uint32_t words = ubt_route_words(node->port_count);
    for (uint32_t word = 0; to && for_real && word < words; word++)
        write_register(soft, node,
                       ubt_route_address(words, ubt_number(&to->plan->values, UBT_CNA)) + 4 * word,
                       egress / 32 == word ? 1U << egress % 32 : 0, UINT32_MAX);
    return to ? 0 : -1;
}

static int apply_to_node(struct soft *soft, struct soft_node *node, const char *word, bool for_real,
                         struct ubt_error *error)
{
    struct soft_node changed = *node;
    struct soft_port *port;
    const char *value;
    if ((value = value_of(word, "route")))
        return misroute(soft, node, value, for_real, error);
    if ((value = value_of(word, "error")))
        return raise_error(soft, node, NULL, value, for_real, error);
    if (!strcasecmp(word, "dead") || !strcasecmp(word, "down")) {
        changed.dead = true;
    } else if (!strcasecmp(word, "silent")) {
        changed.hung = true;
    } else if (!strcasecmp(word, "up") || !strcasecmp(word, "clear")) {
        changed.dead = changed.hung = false;
    } else if ((value = value_of(word, "firmware")) && *value && strlen(value) < FIRMWARE_TEXT) {
        snprintf(changed.firmware, sizeof changed.firmware, "%s", value);
    } else if ((value = value_of(word, "guid"))) {
        const struct soft_node *twin = soft_find(soft, value, &port, error);
        if (!twin)
            return -1;
        changed.guid = twin->plan->guid;
    } else {
        return ubt_fail(error, UBT_ERR_INVALID,
                        "'%s': a node can be dead, silent, up or clear, or have route=, error=, "
                        "firmware= or guid=; "
                        "a link's faults need NODE:PORT",
                        word);
    }
    if (!for_real)
        return 0;
    *node = changed;
    if (!strcasecmp(word, "clear")) {
        node->guid = node->plan->guid;
        node->firmware[0] = '\0';
        repair_errors(node, NULL);
        forget_writes(node, UBT_ROUTES_BASE, UBT_CONFIG_END);
        soft->routes_stale = true;
    }
    for (uint32_t i = 0; i < node->port_count; i++)
        train(soft, &node->ports[i], false);
    return 0;
}

static int apply_words(struct soft *soft, struct ubt_target target, struct reading_head words,
                       bool for_real, struct ubt_error *error)
{
    int64_t ramp_ns = 0;
    int status = target.port ? read_ramp(words, &ramp_ns, error) : 0;
    for (const char *word; status == 0 && (word = take_word(&words));) {
        if (target.port)
            status = apply_to_port(soft, &soft->ports[ubt_port_index(target.port)], word, ramp_ns,
                                   for_real, error);
        else
            status = apply_to_node(soft, &soft->nodes[target.node->index], word, for_real, error);
    }
    return status;
}

int apply_faults(struct soft *soft, const char *target, struct reading_head words,
                 struct ubt_error *error)
{
    struct ubt_targets targets;
    int status = soft_find_all(soft, target, &targets, error);
    /* All are checked first, so that a slip in one applies none. */
    for (int for_real = 0; for_real < 2; for_real++)
        for (size_t i = 0; i < targets.count && status == 0; i++)
            status = apply_words(soft, targets.items[i], words, for_real, error);
    free(targets.items);
    return status;
}
