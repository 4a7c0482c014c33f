/* An acceptance's parts as JSON, from which all its forms are written. */
#include <ubtools/places.h>

#include "common/findings.h"
#include "ubctl/acceptance.h"

enum { SUSPECTS_SHOWN = 200 };

const char *verdict_heading(const struct ubt_acceptance *acceptance)
{
    static const char *const headings[] = {
        [UBT_ACCEPTANCE_PASSED] = "Passed",
        [UBT_ACCEPTANCE_PROVISIONAL] = "Provisional, with these reservations",
        [UBT_ACCEPTANCE_INCOMPLETE] = "Incomplete, since not all could be judged",
        [UBT_ACCEPTANCE_FAILED] = "Failed",
    };
    return headings[acceptance->verdict];
}

static void add_part(GString *text, const char *separator, const char *part)
{
    if (part)
        g_string_append_printf(text, "%s%s", text->len ? separator : "", part);
}

static void put_unless_empty(json_object *item, const char *key, const GString *text)
{
    put_foreign_text(item, key, text->len ? text->str : NULL);
}

/* "Hall 2, R17" */
static void put_place(json_object *item, const char *key, const struct ubt_node *node,
                      const struct ubt_node *on_map)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct ubt_place place = node ? ubt_node_place(node) : (struct ubt_place){0};
    if (!place.room && !place.rack && on_map)
        place = ubt_node_place(on_map);
    add_part(text, ", ", place.room);
    add_part(text, ", ", place.rack);
    put_unless_empty(item, key, text);
}

/* "Length: 3 m; Type: AOC" */
static void put_sheet_notes(json_object *item, const char *notes)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (struct ubt_sheet_note note; ubt_next_note(&notes, &note);)
        g_string_append_printf(text, "%s%.*s: %.*s", text->len ? "; " : "", note.heading_length,
                               note.heading, note.text_length, note.text);
    put_unless_empty(item, "notes", text);
}

static void put_result(json_object *item, enum ubt_acceptance_result result,
                       const struct ubt_finding *finding, const char *remark)
{
    if (remark)
        finding = NULL;
    put_text(item, "result", ubt_name_of(ubt_acceptance_result_names(), result));
    put_text(item, "check", finding ? ubt_name_of(ubt_check_names(), finding->check) : NULL);
    put_foreign_text(item, "evidence", finding ? finding->evidence : remark);
    put_foreign_text(item, "advice", finding ? finding->advice : NULL);
}

json_object *describe_accepted_link(const struct ubt_accepted_link *link)
{
    json_object *item = json_object_new_object();
    /* An ID belongs to a planned cable, and an unplanned link may be any other. */
    struct ubt_cable cable = {0};
    if (link->cabling != UBT_CABLING_UNPLANNED)
        cable = ubt_port_cable(link->planned ? link->planned : link->ends[0]);
    put_foreign_text(item, "cable", cable.id);
    put_port(item, "a", link->ends[0]);
    put_place(item, "a_place", link->ends[0]->node, link->on_map[0]);
    put_port(item, "b", link->ends[1]);
    put_place(item, "b_place", link->ends[1] ? link->ends[1]->node : NULL, link->on_map[1]);
    put_text(item, "cabling", ubt_name_of(ubt_cabling_names(), link->cabling));
    put_result(item, link->result, link->finding, link->remark);
    put_speed(item, "planned_speed", link->planned_width, link->planned_lane_kbps);
    put_speed(item, "speed", link->width, link->lane_kbps);
    put_real(item, "ber_before_fec", link->ber_before_fec);
    put_real(item, "ber_after_fec", link->ber_after_fec);
    put_real(item, "ber_after_fec_bound", link->ber_bound);
    put_real(item, "bits_seen", round(link->bits));
    put_real(item, "retries_per_second", link->retries_per_second);
    put_real(item, "drops_per_second", link->drops_per_second);
    put_real(item, "a_rx_power_dbm", link->rx_power_dbm[0]);
    put_real(item, "b_rx_power_dbm", link->rx_power_dbm[1]);
    put_sheet_notes(item, cable.notes);
    return item;
}

json_object *describe_accepted_node(const struct ubt_accepted_node *item)
{
    const struct ubt_node *node = item->node;
    json_object *object = describe_node(node);
    if (!item->is_found) { /* the rest would be the plan's, and look as if it had been read */
        put_text(object, "state", "not found");
        put_text(object, "guid", NULL);
        put_text(object, "cna", NULL);
        put_text(object, "ports_up", NULL);
    }
    const struct ubt_values *values = item->is_found ? &node->values : &(struct ubt_values){0};
    put_foreign_text(object, "firmware", ubt_string(values, UBT_FIRMWARE));
    put_foreign_text(object, "host", ubt_string(values, UBT_HOST));
    put_place(object, "place", node, item->on_map);
    put_bool(object, "unplanned", !item->is_planned);
    put_result(object, item->result, item->finding, NULL);
    put_sheet_notes(object, ubt_node_place(node).notes);
    return object;
}

json_object *describe_cluster_test(const struct ubt_cluster_test *test)
{
    json_object *item = json_object_new_object();
    put_foreign_text(item, "file", test->path);
    put_foreign_text(item, "pattern", test->pattern);
    put_bool(item, "simulated", test->simulated);
    put_bool(item, "complete", !test->why_incomplete);
    put_count(item, "hosts", test->hosts);
    put_count(item, "results", test->results);
    put_count(item, "untested_pairs", test->untested_pairs);
    put_count(item, "bad_results", test->bad_results);
    put_count(item, "failures", test->failures);
    put_count(item, "suspects", test->suspect_count);
    return item;
}

json_object *describe_acceptance(const struct acceptance_run *run)
{
    const struct ubt_acceptance *acceptance = run->result;
    json_object *item = json_object_new_object();
    put_text(item, "verdict", ubt_name_of(ubt_acceptance_verdict_names(), acceptance->verdict));
    put_bool(item, "interrupted", acceptance->was_interrupted);
    put_int_if(item, "needed_window_ns", acceptance->needed_ns, acceptance->needed_ns);
    put_real(item, "ber_before_fec_limit", run->limits.ber_before_fec);
    put_real(item, "ber_after_fec_limit", run->limits.ber_after_fec);
    size_t counts[UBT_RESULT_FAILED + 1] = {0};
    for (size_t i = 0; i < acceptance->link_count; i++)
        counts[acceptance->links[i].result]++;
    json_object *links = put_object(item, "links");
    for (const struct ubt_value_name *each = ubt_acceptance_result_names(); each->name; each++)
        put_count(links, each->name, counts[each->value]);
    return item;
}

/* Two paragraphs. A line break in a file's text must not begin another. */
static char *tell_two(json_object *item, const char *first, const char *lead, const char *second)
{
    g_autofree char *one = printable(get_text(item, first));
    g_autofree char *other = printable(get_text(item, second));
    return g_strconcat(one, "\n", lead, other, NULL);
}

static char *tell_reservation(json_object *item)
{
    return tell_two(item, "text", "To do: ", "advice");
}

static char *tell_test_suspect(json_object *item)
{
    return tell_two(item, "title", "", "evidence");
}

void output_reservations(struct output *out, const struct ubt_acceptance *acceptance)
{
    output_prose(out, "reservations", NULL, tell_reservation);
    for (size_t i = 0; i < acceptance->reservation_count; i++) {
        const struct ubt_reservation *reservation = &acceptance->reservations[i];
        json_object *item = json_object_new_object();
        put_text(item, "verdict",
                 ubt_name_of(ubt_acceptance_verdict_names(), reservation->verdict));
        put_text(item, "severity",
                 reservation->status ? ubt_name_of(ubt_status_names(), reservation->status)
                                     : "info");
        put_foreign_text(item, "text", reservation->text);
        put_text(item, "advice", reservation->advice);
        output_item(out, item);
    }
}

void output_test_suspects(struct output *out, const struct acceptance_run *run)
{
    size_t count = 0;
    output_prose(out, "suspects", "Suspects of the cluster tests", tell_test_suspect);
    for (unsigned i = 0; i < run->tests->len; i++) {
        const struct ubt_cluster_test *test = run->tests->pdata[i];
        for (size_t k = 0; k < test->suspect_count; k++) {
            if (count++ >= SUSPECTS_SHOWN && out->format != OUTPUT_JSON)
                continue;
            json_object *item = json_object_new_object();
            put_text(item, "severity", "warning");
            put_foreign_text(item, "file", test->path);
            put_foreign_text(item, "title", test->suspects[k].title);
            put_foreign_text(item, "evidence", test->suspects[k].evidence);
            put_texts(item, "nodes", &test->suspects[k].nodes);
            put_texts(item, "ports", &test->suspects[k].ports);
            output_item(out, item);
        }
    }
    if (count > SUSPECTS_SHOWN)
        output_remark(out, "The tests' own files have %zu more suspects.", count - SUSPECTS_SHOWN);
}

void output_acceptance(struct output *out, const struct acceptance_run *run)
{
    const struct ubt_acceptance *acceptance = run->result;
    output_test_suspects(out, run);
    output_remark(out, "Acceptance%s: %s.",
                  acceptance->health->fabric->simulated ? " of a simulated fabric" : "",
                  verdict_heading(acceptance));
    output_reservations(out, acceptance);
    if (out->format != OUTPUT_JSON)
        return;
    output_record(out, "acceptance", NULL, describe_acceptance(run), NULL);
    output_table(out, "cluster_tests", NULL, NULL);
    for (unsigned i = 0; i < run->tests->len; i++)
        output_item(out, describe_cluster_test(run->tests->pdata[i]));
    output_table(out, "link_results", NULL, NULL);
    for (size_t i = 0; i < acceptance->link_count; i++)
        output_item(out, describe_accepted_link(&acceptance->links[i]));
}
