#include "common/suspects.h"

#include "base/util.h"
#include "common/sources.h"

enum { MOST_NAMED = 8 };

void put_symptoms(json_object *object, unsigned symptoms)
{
    json_object *words = put_array(object, "symptoms");
    for (const struct ubt_value_name *each = ubt_symptom_names(); each->name; each++)
        if (symptoms & each->value)
            append(words, json_object_new_string(each->name));
}

static void append_name(json_object *array, const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    append(array, json_object_new_string(valid));
}

/* Names are escaped here, since a line break would begin a paragraph. */
static void add_name(GString *text, json_object *names, size_t index)
{
    g_autofree char *safe =
        printable(json_object_get_string(json_object_array_get_idx(names, index)));
    g_string_append(text, safe);
}

static void add_names(GString *text, json_object *names)
{
    for (size_t i = 0; i < MIN(length_of(names), MOST_NAMED); i++) {
        g_string_append(text, i ? ", " : "");
        add_name(text, names, i);
    }
    if (length_of(names) > MOST_NAMED)
        g_string_append_printf(text, " and %zu more", length_of(names) - MOST_NAMED);
}

static void add_links(GString *text, json_object *ports)
{
    size_t count = length_of(ports) / 2;
    g_string_append_printf(text, "the link%s ", PLURAL(count));
    for (size_t i = 0; i < MIN(count, MOST_NAMED); i++) {
        g_string_append(text, i ? ", " : "");
        add_name(text, ports, 2 * i);
        g_string_append(text, " - ");
        add_name(text, ports, 2 * i + 1);
    }
    if (count > MOST_NAMED)
        g_string_append_printf(text, " and %zu more", count - MOST_NAMED);
}

static char *make_title(const struct ubt_suspect *suspect, json_object *nodes, json_object *ports)
{
    GString *text = g_string_new(NULL);
    if (suspect->kind == UBT_SUSPECT_PAIR)
        g_string_append(text, "the pair ");
    else if (suspect->kind == UBT_SUSPECT_WIDESPREAD)
        g_string_append_printf(text, "pairs among %zu hosts: ", suspect->node_count);
    else if (suspect->is_uncertain)
        g_string_append(text, "a guess: ");
    else if (suspect->alternatives > 1)
        g_string_append(text, "one of: ");
    add_names(text, nodes);
    if (suspect->link_count && !suspect->links[0]->peer) {
        g_string_append_printf(text, "the port%s ", PLURAL(suspect->link_count));
        add_names(text, ports);
    } else if (suspect->link_count) {
        g_string_append(text, suspect->node_count ? "; " : "");
        add_links(text, ports);
    }
    return g_string_free(text, false);
}

static void add_percent(struct ubt_text *text, double share)
{
    ubt_text_printf(text, "%.3g%%", 100 * share);
}

static void add_duration(struct ubt_text *text, double ns)
{
    ubt_text_duration(text, (int64_t)fmin(ns, 1e18));
}

/* " Round trips take 5 ms, against 20 us elsewhere." */
static void compare(struct ubt_text *text, const char *start,
                    void (*add)(struct ubt_text *, double), double actual, double usual)
{
    if (isnan(actual))
        return;
    ubt_text_printf(text, " %s ", start);
    add(text, actual);
    if (!isnan(usual)) {
        ubt_text_add(text, ", against ");
        add(text, usual);
        ubt_text_add(text, " elsewhere");
    }
    ubt_text_add(text, ".");
}

static void add_symptoms(struct ubt_text *text, const struct ubt_suspect *suspect)
{
    const struct ubt_pair_figures *actual = &suspect->actual, *usual = &suspect->usual;
    if (suspect->symptoms & UBT_SYMPTOM_FAILURE)
        ubt_text_add(text, " Tests failed or got no answer.");
    if (suspect->symptoms & UBT_SYMPTOM_LOSS) {
        compare(text,
                suspect->kind == UBT_SUSPECT_PART ? "The loss across it is"
                                                  : "The loss between them is",
                add_percent, actual->loss, NAN);
        if (suspect->flows > suspect->bad_pairs && suspect->bad_flows < suspect->flows)
            ubt_text_printf(text, " It struck %zu of their %zu flows.", suspect->bad_flows,
                            suspect->flows);
    }
    if (suspect->symptoms & UBT_SYMPTOM_RETRANSMISSIONS)
        compare(text, "Retransmissions are", add_percent, actual->retransmissions,
                usual->retransmissions);
    if (suspect->symptoms & UBT_SYMPTOM_LATENCY)
        compare(text, "A round trip takes", add_duration, actual->rtt_ns, usual->rtt_ns);
    if (suspect->symptoms & UBT_SYMPTOM_BANDWIDTH)
        compare(text, "The bandwidth is", ubt_text_rate, actual->bits_per_second,
                usual->bits_per_second);
}

static void add_evidence(struct ubt_text *text, const struct ubt_suspect *suspect)
{
    switch (suspect->kind) {
    case UBT_SUSPECT_PART:
        ubt_text_printf(text, "It explains %zu bad pair%s, of %zu that may use it.",
                        suspect->bad_pairs, PLURAL(suspect->bad_pairs), suspect->pairs);
        break;
    case UBT_SUSPECT_PAIR:
        ubt_text_add(text, "This pair is bad, and no host, link or switch explains it.");
        break;
    case UBT_SUSPECT_WIDESPREAD:
        ubt_text_printf(text,
                        "%zu of %zu pairs are bad, and no host, link or switch explains them.",
                        suspect->bad_pairs, suspect->pairs);
        break;
    }
    add_symptoms(text, suspect);
    if (suspect->retried)
        ubt_text_printf(text, " Of %zu tried again alone, %zu stayed bad.", suspect->retried,
                        suspect->confirmed);
    if (suspect->detours)
        ubt_text_printf(
            text,
            " The routes are unknown, and the shortest paths fit badly: %zu of the pairs would "
            "cross it only by a detour, or have another cause.",
            suspect->detours);
    if (suspect->is_uncertain)
        ubt_text_add(
            text,
            " The routes are unknown, and if they are not the shortest, another part is at fault. "
            "A snapshot with route tables as the plan would tell.");
    else if (suspect->alternatives > 1)
        ubt_text_printf(text, " These tests cannot tell the %zu apart: at least one is at fault.",
                        suspect->alternatives);
}

static void put_figures(json_object *object, const struct ubt_pair_figures *figures)
{
    put_real(object, "loss_percent", 100 * figures->loss);
    put_real(object, "retransmitted_percent", 100 * figures->retransmissions);
    put_real(object, "rtt_ns", round(figures->rtt_ns));
    put_real(object, "bits_per_second", round(figures->bits_per_second));
}

static json_object *describe(const struct ubt_cluster *cluster, const struct ubt_suspect *suspect)
{
    static const char *const kinds[] = {
        [UBT_SUSPECT_PART] = "part",
        [UBT_SUSPECT_PAIR] = "pair",
        [UBT_SUSPECT_WIDESPREAD] = "widespread",
    };
    json_object *item = json_object_new_object();
    put_text(item, "kind", kinds[suspect->kind]);
    put_text(item, "severity", "error");
    json_object *nodes = put_array(item, "nodes");
    json_object *ports = put_array(item, "ports");
    for (size_t i = 0; i < suspect->node_count; i++)
        append_name(nodes, suspect->nodes[i]);
    for (size_t i = 0; i < suspect->link_count; i++) {
        append(ports, port_name(suspect->links[i]));
        if (suspect->links[0]->peer)
            append(ports, port_name(ubt_far_end(suspect->links[i])));
    }
    put_count(item, "alternatives", suspect->alternatives);
    put_bool(item, "uncertain", suspect->is_uncertain);
    g_autofree char *title = make_title(suspect, nodes, ports);
    put_foreign_text(item, "title", title);
    char evidence[1024];
    struct ubt_text text = UBT_TEXT(evidence);
    add_evidence(&text, suspect);
    put_foreign_text(item, "evidence", suspect->reason ? suspect->reason : evidence);

    put_symptoms(item, suspect->symptoms);
    put_count(item, "tested_pairs", suspect->pairs);
    put_count(item, "bad_pairs", suspect->bad_pairs);
    put_count(item, "detour_pairs", suspect->detours);
    put_count(item, "retried_pairs", suspect->retried);
    put_count(item, "confirmed_pairs", suspect->confirmed);
    put_count(item, "flows", suspect->flows);
    put_count(item, "bad_flows", suspect->bad_flows);
    put_figures(item, &suspect->actual);
    double delay_ns = suspect->actual.rtt_ns - suspect->usual.rtt_ns;
    put_real(item, "delay_ns", suspect->symptoms & UBT_SYMPTOM_LATENCY ? round(delay_ns) : 0);
    put_figures(put_object(item, "usual"), &suspect->usual);
    if (suspect->reason) {
        put(item, "example", NULL);
        return item;
    }
    json_object *example = put_object(item, "example");
    put_foreign_text(example, "from", ubt_cluster_host_name(cluster, suspect->example.from));
    put_foreign_text(example, "target", ubt_cluster_host_name(cluster, suspect->example.target));
    return item;
}

static char *tell_suspect(json_object *item)
{
    return g_strconcat(get_text(item, "title"), "\n", get_text(item, "evidence"), NULL);
}

void output_cluster_suspects(struct output *out, const struct ubt_cluster *cluster,
                             const struct ubt_suspects *suspects)
{
    json_object *summary = json_object_new_object();
    put_count(summary, "bad_pairs", suspects->bad.count);
    put_count(summary, "cleared_pairs", suspects->cleared_pairs);
    json_object *unplanned = put_array(summary, "not_in_plan");
    for (size_t i = 0; i < suspects->unplanned_count; i++)
        append_name(unplanned, ubt_cluster_host_name(cluster, suspects->unplanned[i]));
    g_autoptr(GString) names = g_string_new(NULL);
    add_names(names, unplanned);
    output_members(out, summary, NULL);

    output_prose(out, "suspects", "Suspects", tell_suspect);
    for (size_t i = 0; i < suspects->count; i++)
        output_item(out, describe(cluster, &suspects->items[i]));
    if (suspects->count == 0 && suspects->pairs > 0)
        output_remark(out, "No suspect in %zu pair%s.", suspects->pairs, PLURAL(suspects->pairs));
    if (suspects->cleared_pairs)
        output_remark(out, "%zu pair%s looked bad at first, which tests alone did not confirm.",
                      suspects->cleared_pairs, PLURAL(suspects->cleared_pairs));
    if (suspects->unplanned_count)
        output_remark(out, "Not in the plan, so that their links cannot be named: %s.", names->str);
}
