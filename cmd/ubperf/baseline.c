#include "ubperf/baseline.h"

#include <ubtools/parse.h>
#include <ubtools/variation.h>

#include "base/util.h"
#include "ubperf/pattern.h"

enum { LARGEST_FILE = 128 << 20 };

/* Runs differ by this much although each is steady. In software, where threads land decides much.
 */
#define USUAL_TOLERANCE_PERCENT 5
#define SOFTWARE_TOLERANCE_PERCENT 20

/* What the files have for one size, or for one pair and size. */
struct figure {
    size_t runs;
    double sum, sum_of_squares;
    double spread; /* the largest within a run, or NAN */
};

struct baseline {
    const struct settings *settings;
    GPtrArray *kinds;    /* of describe_kind(), one for each file */
    GHashTable *figures; /* by name_of_item() */
};

static bool is_number(json_object *value)
{
    return json_object_is_type(value, json_type_int) ||
           json_object_is_type(value, json_type_double);
}

static double number_at(json_object *object, const char *path)
{
    json_object *value = value_at(object, path);
    return is_number(value) ? json_object_get_double(value) : NAN;
}

void put_relative_spread(json_object *result, double spread)
{
    put_real(result, "spread_percent", round(1e4 * spread) / 100);
}

/* The figure by which the test is judged. */
static const char *key_of_figure(const struct settings *settings)
{
    if (is_collective(settings->pattern))
        return "bus_bits_per_second";
    return settings->test.latency ? "rtt_ns.p50" : "bits_per_second";
}

/*
 * Version 0.1.0 gave no spread. With a fixed number of operations open, their round trips vary as
 * the rate does, so those stand in for it once the run is long beside the queue.
 */
static double spread_of(json_object *item)
{
    if (json_object_object_get_ex(item, "spread_percent", NULL))
        return fabs(number_at(item, "spread_percent")) / 100;
    if (number_at(item, "operations") < UBT_MOST_SLICES * number_at(item, "depth"))
        return NAN;
    return ubt_percentile_spread(number_at(item, "rtt_ns.p50"), number_at(item, "rtt_ns.p90"));
}

/* Such as "65536 bytes" or "65536 bytes from a to b". The caller frees it. */
static char *name_of_item(json_object *item, json_object *pair)
{
    const char *from = get_text(pair, "from"), *target = get_text(pair, "target");
    if (from && target)
        return g_strdup_printf("%.0f bytes from %s to %s", number_at(item, "size"), from, target);
    return g_strdup_printf("%.0f bytes", number_at(item, "size"));
}

struct named_item {
    char *name;
    json_object *item;
};

static void clear_named_item(void *named)
{
    g_free(((struct named_item *)named)->name);
}

/* Of struct named_item. A pair has one size at its top, and that and all others in "results". */
static GArray *name_items(json_object *items)
{
    GArray *all = g_array_new(false, false, sizeof(struct named_item));
    g_array_set_clear_func(all, clear_named_item);
    for (size_t i = 0; i < length_of(items); i++) {
        json_object *item = json_object_array_get_idx(items, i);
        json_object *results = value_at(item, "results");
        struct named_item named = {.name = name_of_item(item, item), .item = item};
        g_array_append_val(all, named);
        for (size_t k = 0; k < length_of(results); k++) {
            json_object *result = json_object_array_get_idx(results, k);
            if (number_at(result, "size") == number_at(item, "size"))
                continue;
            named = (struct named_item){.name = name_of_item(result, item), .item = result};
            g_array_append_val(all, named);
        }
    }
    return all;
}

static void copy_member(json_object *to, json_object *from, const char *key)
{
    put(to, key, json_object_get(value_at(from, key)));
}

/* What must be the same for two runs to be compared. The hosts need not be, nor the tuning. */
static json_object *describe_kind(json_object *head, json_object *items)
{
    static const char *const keys[] = {"op",        "latency",   "both_directions", "flows",
                                       "transport", "simulated", "rank_count"};
    const char *pattern = get_text(head, "pattern"), *device = get_text(head, "device");
    json_object *kind = json_object_new_object();
    put_text(kind, "pattern", pattern ? pattern : "none");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        copy_member(kind, head, keys[i]);
    if (g_strcmp0(device, "model") == 0)
        put_text(kind, "device", device);
    else if (device)
        put_text(kind, "device", strcmp(device, "UBoE") == 0 ? device : "not UBoE");
    if (length_of(items))
        put_bool(kind, "load",
                 value_at(json_object_array_get_idx(items, 0), "load_bits_per_second"));
    return kind;
}

/* What either leaves out is not compared. */
static int check_kinds(const struct baseline *baseline, json_object *kind, struct ubt_error *error)
{
    for (unsigned i = 0; i < baseline->kinds->len; i++) {
        json_object_object_foreach(kind, key, now)
        {
            json_object *then = value_at(baseline->kinds->pdata[i], key);
            if (now && then && !json_object_equal(now, then))
                return ubt_fail(error, UBT_ERR_INVALID,
                                "the baseline %s is of another kind of test: its \"%s\" is %.40s, "
                                "and this one's is %s",
                                (const char *)baseline->settings->baselines->pdata[i], key,
                                json_object_get_string(then), json_object_get_string(now));
        }
    }
    return 0;
}

static int check_settings(const struct baseline *baseline, struct ubt_error *error)
{
    const struct settings *settings = baseline->settings;
    json_object *head = json_object_new_object();
    if (settings->pattern)
        put_text(head, "pattern", ubt_name_of(pattern_names(), settings->pattern));
    put_text(head, "op", ubt_name_of(op_names(), settings->test.op));
    put_bool(head, "latency", settings->test.latency);
    put_bool(head, "both_directions", settings->test.both_directions);
    put_count(head, "flows", settings->test.flows);
    json_object *kind = describe_kind(head, NULL);
    int status = check_kinds(baseline, kind, error);
    json_object_put(kind);
    json_object_put(head);
    return status;
}

/* A test that failed then has no figure to hold this one to. */
static bool add_figure(struct baseline *baseline, const char *name, json_object *item)
{
    double value = number_at(item, key_of_figure(baseline->settings));
    if (!isfinite(value) || value <= 0 || isnan(number_at(item, "size")))
        return false;
    struct figure *figure = g_hash_table_lookup(baseline->figures, name);
    if (!figure) {
        figure = g_new(struct figure, 1);
        *figure = (struct figure){.spread = NAN};
        g_hash_table_insert(baseline->figures, g_strdup(name), figure);
    }
    figure->runs++;
    figure->sum += value;
    figure->sum_of_squares += value * value;
    figure->spread = fmax(figure->spread, spread_of(item));
    return true;
}

static json_object *parse_file(const char *path, struct ubt_error *error)
{
    g_autofree char *text = ubt_read_text(path, LARGEST_FILE, error);
    if (!text)
        return NULL;
    json_tokener *tokener = json_tokener_new();
    json_object *document = json_tokener_parse_ex(tokener, text, (int)strlen(text));
    const char *rest = text + json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (json_object_is_type(document, json_type_object) && !rest[strspn(rest, " \t\r\n")])
        return document;
    json_object_put(document);
    ubt_fail(error, UBT_ERR_INVALID,
             "the baseline %s is not one whole JSON document, as 'ubperf --json' writes it", path);
    return NULL;
}

static int take_document(struct baseline *baseline, json_object *document, const char *path,
                         struct ubt_error *error)
{
    json_object *items = value_at(document, value_at(document, "pairs") ? "pairs" : "results");
    if (number_at(document, "schema") != JSON_SCHEMA || !items ||
        (!get_text(document, "op") && !get_text(document, "pattern")))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "the baseline %s is not the result of a test that ubperf has run", path);
    g_ptr_array_add(baseline->kinds, describe_kind(document, items));
    if (check_settings(baseline, error) < 0)
        return -1;
    size_t figures = 0;
    g_autoptr(GArray) all = name_items(items);
    for (unsigned i = 0; i < all->len; i++) {
        struct named_item named = g_array_index(all, struct named_item, i);
        figures += add_figure(baseline, named.name, named.item);
    }
    return figures ? 0 : ubt_fail(error, UBT_ERR_INVALID, "the baseline %s has no results", path);
}

static void free_kind(void *kind)
{
    json_object_put(kind);
}

int read_baseline(struct settings *settings, struct ubt_error *error)
{
    if (!settings->baselines->len)
        return 0;
    struct baseline *baseline = g_new(struct baseline, 1);
    *baseline = (struct baseline){
        .settings = settings,
        .kinds = g_ptr_array_new_with_free_func(free_kind),
        .figures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    int status = 0;
    for (unsigned i = 0; i < settings->baselines->len && status == 0; i++) {
        const char *path = settings->baselines->pdata[i];
        json_object *document = parse_file(path, error);
        status = document ? take_document(baseline, document, path, error) : -1;
        json_object_put(document);
    }
    if (status == 0)
        settings->baseline = baseline;
    else
        free_baseline(baseline);
    return status;
}

void free_baseline(struct baseline *baseline)
{
    if (!baseline)
        return;
    g_ptr_array_unref(baseline->kinds);
    g_hash_table_unref(baseline->figures);
    g_free(baseline);
}

static double mean_of(const struct figure *figure)
{
    return figure->sum / (double)figure->runs;
}

/* With several runs, how they differ from each other counts too. */
static double spread_of_figure(const struct figure *figure)
{
    if (figure->runs == 1)
        return figure->spread;
    double squares = fmax(figure->sum_of_squares - figure->sum * mean_of(figure), 0);
    return fmax(figure->spread, sqrt(squares / (double)(figure->runs - 1)) / mean_of(figure));
}

static double tolerance_percent(const struct settings *settings)
{
    if (!isnan(settings->tolerance_percent))
        return settings->tolerance_percent;
    bool is_software = ubt_datapath_of(source_name(&settings->ends.source)) == UBT_DATAPATH_UDP;
    return is_software ? SOFTWARE_TOLERANCE_PERCENT : USUAL_TOLERANCE_PERCENT;
}

/* Returns the factor by which the item is worse if that is a regression, and else 0. */
static double hold_item(const struct settings *settings, const struct figure *figure,
                        json_object *item)
{
    bool is_time = settings->test.latency;
    double then = mean_of(figure), now = number_at(item, key_of_figure(settings));
    double tolerance = tolerance_percent(settings) / 100;
    double allowed = ubt_allowed_factor(spread_of_figure(figure), spread_of(item),
                                        is_time ? 1 + tolerance : 1 / (1 - tolerance));
    /* What is unknown does not pass. */
    double worse = INFINITY;
    if (now > 0)
        worse = is_time ? now / then : then / now;

    json_object *object = put_object(item, "baseline");
    put_real(object, is_time ? "rtt_ns" : key_of_figure(settings), round(then));
    put_real(object, "change_percent", round(1e3 * (now / then - 1)) / 10 + 0.0);
    put_real(object, "allowed_percent", round(1e3 * ((is_time ? allowed : 1 / allowed) - 1)) / 10);
    put_bool(object, "regressed", worse > allowed);
    return worse > allowed ? worse : 0;
}

static void describe_regression(const struct settings *settings, const char *name,
                                json_object *item, struct comparison *comparison)
{
    const char *key = key_of_figure(settings);
    g_autofree char *now = format_cell(item, &(struct column){key});
    g_autofree char *then = format_cell(value_at(item, "baseline"),
                                        &(struct column){settings->test.latency ? "rtt_ns" : key});
    snprintf(comparison->worst, sizeof comparison->worst, "%s gave %s, and now %s", name, then,
             number_at(item, key) > 0 ? now : "nothing");
}

struct comparison hold_to_baseline(const struct baseline *baseline, bool simulated,
                                   json_object *head, json_object *items)
{
    struct comparison comparison = {.is_wanted = baseline != NULL};
    if (!baseline)
        return comparison;
    json_object *kind = describe_kind(head, items);
    put_bool(kind, "simulated", simulated);
    bool is_alike = check_kinds(baseline, kind, &comparison.error) == 0;
    json_object_put(kind);

    double worst = 0;
    g_autoptr(GArray) all = name_items(items);
    for (unsigned i = 0; is_alike && i < all->len; i++) {
        json_object *item = g_array_index(all, struct named_item, i).item;
        const char *name = g_array_index(all, struct named_item, i).name;
        const struct figure *figure = g_hash_table_lookup(baseline->figures, name);
        if (!figure) {
            comparison.unmatched++;
            continue;
        }
        double worse = hold_item(baseline->settings, figure, item);
        comparison.compared++;
        comparison.regressed += worse > 0;
        if (worse > 0 && json_object_is_type(value_at(item, "missed"), json_type_array))
            append(value_at(item, "missed"), json_object_new_string("baseline"));
        if (worse > worst)
            describe_regression(baseline->settings, name, item, &comparison);
        worst = fmax(worst, worse);
    }
    if (comparison.unmatched && !comparison.compared)
        ubt_fail(&comparison.error, UBT_ERR_INVALID, "the baseline has none of this run's %s",
                 get_text(json_object_array_get_idx(items, 0), "from") ? "pairs at this size"
                                                                       : "sizes");
    json_object *summary = put_object(head, "baseline");
    put_count(summary, "compared", comparison.compared);
    put_count(summary, "regressed", comparison.regressed);
    put_count(summary, "unmatched", comparison.unmatched);
    put_foreign_text(summary, "failure", comparison.error.code ? comparison.error.message : NULL);
    return comparison;
}

int judge_comparison(struct output *out, const struct comparison *comparison, bool is_complete)
{
    if (!comparison->is_wanted)
        return EXIT_FINE;
    if (comparison->error.code)
        return fail_with(&comparison->error);
    if (comparison->unmatched)
        complain("the baseline lacks %zu of %zu results, which are not judged",
                 comparison->unmatched, comparison->unmatched + comparison->compared);
    if (comparison->regressed) {
        complain("%zu of %zu results regressed beyond the runs' spread: %s", comparison->regressed,
                 comparison->compared, comparison->worst);
        return EXIT_AT_FAULT;
    }
    if (is_complete && comparison->compared)
        output_remark(out, "No regression from the baseline, in %zu result%s.",
                      comparison->compared, PLURAL(comparison->compared));
    return EXIT_FINE;
}
