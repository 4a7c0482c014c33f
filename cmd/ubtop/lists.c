/* The event log, a capture's flows, and the help. */
#include "base/util.h"
#include "ubtop/screen.h"

/* Whether all are of today, and so need no date. */
static bool is_of_today(const GQueue *events)
{
    int64_t oldest_ns = clock_ns(CLOCK_REALTIME);
    g_autofree char *today = format_local(oldest_ns, "%F");
    for (const GList *link = events->head; link; link = link->next)
        oldest_ns = MIN(oldest_ns, ((const struct event *)link->data)->time_ns);
    g_autofree char *first_day = format_local(oldest_ns, "%F");
    return strcmp(first_day, today) == 0;
}

void draw_events(struct screen *screen)
{
    GQueue *events = &screen->model->events;
    screen->top = screen->cursor;
    scroll_view(screen, (int)events->length, 1);
    const char *format = is_of_today(events) ? "%T" : "%F %T";
    g_autofree char *sample = format_local(0, format);
    int left = (int)strlen(sample) + 2;
    draw(screen, BODY_TOP, 0, COLS, TITLE, "%-*sSEVERITY  EVENT, newest first", left, "TIME");
    int y = BODY_TOP + 1;
    for (const GList *link = g_queue_peek_nth_link(events, (unsigned)screen->top);
         link && y < LINES - 1; link = link->next) {
        const struct event *event = link->data;
        g_autofree char *time = format_local(event->time_ns, format);
        draw(screen, y, 0, 0, DIM, "%s", time);
        draw(screen, y, left, 0, ink_of_word(event->severity), "%s", event->severity);
        y = draw_wrapped(screen, y, left + 10, PLAIN, event->text);
    }
    if (!events->length)
        draw(screen, y, 0, 0, DIM, "Nothing has happened yet.");
}

void draw_flows(struct screen *screen)
{
    json_object *flows = screen->model->frame->flows;
    int height = LINES - BODY_TOP - 2;
    scroll_view(screen, (int)length_of(flows), height);
    draw(screen, BODY_TOP, 0, COLS, TITLE, " ");
    int x = 0;
    for (const struct column *column = flow_columns; column->key; column++) {
        int width = column == flow_columns ? MAX(COLS - 60, 20) : -9;
        for (int line = 0; line < MIN(height, screen->lines - screen->top); line++) {
            g_autofree char *cell = format_cell(
                json_object_array_get_idx(flows, (size_t)screen->top + (size_t)line), column);
            draw(screen, BODY_TOP + 1 + line, x, width,
                 !x && screen->top + line == screen->cursor ? CHOSEN : PLAIN, "%s", cell);
        }
        x = draw(screen, BODY_TOP, x, width, TITLE, "%s", column->title) + 1;
    }
    if (!flows)
        draw(screen, BODY_TOP + 1, 0, 0, DIM, "Only a capture has flows: ubtop -S FILE");
}

void draw_help(struct screen *screen)
{
    static const char *const keys[][2] = {
        {"1 2 3 4, Tab", "ports, heat map, events, a capture's flows"},
        {"arrows, j k", "move; also PgUp, PgDn, Home, End and the mouse wheel"},
        {"Enter, click", "a port's detail; from there, its far end"},
        {"Esc", "back; or end the search"},
        {"/", "search ports by name or host list"},
        {"s, r", "sort by the next column, or click its title; reverse"},
        {"p, Space", "pause"},
        {"+ -", "a longer or shorter interval"},
        {"> <", "replay a capture faster or slower"},
        {"m, a", "monochrome, ASCII"},
        {"?, h", "this help"},
        {"q", "quit"},
    };
    draw(screen, BODY_TOP, 0, COLS, TITLE, "KEYS");
    for (int i = 0; i < (int)G_N_ELEMENTS(keys); i++)
        draw(screen, BODY_TOP + 1 + i,
             draw(screen, BODY_TOP + 1 + i, 0, 15, BOLD, "%s", keys[i][0]), 0, PLAIN, "%s",
             keys[i][1]);
    draw_wrapped(screen, BODY_TOP + 2 + (int)G_N_ELEMENTS(keys), 0, DIM,
                 "BER is before FEC, and ERR/S counts CRC errors or retries. Health here is that "
                 "of the links; 'ubtools health' also checks routes, identities and cabling.");
}
