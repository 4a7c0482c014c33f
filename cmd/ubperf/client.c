/* The client: a test for each size. */
#include <ubtools/trace.h>

#include "base/util.h"
#include "common/reach.h"
#include "ubperf/baseline.h"
#include "ubperf/greeting.h"
#include "ubperf/messages.h"
#include "ubperf/outcome.h"
#include "ubperf/report.h"
#include "ubperf/run.h"

/* A listener may wait for memory, and then has to clear it. */
enum { PREPARING_S = 2 * SILENCE_S + 2 };

struct client {
    const struct settings *settings;
    const struct ends *ends;
    struct report report;
    struct control control;
    GBytes *key;
    bool shared_listener; /* with another client, in any test */
    bool fell_back;       /* to the small MTU */
    uint32_t mtu;         /* of the latest test; 0 unless it began */
    bool lost_all_sends;  /* in the latest test */
    struct progress progress;
    size_t tests_done;
    double line_rate;
    struct ubt_bonding bonding; /* at the end of the latest test */
    int64_t next_interval_ns;   /* by the real clock */
    int64_t interval_from_ns;   /* since the measurement's start */
    struct ubt_histogram interval;
    struct ubt_queue_descriptor descriptors[MOST_STREAMS];
    char failure[300];
    struct ubt_error error;
};

static void end_interval(struct client *client, const struct side *side, int64_t device_ns)
{
    report_interval(&client->report, &side->test, client->interval_from_ns,
                    device_ns - side->start_ns, &client->interval);
    client->interval_from_ns = device_ns - side->start_ns;
    memset(&client->interval, 0, sizeof client->interval);
}

static bool watch(void *context, struct side *side, int64_t real_ns, struct ubt_error *error)
{
    (void)error;
    struct client *client = context;
    const struct test *test = &side->test;
    int64_t step = client->settings->interval_ns;
    side->stopping |= interrupted() || ferror(stdout);
    if (side->phase != MEASURING)
        return true;
    if (!step) {
        double share = test->count
                           ? (double)side->meter.operations / (double)(test->count * test->flows)
                           : 1 - (double)(side->phase_end_ns - real_ns) / (double)test->duration_ns;
        progress_show(&client->progress,
                      ((double)client->tests_done + share) / (double)client->settings->size_count);
    } else if (!client->next_interval_ns) {
        client->next_interval_ns = real_ns + step;
    } else if (real_ns >= client->next_interval_ns && real_ns < side->phase_end_ns) {
        end_interval(client, side, ubt_now(side->device));
        client->next_interval_ns = MAX(client->next_interval_ns + step, real_ns);
    }
    return true;
}

static int run_here(struct client *client, struct side *side, struct tally *theirs)
{
    const struct ends *ends = client->ends;
    struct ubt_error *error = &client->error;
    struct side *server =
        open_side(ends->device, &side->test, false, &ends->peer, &ends->local, error);
    int status = server && connect_side(server, side->descriptors, error) == 0 &&
                         connect_side(side, server->descriptors, error) == 0
                     ? run_both_sides(side, server, (struct watcher){watch, client}, error)
                     : -1;
    if (server)
        *theirs = tally_of(server);
    close_side(server);
    return status;
}

static json_object *await_server(struct client *client, int seconds)
{
    json_object *message = await_message(&client->control, seconds, &client->error);
    if (check_refusal(message, &client->error) == 0)
        return message;
    json_object_put(message);
    return NULL;
}

static int call_listener(struct client *client)
{
    const struct ends *ends = client->ends;
    struct ubt_address local = {0};
    if (ends->datapath == UBT_DATAPATH_UDP)
        local = ends->local;
    if (call_server(&client->control, &local, &ends->peer, port_of(client->settings),
                    &client->error) < 0)
        return -1;
    client->control.takes_long_lines = ends->datapath == UBT_DATAPATH_URMA;
    return greet_listener(&client->control, client->key, &client->error);
}

static int run_there(struct client *client, struct side *side, struct tally *theirs)
{
    struct control *control = &client->control;
    struct ubt_error *error = &client->error;
    if (control->fd < 0 && call_listener(client) < 0)
        return -1;
    json_object *hello = write_hello(&side->test, side->descriptors, side->count);
    put_count(hello, "tests_left", client->settings->size_count - client->tests_done);
    say(control, hello);
    json_object *message = await_server(client, PREPARING_S + connecting_seconds(side));
    bool ready = message &&
                 read_descriptors(message, client->descriptors, side->count, error) == 0 &&
                 connect_side(side, client->descriptors, error) == 0;
    json_object_put(message);
    if (!ready)
        return -1;
    client->mtu = MIN(side->descriptors->mtu, client->descriptors->mtu);
    say(control, write_word("go", NULL));
    if (run_one_side(side, control, (struct watcher){watch, client}, error) < 0)
        return -1;
    if (*side->meter.failure)
        return 0;
    message = await_server(client, SILENCE_S);
    client->shared_listener |= json_object_get_boolean(json_object_object_get(message, "shared"));
    int status = !message ? -1
                 : read_tally(message, theirs)
                     ? 0
                     : ubt_fail(error, UBT_ERR_INVALID, "the listener sent no result");
    json_object_put(message);
    return status;
}

static void add_result(struct client *client, const struct side *side, const struct tally *theirs)
{
    struct outcome outcome = outcome_of(side, theirs, client->descriptors->mtu);
    json_object *result = json_object_new_object();
    put_outcome(result, &outcome, &side->test, client->line_rate);
    report_result(&client->report, result,
                  has_round_trips(&side->test) ? &side->meter.rtt : &(struct ubt_histogram){0});
}

static int run_test(struct client *client, const struct test *test)
{
    const struct ends *ends = client->ends;
    struct tally theirs = {0};
    client->mtu = 0;
    struct side *side =
        open_side(ends->device, test, true, &ends->local, &ends->peer, &client->error);
    if (!side)
        return -1;
    side->meter.interval = client->settings->interval_ns ? &client->interval : NULL;
    client->next_interval_ns = client->interval_from_ns = 0;
    int status = (ends->source ? run_here : run_there)(client, side, &theirs);
    ubt_queue_bonding(side->streams[0].queue, &client->bonding);
    progress_clear(&client->progress);
    if (client->interval.spread.count)
        end_interval(client, side, side->meter.latest_ns);
    g_strlcpy(client->failure, side->meter.failure, sizeof client->failure);
    if (status == 0 && !*client->failure && (side->meter.operations || side->meter.lost))
        add_result(client, side, &theirs);
    uint64_t lost = side->meter.lost + theirs.lost;
    client->lost_all_sends = lost && lost >= side->meter.operations;
    close_side(side);
    return status;
}

static void add_cause(struct client *client, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void add_cause(struct client *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (*client->failure)
        g_strlcat(client->failure, "; ", sizeof client->failure);
    g_strlcat(client->failure, cause, sizeof client->failure);
}

/* Asks the listener's echo why a test went wrong. True if it would work with the small MTU. */
static bool examine_path(struct client *client, const struct test *test)
{
    struct ubt_device *device = client->ends->device;
    const struct ubt_address *peer = &client->ends->peer;
    uint32_t largest = test->under_load ? client->mtu : (uint32_t)MIN(test->size, client->mtu);
    if (!echo_returns(device, peer, SMALL_ECHO)) {
        add_cause(client, "TCP gets through and UDP does not, so UDP port %u is probably filtered",
                  port_of(client->settings));
        return false;
    }
    if (echo_returns(device, peer, MIN(largest, UBT_LARGEST_ECHO))) {
        if (largest > UBT_LARGEST_ECHO)
            add_cause(client, "the path may be too small for an MTU of %u", client->mtu);
        return false;
    }
    bool is_one_packet = test->op == UBT_SEND && test->transport != UBT_RTP;
    if (largest > SMALL_MTU && !test->mtu && !is_one_packet &&
        echo_returns(device, peer, SMALL_MTU))
        return true;
    add_cause(client, "the path drops packets with %u bytes of payload, and passes small ones",
              largest);
    return false;
}

static int run_size(struct client *client, uint64_t size)
{
    struct test test = test_of_size(client->settings, size);
    if (client->fell_back)
        test.mtu = SMALL_MTU;
    int status = run_test(client, &test);
    /* Where a router reports the path's MTU, one of the kernels refuses to send. */
    bool suspects_path = status < 0 ? strstr(client->error.message, "path's MTU") != NULL
                                    : *client->failure || client->lost_all_sends;
    if (client->ends->datapath != UBT_DATAPATH_UDP || !client->mtu || !suspects_path ||
        interrupted() || !examine_path(client, &test))
        return status;
    complain("the path to %s drops large packets, so the MTU falls back from %u to %u",
             client->ends->to_name, client->mtu, SMALL_MTU);
    client->fell_back = true;
    test.mtu = SMALL_MTU;
    hang_up(&client->control);
    return run_test(client, &test);
}

/* Of the ports by which the routes leave this node: all of them if the test can use several. */
static int find_line_rate(struct client *client)
{
    const struct ends *ends = client->ends;
    const struct test *test = &client->settings->test;
    struct ubt_node *from = ends->fabric->nodes[0];
    struct ubt_config_reader reader = ubt_config_reader(ends->source, from);
    struct ubt_routes routes = {0};
    uint32_t cna = (uint32_t)ubt_number(&ends->to->values, UBT_CNA);
    g_autofree uint16_t *ports = g_new(uint16_t, from->port_count + 1);
    bool known =
        ubt_survey(ends->source, ends->fabric, from, UBT_PORT_DETAILS, &client->error) == 0 &&
        ubt_routes_read(&reader, cna, 1, &routes, &client->error) == 0;
    int count = known ? ubt_next_hops(from, &routes, cna, ports) : 0;
    ubt_routes_free(&routes);
    if (known && test->spray && ubt_has(&from->values, UBT_ALL_PATH_LANES)) {
        count = 0;
        for (uint32_t i = 0; i < from->port_count; i++)
            if (from->ports[i].state == UBT_PORT_UP)
                ports[count++] = (uint16_t)i;
    }
    for (int i = 0; i < count; i++) {
        double rate = ubt_line_rate(&from->ports[ports[i]], true);
        client->line_rate = i && (test->spray || test->flows > 1) ? client->line_rate + rate
                                                                  : fmax(client->line_rate, rate);
    }
    return known ? 0 : -1;
}

/* Puts a bonding device's mode and ports in `head`, and returns them as words for the title. */
static char *describe_bonding(const struct client *client, json_object *head)
{
    const struct ubt_bonding *bonding = &client->bonding;
    GString *words = g_string_new("");
    if (!ubt_device_facts(client->ends->device)->is_bonding)
        return g_string_free(words, false);
    json_object *object = put_object(head, "bonding");
    put_text(object, "mode", bonding->balances ? "balance" : "standalone");
    if (!bonding->port_count) {
        json_object_object_add(object, "ports", NULL);
        return g_string_free(words, false);
    }
    json_object *ports = put_array(object, "ports");
    g_string_append(words, bonding->balances ? ", spread over ports" : ", on one of ports");
    for (size_t i = 0; i < bonding->port_count; i++) {
        g_autofree char *port =
            g_strdup_printf("%u/%u", bonding->ports[i].die, bonding->ports[i].port);
        append(ports, json_object_new_string(port));
        g_string_append_printf(words, " %s", port);
    }
    return g_string_free(words, false);
}

static int conclude(struct client *client)
{
    const struct test *test = &client->settings->test;
    const char *op = ubt_name_of(op_names(), test->op);
    const char *transport = ubt_name_of(transport_names(), test->transport);
    json_object *head = describe_ends(client->ends);
    put_foreign_text(head, "device", ubt_device_facts(client->ends->device)->name);
    put_text(head, "op", op);
    put_text(head, "transport", transport);
    g_autofree char *ports = describe_bonding(client, head);
    put_bool(head, "latency", test->latency);
    put_count(head, "flows", test->flows);
    put_bool(head, "both_directions", test->both_directions);
    put_real(head, "line_bits_per_second", client->line_rate);
    put_bool(head, "mtu_fell_back", client->fell_back);
    put_bool(head, "listener_was_shared", client->shared_listener);
    put_bool(head, "interrupted", interrupted());
    bool is_modelled = ubt_device_facts(client->ends->device)->is_modelled;
    put_bool(head, "modelled", is_modelled);
    g_autofree char *line = format_cell(head, &(struct column){"line_bits_per_second"});
    bool has_line = !isnan(client->line_rate);
    g_autofree char *title = g_strdup_printf(
        "%s %s over %s, %s %s %s%s%s%s%s%s", op, test->latency ? "latency" : "bandwidth", transport,
        client->ends->from_name, test->both_directions ? "<>" : ">", client->ends->to_name, ports,
        has_line ? ", line rate " : "", has_line ? line : "",
        test->verify ? ", all data checked" : "",
        is_modelled ? ", modelled: other traffic shared its links" : "");
    return finish_report(&client->report, head, title, *client->failure ? client->failure : NULL);
}

int run_client(const struct settings *settings, const struct ends *ends)
{
    g_autoptr(GBytes) key = settings->key_path ? read_key(settings->key_path) : NULL;
    if (settings->key_path && !key)
        return EXIT_TROUBLE;
    g_autofree struct client *client = g_new0(struct client, 1);
    client->key = key;
    client->report.settings = client->settings = settings;
    client->report.ends = client->ends = ends;
    client->control.fd = -1;
    client->progress.label = "Measuring";
    client->line_rate = ubt_device_facts(ends->device)->line_rate;
    int status = ends->to ? find_line_rate(client) : 0;
    if (ends->source && !ends->to)
        snprintf(client->failure, sizeof client->failure,
                 "enumeration does not reach %s; try 'ubtools health'", ends->to_name);
    for (; client->tests_done < settings->size_count && status == 0 && !*client->failure &&
           !interrupted();
         client->tests_done++) {
        status = run_size(client, settings->sizes[client->tests_done]);
    }
    hang_up(&client->control);
    if (client->shared_listener)
        complain("the listener served other clients meanwhile, so these results may be worse");
    if (status == 0 && !client->report.results && !*client->failure)
        status = ubt_fail(&client->error, UBT_ERR_IO, "the run ended before anything was measured");
    if (status == 0)
        return conclude(client);
    if (!client->report.results && !client->report.begun)
        return fail_with(&client->error);
    g_strlcpy(client->failure, client->error.message, sizeof client->failure);
    conclude(client);
    return EXIT_TROUBLE;
}
