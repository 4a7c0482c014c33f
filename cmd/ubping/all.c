/* --all: the echo between pairs of nodes, and probes over every link. */
#include <ubtools/probe.h>

#include "base/util.h"
#include "ubping/ubping.h"

enum { MOST_ENDPOINTS = 80, USUAL_ECHOES = 4, MOST_IN_NUMBERS = 10, MOST_NAMED = 8 };

struct pair {
    uint64_t sent, received;
    int64_t median_ns;
};

struct matrix {
    const struct ubt_node *nodes[MOST_ENDPOINTS];
    size_t count, endpoints;
    struct pair pairs[MOST_ENDPOINTS][MOST_ENDPOINTS];
    struct tally all, latest;
    size_t lossy;
};

static void choose_endpoints(struct matrix *matrix, const struct ubt_fabric *fabric)
{
    g_autoptr(GPtrArray) nodes = sorted_nodes(fabric);
    for (unsigned i = 0; i < nodes->len; i++) {
        const struct ubt_node *node = nodes->pdata[i];
        if (!ubt_is_switch(node) && ubt_number(&node->values, UBT_CNA) > 0)
            nodes->pdata[matrix->endpoints++] = nodes->pdata[i];
    }
    matrix->count = MIN(matrix->endpoints, MOST_ENDPOINTS);
    for (size_t i = 0; i < matrix->count; i++)
        matrix->nodes[i] = nodes->pdata[i * matrix->endpoints / matrix->count];
}

static void on_fate(void *context, uint64_t number, enum ubt_echo_fate fate, int64_t rtt_ns)
{
    (void)number;
    struct matrix *matrix = context;
    count_fate(&matrix->all, fate, rtt_ns);
    count_fate(&matrix->latest, fate, rtt_ns);
}

static bool ping_pair(const struct settings *settings, struct ubt_device *device,
                      struct matrix *matrix, size_t a, size_t b)
{
    struct tally *tally = memset(&matrix->latest, 0, sizeof matrix->latest);
    struct ubt_echo_options options = {
        .local = ubt_cna_address((uint32_t)ubt_number(&matrix->nodes[a]->values, UBT_CNA)),
        .peer = ubt_cna_address((uint32_t)ubt_number(&matrix->nodes[b]->values, UBT_CNA)),
        .size = (uint32_t)settings->size,
        .timeout_ns = settings->timeout_ns,
        .on_fate = on_fate,
        .context = matrix};
    struct ubt_error error;
    struct ubt_echo *echo = ubt_echo_open(device, &options, &error);
    bool done = echo;
    for (; done && tally->sent < (settings->count ? settings->count : USUAL_ECHOES) && !interrupted(); tally->sent++) {
        done = ubt_echo_send(echo, &error) == 0;
        while (done && ubt_echo_is_waiting(echo))
            done = ubt_echo_wait(echo, options.timeout_ns, &error) == 0;
    }
    ubt_echo_close(echo);
    matrix->pairs[a][b] = matrix->pairs[b][a] =
        (struct pair){tally->sent, tally->received, ubt_percentile(&tally->rtt, 50)};
    matrix->all.sent += tally->sent;
    matrix->lossy += tally->received < tally->sent;
    return done || !fail_with(&error);
}

static void print_cell(const struct matrix *matrix, const struct pair *pair, int width)
{
    const struct ubt_spread *spread = &matrix->all.rtt.spread;
    char cell[32];
    struct ubt_text text = UBT_TEXT(cell);
    bool lossy = pair->received < pair->sent;
    if (!pair->sent)
        ubt_text_add(&text, "-");
    else if (lossy && width == 1)
        ubt_text_add(&text, pair->received ? "x" : "X");
    else if (lossy)
        ubt_text_printf(&text, "%.0f%% lost",
                        100 - 100 * (double)pair->received / (double)pair->sent);
    else if (width == 1)
        ubt_text_decimal(
            &text,
            (uint64_t)(10 * (pair->median_ns - spread->min) / (spread->max - spread->min + 1)), 1);
    else
        ubt_text_duration(&text, pair->median_ns);
    bool tinted = lossy && wants_colour(stdout);
    printf("%s%*s%s", tinted ? tint_code(TINT_BAD) : "", width, cell,
           tinted ? tint_code(TINT_NONE) : "");
}

static void print_matrix(const struct matrix *matrix)
{
    g_auto(GStrv) names = g_new0(char *, matrix->count + 1);
    int longest = 0;
    for (size_t i = 0; i < matrix->count; i++) {
        names[i] = printable(matrix->nodes[i]->name);
        longest = MAX(longest, (int)display_width(names[i]));
    }
    int width = matrix->count > MOST_IN_NUMBERS ? 1 : MAX(longest + 2, 11);
    if (width == 1)
        puts("Columns are as rows. 0 is the quickest round trip and 9 the slowest; x lost some, X "
             "all.");
    for (size_t i = 0; i < matrix->count && width > 1; i++)
        printf("%*s%s%s", (i ? 0 : longest + 1) + width - (int)display_width(names[i]), "",
               names[i], names[i + 1] ? "" : "\n");
    for (size_t a = 0; a < matrix->count; a++) {
        printf("%s%*s", names[a], longest + 1 - (int)display_width(names[a]), "");
        for (size_t b = 0; b < matrix->count; b++)
            print_cell(matrix, &matrix->pairs[a][b], width);
        putchar('\n');
    }
    putchar('\n');
}

static void output_pairs(struct output *out, const struct matrix *matrix)
{
    output_table(out, "pairs", NULL, NULL);
    for (size_t a = 0; a < matrix->count; a++) {
        for (size_t b = a + 1; b < matrix->count; b++) {
            const struct pair *pair = &matrix->pairs[a][b];
            json_object *item = json_object_new_object();
            put_text(item, "from", matrix->nodes[a]->name);
            put_text(item, "target", matrix->nodes[b]->name);
            put_count(item, "sent", pair->sent);
            put_count(item, "received", pair->received);
            put_int_if(put_object(item, "rtt_ns"), "p50", pair->received, pair->median_ns);
            output_item(out, item);
        }
    }
}

static void output_suspects(struct output *out, const struct ubt_sweep *sweep)
{
    static const struct column columns[] = {
        {"ports", "LINK"}, {"loss_percent", "LOST"}, {"delay_ns", "ADDS TO A ROUND TRIP"}, {0}};
    output_table(out, "suspects", "Suspects", columns);
    for (const struct ubt_probed_link *each = sweep->suspects;
         each != END_OF(sweep->suspects, sweep->suspect_count); each++) {
        json_object *item = json_object_new_object();
        json_object *ports = put_array(item, "ports");
        append(ports, port_name(each->port));
        append(ports, port_name(ubt_far_end(each->port)));
        put_real(item, "loss_percent", 100 * each->loss);
        put_int_if(item, "delay_ns", each->loss < 1, each->delay_ns);
        output_item(out, item);
    }
}

/* Returns how many nodes share their GUID with another. */
static size_t put_twins(json_object *summary, const struct ubt_fabric *fabric)
{
    json_object *twins = put_array(summary, "duplicate_guid");
    for (size_t i = 0; i < fabric->node_count; i++) {
        const struct ubt_node *node = fabric->nodes[i];
        if (node->duplicated || ubt_has(&node->values, UBT_SHARED_GUID))
            append(twins, json_object_new_string(node->name));
    }
    return json_object_array_length(twins);
}

static int report(const struct settings *settings, const struct ends *ends,
                  const struct matrix *matrix, const struct ubt_sweep *sweep,
                  const struct ubt_fabric *named)
{
    static const struct column lines[] = {{"endpoints", "Endpoints"},
                                          {"sampled_endpoints", "  in the matrix"},
                                          {"sent", "Echoes"},
                                          {"loss_percent", "  lost"},
                                          {"lossy_pairs", "  between pairs", IF_ANY},
                                          {"rtt_ns.p50", "  median"},
                                          {"rtt_ns.max", "  slowest"},
                                          {"links", "Links"},
                                          {"probes_each", "  probes over each"},
                                          {"lost_probes", "  lost in all", IF_ANY},
                                          {"unprobed_links", "  not reached", IF_ANY},
                                          {"unreachable_count", "Unreachable nodes", IF_ANY},
                                          {"unreachable", "  among them", IF_ANY},
                                          {"duplicate_guid", "With a duplicate GUID", IF_ANY},
                                          {0}};
    bool json = settings->ends.source.json;
    json_object *summary = json_object_new_object();
    put_count(summary, "endpoints", matrix->endpoints);
    put_count(summary, "sampled_endpoints", matrix->count);
    put_tally(summary, &matrix->all);
    put_count(summary, "lossy_pairs", matrix->lossy);
    put_count(summary, "links", sweep->links);
    put_count(summary, "probes_each", sweep->probes_each);
    put_count(summary, "lost_probes", sweep->lost_probes);
    put_count(summary, "unprobed_links", sweep->unprobed_links);
    json_object *unreachable = put_array(summary, "unreachable");
    size_t absent = 0;
    for (size_t i = 0; i < named->node_count; i++) {
        const struct ubt_node *node = ubt_counterpart(ends->fabric, named->nodes[i]);
        if ((!node || node->presence != UBT_OBSERVED) && (absent++ < MOST_NAMED || json))
            append(unreachable, json_object_new_string(named->nodes[i]->name));
    }
    put_count(summary, "unreachable_count", absent);
    size_t twins = put_twins(summary, ends->fabric);
    if (!json && !settings->quiet && matrix->count > 1)
        print_matrix(matrix);
    struct output out;
    begin_document(&out, json ? OUTPUT_JSON : OUTPUT_TEXT, is_simulated(ends));
    output_members(&out, summary, lines);
    output_suspects(&out, sweep);
    if ((matrix->lossy || sweep->lost_probes) && !sweep->suspect_count)
        output_remark(
            &out,
            "No link explains the loss. 'ubtools health' checks the counters and the routes.");
    output_pairs(&out, matrix);
    output_end(&out);
    return matrix->lossy || sweep->lost_probes || sweep->suspect_count || sweep->unprobed_links ||
                   absent || twins
               ? EXIT_AT_FAULT
               : EXIT_FINE;
}

int ping_all(const struct settings *settings, const struct ends *ends)
{
    g_autofree struct matrix *matrix = g_new0(struct matrix, 1);
    struct progress progress = {"Pinging"};
    struct ubt_sweep sweep = {0};
    struct ubt_error error;
    choose_endpoints(matrix, ends->fabric);
    for (size_t at = 0; at < matrix->count * matrix->count; at++) {
        size_t a = at / matrix->count, b = at % matrix->count;
        progress_show(&progress, (double)a / (double)matrix->count);
        if (a < b && !ping_pair(settings, ends->device, matrix, a, b))
            return EXIT_TROUBLE;
    }
    progress_clear(&progress);
    struct ubt_fabric *named = NULL;
    int status = interrupted()
                     ? ubt_fail(&error, UBT_ERR_IO, "interrupted before every link was probed")
                     : ubt_probe_links(ends->source, ends->fabric, 0, &sweep, &error);
    status = status == 0 && (named = ubt_named_nodes(ends->source, &error))
                 ? report(settings, ends, matrix, &sweep, named)
                 : fail_with(&error);
    ubt_fabric_free(named);
    free(sweep.suspects);
    return status;
}
