/*
 * Usage: history FILE DAYS. Stores a look for each minute at a host of 144 ports, with noise in
 * every value and a short event every ten minutes. Prints the most bytes that the file and its
 * journal took. A day is one transaction, which makes the journal larger than in real use.
 */
#include <ubtools/parse.h>

#include "fabric/building.h"
#include "history/store.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { NPUS = 8, NPU_PORTS = 18, PORTS = NPUS * NPU_PORTS, DAY_MINUTES = 1440 };

static struct ubt_fabric *make_host(void)
{
    struct ubt_fabric *fabric = fabric_new();
    for (int i = 0; i < NPUS; i++) {
        char name[UBT_MAX_NAME];
        snprintf(name, sizeof name, "node7-npu%d", i);
        struct ubt_node *node = fabric_add_node(fabric, (struct ubt_guid){0}, name, NULL);
        node->presence = UBT_OBSERVED;
        for (uint64_t k = 0; k < NPU_PORTS; k++) {
            struct ubt_port *port = fabric_need_port(fabric, node, k, NULL);
            port->state = UBT_PORT_UP;
            fabric_need_lane(port, 0, NULL);
        }
    }
    fabric_seal(fabric);
    return fabric;
}

static void make_noise(struct ubt_fabric *fabric, struct ubt_rates *rates)
{
    for (struct ubt_port *port = NULL; (port = ubt_next_port(fabric, port));) {
        ubt_set_real(&port->lanes->values, UBT_TX_POWER, drand48());
        ubt_set_real(&port->lanes->values, UBT_RX_POWER, -drand48());
        rates[ubt_port_index(port)] = (struct ubt_rates){
            .ber = {.before_fec = 1e-7 * drand48(), .after_fec = 1e-14 * drand48()},
            .retries_per_second = drand48(),
            .drops_per_second = drand48(),
            .tx_utilisation = drand48(),
            .rx_utilisation = drand48(),
        };
    }
}

static bool is_always_over(const struct ubt_event *event, unsigned sight, const void *data)
{
    (void)event, (void)sight, (void)data;
    return true;
}

static void store_short_event(struct database *database, const struct ubt_fabric *fabric)
{
    char evidence[300] = {0};
    memset(evidence, 'x', sizeof evidence - 1);
    const struct ubt_port *port = fabric->nodes[0]->ports;
    struct ubt_finding finding = {.check = UBT_CHECK_DROPS,
                                  .ports = &port,
                                  .port_count = 1,
                                  .evidence = evidence,
                                  .first_seen_ns = fabric->time_ns,
                                  .last_seen_ns = fabric->time_ns};
    store_event(database, &finding, "drops at node7-npu0:0", fabric->time_ns, 0);
    end_events(database, fabric->time_ns + 1, is_always_over, NULL);
}

static int64_t size_of(const char *path, const char *ending)
{
    char name[PATH_MAX];
    struct stat status;
    snprintf(name, sizeof name, "%s%s", path, ending);
    return stat(name, &status) == 0 ? status.st_size : 0;
}

int main(int argc, char **argv)
{
    uint64_t days;
    if (argc != 3 || !ubt_parse_number(argv[2], &days)) {
        fputs("usage: history FILE DAYS\n", stderr);
        return 2;
    }
    struct ubt_error error;
    struct ubt_history *history = open_history_to_write(argv[1], &error);
    struct ubt_fabric *fabric = make_host();
    struct ubt_rates rates[PORTS];
    int64_t most_bytes = 0;
    int result = history ? 0 : -1;
    fabric->time_ns = clock_ns(CLOCK_REALTIME) - (int64_t)days * DAY_MINUTES * 60 * NS_PER_S;
    for (uint64_t day = 0; day < days && result == 0; day++) {
        begin_writing(history->database);
        for (int minute = 0; minute < DAY_MINUTES; minute++) {
            fabric->time_ns += 60 * NS_PER_S;
            make_noise(fabric, rates);
            store_look(history->database, &(struct look){.fabric = fabric, .rates = rates});
            if (minute % 10 == 0)
                store_short_event(history->database, fabric);
        }
        int64_t journal_bytes = size_of(argv[1], "-journal");
        result = end_transaction(history->database, &error);
        most_bytes = MAX(most_bytes, size_of(argv[1], "") + journal_bytes);
    }
    if (result < 0)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("%lld\n", (long long)most_bytes);
    ubt_fabric_free(fabric);
    ubt_history_close(history);
    return result < 0;
}
