/* One quantity over time, drawn with characters. */
#ifndef UBCTL_HISTORY_CHART_H
#define UBCTL_HISTORY_CHART_H

#include "common/terminal.h"

#include <stdint.h>

enum chart_scale {
    CHART_RATE,  /* logarithmic; a column shows its highest value, and a limit is a most */
    CHART_LIGHT, /* in dB; a column shows its lowest value, and a limit is a least */
    CHART_PERCENT,
    CHART_FLAG, /* 0 or 1 */
};

/* A value that holds for a stretch of time. */
struct chart_point {
    int64_t from_ns, to_ns;
    double value;
};

/* What the charts of one page share. */
struct canvas {
    int64_t from_ns, to_ns;
    int width; /* of a whole line */
    bool ascii, colour;
};

struct chart {
    const char *title;
    enum chart_scale scale;
    double limit;     /* NAN if there is none */
    bool if_changing; /* a flat line is left out, and the title says it all */
    GArray *points;   /* of struct chart_point, oldest first; a value may be NAN */
};

/* NAN if it has no value. */
double worst_in(const struct chart *chart);
/* One line of the canvas's width, for a rate. Its height spans the five decades below the limit. */
char *sketch_chart(const struct canvas *canvas, const struct chart *chart);
/* To stdout: the title, the plot with its limit, and the times below it. */
void draw_chart(const struct canvas *canvas, const struct chart *chart);

#endif
