#include "ubctl/history_since.h"

#include <ubtools/parse.h>

#include "base/util.h"

#include <glib.h>
#include <stdlib.h>

#define LATEST_SECOND (INT64_MAX / NS_PER_S)

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

/* The first `count` groups, of which one that did not match is empty; NULL for another text. */
static char **match(const char *pattern, int count, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    if (!g_regex_match(regex, text, 0, &found))
        return NULL;
    char **groups = g_new0(char *, (size_t)count + 1);
    for (int i = 0; i < count; i++) {
        char *group = g_match_info_fetch(found, i + 1);
        groups[i] = group ? group : g_strdup("");
    }
    return groups;
}

static int number_of(const char *digits)
{
    return (int)strtol(digits, NULL, 10);
}

/* Unlike a duration elsewhere, it may be spelt out, and be years. */
static bool parse_age(const char *text, int64_t *ns)
{
    static const struct {
        const char *word;
        int seconds;
    } units[] = {{"seconds", 1},       {"secs", 1},         {"minutes", MINUTE}, {"mins", MINUTE},
                 {"hours", HOUR},      {"hrs", HOUR},       {"days", DAY},       {"weeks", 7 * DAY},
                 {"months", 30 * DAY}, {"years", 365 * DAY}};
    g_auto(GStrv) parts = match("^-?([0-9.]+) *([a-z]+)(?: +ago)?$", 2, text);
    double count;
    for (size_t i = 0; parts && i < COUNT_OF(units); i++) {
        if (g_ascii_strncasecmp(parts[1], units[i].word, strlen(parts[1])) == 0 &&
            ubt_parse_real(parts[0], &count)) {
            *ns = (int64_t)(MIN(count * units[i].seconds, (double)LATEST_SECOND) * 1e9);
            return true;
        }
    }
    return ubt_parse_duration(text, ns);
}

static GDateTime *parse_date(const char *text)
{
    g_auto(GStrv) parts = match("^(\\d{4})[-/.]?(\\d\\d?)[-/.]?(\\d\\d?)"
                                "(?:[ T_]+(\\d\\d?):?(\\d\\d)(?::?(\\d\\d)(?:[.,]\\d+)?)?)?"
                                " *(Z|UTC|GMT|[-+]\\d\\d(?::?\\d\\d)?|[A-Z]{3,5})?$",
                                7, text);
    /* 2026-12 is a month, and not the second of January. */
    if (!parts || g_regex_match_simple("^(\\d{4}[-/.]\\d\\d|\\d{6,7})$", text, 0, 0))
        return NULL;
    const char *zone = parts[6];
    bool is_utc = !strcasecmp(zone, "Z") || !strcasecmp(zone, "UTC") || !strcasecmp(zone, "GMT");
    bool is_named = !is_utc && g_ascii_isalpha(*zone);
    g_autofree char *iso =
        g_strdup_printf("%s-%02d-%02dT%02d:%02d:%02d%s%s", parts[0], number_of(parts[1]),
                        number_of(parts[2]), number_of(parts[3]), number_of(parts[4]),
                        number_of(parts[5]), is_utc ? "Z" : "", is_utc || is_named ? "" : zone);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    GDateTime *time = g_date_time_new_from_iso8601(iso, local);
    /* Of the zones' names, which are not unique, only our own is known. */
    if (time && is_named && strcasecmp(zone, g_date_time_get_timezone_abbreviation(time)) != 0)
        g_clear_pointer(&time, g_date_time_unref);
    return time;
}

static GDateTime *parse_recent(const char *text)
{
    g_auto(GStrv) parts =
        match("^(today|yesterday)? *(?:(\\d\\d?):(\\d\\d)(?::(\\d\\d))?)?$", 4, text);
    if (!parts || !*text)
        return NULL;
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autoptr(GDateTime) time = g_date_time_new_local(
        g_date_time_get_year(now), g_date_time_get_month(now), g_date_time_get_day_of_month(now),
        number_of(parts[1]), number_of(parts[2]), number_of(parts[3]));
    if (!time)
        return NULL;
    bool is_yesterday =
        *parts[0] ? !strcasecmp(parts[0], "yesterday") : g_date_time_compare(time, now) > 0;
    return g_date_time_add_days(time, is_yesterday ? -1 : 0);
}

bool parse_past_time(const char *text, int64_t *time_ns)
{
    g_autofree char *bare = g_strstrip(g_utf8_make_valid(text, -1));
    g_autoptr(GDateTime) time = parse_date(bare);
    uint64_t seconds;
    int64_t age_ns;
    if (!time)
        time = parse_recent(bare);
    if (time) {
        *time_ns = CLAMP(g_date_time_to_unix(time), 0, LATEST_SECOND) * NS_PER_S;
    } else if (*bare == '@' && ubt_parse_number(bare + 1, &seconds) && seconds <= LATEST_SECOND) {
        *time_ns = (int64_t)seconds * NS_PER_S;
    } else if (parse_age(bare, &age_ns)) {
        int64_t now_ns = clock_ns(CLOCK_REALTIME);
        *time_ns = MAX(now_ns - age_ns, 0);
    } else {
        return false;
    }
    return true;
}
