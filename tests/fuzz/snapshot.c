/* Input: edits to a true snapshot, which stays JSON. Each is a place, a kind, and a terminated
 * value. */
#include "support/fuzz.h"

#include <ubtools/snapshot.h>

#include "base/json.h"

enum { MOST_EDITS = 16, MOST_PLACES = 1 << 14 };

struct place {
    json_object *parent;
    const char *key;
    size_t index;
};

static struct place places[MOST_PLACES];

static char *true_snapshot(void)
{
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    struct ubt_source *source =
        ubt_source_open("soft:mesh:3", &(struct ubt_source_options){0}, NULL);
    struct ubt_fabric *fabric = ubt_scan(source, NULL);
    for (int i = 0; i < 2; i++)
        ubt_survey(source, fabric, NULL, UBT_ALL_DETAILS, NULL);
    if (ubt_snapshot_write(source, fabric, &(struct ubt_snapshot_options){true, true}, file, NULL) <
            0 ||
        fclose(file) != 0)
        abort();
    ubt_fabric_free(fabric);
    ubt_source_close(source);
    return text;
}

static size_t list_places(json_object *value, size_t count)
{
    for (size_t i = 0; i < length_of(value) && count < MOST_PLACES; i++) {
        places[count] = (struct place){value, NULL, i};
        count = list_places(json_object_array_get_idx(value, i), count + 1);
    }
    if (!json_object_is_type(value, json_type_object))
        return count;
    json_object_object_foreach(value, key, member)
    {
        if (count < MOST_PLACES) {
            places[count] = (struct place){value, key};
            count = list_places(member, count + 1);
        }
    }
    return count;
}

static json_object *value_in(struct place place)
{
    return place.key ? json_object_object_get(place.parent, place.key)
                     : json_object_array_get_idx(place.parent, place.index);
}

static void edit(json_object *document, const uint8_t *head, const char *text)
{
    size_t count = list_places(document, 0);
    if (!count)
        return;
    struct place place = places[load_be16(head) % count];
    json_object *value = NULL;
    uint64_t number = 0;
    memcpy(&number, text, MIN(strlen(text), sizeof number));
    unsigned kind = head[2] % 8;
    if (kind == 0)
        value = json_object_new_string(text);
    else if (kind == 1 || kind == 2)
        value = json_object_new_int64((int64_t)(kind == 1 ? number : -number));
    else if (kind == 3)
        value = json_tokener_parse(text);
    else if (kind < 7 && value_in(places[number % count]))
        json_object_deep_copy(value_in(places[number % count]), &value, NULL);
    if (place.key)
        json_object_object_add(place.parent, kind == 5 ? text : place.key, value);
    else
        json_object_array_put_idx(place.parent, kind == 5 ? length_of(place.parent) : place.index,
                                  value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *original;
    if (!original)
        original = true_snapshot();
    json_object *document = json_tokener_parse(original);
    struct reading_head input = {data, size};
    const uint8_t *head;
    const char *text;
    for (int i = 0; i < MOST_EDITS && (head = skip_bytes(&input, 3)) && (text = take_word(&input));
         i++)
        edit(document, head, text);
    text = json_object_to_json_string_ext(document, JSON_FLAGS);
    const char *path = put_file("edited.json", text, strlen(text));
    bool in_a_cluster = size % 2;
    if (in_a_cluster)
        put_file("true.json", original, strlen(original));
    exercise_source(in_a_cluster ? scratch_folder() : path);
    json_object_put(document);
    return 0;
}
