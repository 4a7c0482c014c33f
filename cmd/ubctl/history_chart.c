#include "ubctl/history_chart.h"

#include "base/util.h"
#include "common/findings.h"

#include <math.h>

enum {
    ROWS = 6,
    FEWEST_ROWS = 4,
    EIGHTHS = 8,
    LABEL_WIDTH = 8,
    LEFT = LABEL_WIDTH + 1, /* with the axis */
    TICK_GAP = 5,
    SKETCHED_DECADES = 5,
};

/* Heights are in decades, dB or percent. Each row is labelled with the height of its top. */
struct plot {
    const struct canvas *canvas;
    const struct chart *chart;
    int columns, rows;
    double *values; /* of each column; NAN where nothing was seen */
    double bottom, row_height;
};

static double height_of(const struct chart *chart, double value)
{
    return chart->scale == CHART_RATE ? log10(value) : value;
}

static double worse_of(const struct chart *chart, double a, double b)
{
    return chart->scale == CHART_LIGHT ? fmin(a, b) : fmax(a, b);
}

double worst_in(const struct chart *chart)
{
    double worst = NAN;
    for (unsigned i = 0; i < chart->points->len; i++)
        worst = worse_of(chart, worst, g_array_index(chart->points, struct chart_point, i).value);
    return worst;
}

static bool is_beyond_limit(const struct chart *chart, double value)
{
    if (chart->scale == CHART_FLAG)
        return value > 0;
    return chart->scale == CHART_LIGHT ? value < chart->limit : value > chart->limit;
}

static double place_of(const struct plot *plot, int64_t time_ns)
{
    const struct canvas *canvas = plot->canvas;
    double share = (double)(time_ns - canvas->from_ns) / (double)(canvas->to_ns - canvas->from_ns);
    return fmin(fmax(share, 0), 1) * plot->columns;
}

static void fill_columns(struct plot *plot)
{
    const GArray *points = plot->chart->points;
    for (int x = 0; x < plot->columns; x++)
        plot->values[x] = NAN;
    for (unsigned i = 0; i < points->len; i++) {
        const struct chart_point *point = &g_array_index(points, struct chart_point, i);
        int first = MIN((int)lround(place_of(plot, point->from_ns)), plot->columns - 1);
        int end = MAX((int)lround(place_of(plot, point->to_ns)), first + 1);
        for (int x = first; x < end; x++)
            plot->values[x] = worse_of(plot->chart, plot->values[x], point->value);
    }
}

/* Whole decades or dB for each row, with the values and the limit inside. */
static void choose_scale(struct plot *plot)
{
    const struct chart *chart = plot->chart;
    double least =
        chart->limit > 0 || chart->scale == CHART_LIGHT ? height_of(chart, chart->limit) : NAN;
    double most = least;
    for (int x = 0; x < plot->columns; x++) {
        double height = height_of(chart, plot->values[x]);
        if (isfinite(height)) {
            least = fmin(least, height);
            most = fmax(most, height);
        }
    }
    if (isnan(least))
        least = most = 0;
    plot->bottom = ceil(least - 0.2) - 1;
    plot->row_height = fmax(ceil((most - plot->bottom) / ROWS), 1);
    plot->rows = MAX((int)ceil((most - plot->bottom) / plot->row_height), FEWEST_ROWS);
    if (chart->scale == CHART_PERCENT) {
        plot->rows = FEWEST_ROWS;
        plot->bottom = 0;
        plot->row_height = 100.0 / FEWEST_ROWS;
    } else if (chart->scale == CHART_FLAG) {
        plot->rows = 1;
        plot->bottom = 0;
        plot->row_height = 1;
    }
}

static char *format_value(const struct chart *chart, double value)
{
    if (isnan(value))
        return g_strdup("unknown");
    switch (chart->scale) {
    case CHART_FLAG:
        return g_strdup(value > 0 ? "down" : "up");
    case CHART_RATE:
        if (value >= 1e-4 && value < 1e-3)
            return g_strdup_printf("%.2ge-04", value * 1e4);
        return g_strdup_printf(value >= 1 && value < 1e4 ? "%.4g" : "%.2g", value);
    case CHART_LIGHT:
        return g_strdup_printf("%.3g", value);
    default:
        return g_strdup_printf("%.0f%%", value);
    }
}

static void tint(const struct canvas *canvas, enum tint *present, enum tint wanted)
{
    if (canvas->colour && *present != wanted)
        printf("%s%s", tint_code(TINT_NONE), wanted == TINT_NONE ? "" : tint_code(wanted));
    *present = wanted;
}

/* In rows from the bottom. */
static double rows_up_to(const struct plot *plot, double value)
{
    return (height_of(plot->chart, value) - plot->bottom) / plot->row_height;
}

/* Anything that was seen fills an eighth, so that zero can be told from unknown. */
static int eighths_in(const struct plot *plot, int row, double value)
{
    if (isnan(value))
        return 0;
    double filled = fmax(round(EIGHTHS * rows_up_to(plot, value)), 1);
    return (int)fmin(fmax(filled - EIGHTHS * row, 0), EIGHTHS);
}

static const char *cell_of(const struct canvas *canvas, int eighths)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {" ", "_", ".", ".", ":", ":", "=", "#", "#"};
    return canvas->ascii ? letters[eighths] : blocks[eighths];
}

char *sketch_chart(const struct canvas *canvas, const struct chart *chart)
{
    g_autofree double *values = g_new0(double, (size_t)canvas->width);
    struct plot plot = {.canvas = canvas,
                        .chart = chart,
                        .columns = canvas->width,
                        .values = values,
                        .bottom = height_of(chart, chart->limit) - SKETCHED_DECADES,
                        .row_height = SKETCHED_DECADES};
    GString *line = g_string_new(NULL);
    fill_columns(&plot);
    for (int x = 0; x < plot.columns; x++)
        g_string_append(line, cell_of(canvas, eighths_in(&plot, 0, values[x])));
    return g_string_free(line, false);
}

static void draw_row(const struct plot *plot, int row)
{
    const struct canvas *canvas = plot->canvas;
    const struct chart *chart = plot->chart;
    double top = plot->bottom + (row + 1) * plot->row_height;
    bool has_limit = ceil(rows_up_to(plot, chart->limit)) == row + 1;
    g_autofree char *label = format_value(chart, chart->scale == CHART_RATE ? pow(10, top) : top);
    enum tint present = TINT_NONE;
    int end = plot->columns;
    while (end && !has_limit && !eighths_in(plot, row, plot->values[end - 1]))
        end--;
    tint(canvas, &present, TINT_DIM);
    printf("%*s %s", LABEL_WIDTH - 1, label, canvas->ascii ? "|" : "┤");
    for (int x = 0; x < end; x++) {
        int eighths = eighths_in(plot, row, plot->values[x]);
        /* Good light lies above its limit, which is then drawn across it. */
        if (has_limit && (!eighths || (chart->scale == CHART_LIGHT && eighths == EIGHTHS))) {
            tint(canvas, &present, TINT_WARNING);
            fputs(canvas->ascii ? "-" : "╌", stdout);
        } else {
            tint(canvas, &present, is_beyond_limit(chart, plot->values[x]) ? TINT_BAD : TINT_GOOD);
            fputs(cell_of(canvas, eighths), stdout);
        }
    }
    tint(canvas, &present, has_limit ? TINT_WARNING : TINT_NONE);
    fputs(has_limit ? " limit" : "", stdout);
    tint(canvas, &present, TINT_NONE);
    putchar('\n');
}

static const char *time_format(const struct canvas *canvas)
{
    int64_t minutes = (canvas->to_ns - canvas->from_ns) / (60 * NS_PER_S);
    if (minutes < 20)
        return "%T";
    if (minutes < INT64_C(20) * 60)
        return "%R";
    return minutes < INT64_C(10) * 1440 ? "%m-%d %R" : "%F";
}

/* The first time begins at its tick, the last ends at it, and the others are centred. */
static void draw_times(const struct plot *plot)
{
    const struct canvas *canvas = plot->canvas;
    g_autofree char *sample = format_local(canvas->to_ns, time_format(canvas));
    g_autoptr(GString) times = g_string_new(NULL);
    int length = (int)strlen(sample);
    int steps = MAX(plot->columns / (length * 3 / 2 + TICK_GAP), 1);
    enum tint present = TINT_NONE;
    tint(canvas, &present, TINT_DIM);
    printf("%*s%s", LABEL_WIDTH, "", canvas->ascii ? "+" : "└");
    for (int x = 0, step = 0; x < plot->columns; x++) {
        if (x < step * (plot->columns - 1) / steps) {
            fputs(canvas->ascii ? "-" : "─", stdout);
            continue;
        }
        double share = (double)step++ / steps;
        int64_t time_ns =
            canvas->from_ns + llround(share * (double)(canvas->to_ns - canvas->from_ns));
        g_autofree char *time = format_local(time_ns, time_format(canvas));
        int start = MAX(MIN(x - length / 2, plot->columns - length), 0);
        g_string_append_printf(times, "%*s%s", MAX(start - (int)times->len, x > 0), "", time);
        fputs(canvas->ascii ? "+" : "┬", stdout);
    }
    printf("\n%*s%s", LEFT, "", times->str);
    tint(canvas, &present, TINT_NONE);
    putchar('\n');
}

static void draw_title(const struct plot *plot)
{
    const struct chart *chart = plot->chart;
    double last = g_array_index(chart->points, struct chart_point, chart->points->len - 1).value;
    g_autofree char *last_text = format_value(chart, last);
    g_autofree char *worst_text = format_value(chart, worst_in(chart));
    g_autofree char *limit_text = format_value(chart, chart->limit);
    enum tint present = TINT_NONE;
    tint(plot->canvas, &present, TINT_BOLD);
    fputs(chart->title, stdout);
    tint(plot->canvas, &present, TINT_NONE);
    printf(": last %s", last_text);
    if (chart->scale != CHART_FLAG)
        printf(", %s %s", chart->scale == CHART_LIGHT ? "lowest" : "highest", worst_text);
    if (!isnan(chart->limit))
        printf(", limit %s", limit_text);
    putchar('\n');
}

static bool is_changing(const struct plot *plot)
{
    double least = NAN, most = NAN;
    for (int x = 0; x < plot->columns; x++) {
        least = fmin(least, rows_up_to(plot, plot->values[x]));
        most = fmax(most, rows_up_to(plot, plot->values[x]));
    }
    return most - least > 1.0 / EIGHTHS;
}

void draw_chart(const struct canvas *canvas, const struct chart *chart)
{
    int columns = MAX(canvas->width - LEFT - (int)sizeof " limit", 2 * LEFT);
    g_autofree double *values = g_new0(double, (size_t)columns);
    struct plot plot = {.canvas = canvas, .chart = chart, .columns = columns, .values = values};
    fill_columns(&plot);
    choose_scale(&plot);
    draw_title(&plot);
    if (chart->if_changing && !is_changing(&plot))
        return;
    for (int row = plot.rows - 1; row >= 0; row--)
        draw_row(&plot, row);
    draw_times(&plot);
}
