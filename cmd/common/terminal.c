#include "common/terminal.h"

#include "common/screen.h"

#include "common/cli.h"

#include <signal.h>
#include <unistd.h>

enum { LINE_WIDTH = 100, BAR_WIDTH = 30, FIRST_BAR_US = 500000, BAR_STEP_US = 100000 };

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = printable(message);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, safe);
}

const char *option_for(enum ubt_remedy remedy)
{
    switch (remedy) {
    case UBT_REMEDY_SOFTWARE_FABRIC:
        return ". To try a software fabric, give -S soft:ubmesh:rack";
    case UBT_REMEDY_NS3_DIALECT:
        return "; give --dialect ns3";
    case UBT_REMEDY_OTHER_NODE:
        return "; --from picks another";
    case UBT_REMEDY_OTHER_SOCKET:
        return "; stop that soft-ub, or give another --socket";
    case UBT_REMEDY_LIST_FIELDS:
        return "; --list-fields shows them all";
    case UBT_REMEDY_COLUMNS:
        return "; say which is which, as in --columns node=A,port=B,peer=C,peer-port=D or "
               "--columns guid=A,name=B";
    case UBT_NO_REMEDY:
        break;
    }
    return "";
}

int fail_with(const struct ubt_error *error)
{
    complain("%s%s", error->message, option_for(error->remedy));
    return EXIT_TROUBLE;
}

int finish_stdout(int status, int on_failure)
{
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("standard output: %s", errno ? g_strerror(errno) : "could not be written");
    return on_failure;
}

char *printable(const char *text)
{
    GString *safe = g_string_new(NULL);
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(character)) {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (g_unichar_isprint(character))
            g_string_append_unichar(safe, character);
        else
            g_string_append_printf(safe, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
        text = g_utf8_next_char(text);
    }
    return g_string_free(safe, false);
}

static size_t width_between(const char *text, const char *end)
{
    size_t width = 0;
    for (; text < end; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

size_t display_width(const char *text)
{
    return width_between(text, text + strlen(text));
}

void print_wrapped(FILE *file, const char *text, size_t indent)
{
    size_t column = indent;
    while (*text) {
        size_t length = strcspn(text, " ");
        size_t width = width_between(text, text + length);
        if (column > indent && column + 1 + width > LINE_WIDTH) {
            fprintf(file, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            fputc(' ', file);
            column++;
        }
        fwrite(text, 1, length, file);
        column += width;
        text += length + strspn(text + length, " ");
    }
    fputc('\n', file);
}

bool wants_colour(FILE *file)
{
    const char *no_colour = getenv("NO_COLOR");
    return terminal_columns(file) && !(no_colour && *no_colour) &&
           g_strcmp0(getenv("TERM"), "dumb");
}

const char *tint_code(enum tint tint)
{
    static const char *const codes[] = {
        [TINT_NONE] = "\033[0m",  [TINT_BOLD] = "\033[1m",     [TINT_DIM] = "\033[2m",
        [TINT_GOOD] = "\033[32m", [TINT_WARNING] = "\033[33m", [TINT_BAD] = "\033[1;31m",
    };
    return codes[tint];
}

void progress_show(struct progress *progress, double fraction)
{
    int64_t now = g_get_monotonic_time();
    if (!progress->next_us)
        progress->next_us = terminal_columns(stderr) ? now + FIRST_BAR_US : INT64_MAX;
    if (now < progress->next_us || fraction < 0)
        return;
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '#', (size_t)(MIN(fraction, 1) * BAR_WIDTH));
    fprintf(stderr, "\r%s [%-*s] %3.0f%%", progress->label, BAR_WIDTH, bar, 100 * fraction);
    progress->next_us = now + BAR_STEP_US;
    progress->shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

static _Atomic bool interrupt_seen; /* any thread may ask */

static void on_interrupt(int number)
{
    (void)number;
    interrupt_seen = true;
}

void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    interrupt_seen = false;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool interrupted(void)
{
    return interrupt_seen;
}
