/* Which host each rank is on, and what it is called. */
#include "base/sockets.h"
#include "cluster/ranks_state.h"

#include <dirent.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static void find_namespace(struct host *host)
{
    struct stat own, named;
    if (stat("/proc/self/ns/net", &own) < 0)
        return;
    host->namespace_inode = own.st_ino;
    DIR *folder = opendir("/run/netns");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &named, 0) == 0 && named.st_ino == own.st_ino &&
            named.st_dev == own.st_dev)
            snprintf(host->namespace_name, sizeof host->namespace_name, "%.64s", entry->d_name);
    closedir(folder);
}

static struct ubt_address address_in(const struct sockaddr *given, sa_family_t family)
{
    union socket_address copy = {0};
    memcpy(&copy, given, family == AF_INET ? sizeof copy.v4 : sizeof copy.v6);
    copy.any.sa_family = family;
    return address_of_socket(&copy);
}

static void add_addresses(struct host *host, const struct ifaddrs *list, sa_family_t family)
{
    for (; list && host->address_count < MOST_HOST_ADDRESSES; list = list->ifa_next) {
        if (!list->ifa_addr || !list->ifa_netmask || list->ifa_addr->sa_family != family ||
            !(list->ifa_flags & IFF_UP) || list->ifa_flags & IFF_LOOPBACK)
            continue;
        struct host_address found = {.address = address_in(list->ifa_addr, family),
                                     .mask = address_in(list->ifa_netmask, family)};
        snprintf(found.interface, sizeof found.interface, "%s", list->ifa_name);
        if (is_host_address(&found.address))
            host->addresses[host->address_count++] = found;
    }
}

void describe_own_host(struct host *host)
{
    memset(host, 0, sizeof *host);
    snprintf(host->version, sizeof host->version, "%s", UBT_VERSION_TEXT);
    gethostname(host->name, sizeof host->name - 1);
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, host->boot_id, sizeof host->boot_id - 1) <= 0)
        memcpy(host->boot_id, host->name, sizeof host->boot_id - 1);
    if (fd >= 0)
        close(fd);
    find_namespace(host);
    sched_getaffinity(0, sizeof host->cores, &host->cores);
    struct ifaddrs *list;
    if (getifaddrs(&list) == 0) {
        add_addresses(host, list, AF_INET);
        add_addresses(host, list, AF_INET6);
        freeifaddrs(list);
    }
}

static bool share_machine(const struct host *a, const struct host *b)
{
    return memcmp(a->boot_id, b->boot_id, sizeof a->boot_id) == 0;
}

bool share_network_stack(const struct host *a, const struct host *b)
{
    return a->namespace_inode == b->namespace_inode && share_machine(a, b);
}

uint32_t count_ranks_per_core(const struct host *hosts, uint32_t count, uint32_t rank)
{
    cpu_set_t cores;
    uint32_t ranks = 0;
    CPU_ZERO(&cores);
    for (uint32_t other = 0; other < count; other++) {
        if (share_machine(&hosts[other], &hosts[rank])) {
            CPU_OR(&cores, &cores, &hosts[other].cores);
            ranks++;
        }
    }
    return CPU_COUNT(&cores) ? howmany(ranks, (uint32_t)CPU_COUNT(&cores)) : 1;
}

/* From the first dot on. A name that begins with a number and a dot is an address, and has none. */
static const char *domain_of(const char *name)
{
    const char *dot = strchrnul(name, '.');
    return name + strspn(name, "0123456789") == dot ? name + strlen(name) : dot;
}

/* Whether they differ only in letter case, or in a domain that one of them leaves out. */
static bool may_be_one_host(const char *a, const char *b)
{
    const char *domain_a = domain_of(a), *domain_b = domain_of(b);
    return domain_a - a == domain_b - b && strncasecmp(a, b, (size_t)(domain_a - a)) == 0 &&
           (!*domain_a || !*domain_b || strcasecmp(domain_a, domain_b) == 0);
}

static const char *find_in_plan(const struct ubt_fabric *plan, const char *name, bool is_exact)
{
    if (!plan || !*name)
        return NULL;
    const struct ubt_node *found = ubt_node_by_name(plan, name);
    if (found || is_exact)
        return found ? found->name : NULL;
    for (size_t i = 0; i < plan->node_count; i++) {
        if (!may_be_one_host(plan->nodes[i]->name, name))
            continue;
        if (found)
            return NULL;
        found = plan->nodes[i];
    }
    return found ? found->name : NULL;
}

static void name_host(char *name, size_t size, const struct host *hosts, uint32_t count,
                      uint32_t rank, const struct ubt_fabric *plan)
{
    const struct host *host = &hosts[rank];
    bool is_shared = false, needs_domain = false;
    size_t length = (size_t)(domain_of(host->name) - host->name);
    for (const struct host *other = hosts; other < hosts + count; other++) {
        if (strcasecmp(other->name, host->name) == 0)
            is_shared |= !share_network_stack(other, host);
        else if (strncasecmp(other->name, host->name, length) == 0)
            needs_domain |= domain_of(other->name) == other->name + length;
    }
    /* `ip netns exec` gives no host name of its own, so there the namespace's stands for it. */
    bool is_namespace = is_shared && *host->namespace_name;
    const char *own = is_namespace ? host->namespace_name : host->name;
    const char *planned = find_in_plan(plan, own, needs_domain);
    if (planned)
        snprintf(name, size, "%s", planned);
    else if (is_namespace || needs_domain)
        snprintf(name, size, "%s", own);
    else
        snprintf(name, size, "%.*s", (int)length, own);
}

void name_ranks(struct ubt_rank *ranks, const struct host *hosts, uint32_t count,
                const struct ubt_fabric *plan)
{
    for (uint32_t rank = 0; rank < count; rank++)
        name_host(ranks[rank].host, sizeof ranks[rank].host, hosts, count, rank, plan);
    for (uint32_t rank = 0; rank < count; rank++) {
        struct ubt_rank *own = &ranks[rank];
        uint32_t namesakes = 0, earlier = 0;
        for (uint32_t other = 0; other < count; other++) {
            bool is_namesake = strcasecmp(ranks[other].host, own->host) == 0;
            namesakes += is_namesake;
            earlier += is_namesake && other < rank;
            own->local_rank += other < rank && share_network_stack(&hosts[other], &hosts[rank]);
        }
        struct ubt_text name = UBT_TEXT(own->name);
        ubt_text_add(&name, own->host);
        if (namesakes > 1)
            ubt_text_printf(&name, "#%u", earlier);
    }
}
