#include "ubdump/plot.h"

#include <ubtools/text.h>

#include <glib.h>
#include <math.h>

enum { WIDTH = 1000, LEFT = 76, RIGHT = 30, TOP = 10, BOTTOM = 24 };

/* 1, 2 or 5 times a power of ten, and at least 1. */
static double round_step(double span, double steps)
{
    double rough = MAX(span / steps, 1);
    double power = pow(10, floor(log10(rough)));
    return power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
}

double plot_x(const struct plot *plot, int64_t ns)
{
    double share = (double)(ns - plot->start_ns) / (double)(plot->end_ns - plot->start_ns);
    return LEFT + CLAMP(share, 0, 1) * (WIDTH - LEFT - RIGHT);
}

double plot_y(const struct plot *plot, double value)
{
    return TOP + (plot->high - value) / (plot->high - plot->low) * (plot->height - TOP - BOTTOM);
}

static void print_label(const struct plot *plot, double x, double y, const char *anchor,
                        enum plot_unit unit, double value)
{
    char buffer[32];
    struct ubt_text text = UBT_TEXT(buffer);
    if (unit == PLOT_COUNT || value == 0)
        ubt_text_printf(&text, "%.0f", value + 0.0);
    else if (unit == PLOT_RATE)
        ubt_text_rate(&text, value);
    else
        ubt_text_duration(&text, (int64_t)MIN(value, 9e18));
    fprintf(plot->file, "<text x='%.0f' y='%.0f' text-anchor='%s'>%s</text>", x, y, anchor, buffer);
}

void plot_begin(struct plot *plot, const char *caption)
{
    g_autofree char *escaped = g_markup_escape_text(caption, -1);
    plot->end_ns = MAX(plot->end_ns, plot->start_ns + 1);
    double step = round_step(plot->high - plot->low, plot->height / 45);
    plot->low = floor(plot->low / step) * step;
    plot->high = MAX(ceil(plot->high / step) * step, plot->low + step);
    fprintf(
        plot->file,
        "<figure><figcaption>%s</figcaption><svg viewBox='0 0 %d %.0f' role=img aria-label='%s'>\n",
        escaped, WIDTH, plot->height, escaped);
    for (int i = 0; plot->low + i * step <= plot->high; i++) {
        double y = plot_y(plot, plot->low + i * step);
        fprintf(plot->file, "<path class=grid d='M%d %.0fH%d'/>", LEFT, y, WIDTH - RIGHT);
        print_label(plot, LEFT - 8, y + 4, "end", plot->unit, plot->low + i * step);
    }
    int64_t tick = (int64_t)round_step((double)(plot->end_ns - plot->start_ns), 8);
    for (int64_t ns = plot->start_ns + -plot->start_ns % tick; ns <= plot->end_ns; ns += tick)
        if (ns >= plot->start_ns)
            print_label(plot, plot_x(plot, ns), plot->height - 6, "middle", PLOT_TIME, (double)ns);
}

void plot_end(const struct plot *plot)
{
    fputs("</svg></figure>\n", plot->file);
}
