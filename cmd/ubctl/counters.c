/* counters */
#include "ubctl/ubctl.h"

static json_object *describe_counters(const struct ubt_port *port)
{
    const struct ubt_values *latest = &port->latest.values;
    json_object *item = json_object_new_object();
    put_port(item, "port", port);
    put_text(item, "state", ubt_name_of(ubt_port_state_names(), port->state));
    put_int_if(item, "time_ns", ubt_has_any(latest), port->latest.time_ns);
    put_reading(put_object(item, "counters"), latest);
    uint64_t drops = 0;
    bool drops_known = false;
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT) {
        if (ubt_counts_drops(row) && ubt_has(latest, row->id)) {
            drops += ubt_count(latest, row->id);
            drops_known = true;
        }
    }
    put_count_if(item, "tx_bytes", ubt_has(latest, UBT_TX_FLITS),
                 UBT_FLIT * ubt_count(latest, UBT_TX_FLITS));
    put_count_if(item, "rx_bytes", ubt_has(latest, UBT_RX_FLITS),
                 UBT_FLIT * ubt_count(latest, UBT_RX_FLITS));
    put_count_if(item, "drops", drops_known, drops);
    put_rates(item, port);
    return item;
}

/* Says why a rate is missing. */
static void add_counter_gaps(struct ubt_fabric *fabric, const struct ubt_port *port)
{
    char gap[512], stuck[512];
    struct ubt_text gap_text = UBT_TEXT(gap), stuck_text = UBT_TEXT(stuck);
    if (ubt_text_counter_gap(&gap_text, port, &port->before))
        ubt_add_gap(fabric, UBT_GAP_NO_ANSWER, "%s", gap);
    if (ubt_text_stuck_counters(&stuck_text, port))
        ubt_add_gap(fabric, UBT_GAP_DISAGREEMENT, "%s has %s stuck at the maximum", PORT_NAME(port),
                    stuck);
}

static void write_one_port(struct context *context, struct output *out, const struct ubt_port *port)
{
    static const struct column columns[] = {{"name", "COUNTER"},
                                            {"total", "TOTAL"},
                                            {"per_second", "A SECOND", IF_KNOWN},
                                            {"meaning", "MEANING"},
                                            {0}};
    static const struct column lane_columns[] = {{"vl", "VL"},
                                                 {"tx_packets", "SENT"},
                                                 {"rx_packets", "RECEIVED"},
                                                 {"credit_cells", "CREDIT", IF_ANY},
                                                 {0}};
    output_table(out, "ports", NULL, NULL);
    output_item(out, describe_counters(port));
    output_table(out, "counters", NULL, columns);
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT) {
        if (!row->in_reading || row->is_internal || row->id == UBT_LAST_DOWN_NS)
            continue;
        json_object *item = json_object_new_object();
        put_text(item, "name", row->name);
        put_count_if(item, "total", ubt_has(&port->latest.values, row->id),
                     ubt_count(&port->latest.values, row->id));
        put_real(item, "per_second", ubt_port_delta(port, row->id).per_second);
        put_count(item, "bits", row->bits);
        put_text(item, "meaning", row->meaning);
        output_item(out, item);
    }
    struct ubt_virtual_lanes lanes = {0};
    ubt_read_virtual_lanes(context->source, port, &lanes, NULL);
    output_table(out, "virtual_lanes", NULL, lane_columns);
    for (unsigned vl = 0; vl < UBT_VL_COUNT; vl++) {
        if (!lanes.tx_packets[vl] && !lanes.rx_packets[vl] && !lanes.credits[vl])
            continue;
        json_object *item = json_object_new_object();
        put_count(item, "vl", vl);
        put_count(item, "tx_packets", lanes.tx_packets[vl]);
        put_count(item, "rx_packets", lanes.rx_packets[vl]);
        put_count_if(item, "credit_cells", port->kind != UBT_PORT_SUM, lanes.credits[vl]);
        output_item(out, item);
    }
}

enum order { BY_NAME, BY_TX, BY_RX, BY_BER, BY_ERRORS, BY_DROPS };

struct listing {
    int64_t window_ns; /* with one, counters are taken by their growth in it */
    unsigned order;
    bool only_errors;
};

struct row {
    const struct ubt_port *port;
    double key; /* -1 if it is unknown */
};

/* NAN if it is unknown. */
static double amount_of(const struct listing *listing, const struct ubt_port *port,
                        enum ubt_measurement_id id)
{
    if (listing->window_ns)
        return ubt_port_delta(port, id).per_second;
    return ubt_real(&port->latest.values, id);
}

/* Drops are errors too. NAN if no such counter is known. */
static double sum_of_errors(const struct listing *listing, const struct ubt_port *port,
                            bool only_drops)
{
    double sum = NAN;
    UBT_EACH_MEASUREMENT(row, UBT_OF_PORT) {
        if (!ubt_counts_drops(row) && (only_drops || row->tally != UBT_TALLY_ERROR))
            continue;
        double amount = amount_of(listing, port, row->id);
        if (!isnan(amount))
            sum = isnan(sum) ? amount : sum + amount;
    }
    return sum;
}

/* FEC corrects some bits on every link, so those count only above the limit. */
static bool has_errors(const struct listing *listing, const struct ubt_port *port)
{
    double limit = ubt_measurement(UBT_BER_BEFORE_FEC)->limit->thresholds[UBT_HIGH_WARNING];
    return sum_of_errors(listing, port, false) > 0 ||
           (listing->window_ns && ubt_port_ber(port).before_fec > limit);
}

static double key_of(const struct listing *listing, const struct ubt_port *port)
{
    switch (listing->order) {
    case BY_TX:
        return amount_of(listing, port, UBT_TX_FLITS);
    case BY_RX:
        return amount_of(listing, port, UBT_RX_FLITS);
    case BY_BER:
        if (listing->window_ns)
            return ubt_port_ber(port).before_fec;
        return amount_of(listing, port, UBT_FEC_CORRECTED_BITS);
    case BY_ERRORS:
        return sum_of_errors(listing, port, false);
    case BY_DROPS:
        return sum_of_errors(listing, port, true);
    default:
        return 0;
    }
}

static int highest_first(const void *a, const void *b)
{
    return COMPARE(((const struct row *)b)->key, ((const struct row *)a)->key);
}

/* Returns how many of the ports have counters, whether they are shown or not. */
static size_t write_rows(struct context *context, struct output *out, const struct listing *listing,
                         const GPtrArray *ports)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct row));
    size_t read = 0, unjudged = 0;
    for (unsigned i = 0; i < ports->len; i++) {
        const struct ubt_port *port = ports->pdata[i];
        add_counter_gaps(context->fabric, port);
        if (!ubt_has_any(&port->latest.values))
            continue;
        read++;
        struct row row = {.port = port, .key = fmax(key_of(listing, port), -1)};
        if (!listing->only_errors || has_errors(listing, port))
            g_array_append_val(rows, row);
        else if (port->state == UBT_PORT_UP && isnan(sum_of_errors(listing, port, false)))
            unjudged++;
    }
    if (unjudged)
        ubt_add_gap(context->fabric, UBT_GAP_NO_ANSWER, "the errors of %zu port%s are not known",
                    unjudged, PLURAL(unjudged));
    g_array_sort(rows, highest_first);
    for (unsigned i = 0; i < rows->len; i++)
        output_item(out, describe_counters(g_array_index(rows, struct row, i).port));
    if (read && !rows->len)
        output_remark(out, "None of the %zu ports whose counters were read shows errors.", read);
    return read;
}

static int write_table(struct context *context, const struct listing *listing,
                       const GArray *targets)
{
    static const struct column first_totals[] = {
        {"port", "PORT"}, {"tx_bytes", "SENT"}, {"rx_bytes", "RECEIVED"}, {0}};
    static const struct column drops = {"drops", "DROPS", IF_KNOWN};
    static const struct column rate_columns[] = {{"port", "PORT"},
                                                 {"tx_bits_per_second", "SENDING"},
                                                 {"tx_percent", "USE", IF_KNOWN},
                                                 {"rx_bits_per_second", "RECEIVING"},
                                                 {"rx_percent", "USE", IF_KNOWN},
                                                 {"ber_before_fec", "BER", IF_KNOWN},
                                                 {"ber_after_fec", "AFTER FEC", IF_KNOWN},
                                                 {"crc_errors_per_second", "CRC/S"},
                                                 {"retries_per_second", "RETRIES/S", IF_KNOWN},
                                                 {"drops_per_second", "DROPS/S", IF_KNOWN},
                                                 {0}};
    g_autoptr(GPtrArray) ports = ports_of_targets(targets);
    g_autoptr(GArray) totals = new_columns(first_totals);
    add_reading_columns(totals, "counters");
    g_array_append_val(totals, drops);
    struct output out;
    begin(context, &out);
    output_table(&out, "ports", NULL,
                 listing->window_ns ? rate_columns : (const struct column *)totals->data);
    size_t read = write_rows(context, &out, listing, ports);
    int status = finish(context, &out);
    if (!read)
        complain("no counters could be read");
    return read ? status : EXIT_TROUBLE;
}

static bool read_again(struct context *context, const GArray *targets, unsigned details)
{
    if (context->operands.values[0])
        return survey_targets(context, targets, details);
    if (ubt_survey(context->source, context->fabric, NULL, details, &context->error) == 0)
        return true;
    fail_with(&context->error);
    return false;
}

int run_counters(void *data, int argc, char **argv)
{
    static const struct ubt_value_name orders[] = {{BY_NAME, "name"},
                                                   {BY_TX, "tx"},
                                                   {BY_RX, "rx"},
                                                   {BY_BER, "ber"},
                                                   {BY_ERRORS, "errors"},
                                                   {BY_DROPS, "drops"},
                                                   {0}};
    struct context *context = data;
    struct listing listing = {.order = BY_NAME};
    const struct cli_option options[] = {
        {"window", 'w', "SECONDS",
         "read twice, this far apart, and show rates; a recording has its own window",
         .duration = &listing.window_ns, .least = 1},
        {"sort", 0, "BY", "the order of the ports, highest first", .choice = &listing.order,
         .choices = orders},
        {"errors", 0, NULL,
         "only ports with errors or drops; with --window, those that had some in it, or a bit "
         "error rate above the limit",
         .flag = &listing.only_errors},
        {0},
    };
    if (!parse(context, options,
               "Examples:\n  ubctl counters --errors --sort errors\n  ubctl counters 'leaf[0-3]' "
               "--window 1 --sort ber\n  ubctl counters leaf0:3\n",
               argc, argv))
        return context->operands.status;
    const char *named = context->operands.values[0];
    unsigned details = UBT_COUNTERS | (listing.window_ns ? UBT_PORT_DETAILS : 0);
    if (named && strchr(named, ':'))
        details |= UBT_PORT_DETAILS | UBT_CREDIT_DETAILS;
    g_autoptr(GArray) targets = scan_for_targets(context, details);
    if (!targets)
        return EXIT_TROUBLE;
    if (listing.window_ns && ubt_source_can(context->source, UBT_IS_LIVE) &&
        pause_for(listing.window_ns) &&
        !read_again(context, targets, details & ~(unsigned)UBT_PORT_DETAILS))
        return EXIT_TROUBLE;
    if (!only_port(targets) || listing.only_errors)
        return write_table(context, &listing, targets);

    struct output out;
    begin(context, &out);
    add_counter_gaps(context->fabric, only_port(targets));
    write_one_port(context, &out, only_port(targets));
    return finish(context, &out);
}
