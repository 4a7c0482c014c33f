/* Plots over time, as inline SVG. */
#ifndef UBDUMP_PLOT_H
#define UBDUMP_PLOT_H

#include <stdint.h>
#include <stdio.h>

enum plot_unit { PLOT_COUNT, PLOT_RATE, PLOT_TIME };

struct plot {
    FILE *file;
    int64_t start_ns, end_ns;
    double low, high;
    enum plot_unit unit;
    double height;
};

/* Draws the axes. Between this and plot_end(), write SVG elements placed by plot_x() and plot_y().
 */
void plot_begin(struct plot *plot, const char *caption);
double plot_x(const struct plot *plot, int64_t ns);
double plot_y(const struct plot *plot, double value);
void plot_end(const struct plot *plot);

#endif
