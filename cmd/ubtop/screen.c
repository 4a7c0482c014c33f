/* The frame round the views, the keys, and the loop. */
#include "ubtop/screen.h"
#include "common/findings.h"

#include "base/util.h"

#include <poll.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_NS (NS_PER_S / 16)
#define LONGEST_INTERVAL_NS (1024 * NS_PER_S)

enum { ESCAPE = 27, TAB_WIDTH = 12, WHEEL_LINES = 3, ESCAPE_DELAY_MS = 50 };

static const char *const tabs[] = {"Ports", "Heat map", "Events", "Flows"};

static void draw_status(const struct screen *screen)
{
    const struct model *model = screen->model;
    const struct frame *frame = model->frame;
    int64_t age = clock_ns(CLOCK_REALTIME) - frame->fabric->time_ns;
    bool late = !frame->is_last && frame->elapsed_ns < 0 && !screen->wishes.paused &&
                age > 2 * screen->wishes.pace.interval_ns + 2 * NS_PER_S;
    const char *status = ubt_name_of(
        ubt_status_names(), model->failure || late ? UBT_STATUS_UNKNOWN : frame->health->status);
    size_t findings = frame->health->finding_count;
    int x = draw(screen, 0, 0, 0, ink_of_word(status), "%s  ", status);
    if (model->failure || late) {
        g_autofree char *time = format_local(frame->fabric->time_ns, "%T");
        x = draw(screen, 0, x, 0, BAD, "as of %s; %s  ", time,
                 model->failure ? model->failure->error.message : "the source is slow to answer");
    }
    if (screen->wishes.paused)
        x = draw(screen, 0, x, 0, WARNING, "paused  ");
    x = draw(screen, 0, x, 0, PLAIN, "%zu finding%s  ", findings, PLURAL(findings));
    if (count_acknowledged(frame->health))
        x = draw(screen, 0, x, 0, BOLD, "%zu acknowledged  ", count_acknowledged(frame->health));
    x = draw(screen, 0, x, 0, PLAIN, "%zu nodes  %zu links  ", frame->fabric->node_count,
             frame->health->links);
    if (frame->elapsed_ns >= 0)
        x = draw(screen, 0, x, 0, PLAIN, "%s %s, %s a step  ", frame->is_last ? "ended at" : "at",
                 as_duration(frame->elapsed_ns).text, as_duration(frame->step_ns).text);
    else if (!frame->is_last)
        x = draw(screen, 0, x, 0, PLAIN, "every %g s  ",
                 (double)screen->wishes.pace.interval_ns / 1e9);
    draw(screen, 0, x, 0, DIM, "%s%s", frame->fabric->simulated ? "(simulated) " : "",
         screen->source);
}

static void draw_screen(struct screen *screen)
{
    static void (*const views[])(struct screen *) = {draw_ports, draw_map,    draw_events,
                                                     draw_flows, draw_detail, draw_help};
    const struct model *model = screen->model;
    erase();
    screen->chosen = NULL;
    if (model->frame) {
        views[screen->view](screen);
        draw_status(screen);
    } else {
        draw(screen, 0, 0, 0, DIM, "Reading %s ...", screen->source);
    }
    for (int i = 0; i < (int)COUNT_OF(tabs); i++)
        draw(screen, 1, i * TAB_WIDTH, 0, i == (int)screen->view ? CHOSEN : DIM, "%d %s", i + 1,
             tabs[i]);
    if (model->frame && model->frame->fabric->gap_count)
        draw(screen, 1, (int)COUNT_OF(tabs) * TAB_WIDTH, 0, WARNING, "%s",
             model->frame->fabric->gaps->text);
    if (LINES > 2 && (screen->searching || model->search->len))
        draw(screen, LINES - 1, 0, COLS, BOLD, "/%s%s", model->search->str,
             screen->searching ? "_" : "");
    else if (LINES > 2)
        draw(screen, LINES - 1, 0, COLS, DIM,
             "q quit   ? help   Enter %s   / search   s sort   p pause   + - interval",
             screen->view == DETAIL ? "far end   Esc back" : "detail");
    refresh();
}

static void show(struct screen *screen, enum view view)
{
    if (screen->view < DETAIL)
        screen->view_before = screen->view;
    if (view < DETAIL && view != screen->view_before)
        screen->cursor = screen->top = 0;
    if (view != DETAIL)
        *screen->wishes.watched = '\0';
    screen->view = view;
}

static void open_chosen(struct screen *screen)
{
    if (!screen->chosen)
        return;
    struct ubt_text text = UBT_TEXT(screen->wishes.watched);
    ubt_text_port(&text, screen->chosen->port);
    show(screen, DETAIL);
}

static void sort_by(struct screen *screen, enum order order, bool reversed)
{
    screen->model->order = order;
    screen->model->reversed = reversed;
    screen->cursor = 0;
    arrange(screen->model);
}

static void on_search_key(struct screen *screen, int key)
{
    GString *search = screen->model->search;
    if (key == KEY_BACKSPACE || key == 127 || key == '\b') {
        const char *last = g_utf8_find_prev_char(search->str, search->str + search->len);
        g_string_truncate(search, last ? (size_t)(last - search->str) : 0);
    } else if (key == ESCAPE) {
        g_string_truncate(search, 0);
    } else if (key >= ' ' && key <= UCHAR_MAX && search->len < UBT_PORT_TEXT) {
        g_string_append_c(search, (char)key);
    }
    screen->searching = key != ESCAPE && key != '\n' && key != KEY_ENTER;
    sort_by(screen, screen->model->order, screen->model->reversed);
}

static void on_mouse(struct screen *screen)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return;
    int line = screen->top + event.y - BODY_TOP - 1;
    if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED)) {
        screen->cursor += event.bstate & BUTTON4_PRESSED ? -WHEEL_LINES : WHEEL_LINES;
    } else if (!(event.bstate & BUTTON1_PRESSED)) {
        return;
    } else if (event.y == 1 && event.x < (int)COUNT_OF(tabs) * TAB_WIDTH) {
        show(screen, (enum view)(event.x / TAB_WIDTH));
    } else if (event.y == BODY_TOP && screen->view == PORTS && order_at(event.x) != ORDERS) {
        sort_by(screen, order_at(event.x),
                order_at(event.x) == screen->model->order && !screen->model->reversed);
    } else if (event.y > BODY_TOP && line < screen->lines && screen->view <= MAP) {
        screen->cursor = line;
        screen->cell = event.x - MAP_LEFT;
        draw_screen(screen);
        open_chosen(screen);
    }
}

static bool on_movement(struct screen *screen, int key)
{
    int page = MAX(LINES - BODY_TOP - 2, 1);
    const int moves[][3] = {{KEY_UP, -1},
                            {'k', -1},
                            {KEY_DOWN, 1},
                            {'j', 1},
                            {KEY_PPAGE, -page},
                            {KEY_NPAGE, page},
                            {KEY_HOME, -screen->lines},
                            {KEY_END, screen->lines},
                            {KEY_LEFT, 0, -1},
                            {KEY_RIGHT, 0, 1}};
    for (size_t i = 0; i < COUNT_OF(moves) && screen->view < DETAIL; i++) {
        if (moves[i][0] == key) {
            screen->cursor += moves[i][1];
            screen->cell += moves[i][2];
            return true;
        }
    }
    return false;
}

static void on_key(struct screen *screen, int key)
{
    struct pace *pace = &screen->wishes.pace;
    if (key == KEY_RESIZE || on_movement(screen, key >= KEY_MIN || !screen->searching ? key : 0))
        return;
    if (key == KEY_MOUSE)
        on_mouse(screen);
    else if (screen->searching || (key == ESCAPE && screen->view == PORTS))
        on_search_key(screen, key);
    else if (key == ESCAPE || key == KEY_BACKSPACE ||
             (screen->view == HELP && !strchr("1234", key)))
        show(screen, screen->view >= DETAIL ? screen->view_before : PORTS);
    else if (key >= '1' && key <= '4')
        show(screen, (enum view)(key - '1'));
    else if (key == '\t')
        show(screen, (screen->view + 1) % DETAIL);
    else if (key == '\n' || key == KEY_ENTER)
        open_chosen(screen);
    else if (key == '?' || key == 'h' || key == KEY_F(1))
        show(screen, HELP);
    else if (key == 's' || key == 'r')
        sort_by(screen, (screen->model->order + (key == 's')) % ORDERS,
                key == 'r' && !screen->model->reversed);
    else if (key == 'p' || key == ' ')
        screen->wishes.paused ^= true;
    else if (key == '+' || key == '=' || key == '-')
        pace->interval_ns = CLAMP(key == '-' ? pace->interval_ns / 2 : pace->interval_ns * 2,
                                  SHORTEST_INTERVAL_NS, LONGEST_INTERVAL_NS);
    else if (key == '>' || key == '<')
        pace->boost = CLAMP(key == '<' ? pace->boost / 2 : pace->boost * 2, 1e-9, 1e9);
    else if (key == 'a')
        screen->ascii = !screen->ascii || !g_get_charset(NULL);
    else if (key == 'm')
        screen->monochrome = !screen->monochrome || !has_colors();
    else if ((screen->searching = key == '/'))
        show(screen, PORTS);
    if (key == 'm')
        prepare_inks(screen);
}

/* Until the user quits, or the source fails before it has shown anything. */
static void converse(struct screen *screen, struct worker *worker)
{
    struct pollfd polled[] = {{STDIN_FILENO, POLLIN}, {worker->bell, POLLIN}};
    while (!interrupted() && !(polled[0].revents & (POLLHUP | POLLERR | POLLNVAL)) &&
           (screen->model->frame || !screen->model->failure)) {
        draw_screen(screen);
        poll(polled, COUNT_OF(polled), 2000);
        for (int key; (key = getch()) != ERR; draw_screen(screen)) {
            if ((key == 'q' || key == 'Q' || key == KEY_F(10)) && !screen->searching)
                return;
            on_key(screen, key);
        }
        tell_worker(worker, &screen->wishes);
        screen->news = take_news(worker);
        if (screen->news.frame)
            absorb(screen->model, screen->news.frame);
    }
}

int run_screen(struct screen *screen, struct sampler *sampler, bool *stuck)
{
    static struct worker worker; /* outlives this call if it is stuck */
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal) {
        complain("this terminal (TERM) cannot show a screen; --batch prints plain text");
        return EXIT_TROUBLE;
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    mouseinterval(0);
    screen->monochrome |= !has_colors();
    prepare_inks(screen);
    bool started = start_worker(&worker, sampler, &screen->wishes);
    if (started)
        converse(screen, &worker);
    endwin();
    delscreen(terminal);
    *stuck = started && !stop_worker(&worker);
    if (!started) {
        complain("a thread could not be started");
        return EXIT_TROUBLE;
    }
    const struct model *seen = screen->model;
    if (!seen->frame)
        return seen->failure ? fail_with(&seen->failure->error) : EXIT_FINE;
    return complain_of_permission(seen->frame->fabric) ? EXIT_TROUBLE : EXIT_FINE;
}
