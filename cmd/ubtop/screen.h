/* The interactive screen. */
#ifndef UBTOP_SCREEN_H
#define UBTOP_SCREEN_H

#include "ubtop/model.h"
#include "ubtop/worker.h"

#define NCURSES_NOMACROS
#include <curses.h>

enum view { PORTS, MAP, EVENTS, FLOWS, DETAIL, HELP };
enum ink { PLAIN, DIM, BOLD, GOOD, WARNING, BAD, BAR, TITLE, CHOSEN };
enum { BODY_TOP = 2 };

struct screen {
    struct model *model;
    const char *source;
    struct wishes wishes;
    struct news news;
    bool ascii, monochrome;
    enum view view, view_before;
    bool searching;
    int cursor, top;          /* a line of the view, and the first that shows */
    int cell;                 /* in a line of the map */
    int lines;                /* that the view has */
    const struct row *chosen; /* under the cursor, as last drawn */
};

/* Returns an exit status. Sets `stuck` if the sampler is still in use. */
int run_screen(struct screen *screen, struct sampler *sampler, bool *stuck);

/* ink.c. Whatever falls outside the terminal is left out. */
void prepare_inks(const struct screen *screen);
enum ink ink_of_word(const char *word);
/* In `width` columns, to the right if that is negative, or as it comes if it is 0. Returns the next
 * column. */
int draw(const struct screen *screen, int y, int x, int width, enum ink ink, const char *format,
         ...) G_GNUC_PRINTF(6, 7);
/* Returns the next line. */
int draw_wrapped(const struct screen *screen, int y, int x, enum ink ink, const char *text);
void draw_bar(const struct screen *screen, int y, int x, int width, float share);
/* A cell that is filled from below. */
const char *level_glyph(const struct screen *screen, float share);
struct figure {
    char text[32];
};
/* Each gives "-" for NAN. */
struct figure as_rate(double bits_per_second);
struct figure as_number(const char *format, double number);
struct figure as_duration(int64_t ns);
/* Sets how many lines the view has, and scrolls the cursor into the `height` that shows. */
void scroll_view(struct screen *screen, int lines, int height);

void draw_ports(struct screen *screen);
/* The order of the table's column at `x`, or ORDERS. */
enum order order_at(int x);
void draw_map(struct screen *screen);
enum { MAP_LEFT = 13 };
void draw_detail(struct screen *screen);
void draw_events(struct screen *screen);
void draw_flows(struct screen *screen);
void draw_help(struct screen *screen);

#endif
