/* The page's text is that of --stats. Its script draws the plots, from data in the page. */
#include "ubdump/report.h"

#include <ubtools/segments.h>

#include "base/util.h"
#include "common/files.h"
#include "common/page.h"
#include "ubdump/stats.h"

enum { PLOTTED_FLOWS = 32, DRAWN_SEGMENTS = 24 };

static json_object *describe_flow(const struct ubt_flow *flow)
{
    char name[256];
    struct ubt_text text = UBT_TEXT(name);
    ubt_text_flow(&text, flow);
    json_object *item = json_object_new_object();
    put_count(item, "number", flow->number);
    put_text(item, "name", name);
    return item;
}

static void put_end(json_object *item, const char *key, const struct ubt_segment_end *end)
{
    char name[1024];
    struct ubt_text text = UBT_TEXT(name);
    ubt_text_segment_end(&text, end);
    put_foreign_text(item, key, name);
}

static json_object *describe_segment(const struct ubt_segment *segment)
{
    json_object *item = json_object_new_object();
    put_end(item, "from", &segment->from);
    put_end(item, "to", &segment->to);
    put_count(item, "packets", segment->packets);
    put_count(item, "lost", segment->lost);
    put_count(item, "reordered", segment->reordered);
    put_count(item, "marked", segment->marked);
    put_count(item, "damaged", segment->damaged);
    put_bool(item, "has_offset", segment->has_offset);
    put_percentiles(item, "delay", &segment->delay);
    return item;
}

/* No "<" is left, so no text can end the element that holds it. */
static void write_json_in_html(FILE *file, json_object *object)
{
    for (const char *at = json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN); *at; at++)
        if (*at == '<')
            fputs("\\u003c", file);
        else
            fputc(*at, file);
}

static void write_data(FILE *file, struct plots *plots, const struct ubt_analysis *analysis)
{
    const struct ubt_totals *totals = ubt_analysis_totals(analysis);
    json_object *capture = json_object_new_object();
    json_object *listed = put_array(capture, "flows");
    g_autoptr(GPtrArray) flows = rank_flows(analysis);
    uint32_t plotted[PLOTTED_FLOWS];
    size_t count = 0;
    uint64_t left_out = 0;
    for (unsigned i = 0; i < flows->len; i++) {
        const struct ubt_flow *flow = flows->pdata[i];
        if (!ubt_flow_has_payload(flow))
            continue;
        if (count == PLOTTED_FLOWS || !plots_have_flow(plots, flow->number)) {
            left_out++;
            continue;
        }
        json_object *item = describe_flow(flow);
        put_count(item, "start", (uint64_t)MAX(flow->first_ns - totals->first_ns, 0));
        put_count(item, "end", (uint64_t)MAX(flow->last_ns - totals->first_ns, 0));
        append(listed, item);
        plotted[count++] = flow->number;
    }
    put_count(capture, "flows_left_out", left_out);
    put_count(capture, "duration", (uint64_t)(totals->last_ns - totals->first_ns));
    json_object *segments = put_array(capture, "segments");
    for (size_t i = 0; i < DRAWN_SEGMENTS && ubt_analysis_segment(analysis, i); i++)
        append(segments, describe_segment(ubt_analysis_segment(analysis, i)));

    fputs("<script type=application/json id=capture>", file);
    write_json_in_html(file, capture);
    fputs("</script>\n<script type=application/json id=traces>", file);
    plots_write(plots, file, plotted, count, totals->first_ns);
    fputs("</script>\n", file);
    json_object_put(capture);
}

bool report_save(struct plots *plots, const struct ubt_analysis *analysis,
                 const struct ranks *ranks, uint64_t all_frames, const char *input,
                 const char *path)
{
    struct draft draft;
    struct output out;
    FILE *file = draft_begin(&draft);
    g_autofree char *name = g_path_get_basename(input);
    g_autofree char *heading = g_strconcat("UB traffic in ", name, NULL);
    struct page page = {
        .title = name, .heading = heading, .style = report_css, .script = report_js};
    page_begin(file, &page);
    output_begin(&out, file, OUTPUT_HTML);
    write_overview(&out, analysis, all_frames);
    write_findings(&out, analysis, ranks);
    fputs("<div id=plots><noscript><p>The plots need JavaScript.</p></noscript></div>\n", file);
    write_tables(&out, analysis, ranks);
    output_end(&out);
    write_data(file, plots, analysis);
    page_end(file, &page);
    return draft_save(&draft, path);
}
