/* Reading what ubping and ubperf print as JSON after a test between many hosts. */
#include "base/array.h"
#include "base/files.h"
#include "base/json_stream.h"
#include "health/accepting.h"

enum { LARGEST_TEST = 1 << 30, MOST_SUSPECTS = 100000, LONGEST_TEXT = 2000 };

struct reader {
    struct json_stream stream;
    struct ubt_cluster_test *test;
    json_object *head; /* the members that are no long lists */
    bool has_pairs;
};

static void run_out(struct reader *reader)
{
    ubt_fail_memory(reader->stream.error);
    reader->stream.failed = true;
}

static char *copy_text(struct reader *reader, const char *text)
{
    size_t length = text ? strnlen(text, LONGEST_TEXT) : 0;
    while (length == LONGEST_TEXT || (length && (text[length] & 0xc0) == 0x80))
        length--; /* to the start of a character */
    char *copy = strndup(text ? text : "", length);
    if (copy)
        mend_text(copy);
    else
        run_out(reader);
    return copy;
}

static json_object *member(const json_object *object, const char *key)
{
    return json_object_is_type(object, json_type_object) ? json_object_object_get(object, key)
                                                         : NULL;
}

static const char *text_at(const json_object *object, const char *key)
{
    return member(object, key) ? get_text(object, key) : NULL;
}

/* True counts as 1. */
static uint64_t count_at(const json_object *object, const char *key)
{
    return json_object_get_uint64(member(object, key));
}

static bool has_wrong_data(const json_object *result)
{
    /* An echo that comes twice harms nobody, and a message that does is wrong. */
    bool is_echo = member(result, "method");
    return count_at(result, "corrupted") || count_at(result, "wrong") || count_at(result, "lost") ||
           (!is_echo && count_at(result, "duplicates"));
}

/* A pair has its sizes under "results", and its attempt alone under "retry". */
static void take_result(struct reader *reader, const json_object *result)
{
    const json_object *sizes = member(result, "results");
    const json_object *retry = member(result, "retry");
    bool has_failed = text_at(retry ? retry : result, "failure") || has_wrong_data(result) ||
                      has_wrong_data(retry);
    bool is_bad = count_at(result, "bad") || length_of(member(result, "missed"));
    for (size_t i = 0; i < length_of(sizes); i++) {
        has_failed |= has_wrong_data(json_object_array_get_idx(sizes, i));
        is_bad |= length_of(member(json_object_array_get_idx(sizes, i), "missed")) > 0;
    }
    is_bad |= count_at(retry, "received") < count_at(retry, "sent");
    reader->test->results++;
    reader->test->failures += has_failed;
    reader->test->bad_results += is_bad && !has_failed;
}

static void take_names(struct reader *reader, struct ubt_texts *names, const json_object *array)
{
    for (size_t i = 0; i < length_of(array) && !reader->stream.failed; i++) {
        char **slot = PUSH(names->items, names->count);
        if (slot)
            *slot = copy_text(reader, json_object_get_string(json_object_array_get_idx(array, i)));
        else
            run_out(reader);
    }
}

static void take_suspects(struct reader *reader, const json_object *array)
{
    struct ubt_cluster_test *test = reader->test;
    for (size_t i = 0; i < length_of(array) && !reader->stream.failed; i++) {
        const json_object *item = json_object_array_get_idx(array, i);
        struct ubt_test_suspect *suspect = PUSH(test->suspects, test->suspect_count);
        if (!suspect) {
            run_out(reader);
            return;
        }
        suspect->title = copy_text(reader, text_at(item, "title"));
        suspect->evidence = copy_text(reader, text_at(item, "evidence"));
        take_names(reader, &suspect->nodes, member(item, "nodes"));
        take_names(reader, &suspect->ports, member(item, "ports"));
    }
}

static void read_members(struct reader *reader)
{
    for (const char *key; (key = json_next_key(&reader->stream));) {
        bool is_pairs = strcmp(key, "pairs") == 0;
        if (is_pairs || strcmp(key, "results") == 0) {
            reader->has_pairs |= is_pairs;
            for (json_object *item; json_next_item(&reader->stream, &item);)
                take_result(reader, item);
        } else {
            json_object *value = json_object_get(json_take_value(&reader->stream));
            json_object_object_add(reader->head, key, value);
        }
    }
}

static const char *why_incomplete(const struct reader *reader)
{
    const json_object *complete = member(reader->head, "complete");
    if (text_at(reader->head, "ended"))
        return text_at(reader->head, "ended");
    if (complete && !json_object_get_boolean(complete))
        return "it ended early";
    if (!reader->test->results)
        return "it has no results";
    if (text_at(member(reader->head, "baseline"), "failure"))
        return "it could not be compared with its baseline";
    return NULL;
}

static void take_head(struct reader *reader)
{
    struct ubt_cluster_test *test = reader->test;
    const json_object *head = reader->head;
    const char *pattern = text_at(head, "pattern");
    test->pattern = copy_text(reader, pattern ? pattern : "ping");
    test->simulated = count_at(head, "simulated");
    test->hosts = MAX(count_at(head, "endpoints"), count_at(head, "rank_count"));
    test->untested_pairs = count_at(head, "untested_pairs");
    uint64_t all_pairs = test->hosts * (test->hosts - 1) / 2;
    if (pattern && strcmp(pattern, "pairs") == 0 && test->results < all_pairs)
        test->untested_pairs = all_pairs - test->results;
    test->bad_results = MAX(test->bad_results, count_at(head, "bad_pairs"));
    /* Without ranks no host is busy, so every loss is the fabric's. */
    if (!member(head, "ranks"))
        test->bad_results = MAX(test->bad_results, count_at(head, "lossy_pairs"));
    if (!test->failures)
        test->failures = has_wrong_data(head) || text_at(head, "failure");
    test->failures += MIN(count_at(head, "unreachable_count"), UBT_MAX_NODES) +
                      length_of(member(head, "duplicate_guid"));
    if (why_incomplete(reader))
        test->why_incomplete = copy_text(reader, why_incomplete(reader));
    take_suspects(reader, member(head, "suspects"));
}

static int check_kind(const struct reader *reader, const char *path, struct ubt_error *error)
{
    json_object *suspects;
    if (!json_object_object_get_ex(reader->head, "suspects", &suspects) ||
        (suspects && !json_object_is_type(suspects, json_type_array)) ||
        (!reader->has_pairs && !text_at(reader->head, "pattern")))
        return ubt_fail(error, UBT_ERR_INVALID,
                        "%s is not the JSON of a test of all pairs or of a pattern", path);
    if (count_at(reader->head, "schema") != JSON_SCHEMA)
        return ubt_fail(error, UBT_ERR_INVALID, "%s has another schema than %d", path, JSON_SCHEMA);
    if (length_of(suspects) > MOST_SUSPECTS)
        return ubt_fail(error, UBT_ERR_LIMIT, "%s has more than %d suspects", path, MOST_SUSPECTS);
    return 0;
}

static struct ubt_cluster_test *parse_cluster_test(const char *path, const char *text, size_t size,
                                                   struct ubt_error *error)
{
    NEED_ERROR(error);
    struct reader reader = {.stream = json_stream_begin(path, text, size, error),
                            .test = calloc(1, sizeof *reader.test),
                            .head = json_object_new_object()};
    if (reader.test && reader.head) {
        reader.test->path = copy_text(&reader, path);
        read_members(&reader);
        if (!reader.stream.failed && check_kind(&reader, path, error) < 0)
            reader.stream.failed = true;
        if (!reader.stream.failed)
            take_head(&reader);
    } else {
        run_out(&reader);
    }
    json_object_put(reader.head);
    if (json_stream_end(&reader.stream) == 0)
        return reader.test;
    ubt_cluster_test_free(reader.test);
    return NULL;
}

struct ubt_cluster_test *ubt_read_cluster_test(const char *path, struct ubt_error *error)
{
    size_t size;
    char *text = read_text_file(path, LARGEST_TEST, &size, error);
    struct ubt_cluster_test *test = text ? parse_cluster_test(path, text, size, error) : NULL;
    free(text);
    return test;
}

void ubt_cluster_test_free(struct ubt_cluster_test *test)
{
    if (!test)
        return;
    for (size_t i = 0; i < test->suspect_count; i++) {
        free(test->suspects[i].title);
        free(test->suspects[i].evidence);
        ubt_texts_free(&test->suspects[i].nodes);
        ubt_texts_free(&test->suspects[i].ports);
    }
    free(test->suspects);
    free(test->path);
    free(test->pattern);
    free(test->why_incomplete);
    free(test);
}
