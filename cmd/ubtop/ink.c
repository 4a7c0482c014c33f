/* Putting text on the screen. */
#include "base/util.h"
#include "ubtop/screen.h"

void prepare_inks(const struct screen *screen)
{
    static const short colours[][3] = {{GOOD, COLOR_GREEN, -1},
                                       {WARNING, COLOR_YELLOW, -1},
                                       {BAD, COLOR_RED, -1},
                                       {BAR, COLOR_CYAN, -1},
                                       {TITLE, COLOR_BLACK, COLOR_CYAN}};
    if (screen->monochrome || start_color() == ERR)
        return;
    use_default_colors();
    for (size_t i = 0; i < COUNT_OF(colours); i++)
        init_pair(colours[i][0], colours[i][1], colours[i][2]);
}

static attr_t attributes_of(const struct screen *screen, enum ink ink)
{
    static const attr_t plain[] = {[DIM] = A_DIM,  [BOLD] = A_BOLD,     [WARNING] = A_BOLD,
                                   [BAD] = A_BOLD, [TITLE] = A_REVERSE, [CHOSEN] = A_REVERSE};
    if (screen->monochrome || ink < GOOD || ink == CHOSEN)
        return plain[ink];
    return (attr_t)COLOR_PAIR((int)ink) | (ink == TITLE ? 0 : plain[ink]);
}

enum ink ink_of_word(const char *word)
{
    static const enum ink inks[] = {[TINT_BOLD] = BOLD,
                                    [TINT_DIM] = DIM,
                                    [TINT_GOOD] = GOOD,
                                    [TINT_WARNING] = WARNING,
                                    [TINT_BAD] = BAD};
    return inks[tint_of_word(word)];
}

int draw(const struct screen *screen, int y, int x, int width, enum ink ink, const char *format,
         ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = printable(raw);
    g_autofree char *text = screen->ascii ? g_str_to_ascii(safe, "C") : g_steal_pointer(&safe);
    int needed = (int)display_width(text);
    int end = x + (width ? abs(width) : needed);
    if (y >= LINES || x >= COLS)
        return end;
    attrset((int)attributes_of(screen, ink));
    mvhline(y, x, ' ' | attributes_of(screen, ink), MIN(end, COLS) - x);
    x = width < 0 ? MAX(x, end - needed) : x;
    for (char *last = strchr(text, '\0'); *text && x + (int)display_width(text) > MIN(end, COLS);)
        *(last = g_utf8_prev_char(last)) = '\0';
    mvaddstr(y, x, text);
    return end;
}

int draw_wrapped(const struct screen *screen, int y, int x, enum ink ink, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int at = x;
    for (char **word = words; *word; word++) {
        if (at > x && at + (int)strlen(*word) > COLS) {
            y++;
            at = x;
        }
        at = draw(screen, y, at, 0, ink, "%s", *word) + 1;
    }
    return y + 1;
}

void draw_bar(const struct screen *screen, int y, int x, int width, float share)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    g_autoptr(GString) bar = g_string_new(NULL);
    for (int left = isnan(share) ? 0 : (int)lroundf(fminf(share, 1) * (float)width * 8); left > 0;
         left -= 8)
        g_string_append(bar, !screen->ascii ? eighths[MIN(left, 8)] : left >= 4 ? "|" : "");
    draw(screen, y, x, width, share > 0.9 ? WARNING : BAR, "%s", bar->str);
}

const char *level_glyph(const struct screen *screen, float share)
{
    static const char *const glyphs[2][8] = {{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
                                             {"_", ",", "-", "=", "+", "*", "%", "#"}};
    return glyphs[screen->ascii][(int)fminf(fmaxf(share, 0) * 8, 7)];
}

struct figure as_rate(double bits_per_second)
{
    struct figure figure;
    struct ubt_text text = UBT_TEXT(figure.text);
    if (isnan(bits_per_second))
        return as_number("%g", NAN);
    ubt_text_rate(&text, bits_per_second);
    return figure;
}

struct figure as_number(const char *format, double number)
{
    struct figure figure = {"-"};
    if (!isnan(number))
        g_ascii_formatd(figure.text, sizeof figure.text, format, number);
    return figure;
}

struct figure as_duration(int64_t ns)
{
    struct figure figure;
    struct ubt_text text = UBT_TEXT(figure.text);
    ubt_text_duration(&text, ns);
    return figure;
}

void scroll_view(struct screen *screen, int lines, int height)
{
    screen->lines = lines;
    screen->cursor = MAX(MIN(screen->cursor, lines - 1), 0);
    screen->top = MAX(
        MIN(MAX(screen->top, screen->cursor - height + 1), MIN(screen->cursor, lines - height)), 0);
}
