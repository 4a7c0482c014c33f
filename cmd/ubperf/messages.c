#include "ubperf/messages.h"

#include <ubtools/parse.h>

#include "base/names.h"
#include "common/output.h"

#include <glib.h>

#define LARGE (UINT64_C(1) << 61)

/* Each member with its largest value. */
#define TEST_MEMBERS(X)                                                                            \
    X(op, UBT_FETCH_ADD)                                                                           \
    X(transport, UBT_UTP)                                                                          \
    X(mode, UBT_UM)                                                                                \
    X(go_back_n, 1)                                                                                \
    X(latency, 1)                                                                                  \
    X(both_directions, 1)                                                                          \
    X(spray, 1)                                                                                    \
    X(verify, 1)                                                                                   \
    X(under_load, 1)                                                                               \
    X(size, LARGEST_MESSAGE)                                                                       \
    X(depth, UBT_MOST_DEPTH)                                                                       \
    X(flows, MOST_FLOWS)                                                                           \
    X(mtu, UINT16_MAX)                                                                             \
    X(count, LARGE)                                                                                \
    X(warmup_count, LARGE)                                                                         \
    X(duration_ns, LARGE) X(warmup_ns, LARGE) X(key, UINT64_MAX) X(offload, 1) X(rate, LARGE)

#define DESCRIPTOR_MEMBERS(X)                                                                      \
    X(uasid, UINT32_MAX)                                                                           \
    X(jetty, UINT32_MAX)                                                                           \
    X(jetty_token, UINT32_MAX)                                                                     \
                                                                                                   \
    X(channel, UINT32_MAX)                                                                         \
    X(first_psn, UINT32_MAX)                                                                       \
    X(mtu, UINT32_MAX)                                                                             \
    X(base, UINT64_MAX)                                                                            \
    X(size, UINT64_MAX) X(token_id, UINT32_MAX) X(token, UINT32_MAX) X(offload, 1)

#define TALLY_MEMBERS(X)                                                                           \
    X(operations, LARGE)                                                                           \
    X(elapsed_ns, LARGE)                                                                           \
    X(bits_per_second, LARGE)                                                                      \
    X(load_bits_per_second, LARGE)                                                                 \
    X(lost, LARGE) X(corrupted, LARGE) X(retransmitted, LARGE) X(duplicates, LARGE)

#define PUT(name, most) put_count(object, #name, (uint64_t)it->name);
#define GET(name, most)                                                                            \
    it->name =                                                                                     \
        (__typeof__(it->name))get_count(json_object_object_get(object, #name), most, #name, &bad);

static const char *const extension_keys[] = {"jetty_tail", "segment_tail"};

static uint64_t get_count(json_object *value, uint64_t most, const char *name, const char **bad)
{
    if (json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0 &&
        json_object_get_uint64(value) <= most)
        return json_object_get_uint64(value);
    *bad = name;
    return 0;
}

static void put_descriptor(json_object *object, const struct ubt_queue_descriptor *it)
{
    put_text(object, "address", address_text(&it->address).text);
    DESCRIPTOR_MEMBERS(PUT)
    for (size_t i = 0; i < 2; i++) {
        g_autofree char *extension = g_base64_encode(it->extensions[i], it->extension_sizes[i]);
        put_text(object, extension_keys[i], extension);
    }
}

json_object *write_hello(const struct test *test, const struct ubt_queue_descriptor *descriptors,
                         size_t count)
{
    json_object *hello = json_object_new_object();
    if (test) {
        json_object *object = put_object(hello, "test");
        const struct test *it = test;
        TEST_MEMBERS(PUT)
    }
    json_object *array = put_array(hello, "queues");
    for (size_t i = 0; i < count; i++)
        put_descriptor(append(array, json_object_new_object()), &descriptors[i]);
    return hello;
}

int read_test(json_object *hello, struct test *test, struct ubt_error *error)
{
    json_object *object = json_object_object_get(hello, "test");
    struct test *it = test;
    const char *bad = NULL;
    TEST_MEMBERS(GET)
    if (bad)
        return ubt_fail(error, UBT_ERR_LIMIT, "the test's %s is missing or out of range", bad);
    return find_flaw(test) ? ubt_fail(error, UBT_ERR_INVALID, "%s", find_flaw(test)) : 0;
}

static const char *get_descriptor(json_object *object, struct ubt_queue_descriptor *it)
{
    const char *address = get_text(object, "address");
    const char *bad = address && ubt_parse_address(address, &it->address) ? NULL : "address";
    DESCRIPTOR_MEMBERS(GET)
    for (size_t i = 0; i < 2; i++) {
        const char *text = get_text(object, extension_keys[i]);
        size_t size = 0;
        g_autofree uint8_t *extension = text ? g_base64_decode(text, &size) : NULL;
        if (!extension || size > UBT_LARGEST_EXTENSION)
            return extension_keys[i];
        memcpy(it->extensions[i], extension, it->extension_sizes[i] = (uint32_t)size);
    }
    return bad;
}

int read_descriptors(json_object *hello, struct ubt_queue_descriptor *descriptors, size_t count,
                     struct ubt_error *error)
{
    json_object *array = json_object_object_get(hello, "queues");
    const char *bad = length_of(array) == count ? NULL : "number";
    for (size_t i = 0; i < count && !bad; i++)
        bad = get_descriptor(json_object_array_get_idx(array, i), &descriptors[i]);
    return bad ? ubt_fail(error, UBT_ERR_INVALID, "the descriptors' %s is wrong", bad) : 0;
}

json_object *write_posted(const uint64_t *posted, size_t count)
{
    json_object *message = json_object_new_object();
    json_object *array = put_array(message, "posted");
    for (size_t i = 0; i < count; i++)
        append(array, json_object_new_uint64(posted[i]));
    return message;
}

bool read_posted(json_object *message, uint64_t *posted, size_t count)
{
    json_object *array = json_object_object_get(message, "posted");
    const char *bad = length_of(array) == count ? NULL : "";
    for (size_t i = 0; i < count && !bad; i++)
        posted[i] = get_count(json_object_array_get_idx(array, i), LARGE, "", &bad);
    return !bad;
}

json_object *write_tally(const struct tally *tally)
{
    json_object *message = json_object_new_object();
    json_object *object = put_object(message, "tally");
    const struct tally *it = tally;
    TALLY_MEMBERS(PUT)
    return message;
}

bool read_tally(json_object *message, struct tally *tally)
{
    json_object *object = json_object_object_get(message, "tally");
    struct tally *it = tally;
    const char *bad = NULL;
    TALLY_MEMBERS(GET)
    return !bad;
}

json_object *write_word(const char *key, const char *text)
{
    json_object *message = json_object_new_object();
    if (text)
        put_foreign_text(message, key, text);
    else
        put_bool(message, key, true);
    return message;
}
