#include "ofi/interface.h"

#include "base/util.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_link.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(struct survey) == sizeof(struct ofi_survey), "a survey fills its bytes");

static uint8_t bit_length(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

static size_t address_bytes(int family) { return family == AF_INET ? 4 : 16; }

static const void *address_in(const union ip_address *ip)
{
    return ip->any.sa_family == AF_INET ? (const void *)&ip->v4.sin_addr : &ip->v6.sin6_addr;
}

const char *ip_text(const union ip_address *ip, char text[INET6_ADDRSTRLEN])
{
    if (!inet_ntop(ip->any.sa_family, address_in(ip), text, INET6_ADDRSTRLEN))
        (void)snprintf(text, INET6_ADDRSTRLEN, "no address");
    return text;
}

static bool same_address(const struct attachment *a, const struct attachment *b)
{
    return a->family == b->family && memcmp(a->address, b->address, sizeof a->address) == 0;
}

static bool in_subnet(const struct attachment *subnet, const struct attachment *member)
{
    int whole = subnet->prefix / 8;
    int rest = subnet->prefix % 8;
    return subnet->family == member->family &&
           memcmp(subnet->address, member->address, whole) == 0 &&
           (rest == 0 || (subnet->address[whole] ^ member->address[whole]) >> (8 - rest) == 0);
}

/* A link that has never received a byte is probably dead, however fast. Between equally fast ones
 * the busier wins: the launcher has just reached this rank over a link that works. */
static int merit(const struct attachment *link)
{
    return (link->traffic > 0) << 24 | link->speed << 16 | link->traffic << 8 |
           (link->family == AF_INET);
}

/* ---- Surveying this rank ---- */

/* False unless the entry is an address that other hosts could use. */
static bool read_attachment(const struct ifaddrs *entry, struct attachment *link)
{
    const unsigned live = IFF_UP | IFF_RUNNING;
    const union ip_address *ip = (const void *)entry->ifa_addr;
    if (!ip || !entry->ifa_netmask || (entry->ifa_flags & live) != live)
        return false;
    int family = ip->any.sa_family;
    if (family != AF_INET && (family != AF_INET6 || IN6_IS_ADDR_LINKLOCAL(&ip->v6.sin6_addr)))
        return false;

    *link = (struct attachment){.family = (uint8_t)family};
    memcpy(link->address, address_in(ip), address_bytes(family));
    const uint8_t *mask = address_in((const void *)entry->ifa_netmask);
    for (size_t i = 0; i < address_bytes(family); i++)
        link->prefix += __builtin_popcount(mask[i]);
    return true;
}

/* `wanted` is an interface's name, or a subnet such as 10.1.0.0/16. */
static bool is_wanted(const char *wanted, const char *name, const struct attachment *link)
{
    const char *slash = strchr(wanted, '/');
    if (!slash)
        return strcmp(wanted, name) == 0;
    char text[SETTING_TEXT_BYTES];
    char *end = NULL;
    (void)snprintf(text, sizeof text, "%.*s", (int)(slash - wanted), wanted);
    unsigned long prefix = strtoul(slash + 1, &end, 10);
    struct attachment subnet = {.family = link->family, .prefix = (uint8_t)prefix};
    return end != slash + 1 && !*end && prefix <= 8 * address_bytes(link->family) &&
           inet_pton(link->family, text, subnet.address) == 1 && in_subnet(&subnet, link);
}

static uint8_t speed_of(const char *name)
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
    return known && speed != (uint32_t)SPEED_UNKNOWN ? bit_length(speed) : 0;
}

static uint8_t traffic_of(const struct ifaddrs *entries, const char *name)
{
    size_t length = strcspn(name, ":"); /* eth0:1 is an alias of eth0 */
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        if (entry->ifa_data && strncmp(entry->ifa_name, name, length) == 0 &&
            !entry->ifa_name[length])
            return bit_length(((const struct rtnl_link_stats *)entry->ifa_data)->rx_bytes);
    return 0;
}

static void keep_if_good(struct survey *survey, struct attachment link)
{
    for (int i = 0; i < SURVEY_ATTACHMENTS && link.family; i++)
        if (!survey->best[i].family || merit(&link) > merit(&survey->best[i])) {
            struct attachment displaced = survey->best[i];
            survey->best[i] = link;
            link = displaced;
        }
}

static void collect(struct survey *survey, const struct ifaddrs *entries, const char *wanted)
{
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        struct attachment link;
        if (!read_attachment(entry, &link) || !(*wanted ? is_wanted(wanted, entry->ifa_name, &link)
                                                        : !(entry->ifa_flags & IFF_LOOPBACK)))
            continue;
        link.speed = speed_of(entry->ifa_name);
        link.traffic = traffic_of(entries, entry->ifa_name);
        keep_if_good(survey, link);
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

void ofi_survey(const struct settings *settings, struct ofi_survey *mine)
{
    struct survey survey = {.stack = name_stack()};
    struct ifaddrs *entries = NULL;
    if (getifaddrs(&entries) == 0) {
        collect(&survey, entries, settings->interface);
        if (!survey.best[0].family) /* the setting may name an RDMA device */
            collect(&survey, entries, "");
        freeifaddrs(entries);
    }
    memcpy(mine, &survey, sizeof survey);
}

void interface_list(char *text, size_t capacity)
{
    (void)snprintf(text, capacity, "none");
    struct ifaddrs *entries = NULL;
    if (getifaddrs(&entries) != 0)
        return;
    size_t used = 0;
    for (const struct ifaddrs *entry = entries; entry && used < capacity; entry = entry->ifa_next) {
        struct attachment link;
        char address[INET6_ADDRSTRLEN];
        if (read_attachment(entry, &link))
            used += snprintf(text + used, capacity - used, "%s%s %s/%d", used ? ", " : "",
                             entry->ifa_name, ip_text((const void *)entry->ifa_addr, address),
                             link.prefix);
    }
    freeifaddrs(entries);
}

/* ---- Choosing for the job ---- */

static struct survey survey_of(const struct ofi_options *options, int rank)
{
    struct survey survey;
    memcpy(&survey, &options->surveys[rank], sizeof survey);
    return survey;
}

static bool apart(const struct survey *a, const struct survey *b)
{
    return a->stack && b->stack && a->stack != b->stack;
}

/* Containers on one host have a loopback each, so `one_host` alone is not enough. */
static bool all_share_loopback(const struct ofi_options *options)
{
    struct survey first = survey_of(options, 0);
    for (int rank = 0; rank < options->ranks; rank++) {
        struct survey other = survey_of(options, rank);
        if (apart(&first, &other) || (!other.stack && !options->one_host))
            return false;
    }
    return true;
}

/* An address that two hosts both have, like that of a container bridge, leads to neither. */
static bool is_duplicated(const struct ofi_options *options, const struct survey *owner,
                          const struct attachment *link)
{
    for (int rank = 0; rank < options->ranks; rank++) {
        struct survey other = survey_of(options, rank);
        for (int i = 0; i < SURVEY_ATTACHMENTS && apart(owner, &other); i++)
            if (same_address(&other.best[i], link))
                return true;
    }
    return false;
}

static struct attachment attachment_on(const struct attachment *subnet, struct survey survey)
{
    for (int i = 0; i < SURVEY_ATTACHMENTS; i++)
        if (in_subnet(subnet, &survey.best[i]))
            return survey.best[i];
    return (struct attachment){0};
}

/* The merit of a subnet is that of its worst link, or -1 if some rank is not on it. */
static int subnet_merit(const struct ofi_options *options, const struct attachment *subnet)
{
    int worst = merit(subnet);
    for (int rank = 0; rank < options->ranks && worst >= 0; rank++) {
        struct attachment link = attachment_on(subnet, survey_of(options, rank));
        worst = link.family ? min_int(worst, merit(&link)) : -1;
    }
    return worst;
}

static struct attachment on_shared_subnet(const struct ofi_options *options)
{
    struct survey first = survey_of(options, 0);
    struct attachment chosen = {0};
    int best = -1;
    for (int i = 0; i < SURVEY_ATTACHMENTS && first.best[i].family; i++) {
        int worth = subnet_merit(options, &first.best[i]);
        if (worth > best && !is_duplicated(options, &first, &first.best[i])) {
            best = worth;
            chosen = attachment_on(&first.best[i], survey_of(options, options->rank));
        }
    }
    return chosen;
}

/* For routed networks. Rank 0's choice sets the address family. */
static struct attachment best_unique(const struct ofi_options *options, int rank, int family)
{
    struct survey survey = survey_of(options, rank);
    for (int i = 0; i < SURVEY_ATTACHMENTS && survey.best[i].family; i++)
        if ((!family || survey.best[i].family == family) &&
            !is_duplicated(options, &survey, &survey.best[i]))
            return survey.best[i];
    return (struct attachment){0};
}

static struct attachment choose(const struct ofi_options *options, struct interface *chosen)
{
    chosen->loopback = all_share_loopback(options);
    if (chosen->loopback && !*options->settings->interface) {
        chosen->reason = "all ranks are on one host";
        return (struct attachment){.family = AF_INET, .address = {127, 0, 0, 1}};
    }
    struct attachment link = on_shared_subnet(options);
    chosen->reason = "it is on the best subnet that all ranks share";
    if (link.family)
        return link;
    chosen->routed = true;
    chosen->reason = "the ranks share no subnet, and it is this host's best link";
    return best_unique(options, options->rank, best_unique(options, 0, 0).family);
}

static void find_name(struct interface *chosen, const struct attachment *link, const char *wanted)
{
    struct ifaddrs *entries = NULL;
    if (getifaddrs(&entries) != 0)
        return;
    for (const struct ifaddrs *entry = entries; entry && !chosen->named; entry = entry->ifa_next) {
        struct attachment here;
        if (read_attachment(entry, &here) && same_address(&here, link)) {
            (void)snprintf(chosen->name, sizeof chosen->name, "%s", entry->ifa_name);
            chosen->named = is_wanted(wanted, entry->ifa_name, link);
        }
    }
    freeifaddrs(entries);
}

void interface_choose(const struct ofi_options *options, struct interface *chosen)
{
    memset(chosen, 0, sizeof *chosen);
    struct attachment link = choose(options, chosen);
    if (!link.family)
        return;
    chosen->ip.any.sa_family = link.family;
    memcpy((void *)address_in(&chosen->ip), link.address, address_bytes(link.family));
    find_name(chosen, &link, options->settings->interface);
    if (chosen->named)
        chosen->reason = "STRATA_INTERFACE names it";
}
