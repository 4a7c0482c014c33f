#include "common/output.h"

#include <unistd.h>

enum { SEVERITY_WIDTH = 10, LONG_CELL = 20 };

struct cell {
    char *text;
    bool is_number;
    bool is_worth_showing;
};

static void free_cell(void *cell)
{
    g_free(((struct cell *)cell)->text);
    g_free(cell);
}

static struct cell *new_cell(json_object *object, const struct column *column)
{
    json_object *value = value_at(object, column->key);
    struct cell *cell = g_new(struct cell, 1);
    cell->text = format_cell(object, column);
    cell->is_number =
        json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    bool is_empty = json_object_is_type(value, json_type_array) ? !length_of(value)
                                                                : !json_object_get_boolean(value);
    cell->is_worth_showing = !(column->flags & HIDDEN) && !(column->flags & IF_ANY && is_empty) &&
                             !(column->flags & IF_KNOWN && !value);
    return cell;
}

static void print_html(struct output *out, const char *tag, const char *class, const char *text)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    fprintf(out->file, "<%s%s%s>%s</%s>", tag, class ? " class=" : "", class ? class : "", escaped,
            tag);
}

static void print_tinted(struct output *out, enum tint tint, const char *text)
{
    if (out->colour && tint)
        fprintf(out->file, "%s%s%s", tint_code(tint), text, tint_code(TINT_NONE));
    else
        fputs(text, out->file);
}

static void begin_section(struct output *out, const char *title)
{
    if (out->has_content)
        fputc('\n', out->file);
    out->has_content = true;
    if (!title)
        return;
    g_autofree char *safe = printable(title);
    if (out->format == OUTPUT_HTML)
        print_html(out, "h2", NULL, safe);
    else
        print_tinted(out, TINT_BOLD, safe);
    fputc('\n', out->file);
}

struct layout {
    size_t width;
    bool shown, to_right;
};

/* For the style sheet: a number stands to the right, a verdict has a colour, and prose may wrap. */
static const char *class_of_cell(const struct layout *layout, const char *text)
{
    if (layout->to_right)
        return "number";
    switch (tint_of_word(text)) {
    case TINT_GOOD:
        return "good";
    case TINT_WARNING:
        return "doubtful";
    case TINT_BAD:
        return "bad";
    default:
        return display_width(text) > LONG_CELL ? "long" : NULL;
    }
}

static void print_row(struct output *out, const struct layout *layout, size_t columns,
                      struct cell *const *row)
{
    size_t gap = 0;
    if (out->format == OUTPUT_HTML)
        fputs("<tr>", out->file);
    for (size_t i = 0; i < columns; i++) {
        const char *text = row ? row[i]->text : out->columns[i].title;
        size_t spare = layout[i].width - display_width(text);
        if (!layout[i].shown)
            continue;
        if (out->format == OUTPUT_HTML) {
            print_html(out, row ? "td" : "th", class_of_cell(&layout[i], text), text);
            continue;
        }
        if (!*text) { /* so that no line ends in spaces */
            gap += 2 + spare;
            continue;
        }
        fprintf(out->file, "%*s", (int)(gap + (layout[i].to_right ? spare : 0)), "");
        print_tinted(out, row ? tint_of_word(text) : TINT_DIM, text);
        gap = 2 + (layout[i].to_right ? 0 : spare);
    }
    fputc('\n', out->file);
}

static void print_table(struct output *out)
{
    size_t columns = out->cells->len / out->items;
    struct cell **cells = (struct cell **)out->cells->pdata;
    g_autofree struct layout *layout = g_new0(struct layout, columns);
    for (size_t i = 0; i < out->cells->len; i++) {
        struct layout *column = &layout[i % columns];
        size_t width = display_width(cells[i]->text);
        size_t title = strlen(out->columns[i % columns].title);
        column->width = MAX(column->width, MAX(width, title));
        column->shown |= cells[i]->is_worth_showing;
        column->to_right |= cells[i]->is_number;
    }
    begin_section(out, out->title);
    fputs(out->format == OUTPUT_HTML ? "<div class=wide><table><thead>\n" : "", out->file);
    print_row(out, layout, columns, NULL);
    fputs(out->format == OUTPUT_HTML ? "<tbody>\n" : "", out->file);
    for (size_t row = 0; row < out->items; row++)
        print_row(out, layout, columns, cells + row * columns);
    fputs(out->format == OUTPUT_HTML ? "</table></div>\n" : "", out->file);
}

static void end_list(struct output *out)
{
    if (out->in_list && out->format == OUTPUT_JSON && !out->outer)
        fputc(']', out->file);
    if (out->cells->len)
        print_table(out);
    g_ptr_array_set_size(out->cells, 0);
    out->in_list = false;
}

void output_begin(struct output *out, FILE *file, enum output_format format)
{
    *out = (struct output){file, format, wants_colour(file),
                           .cells = g_ptr_array_new_with_free_func(free_cell)};
    if (format == OUTPUT_JSON)
        fprintf(file, "{\"schema\":%d", JSON_SCHEMA);
}

void output_end(struct output *out)
{
    end_list(out);
    g_ptr_array_unref(out->cells);
    if (out->outer)
        out->outer->has_content = out->has_content;
    else if (out->format == OUTPUT_JSON)
        fputs("}\n", out->file);
    if (out->simulated && out->format == OUTPUT_TEXT) {
        print_tinted(out, TINT_DIM, "(simulated by soft-ub)");
        fputc('\n', out->file);
    }
}

void output_nested(struct output *inner, struct output *outer, json_object *array,
                   const char *title, const struct column *columns)
{
    *inner = (struct output){
        outer->file,        outer->format,      outer->colour,
        outer->has_content, .outer = outer,     .array = array,
        .title = title,     .columns = columns, .cells = g_ptr_array_new_with_free_func(free_cell)};
}

void say_if_simulated(struct output *out, bool simulated)
{
    json_object *head = json_object_new_object();
    put_bool(head, "simulated", simulated);
    output_members(out, head, NULL);
    out->simulated = simulated;
}

static bool is_for_people(const struct output *out)
{
    return out->format == OUTPUT_TEXT || out->format == OUTPUT_HTML;
}

static void print_lines(struct output *out, const char *title, json_object *object,
                        const struct column *lines)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(free_cell);
    size_t width = 0;
    for (const struct column *line = lines; line->key; line++) {
        g_ptr_array_add(cells, new_cell(object, line));
        if (((struct cell *)cells->pdata[cells->len - 1])->is_worth_showing)
            width = MAX(width, strlen(line->title));
    }
    begin_section(out, title);
    fputs(out->format == OUTPUT_HTML ? "<dl>\n" : "", out->file);
    for (unsigned i = 0; i < cells->len; i++) {
        const struct cell *cell = cells->pdata[i];
        if (!cell->is_worth_showing)
            continue;
        if (out->format == OUTPUT_HTML) {
            fputs("<div>", out->file);
            print_html(out, "dt", NULL, lines[i].title);
            print_html(out, "dd", NULL, cell->text);
            fputs("</div>", out->file);
        } else {
            fprintf(out->file, "%-*s  ", (int)width, lines[i].title);
            print_tinted(out, tint_of_word(cell->text), cell->text);
        }
        fputc('\n', out->file);
    }
    fputs(out->format == OUTPUT_HTML ? "</dl>\n" : "", out->file);
}

static void print_member(struct output *out, const char *key, json_object *value)
{
    fprintf(out->file, ",\"%s\":", key);
    write_json(out->file, value);
}

void output_record(struct output *out, const char *key, const char *title, json_object *object,
                   const struct column *lines)
{
    end_list(out);
    if (out->format == OUTPUT_JSON && key) {
        print_member(out, key, object);
    } else if (out->format == OUTPUT_JSON) {
        json_object_object_foreach(object, name, value) print_member(out, name, value);
    } else if (is_for_people(out) && lines && object) {
        print_lines(out, title, object, lines);
    }
    json_object_put(object);
}

void output_members(struct output *out, json_object *object, const struct column *lines)
{
    output_record(out, NULL, NULL, object, lines);
}

static void print_quoted(FILE *file, const char *text)
{
    fputc('"', file);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', file);
        fputc(*text, file);
    }
    fputc('"', file);
}

/* A spreadsheet would run such a text, and some strip the blanks before it. */
static bool starts_like_formula(const char *text)
{
    text += strspn(text, " \t\r\n");
    return *text && strchr("=+-@", *text);
}

static void print_csv_row(struct output *out, json_object *item)
{
    for (const struct column *column = out->columns; column->key; column++) {
        json_object *value = value_at(item, column->key);
        const char *text = !item ? column->key : value ? json_object_get_string(value) : "";
        fputs(column == out->columns ? "" : ",", out->file);
        /* A file keeps a name as it is, so that it can be read again. */
        g_autofree char *safe = isatty(fileno(out->file)) ? printable(text) : NULL;
        text = safe ? safe : text;
        bool is_text = json_object_is_type(value, json_type_string);
        g_autofree char *field =
            g_strconcat(is_text && starts_like_formula(text) ? "'" : "", text, NULL);
        if (is_text && strpbrk(field, ",;\"\t\r\n"))
            print_quoted(out->file, field);
        else
            fputs(field, out->file);
    }
    fputc('\n', out->file);
}

void output_table(struct output *out, const char *key, const char *title,
                  const struct column *columns)
{
    end_list(out);
    out->in_list = true;
    out->items = 0;
    out->title = title;
    out->columns = columns;
    out->prose = NULL;
    if (out->format == OUTPUT_JSON)
        fprintf(out->file, ",\"%s\":[", key);
    if (out->format == OUTPUT_CSV && columns)
        print_csv_row(out, NULL);
}

void output_prose(struct output *out, const char *key, const char *title, prose_function *prose)
{
    output_table(out, key, title, NULL);
    out->prose = prose;
}

static void print_prose(struct output *out, json_object *item)
{
    const char *severity = get_text(item, "severity");
    g_autofree char *text = out->prose(item);
    g_auto(GStrv) paragraphs = g_strsplit(text, "\n", -1);
    if (!out->items)
        begin_section(out, out->title);
    if (out->format == OUTPUT_HTML) {
        fputs("<section>", out->file);
        print_html(out, "b", severity, severity);
    } else {
        print_tinted(out, tint_of_word(severity), severity);
    }
    for (size_t i = 0; paragraphs[i]; i++) {
        g_autofree char *safe = printable(paragraphs[i]);
        if (out->format == OUTPUT_HTML) {
            print_html(out, "p", NULL, safe);
            continue;
        }
        fprintf(out->file, "%*s", SEVERITY_WIDTH - (int)(i ? 0 : strlen(severity)), "");
        print_wrapped(out->file, safe, SEVERITY_WIDTH);
    }
    fputs(out->format == OUTPUT_HTML ? "</section>\n" : "", out->file);
}

void output_item(struct output *out, json_object *item)
{
    if (out->format == OUTPUT_JSON && out->array) {
        append(out->array, json_object_get(item));
    } else if (out->format == OUTPUT_JSON) {
        fputs(out->items ? "," : "", out->file);
        fputs(out->in_one_line ? "" : "\n", out->file);
        write_json(out->file, item);
    } else if (out->format == OUTPUT_CSV && out->columns) {
        print_csv_row(out, item);
    } else if (is_for_people(out) && out->prose) {
        print_prose(out, item);
    } else if (is_for_people(out)) {
        for (const struct column *column = out->columns; column && column->key; column++)
            g_ptr_array_add(out->cells, new_cell(item, column));
    }
    out->items++;
    json_object_put(item);
}

void output_remark(struct output *out, const char *format, ...)
{
    if (!is_for_people(out))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = printable(text);
    end_list(out);
    begin_section(out, NULL);
    if (out->format == OUTPUT_HTML)
        print_html(out, "p", NULL, safe);
    else
        fprintf(out->file, "%s\n", safe);
}

void print_json_line(json_object *object)
{
    put_count(object, "schema", JSON_SCHEMA);
    write_json(stdout, object);
    putchar('\n');
    json_object_put(object);
}
