/* Ports' samples: as JSON, as charts, or as a line for each port. */
#include <ubtools/optics.h>

#include "common/findings.h"
#include "common/screen.h"
#include "ubctl/history.h"
#include "ubctl/history_chart.h"

#include <math.h>

enum { USUAL_WIDTH = 80, WIDEST = 160, SPARK_WIDTH = 24, GAP_FACTOR = 3 };

/* When a series gets a chart. */
enum showing { ALWAYS, UNLESS_ZERO, UNLESS_FLAT };

/* In the order of the charts. */
static const struct series {
    const char *key, *title;
    enum ubt_sampled id;
    enum chart_scale scale;
    enum showing showing;
} all_series[] = {
    {"ber_before_fec", "Bit error rate before FEC", UBT_SAMPLED_BER_BEFORE_FEC, CHART_RATE, ALWAYS},
    {"ber_after_fec", "Bit error rate after FEC", UBT_SAMPLED_BER_AFTER_FEC, CHART_RATE,
     UNLESS_ZERO},
    {"retries_per_second", "Retries a second", UBT_SAMPLED_RETRIES, CHART_RATE, UNLESS_ZERO},
    {"drops_per_second", "Drops a second", UBT_SAMPLED_DROPS, CHART_RATE, UNLESS_ZERO},
    {"down", "Link", UBT_SAMPLED_DOWN, CHART_FLAG, UNLESS_ZERO},
    {"rx_power_dbm", "Light received, dBm", UBT_SAMPLED_RX_POWER, CHART_LIGHT, UNLESS_FLAT},
    {"tx_power_dbm", "Light sent, dBm", UBT_SAMPLED_TX_POWER, CHART_LIGHT, UNLESS_FLAT},
    {"rx_percent", "Load received", UBT_SAMPLED_RX_LOAD, CHART_PERCENT, UNLESS_FLAT},
    {"tx_percent", "Load sent", UBT_SAMPLED_TX_LOAD, CHART_PERCENT, UNLESS_FLAT},
};

#define EACH_SERIES(each)                                                                          \
    for (const struct series *(each) = all_series; (each) < all_series + COUNT_OF(all_series);     \
         (each)++)

struct samples {
    struct ubt_sample *items;
    size_t count;
};

static double limit_of(const struct history_query *query, enum ubt_sampled id)
{
    const struct ubt_limits *limits = &query->monitor.limits;
    switch (id) {
    case UBT_SAMPLED_BER_BEFORE_FEC:
        return limits->ber_before_fec;
    case UBT_SAMPLED_BER_AFTER_FEC:
        return limits->ber_after_fec;
    case UBT_SAMPLED_RETRIES:
        return limits->retries_per_second;
    case UBT_SAMPLED_DROPS:
        return limits->drops_per_second;
    case UBT_SAMPLED_RX_POWER:
        return ubt_allowed_range(NULL, UBT_RX_POWER).thresholds[UBT_LOW_WARNING];
    case UBT_SAMPLED_TX_POWER:
        return ubt_allowed_range(NULL, UBT_TX_POWER).thresholds[UBT_LOW_WARNING];
    default:
        return NAN;
    }
}

/* Without the digits that the history does not keep. */
static double value_of(const struct ubt_sample *sample, const struct series *series)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    double value = sample->values[series->id] * (series->scale == CHART_PERCENT ? 100 : 1);
    const char *format = series->scale == CHART_LIGHT ? "%.2f" : "%.3g";
    return g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, format, value), NULL);
}

static json_object *describe_trend(const struct history_query *query, const char *port,
                                   struct samples samples)
{
    json_object *trend = json_object_new_object();
    put_foreign_text(trend, "port", port);
    json_object *limits = put_object(trend, "limits");
    json_object *list = put_array(trend, "samples");
    EACH_SERIES(series)
    if (!isnan(limit_of(query, series->id)))
        put_real(limits, series->key, limit_of(query, series->id));
    for (const struct ubt_sample *each = samples.items; each < samples.items + samples.count;
         each++) {
        json_object *item = append(list, json_object_new_object());
        put_int_if(item, "time_ns", true, each->last_ns);
        put_int_if(item, "first_ns", true, each->first_ns);
        EACH_SERIES(series)
        {
            double value = value_of(each, series);
            if (series->scale == CHART_FLAG && !isnan(value))
                put_bool(item, series->key, value > 0.5);
            else
                put_real(item, series->key, value);
        }
    }
    return trend;
}

static int64_t pause_before(const GArray *points, unsigned index)
{
    const struct chart_point *point = &g_array_index(points, struct chart_point, index);
    return MAX(point->to_ns - point[-1].to_ns, 0);
}

/* A value is drawn back to the look before, unless that pause was far longer than those near it. */
static void join_points(GArray *points)
{
    for (unsigned i = 1; i < points->len; i++) {
        struct chart_point *point = &g_array_index(points, struct chart_point, i);
        int64_t before_ns = i > 1 ? pause_before(points, i - 1) : 0;
        int64_t after_ns = i + 1 < points->len ? pause_before(points, i + 1) : 0;
        int64_t usual_ns = MAX(before_ns, after_ns);
        bool is_gap = usual_ns && pause_before(points, i) / GAP_FACTOR > usual_ns;
        point->from_ns = MIN(point->from_ns, is_gap ? point->to_ns - usual_ns : point[-1].to_ns);
    }
}

/* Not every look reads everything, but one that finds the link down interrupts all its values. */
static struct chart make_chart(const struct history_query *query, const struct series *series,
                               struct samples samples)
{
    GArray *points = g_array_new(false, false, sizeof(struct chart_point));
    for (size_t i = 0; i < samples.count; i++) {
        struct chart_point point = {.from_ns = MAX(samples.items[i].first_ns, 0),
                                    .to_ns = MAX(samples.items[i].last_ns, 0),
                                    .value = value_of(&samples.items[i], series)};
        if (!isnan(point.value) || samples.items[i].values[UBT_SAMPLED_DOWN] > 0.5)
            g_array_append_val(points, point);
    }
    join_points(points);
    if (points->len > 1)
        g_array_index(points, struct chart_point, 0).from_ns -= pause_before(points, 1);
    return (struct chart){.title = series->title,
                          .scale = series->scale,
                          .limit = limit_of(query, series->id),
                          .if_changing = series->showing == UNLESS_FLAT,
                          .points = points};
}

/* All ports' charts span the same time: from the first of their looks to the history's last. */
static struct canvas make_canvas(const struct output *out, const struct history_query *query,
                                 const struct ubt_texts *ports)
{
    int width = terminal_columns(stdout);
    int64_t to_ns = MAX(ubt_history_latest_ns(query->history), NS_PER_S);
    struct canvas canvas = {.from_ns = to_ns - NS_PER_S,
                            .to_ns = to_ns,
                            .width = width ? MIN(width, WIDEST) : USUAL_WIDTH,
                            .ascii = query->ascii,
                            .colour = out->colour};
    for (size_t i = 0; i < ports->count && out->format != OUTPUT_JSON; i++) {
        struct samples samples;
        ubt_history_samples(query->history, ports->items[i], query->since_ns, &samples.items,
                            &samples.count, NULL);
        /* The first look has its share of the width too. */
        int64_t first_ns = samples.count ? CLAMP(samples.items->first_ns, 0, to_ns) : to_ns;
        first_ns -= (to_ns - first_ns) / (int64_t)MAX(samples.count, 1);
        canvas.from_ns = MIN(canvas.from_ns, MAX(first_ns, query->since_ns));
        free(samples.items);
    }
    return canvas;
}

static void draw_charts(struct output *out, const struct history_query *query,
                        const struct canvas *canvas, const char *port, struct samples samples)
{
    if (!samples.count) {
        output_remark(out, "There is no look at %s in that time.", port);
        return;
    }
    g_autoptr(GString) zeros = g_string_new(NULL);
    g_autofree char *from = format_local(samples.items[0].first_ns, "%F %T");
    g_autofree char *to = format_local(samples.items[samples.count - 1].last_ns, "%F %T %Z");
    output_remark(out, "%s from %s to %s", port, from, to);
    EACH_SERIES(series)
    {
        struct chart chart = make_chart(query, series, samples);
        double worst = worst_in(&chart);
        bool is_zero = series->showing == UNLESS_ZERO && worst == 0;
        if (is_zero && series->scale == CHART_RATE) {
            g_string_append_printf(zeros, "%s%c%s", zeros->len ? ", " : "",
                                   g_ascii_tolower(*series->title), series->title + 1);
        } else if (!isnan(worst) && !is_zero) {
            putchar('\n');
            draw_chart(canvas, &chart);
        }
        g_array_unref(chart.points);
    }
    if (zeros->len)
        output_remark(out, "Always 0: %s.", zeros->str);
}

/* The worst of each series, and the error rate before FEC in small. */
static json_object *summarise_trend(const struct history_query *query, struct canvas canvas,
                                    const char *port, struct samples samples)
{
    json_object *item = json_object_new_object();
    put_foreign_text(item, "port", port);
    EACH_SERIES(series)
    {
        struct chart chart = make_chart(query, series, samples);
        put_real(item, series->key, worst_in(&chart));
        if (series->id == UBT_SAMPLED_BER_BEFORE_FEC && !isnan(worst_in(&chart))) {
            canvas.width = SPARK_WIDTH;
            g_autofree char *line = sketch_chart(&canvas, &chart);
            put_text(item, "sketch", line);
        }
        g_array_unref(chart.points);
    }
    return item;
}

int write_trends(struct output *out, const struct history_query *query,
                 const struct ubt_texts *ports, bool with_charts, struct ubt_error *error)
{
    static const struct column columns[] = {{"port", "PORT"},
                                            {"sketch", "BER OVER TIME", IF_KNOWN},
                                            {"ber_before_fec", "WORST BER", IF_KNOWN},
                                            {"retries_per_second", "RETRIES/S", IF_ANY},
                                            {"drops_per_second", "DROPS/S", IF_ANY},
                                            {"rx_power_dbm", "RX DBM", IF_KNOWN | IN_HUNDREDTHS},
                                            {"rx_percent", "LOAD", IF_KNOWN},
                                            {0}};
    struct canvas canvas = make_canvas(out, query, ports);
    output_table(out, "trends", NULL, columns);
    for (size_t i = 0; i < ports->count; i++) {
        const char *port = ports->items[i];
        struct samples samples;
        if (ubt_history_samples(query->history, port, query->since_ns, &samples.items,
                                &samples.count, error) < 0) {
            /* An event may name a port that is only planned. */
            if (error->code == UBT_ERR_NOT_FOUND)
                continue;
            return -1;
        }
        if (out->format == OUTPUT_JSON)
            output_item(out, describe_trend(query, port, samples));
        else if (with_charts)
            draw_charts(out, query, &canvas, port, samples);
        else if (samples.count)
            output_item(out, summarise_trend(query, canvas, port, samples));
        free(samples.items);
    }
    return 0;
}
