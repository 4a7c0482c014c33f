/* Input: a file for ubperf's --baseline. If it is taken, its own results are held to it. */
#include "ubperf/baseline.h"

#include "support/fuzz.h"

static void compare(const char *path, const char *text, unsigned pattern, bool latency)
{
    struct ubt_error error;
    struct settings settings = {.test = {.flows = 1, .latency = latency},
                                .pattern = pattern,
                                .tolerance_percent = 5,
                                .baselines = g_ptr_array_new()};
    /* Two files also give the spread between runs. */
    g_ptr_array_add(settings.baselines, (void *)path);
    g_ptr_array_add(settings.baselines, (void *)path);
    json_object *head = read_baseline(&settings, &error) == 0 ? json_tokener_parse(text) : NULL;
    json_object *items = value_at(head, value_at(head, "pairs") ? "pairs" : "results");
    if (items) {
        json_object_get(items);
        struct comparison comparison = hold_to_baseline(settings.baseline, false, head, items);
        if (comparison.regressed > comparison.compared)
            abort();
        json_object_put(items);
    }
    json_object_put(head);
    free_baseline(settings.baseline);
    g_ptr_array_unref(settings.baselines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = put_file("baseline.json", data, size);
    g_autofree char *text = g_strndup((const char *)data, size);
    if (!text)
        return 0;
    compare(path, text, NO_PATTERN, false);
    compare(path, text, NO_PATTERN, true);
    compare(path, text, PATTERN_PAIRS, false);
    compare(path, text, PATTERN_ALL_REDUCE, false);
    return 0;
}
