/* The error records of ports and devices (10.6.2), and the state of a data link that is not up. */
#include "config/places.h"
#include "health/judge.h"

#define FLAG(name) ubt_reg_mask(REG(errors_uncorrectable_status_##name))
#define IN_RECORD(name) (AT(errors_##name##_icrc_error) % UBT_SLICE_BYTES)

/* A record's flags, by what they mean. */
struct record {
    uint32_t uncorrectable, correctable;
    uint32_t fatal;  /* of the uncorrectable ones */
    uint32_t masked; /* no error message tells of these */
};

/* After one of these the data link waits for a reset (4.8.1, 4.8.2). */
static uint32_t stopping_flags(void)
{
    return FLAG(dl_protocol_error) | FLAG(dl_retry_error) | FLAG(receive_buffer_overflow) |
           FLAG(flow_control_overflow);
}

/* `otherwise` stands in where the source lacks the register. */
static uint32_t read_dword(const struct judge *judge, const struct ubt_node *node, uint64_t address,
                           uint32_t otherwise)
{
    struct ubt_config_reader reader = ubt_config_reader(judge->input->source, node);
    struct ubt_span span = {.address = address, .dwords = 1};
    struct ubt_error failure;
    int64_t value = UBT_UNKNOWN;
    if (!judge->input->source || reader.read(&reader, &span, 1, &value, &failure) < 0)
        return otherwise;
    return value < 0 || value == UINT32_MAX ? otherwise : (uint32_t)value;
}

/* Each dword is a message on hardware, so the settings are read only where a flag is set. */
static struct record classify(const struct judge *judge, const struct ubt_node *node, uint64_t base,
                              uint32_t uncorrectable, uint32_t correctable)
{
    struct record record = {.uncorrectable = uncorrectable, .correctable = correctable};
    if (ubt_uncorrectable_errors(correctable, 0)) {
        uint32_t severity = read_dword(judge, node, base + IN_RECORD(correctable_severity),
                                       UBT_USUAL_ERROR_SEVERITY);
        record.uncorrectable |= ubt_uncorrectable_errors(correctable, severity);
        record.correctable &= ~record.uncorrectable;
    }
    if (record.uncorrectable) {
        uint64_t severity =
            base + AT(errors_uncorrectable_severity_flow_control_overflow) % UBT_SLICE_BYTES;
        record.fatal = record.uncorrectable & read_dword(judge, node, severity, 0) &
                       (FLAG(receive_buffer_overflow) | FLAG(flow_control_overflow));
        record.masked =
            record.uncorrectable & read_dword(judge, node, base + IN_RECORD(uncorrectable_mask), 0);
    }
    return record;
}

static uint32_t flags_of(const struct ubt_values *values, enum ubt_measurement_id id)
{
    return (uint32_t)ubt_count(values, id);
}

static uint64_t record_of(const struct ubt_port *port)
{
    return ubt_port_base(port->number) + (uint64_t)UBT_SLICE_OF_errors * UBT_SLICE_BYTES;
}

static struct record port_record(const struct judge *judge, const struct ubt_port *port)
{
    return classify(judge, port->node, record_of(port), flags_of(&port->values, UBT_UNCORRECTABLE),
                    flags_of(&port->values, UBT_CORRECTABLE));
}

static struct record device_record(const struct judge *judge, const struct ubt_node *node)
{
    uint32_t all = flags_of(&node->values, UBT_DEVICE_ERRORS);
    uint32_t uncorrectable = flags_of(&node->values, UBT_DEVICE_UNCORRECTABLE);
    /* A snapshot of version 0.1.0 has the two kinds as one, and may have the registers. */
    if (all && !ubt_has(&node->values, UBT_DEVICE_UNCORRECTABLE))
        uncorrectable =
            all & read_dword(judge, node, UBT_DEVICE_RECORD + IN_RECORD(uncorrectable_status), 0);
    return classify(judge, node, UBT_DEVICE_RECORD, uncorrectable, all & ~uncorrectable);
}

struct flag_names {
    char text[512];
};

static struct flag_names names_of(uint32_t flags)
{
    struct flag_names names;
    struct ubt_text text = UBT_TEXT(names.text);
    ubt_text_error_flags(&text, flags);
    return names;
}

/* A setting can call an error correctable, but the data link stops all the same. */
static enum ubt_severity standing_severity(struct record record)
{
    if (record.uncorrectable)
        return UBT_CRITICAL;
    return record.correctable & stopping_flags() ? UBT_WARNING : 0;
}

static void describe(struct judge *judge, struct ubt_finding *finding, const char *place,
                     struct record record)
{
    uint32_t non_fatal = record.uncorrectable & ~record.fatal;
    uint32_t played_down = record.correctable & stopping_flags();
    if (record.fatal)
        add_evidence(judge, finding, "Fatal at %s: %s.", place, names_of(record.fatal).text);
    if (non_fatal)
        add_evidence(judge, finding, "Non-fatal at %s: %s.", place, names_of(non_fatal).text);
    if (played_down)
        add_evidence(judge, finding, "Set to be correctable at %s: %s.", place,
                     names_of(played_down).text);
    if (record.masked)
        add_evidence(judge, finding, "Its mask keeps the fabric manager from hearing of %s.",
                     names_of(record.masked).text);
}

static struct ubt_finding *new_standing_finding(struct judge *judge, const char *what,
                                                enum ubt_severity severity)
{
    struct ubt_finding *finding =
        new_finding(judge, UBT_CHECK_ERROR_RECORD, "The %s has recorded an %s.", what,
                    severity == UBT_CRITICAL ? "uncorrectable error" : "error of the data link");
    finding->severity = severity;
    return finding;
}

/* The flags outlast a port's reset, so the advice ends with how to clear them. */
static void advise_on_port(struct judge *judge, struct ubt_finding *finding,
                           const struct ubt_port *port, struct record record)
{
    if ((record.uncorrectable | record.correctable) & stopping_flags())
        advise(judge, finding,
               "After such an error the data link cannot work until it is reset: 'ubtools port "
               "reset %s'.",
               PORT_NAME(port));
    else
        advise(judge, finding, "Packets were damaged. Reseat the cable of %s.", PORT_NAME(port));
    advise(judge, finding,
           "Then clear the record: 'ubtools config set %s uncorrectable_status=Clear "
           "correctable_status=Clear'.",
           PORT_NAME(port));
}

static void check_port_record(struct judge *judge, const struct ubt_port *port)
{
    struct record record = port_record(judge, port);
    enum ubt_severity severity = standing_severity(record);
    if (!severity)
        return;
    /* The other end's record, or the outage that the error led to, is the same fault. */
    struct ubt_finding *finding = finding_of(judge, port);
    bool is_same_fault =
        finding && is_wanted(judge, finding->check) &&
        (finding->check == UBT_CHECK_ERROR_RECORD || finding->check == UBT_CHECK_LINK_DOWN);
    if (!is_same_fault || finding->severity < severity) {
        finding = new_standing_finding(judge, "link", severity);
        blame_port(judge, finding, port);
        blame_port(judge, finding, ubt_far_end(port));
    }
    if (finding->check != UBT_CHECK_ERROR_RECORD)
        finding->symptoms |= UINT64_C(1) << UBT_CHECK_ERROR_RECORD;
    describe(judge, finding, PORT_NAME(port), record);
    advise_on_port(judge, finding, port, record);
}

/* The correctable flags that were not set at the look before, and which of them are masked. */
static struct record news_of(const struct judge *judge, const struct ubt_node *node, uint64_t base,
                             struct record record, int32_t flags_before)
{
    struct record news = {0};
    if (flags_before >= 0)
        news.correctable = record.correctable & ~stopping_flags() & ~(uint32_t)flags_before;
    if (news.correctable)
        news.masked =
            news.correctable & read_dword(judge, node, base + IN_RECORD(correctable_mask), 0);
    return news;
}

uint32_t new_port_errors(const struct judge *judge, const struct ubt_port *port)
{
    const struct ubt_port *before = earlier_port(judge, port);
    if (!before ||
        flags_of(&before->values, UBT_CORRECTABLE) == flags_of(&port->values, UBT_CORRECTABLE))
        return 0;
    /* A link records errors as it goes down, and its outage is judged by itself. */
    if (ubt_is_dark(before) ||
        last_time(port, UBT_DOWN_TIMES) + NS_PER_S > oldest_look(judge->input)->time_ns)
        return 0;
    struct record news = news_of(judge, port->node, record_of(port), port_record(judge, port),
                                 ubt_number(&before->values, UBT_CORRECTABLE));
    return news.correctable & ~news.masked;
}

static void check_device_record(struct judge *judge, const struct ubt_node *node)
{
    struct record record = device_record(judge, node);
    if (!record.uncorrectable && !record.correctable)
        return;
    const struct ubt_fabric *then = oldest_look(judge->input);
    const struct ubt_node *before = then ? ubt_counterpart(then, node) : NULL;
    struct record news =
        news_of(judge, node, UBT_DEVICE_RECORD, record,
                before ? ubt_number(&before->values, UBT_DEVICE_ERRORS) : UBT_UNKNOWN);
    if (standing_severity(record)) {
        struct ubt_finding *finding =
            new_standing_finding(judge, "device", standing_severity(record));
        blame_node(judge, finding, node);
        describe(judge, finding, node->name, record);
        advise(judge, finding,
               "'ubtools config dump %s err' shows its error records. A reset of the device, "
               "which stops its traffic, clears them: 'ubtools config set %s dev_rst=1'.",
               node->name, node->name);
    } else if (news.correctable & ~news.masked) {
        struct ubt_finding *finding =
            new_finding(judge, UBT_CHECK_ERROR_RECORD, "%s has newly recorded %s.", node->name,
                        names_of(news.correctable & ~news.masked).text);
        blame_node(judge, finding, node);
        advise(judge, finding, "'ubtools config dump %s err' shows its error records.", node->name);
    }
}

static const char *state_name(unsigned place, int64_t value)
{
    const char *name = ubt_register_value_name(UBT_GROUP_PORT, place, value);
    return name ? name : "unknown";
}

/* Where each end has stopped tells which one waits for the other. */
static void describe_data_link(struct judge *judge, struct ubt_finding *finding,
                               const struct ubt_port *port)
{
    const unsigned link = REG(link_dl_state_machine_link_status);
    const unsigned retry = REG(link_dl_state_machine_retry_req_status);
    uint32_t dword = read_dword(judge, port->node,
                                ubt_port_base(port->number) + UBT_REG_OFFSET(link), UINT32_MAX);
    if (dword == UINT32_MAX && !ubt_has(&port->values, UBT_TRAINING)) {
        add_evidence(judge, finding, "The state of the data link at %s is not known.",
                     PORT_NAME(port));
        return;
    }
    add_evidence(judge, finding, "At %s training is in %s, the data link in %s, and retry in %s.",
                 PORT_NAME(port),
                 state_name(REG(link_phy_link_status1_current_lmsm_state),
                            ubt_number(&port->values, UBT_TRAINING)),
                 state_name(link, ubt_reg_get(dword, link)),
                 state_name(retry, ubt_reg_get(dword, retry)));
}

static void describe_trained_links(struct judge *judge)
{
    for (size_t i = 0; i < judge->health->finding_count; i++) {
        struct ubt_finding *finding = judge->health->findings[i];
        bool has_trained = false;
        if (finding->check != UBT_CHECK_LINK_DOWN || finding->port_count > 2)
            continue;
        for (size_t k = 0; k < finding->port_count; k++)
            has_trained |= finding->ports[k]->state == UBT_PORT_TRAINED;
        /* An end that only the plan or the baseline has says nothing of the present. */
        for (size_t k = 0; has_trained && k < finding->port_count; k++)
            if (ubt_counterpart(judge->fabric, finding->ports[k]->node) == finding->ports[k]->node)
                describe_data_link(judge, finding, finding->ports[k]);
    }
}

void check_error_records(struct judge *judge)
{
    describe_trained_links(judge);
    if (!is_wanted(judge, UBT_CHECK_ERROR_RECORD))
        return;
    EACH_PORT(port, judge->fabric)
        check_port_record(judge, port);
    for (size_t i = 0; i < judge->fabric->node_count; i++)
        check_device_record(judge, judge->fabric->nodes[i]);
}
