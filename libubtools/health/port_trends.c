/* Taking each port's samples for its trends. */
#include "health/port_trends.h"

#include "health/lanes.h"

#define FORGOTTEN_AFTER_NS (180 * (86400 * NS_PER_S))
/* Retries are few, so they are counted over about a minute, and one in that time is as none. */
#define RETRY_WINDOW_NS (50 * NS_PER_S)
#define FEWEST_RETRIES_PER_SECOND (1.0 / 60)
#define IDLE_FLITS_PER_SECOND 1e7

enum { USUAL_BER_SAMPLES = 16 };

double to_trend_scale(enum indicator indicator, double value)
{
    return indicator < INDICATOR_LIGHT ? log(value) / log(WORSE_FACTOR) : -value / WORSE_DB;
}

double from_trend_scale(enum indicator indicator, double value)
{
    return indicator < INDICATOR_LIGHT ? pow(WORSE_FACTOR, value) : -value * WORSE_DB;
}

double light_limit(const struct ubt_port *port, enum indicator indicator)
{
    const struct ubt_module *module = port->lane_count ? port->lanes[0].module : NULL;
    return ubt_allowed_range(module, light_indicator(indicator - INDICATOR_LIGHT))
        .thresholds[UBT_LOW_WARNING];
}

struct node_key {
    char text[UBT_MAX_NAME + 1];
};

static struct node_key key_of(const struct ubt_node *node)
{
    struct node_key key;
    struct ubt_text text = UBT_TEXT(key.text);
    if (ubt_is_guid(node->guid))
        ubt_text_guid(&text, node->guid);
    else
        ubt_text_add(&text, node->name);
    return key;
}

const struct node_trends *trends_of_node(const struct fabric_trends *trends,
                                         const struct ubt_node *node)
{
    struct node_key key = key_of(node);
    return table_find(&trends->nodes, key.text, strlen(key.text));
}

struct node_trends *add_node_trends(struct fabric_trends *trends, const char *key,
                                    uint32_t port_count)
{
    struct node_trends *node = table_find(&trends->nodes, key, strlen(key));
    if (!node)
        node = table_new_entry(&trends->nodes, sizeof *node, offsetof(struct node_trends, key), key,
                               strlen(key));
    if (!node || port_count <= node->port_count)
        return node;
    struct port_trends *ports = reallocarray(node->ports, port_count, sizeof *ports);
    if (!ports)
        return NULL;
    memset(ports + node->port_count, 0, (port_count - node->port_count) * sizeof *ports);
    node->ports = ports;
    node->port_count = port_count;
    return node;
}

struct trend *add_trend(struct port_trends *port, enum indicator indicator)
{
    if (indicator >= port->count) {
        struct trend *trends = reallocarray(port->trends, indicator + 1, sizeof *trends);
        if (!trends)
            return NULL;
        memset(trends + port->count, 0, (indicator + 1 - port->count) * sizeof *trends);
        port->trends = trends;
        port->count = indicator + 1;
    }
    return &port->trends[indicator];
}

/* One port at one look. */
struct sampling {
    const struct ubt_port *port;
    struct port_trends *trends;
    struct trend_sample blank; /* what its samples have in common */
};

/* These three return false if memory ran out. */
static bool sample_ber(const struct sampling *sampling)
{
    double ber = ubt_port_ber(sampling->port).before_fec;
    if (isnan(ber))
        return true;
    struct trend *trend = add_trend(sampling->trends, INDICATOR_BER);
    if (!trend)
        return false;
    float *usual = &sampling->trends->marks.usual_ber;
    double lowest = ber_noise() / WORSE_FACTOR;
    struct trend_sample sample = sampling->blank;
    sample.value = (float)to_trend_scale(INDICATOR_BER, fmax(ber, lowest));
    if (*usual > 0 && *usual < lowest)
        sample.headroom = (float)fmin(to_trend_scale(INDICATOR_BER, lowest / *usual), 1);
    add_sample(trend, &sample);
    if (trend->level_seconds == 0 && is_calm(trend))
        *usual = (float)fmin(ber, from_trend_scale(INDICATOR_BER, trend->level));
    else if (is_calm(trend) && sample.value <= trend->smooth)
        *usual += ((float)ber - *usual) / USUAL_BER_SAMPLES;
    return true;
}

/* More traffic may bring more retries, so what a higher load can explain is taken off. */
static bool add_retries(const struct sampling *sampling, double per_second, double load)
{
    struct port_marks *marks = &sampling->trends->marks;
    struct trend *trend = add_trend(sampling->trends, INDICATOR_RETRIES);
    if (!trend)
        return false;
    double growth = marks->usual_load > 0 ? fmax(load / marks->usual_load, 1) : 1;
    struct trend_sample sample = sampling->blank;
    sample.value = (float)to_trend_scale(INDICATOR_RETRIES,
                                         fmax(per_second / growth, FEWEST_RETRIES_PER_SECOND));
    /* An outage brings retries, and so do bit errors, of which their own trend tells better. */
    const struct trend *ber = &sampling->trends->trends[INDICATOR_BER];
    bool has_bit_errors = from_trend_scale(INDICATOR_BER, ber->latest - ber->level) > 2;
    if (is_calm(trend) && (sample.was_down || has_bit_errors))
        return true;
    add_sample(trend, &sample);
    marks->retries_per_second = (float)per_second;
    bool is_usual = to_trend_scale(INDICATOR_RETRIES, per_second) <= trend->level;
    if (marks->usual_load == 0 || (is_calm(trend) && is_usual))
        marks->usual_load = (float)load;
    return true;
}

static bool sample_retries(const struct sampling *sampling)
{
    const struct ubt_values *counters = &sampling->port->latest.values;
    struct port_marks *marks = &sampling->trends->marks;
    struct port_marks before = *marks;
    int64_t window_ns = sampling->blank.time_ns - before.counted_ns;
    if (llabs(window_ns) < RETRY_WINDOW_NS ||
        (!ubt_has(counters, UBT_RETRY_REQUESTS) && !ubt_has(counters, UBT_CRC_ERRORS)))
        return true;
    marks->counted_ns = sampling->blank.time_ns;
    marks->retries =
        MAX(ubt_count(counters, UBT_RETRY_REQUESTS), ubt_count(counters, UBT_CRC_ERRORS));
    marks->rx_flits = ubt_count(counters, UBT_RX_FLITS);
    if (!before.counted_ns || window_ns < 0 || marks->retries < before.retries ||
        marks->rx_flits < before.rx_flits)
        return true;
    double seconds = (double)window_ns / 1e9;
    double load = (double)(marks->rx_flits - before.rx_flits) / seconds;
    return add_retries(sampling, (double)(marks->retries - before.retries) / seconds,
                       fmax(load, IDLE_FLITS_PER_SECOND));
}

/* Lanes that the link does not use may be dark. */
static double weakest_used_lane(const struct ubt_port *port, enum ubt_measurement_id id)
{
    struct ubt_port narrowed = *port;
    int32_t width = ubt_link_width(port);
    if (width > 0)
        narrowed.lane_count = MIN(port->lane_count, (uint32_t)width);
    return least_of_lanes(&narrowed, id);
}

static bool sample_light(const struct sampling *sampling, enum indicator indicator)
{
    double light = weakest_used_lane(sampling->port, light_indicator(indicator - INDICATOR_LIGHT));
    if (!isfinite(light))
        return true;
    struct trend *trend = add_trend(sampling->trends, indicator);
    if (!trend)
        return false;
    struct trend_sample sample = sampling->blank;
    sample.value = (float)to_trend_scale(indicator, light);
    /* Near its limit half as much counts, or no warning could come in time. */
    double margin =
        to_trend_scale(indicator, light_limit(sampling->port, indicator)) - trend->level;
    sample.decline = (float)fmax(fmin(margin / 2, 1), 0.5);
    add_sample(trend, &sample);
    return true;
}

static bool sample_port(struct port_trends *trends, const struct ubt_port *port, int64_t now_ns)
{
    uint32_t link_ups = (uint32_t)ubt_count(&port->latest.values, UBT_LINK_UPS);
    struct sampling sampling = {
        .port = port,
        .trends = trends,
        .blank = {.time_ns = port->latest.time_ns > 0 ? port->latest.time_ns : now_ns,
                  .decline = 1,
                  .was_down = link_ups != trends->marks.link_ups}};
    trends->marks.link_ups = link_ups;
    if (sampling.blank.time_ns <= 0)
        return true;
    bool is_sampled = sample_ber(&sampling) && sample_retries(&sampling);
    for (enum indicator each = INDICATOR_LIGHT; each < INDICATORS && port->lane_count; each++)
        is_sampled &= sample_light(&sampling, each);
    return is_sampled;
}

static void free_node_trends(void *entry)
{
    struct node_trends *node = entry;
    for (uint32_t i = 0; i < node->port_count; i++)
        free(node->ports[i].trends);
    free(node->ports);
    free(node);
}

static void forget_old_nodes(struct fabric_trends *trends, int64_t now_ns)
{
    struct node_trends *next;
    for (struct node_trends *node = table_first(&trends->nodes); node; node = next) {
        next = table_next(node);
        if (node->seen_ns < now_ns - FORGOTTEN_AFTER_NS) {
            table_remove(&trends->nodes, node);
            free_node_trends(node);
        }
    }
}

int follow_trends(struct fabric_trends *trends, const struct ubt_fabric *fabric,
                  struct ubt_error *error)
{
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (node->presence != UBT_OBSERVED || node->duplicated)
            continue;
        struct node_trends *own = add_node_trends(trends, key_of(node).text, node->port_count);
        if (!own)
            return ubt_fail_memory(error);
        own->seen_ns = MAX(fabric->time_ns, 0);
        EACH_PORT_OF(port, node)
            if (port->state == UBT_PORT_UP && port->kind == UBT_PORT_PHYSICAL &&
                !sample_port(&own->ports[port->number], port, fabric->time_ns))
                return ubt_fail_memory(error);
    }
    forget_old_nodes(trends, MAX(fabric->time_ns, 0));
    return 0;
}

void clear_trends(struct fabric_trends *trends)
{
    table_clear(&trends->nodes, free_node_trends);
}
