/* Choosing each rank's device: a URMA device, or on UBoE one of its host's addresses. */
#include <ubtools/parse.h>

#include "base/names.h"
#include "base/routing.h"
#include "cluster/ranks_state.h"
#include "datapath/bonding.h"

#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_DEVICES = 64, NAME_SIZE = 96 };

static const struct ubt_address loopback = {.bytes = {127, 0, 0, 1}, .family = UBT_IPV4};

struct device_names {
    char names[MOST_DEVICES][NAME_SIZE];
    uint32_t count;
};

static void add_name(struct device_names *list, const char *name, size_t length)
{
    if (length && list->count < MOST_DEVICES)
        snprintf(list->names[list->count++], NAME_SIZE, "%.*s", (int)length, name);
}

static void split_names(struct device_names *list, const char *text)
{
    while (text && *text) {
        size_t length = strcspn(text, ", ");
        add_name(list, text, length);
        text += length + (text[length] != '\0');
    }
}

struct urma_devices {
    struct device_names bonding, physical;
};

static void note_device(void *context, const char *name, uint32_t eid_index,
                        const struct ubt_address *eid)
{
    (void)eid_index;
    (void)eid;
    struct urma_devices *devices = context;
    struct device_names *list = is_bonding_device(name) ? &devices->bonding : &devices->physical;
    if (!list->count || strcmp(list->names[list->count - 1], name) != 0)
        add_name(list, name, strlen(name));
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(a, b);
}

/*
 * A bonding device talks only to its like, so all hosts must choose the same kind: bonding devices
 * if there is one for each rank of the fullest host.
 */
static int list_urma_devices(const struct ubt_ranks *ranks, struct device_names *list,
                             struct ubt_error *error)
{
    struct urma_devices found = {0};
    if (ubt_list_devices(note_device, &found, error) < 0)
        return -1;
    uint32_t needed = 1;
    for (uint32_t rank = 0; rank < ranks->count; rank++)
        needed = MAX(needed, ranks->all[rank].local_rank + 1);
    bool takes_bonding = found.bonding.count >= needed || !found.physical.count;
    *list = takes_bonding ? found.bonding : found.physical;
    qsort(list->names, list->count, NAME_SIZE, compare_names);
    return 0;
}

static bool is_in_subnet(const struct host_address *subnet, const struct ubt_address *address)
{
    for (size_t i = 0; i < sizeof address->bytes; i++)
        if ((subnet->address.bytes[i] ^ address->bytes[i]) & subnet->mask.bytes[i])
            return false;
    return subnet->address.family == address->family;
}

static const struct host_address *find_address(const struct host *host,
                                               const struct ubt_address *address)
{
    for (uint32_t i = 0; i < host->address_count; i++)
        if (ubt_address_equal(&host->addresses[i].address, address))
            return &host->addresses[i];
    return NULL;
}

/*
 * How many ranks on other hosts have an address in the subnet of one of the hub's. -1 if one has
 * the very same address, as all hosts have on a bridge for containers.
 */
static int count_neighbours(const struct host *hosts, uint32_t count,
                            const struct host_address *subnet)
{
    int neighbours = 0;
    for (const struct host *host = hosts; host < hosts + count; host++) {
        if (share_network_stack(host, &hosts[HUB]))
            continue;
        if (find_address(host, &subnet->address))
            return -1;
        bool is_neighbour = false;
        for (uint32_t i = 0; i < host->address_count; i++)
            is_neighbour |= is_in_subnet(subnet, &host->addresses[i].address);
        neighbours += is_neighbour;
    }
    return neighbours;
}

/* Leaves `source` as it is if the name stands for none of that host's addresses. */
static void route_by_name(const struct host *peer, struct ubt_address *source)
{
    struct addrinfo *found;
    if (getaddrinfo(peer->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found) != 0)
        return;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        union socket_address copy = {0};
        memcpy(&copy, each->ai_addr, MIN(each->ai_addrlen, sizeof copy));
        struct ubt_address address = address_of_socket(&copy);
        if (find_address(peer, &address) && ask_route(NULL, &address, source, NULL) > 0)
            break;
    }
    freeaddrinfo(found);
}

/*
 * It is the one on the network that most hosts share. Among equals it is the one by which the hub
 * reaches another host's name, and else the first.
 */
struct ubt_address choose_hub_address(const struct host *hosts, uint32_t count)
{
    const struct host *hub = &hosts[HUB], *peer = hub;
    while (peer < hosts + count && share_network_stack(peer, hub))
        peer++;
    if (peer == hosts + count)
        return loopback;
    struct ubt_address best = {0};
    int most = -1, equals = 0;
    for (uint32_t i = 0; i < hub->address_count; i++) {
        int neighbours = count_neighbours(hosts, count, &hub->addresses[i]);
        equals += neighbours == most;
        if (neighbours > most) {
            best = hub->addresses[i].address;
            most = neighbours;
            equals = 0;
        }
    }
    /* Without a common subnet, routers are between the hosts. */
    for (uint32_t i = 0; most <= 0 && i < peer->address_count; i++)
        if (!find_address(hub, &peer->addresses[i].address) &&
            ask_route(NULL, &peer->addresses[i].address, &best, NULL) > 0)
            break;
    struct ubt_address by_name = {0};
    if (equals && strcmp(peer->name, hub->name) != 0)
        route_by_name(peer, &by_name);
    const struct host_address *named = find_address(hub, &by_name);
    return named && count_neighbours(hosts, count, named) == most ? by_name : best;
}

/* The ranks of a host take its addresses in the subnet of `address` in turn, from that one on. */
static struct ubt_address take_turn(const struct host *host, struct ubt_address address,
                                    uint32_t local_rank)
{
    struct ubt_address choices[MOST_HOST_ADDRESSES] = {address};
    const struct host_address *first = find_address(host, &address);
    uint32_t count = 1;
    for (const struct host_address *each = host->addresses;
         first && each < host->addresses + host->address_count; each++)
        if (each != first && is_in_subnet(first, &each->address))
            choices[count++] = each->address;
    return choices[local_rank % count];
}

static int choose_on_interface(const struct host *host, const struct device_names *interfaces,
                               uint32_t local_rank, struct ubt_address *address,
                               struct ubt_error *error)
{
    const char *wanted = interfaces->names[local_rank % interfaces->count];
    for (uint32_t i = 0; i < host->address_count; i++) {
        if (strcmp(host->addresses[i].interface, wanted) == 0) {
            *address = take_turn(host, host->addresses[i].address, local_rank / interfaces->count);
            return 0;
        }
    }
    return ubt_fail(error, UBT_ERR_NOT_FOUND, "no interface %s is up and has an address", wanted);
}

/* Leaves `address` without a family if all ranks are on one host, and so can use loopback. */
static int choose_by_route(const struct ubt_ranks *ranks, const struct host *hosts,
                           struct ubt_address *address, struct ubt_error *error)
{
    const struct host *own = &hosts[ranks->own];
    const struct ubt_address *hub = &ranks->hub_contact.address;
    if (!hub->family)
        return ubt_fail(error, UBT_ERR_NOT_FOUND, "%s has no address that reaches the other hosts",
                        ranks->all[HUB].name);
    if (ubt_address_equal(hub, &loopback))
        return 0;
    *address = *hub;
    if (!share_network_stack(own, &hosts[HUB]) && ask_route(NULL, hub, address, error) < 0)
        return -1;
    *address = take_turn(own, *address, ranks->all[ranks->own].local_rank);
    return 0;
}

struct ubt_device *open_own_device(const struct ubt_ranks *ranks, const struct host *hosts,
                                   const struct ubt_device_options *options,
                                   struct ubt_error *error)
{
    uint32_t local_rank = ranks->all[ranks->own].local_rank;
    struct ubt_device_options chosen = *options;
    struct device_names names = {0};
    split_names(&names, options->device);
    chosen.sleeps |= ranks->ranks_per_core > 1;
    chosen.toward = &loopback;

    char source[NAME_SIZE];
    if (ubt_datapath_of(options->name) == UBT_DATAPATH_URMA) {
        struct ubt_address eid;
        bool eid_decides = options->eid && ubt_parse_address(options->eid, &eid);
        if (!names.count && !eid_decides && list_urma_devices(ranks, &names, error) < 0)
            return NULL;
        chosen.device = names.count ? names.names[local_rank % names.count] : NULL;
    } else if (!ubt_parse_source_name(options->name).argument) {
        struct ubt_address address = {0};
        int status = names.count ? choose_on_interface(&hosts[ranks->own], &names, local_rank,
                                                       &address, error)
                                 : choose_by_route(ranks, hosts, &address, error);
        if (status < 0)
            return NULL;
        snprintf(source, sizeof source, "uboe:%s", address_text(&address).text);
        chosen.name = address.family ? source : options->name;
    }
    return ubt_device_open(&chosen, error);
}
