#include "ofi/select/interface.h"

#include "base/util.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(struct interface_list) == sizeof(struct ofi_interface_list),
               "a list fills its bytes");

static bool same_address(const struct link *a, const struct link *b)
{
    return a->family == b->family && memcmp(a->address, b->address, sizeof a->address) == 0;
}

static bool in_subnet(const struct link *subnet, const struct link *member)
{
    int whole = subnet->prefix / 8;
    int rest = subnet->prefix % 8;
    return subnet->family == member->family &&
           memcmp(subnet->address, member->address, whole) == 0 &&
           (rest == 0 || (subnet->address[whole] ^ member->address[whole]) >> (8 - rest) == 0);
}

static int merit(const struct link *link) { return link->speed << 1 | (link->family == AF_INET); }

/* ---- Listing the interfaces of this rank ---- */

/* False unless the entry is an address that other hosts could use. */
static bool read_link(const struct ifaddrs *entry, struct link *link)
{
    /* IFF_RUNNING follows the carrier up to a second late. */
    enum { HAS_CARRIER = 1 << 16 }; /* IFF_LOWER_UP, which the C library's header lacks */
    const union ip_address *ip = (const void *)entry->ifa_addr;
    if (!ip || !entry->ifa_netmask || !(entry->ifa_flags & (IFF_RUNNING | HAS_CARRIER)))
        return false;
    int family = ip->family;
    if (family != AF_INET && (family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(&ip->v6.sin6_addr)))
        return false;

    *link = (struct link){.family = (uint8_t)family};
    memcpy(link->address, ip_host(ip), ip_host_bytes(family));
    const uint8_t *mask = ip_host((const void *)entry->ifa_netmask);
    for (size_t i = 0; i < ip_host_bytes(family); i++)
        link->prefix += __builtin_popcount(mask[i]);
    return true;
}

/* `wanted` is an interface's name, or a subnet such as 10.1.0.0/16. */
static bool is_wanted(const char *wanted, const char *name, const struct link *link)
{
    const char *slash = strchr(wanted, '/');
    if (!slash)
        return strcmp(wanted, name) == 0;
    char text[SETTING_TEXT_BYTES];
    char *end = NULL;
    (void)snprintf(text, sizeof text, "%.*s", (int)(slash - wanted), wanted);
    unsigned long prefix = strtoul(slash + 1, &end, 10);
    struct link subnet = {.family = link->family, .prefix = (uint8_t)prefix};
    return end != slash + 1 && !*end && prefix <= 8 * ip_host_bytes(link->family) &&
           inet_pton(link->family, text, subnet.address) == 1 && in_subnet(&subnet, link);
}

static uint16_t speed_of(const char *name)
{
    struct ethtool_cmd query = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&query};
    (void)snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (handle < 0)
        return 0;
    bool known = ioctl(handle, SIOCETHTOOL, &request) == 0;
    close(handle);
    uint32_t speed = (uint32_t)query.speed_hi << 16 | query.speed;
    return known && speed != (uint32_t)SPEED_UNKNOWN ? (uint16_t)(speed / 100) : 0;
}

/* Equals keep their order. */
static void keep_if_good(struct interface_list *list, struct link link)
{
    int place = 0;
    while (place < OFI_LISTED_LINKS && list->best[place].family &&
           merit(&list->best[place]) >= merit(&link))
        place++;
    if (place == OFI_LISTED_LINKS)
        return;
    memmove(&list->best[place + 1], &list->best[place],
            (OFI_LISTED_LINKS - 1 - place) * sizeof link);
    list->best[place] = link;
}

static void collect(struct interface_list *list, const struct ifaddrs *entries, const char *wanted)
{
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        struct link link;
        if (!read_link(entry, &link) || !(*wanted ? is_wanted(wanted, entry->ifa_name, &link)
                                                  : !(entry->ifa_flags & IFF_LOOPBACK)))
            continue;
        link.speed = speed_of(entry->ifa_name);
        keep_if_good(list, link);
    }
}

static uint64_t name_stack(void)
{
    char boot[64];
    struct stat space;
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t bytes = read(file, boot, sizeof boot);
    close(file);
    if (bytes <= 0 || stat("/proc/thread-self/ns/net", &space) != 0)
        return 0;
    return hash_bytes(space.st_ino, boot, (size_t)bytes) | 1;
}

void ofi_list_interfaces(const struct settings *settings, struct ofi_interface_list *mine)
{
    struct interface_list list = {.stack = name_stack()};
    struct ifaddrs *entries = NULL;
    if (getifaddrs(&entries) == 0) {
        collect(&list, entries, settings->interface);
        if (!list.best[0].family) /* the setting may name an RDMA device */
            collect(&list, entries, "");
        freeifaddrs(entries);
    }
    memcpy(mine, &list, sizeof list);
}

void interface_describe_live(char *text, size_t capacity)
{
    (void)snprintf(text, capacity, "none");
    struct ifaddrs *entries = NULL;
    if (getifaddrs(&entries) != 0)
        return;
    size_t used = 0;
    for (const struct ifaddrs *entry = entries; entry && used < capacity; entry = entry->ifa_next) {
        struct link link;
        char address[INET6_ADDRSTRLEN];
        if (read_link(entry, &link))
            used += snprintf(text + used, capacity - used, "%s%s %s/%d", used ? ", " : "",
                             entry->ifa_name, ip_text((const void *)entry->ifa_addr, address),
                             link.prefix);
    }
    freeifaddrs(entries);
}

/* ---- Choosing for the job ---- */

static struct interface_list unpack(const struct ofi_interface_list *bytes)
{
    struct interface_list list;
    memcpy(&list, bytes, sizeof list);
    return list;
}

static struct interface_list list_of(const struct ofi_options *options, int rank)
{
    return unpack(&options->interface_lists[rank]);
}

static bool apart(const struct interface_list *a, const struct interface_list *b)
{
    return a->stack && b->stack && a->stack != b->stack;
}

/* Containers on one host have a loopback each, so `one_host` alone is not enough. */
static bool all_share_loopback(const struct ofi_options *options)
{
    struct interface_list first = list_of(options, 0);
    for (int rank = 0; rank < options->ranks; rank++) {
        struct interface_list other = list_of(options, rank);
        if (apart(&first, &other) || (!other.stack && !options->one_host))
            return false;
    }
    return true;
}

static bool has_address(const struct interface_list *list, const struct link *link)
{
    for (int i = 0; i < OFI_LISTED_LINKS; i++)
        if (same_address(&list->best[i], link))
            return true;
    return false;
}

/* An address that two hosts both have, like that of a container bridge, leads to neither. */
static bool is_duplicated(const struct ofi_options *options, const struct interface_list *owner,
                          const struct link *link)
{
    for (int rank = 0; rank < options->ranks; rank++) {
        struct interface_list other = list_of(options, rank);
        if (apart(owner, &other) && has_address(&other, link))
            return true;
    }
    return false;
}

static struct link link_on(const struct link *subnet, struct interface_list list)
{
    for (int i = 0; i < OFI_LISTED_LINKS; i++)
        if (in_subnet(subnet, &list.best[i]))
            return list.best[i];
    return (struct link){0};
}

/* Says whether every rank is on the subnet, and gives it the speed of its slowest link. */
static bool is_shared(const struct ofi_options *options, struct link *subnet)
{
    for (int rank = 0; rank < options->ranks; rank++) {
        struct link link = link_on(subnet, list_of(options, rank));
        if (!link.family)
            return false;
        subnet->speed = (uint16_t)min_int(subnet->speed, link.speed);
    }
    return true;
}

static union ip_address ip_of(const struct link *link)
{
    union ip_address ip;
    memset(&ip, 0, sizeof ip);
    ip.family = link->family;
    memcpy((void *)ip_host(&ip), link->address, ip_host_bytes(link->family));
    return ip;
}

/* Lists the subnets that all ranks share, best first. */
static int shared_subnets(const struct ofi_options *options, struct interface_list *shared)
{
    struct interface_list first = list_of(options, 0);
    int count = 0;
    for (int i = 0; i < OFI_LISTED_LINKS && first.best[i].family; i++) {
        struct link subnet = first.best[i];
        if (is_shared(options, &subnet) && !is_duplicated(options, &first, &subnet)) {
            keep_if_good(shared, subnet);
            count++;
        }
    }
    return count;
}

/* A link can be up, and on the right subnet, and still lead nowhere. */
static struct link on_shared_subnet(const struct ofi_options *options, probe_fn *probe)
{
    struct interface_list shared = {0};
    struct interface_list mine = list_of(options, options->rank);
    int count = shared_subnets(options, &shared);
    for (int rank = 0; rank < options->ranks && count > 1; rank++) {
        struct interface_list other = list_of(options, rank);
        if (!apart(&mine, &other))
            continue;
        union ip_address targets[OFI_LISTED_LINKS];
        for (int i = 0; i < count; i++) {
            struct link link = link_on(&shared.best[i], other);
            targets[i] = ip_of(&link);
        }
        return link_on(&shared.best[probe(targets, count)], mine);
    }
    return count ? link_on(&shared.best[0], mine) : (struct link){0};
}

/* For routed networks. Rank 0's choice sets the address family. */
static struct link best_unique(const struct ofi_options *options, int rank, int family)
{
    struct interface_list list = list_of(options, rank);
    for (int i = 0; i < OFI_LISTED_LINKS && list.best[i].family; i++)
        if ((!family || list.best[i].family == family) &&
            !is_duplicated(options, &list, &list.best[i]))
            return list.best[i];
    return (struct link){0};
}

static struct link choose(const struct ofi_options *options, probe_fn *probe,
                          struct interface *chosen)
{
    chosen->loopback = all_share_loopback(options);
    if (chosen->loopback && !*options->settings->interface) {
        chosen->reason = "all ranks are on one host";
        return (struct link){.family = AF_INET, .address = {127, 0, 0, 1}};
    }
    struct link link = on_shared_subnet(options, probe);
    chosen->reason = "it is on the fastest working subnet that all ranks share";
    if (link.family)
        return link;
    chosen->routed = true;
    chosen->reason = "the ranks share no subnet, and it is this host's best link";
    return best_unique(options, options->rank, best_unique(options, 0, 0).family);
}

static void find_name(struct interface *chosen, const struct link *link, const char *wanted)
{
    struct ifaddrs *entries = NULL;
    if (getifaddrs(&entries) != 0)
        return;
    for (const struct ifaddrs *entry = entries; entry && !chosen->named; entry = entry->ifa_next) {
        struct link here;
        if (read_link(entry, &here) && same_address(&here, link)) {
            (void)snprintf(chosen->name, sizeof chosen->name, "%s", entry->ifa_name);
            chosen->named = is_wanted(wanted, entry->ifa_name, link);
        }
    }
    freeifaddrs(entries);
}

void interface_choose(const struct ofi_options *options, probe_fn *probe, struct interface *chosen)
{
    memset(chosen, 0, sizeof *chosen);
    struct link link = choose(options, probe, chosen);
    if (!link.family)
        return;
    chosen->ip = ip_of(&link);
    find_name(chosen, &link, options->settings->interface);
    if (chosen->named)
        chosen->reason = "STRATA_INTERFACE names it";
}

/* ---- Before the choice ---- */

union ip_address ofi_listening_address(const struct settings *settings,
                                       const struct ofi_interface_list *mine)
{
    struct link best = unpack(mine).best[0];
    if (!best.family || !*settings->interface)
        best = (struct link){.family = best.family ? best.family : AF_INET};
    return ip_of(&best);
}

int ofi_list_routes(const struct ofi_interface_list *mine, const struct ofi_interface_list *theirs,
                    const union ip_address *listener, union ip_address routes[OFI_LISTED_LINKS])
{
    struct interface_list here = unpack(mine), there = unpack(theirs);
    union ip_address wildcard = ip_of(&(struct link){.family = (uint8_t)listener->family});
    wildcard.port = listener->port;
    /* To dial the wildcard address is to dial loopback. */
    routes[0] = *listener;
    if (!ip_same(listener, &wildcard) || (here.stack && here.stack == there.stack))
        return 1;
    int count = 0;
    for (int i = 0; i < OFI_LISTED_LINKS && there.best[i].family; i++) {
        if (apart(&here, &there) && has_address(&here, &there.best[i]))
            continue;
        routes[count] = ip_of(&there.best[i]);
        routes[count++].port = listener->port;
    }
    return count;
}
