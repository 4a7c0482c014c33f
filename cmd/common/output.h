/*
 * One path for results. A command makes JSON objects and names the columns worth reading; the
 * writer turns them into JSON, text, CSV or HTML, so the forms cannot drift apart. A key's ending
 * gives its unit: _ns, _bytes, bits_per_second, _percent.
 */
#ifndef UBTOOLS_CMD_OUTPUT_H
#define UBTOOLS_CMD_OUTPUT_H

#include <ubtools/times.h>

#include "base/json.h"
#include "common/terminal.h"

enum output_format { OUTPUT_TEXT, OUTPUT_JSON, OUTPUT_CSV, OUTPUT_HTML };

enum column_flag {
    IF_ANY = 1,   /* left out when it would hold only zeros and unknowns */
    IF_KNOWN = 2, /* and when it would hold only unknowns */
    HIDDEN = 4,
    AS_HEX = 8,
    IN_HUNDREDTHS = 16, /* so that decimal points line up; not for large numbers */
};

/* A list of them ends with a NULL key. */
struct column {
    const char *key; /* "rtt_ns.p50" reaches into an object */
    const char *title;
    unsigned flags;
};

/* An item as paragraphs, a line each, to stand beside its "severity". The writer frees them. */
typedef char *prose_function(json_object *item);

struct output {
    FILE *file;
    enum output_format format;
    bool colour;
    bool has_content;
    bool simulated;
    bool in_one_line;     /* as JSON Lines need */
    struct output *outer; /* of a nested table */
    json_object *array;

    /* The list in progress. */
    bool in_list;
    size_t items;
    const char *title;
    const struct column *columns;
    prose_function *prose;
    GPtrArray *cells;
};

void output_begin(struct output *out, FILE *file, enum output_format format);
void output_end(struct output *out);

/* These take over the object. NULL columns make it a matter for JSON alone. */
void output_members(struct output *out, json_object *object, const struct column *lines);
void output_record(struct output *out, const char *key, const char *title, json_object *object,
                   const struct column *lines);

/* A list lasts until the next call other than output_item(). */
void output_table(struct output *out, const char *key, const char *title,
                  const struct column *columns);
void output_prose(struct output *out, const char *key, const char *title, prose_function *prose);
void output_item(struct output *out, json_object *item);

/* A table inside an item of `outer`. As JSON its items go to `array`. End it before the item is
 * output. */
void output_nested(struct output *inner, struct output *outer, json_object *array,
                   const char *title, const struct column *columns);

/* JSON gets a member; people get a last line if it is so. */
void say_if_simulated(struct output *out, bool simulated);

/* A sentence for people; JSON and CSV go without. */
void output_remark(struct output *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One line of a JSON Lines stream on stdout. Takes over the object, and adds the schema. */
void print_json_line(json_object *object);

/* NULL if it is absent or unknown. */
json_object *value_at(json_object *object, const char *path);
/* A value as text shows it. */
char *format_cell(json_object *object, const struct column *column);
enum tint tint_of_word(const char *word);

/* Members that several programs give. All times are unknown if there were no samples. */
void put_spread(json_object *object, const char *key, const struct ubt_spread *spread);
void put_times(json_object *object, const char *key, const struct ubt_times *times);
void put_percentiles(json_object *object, const char *key, const struct ubt_histogram *histogram);
/* As put_text(), for text that may be no UTF-8, such as a path. */
void put_foreign_text(json_object *object, const char *key, const char *text);

#endif
