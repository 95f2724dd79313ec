/* Which IP interface a rank uses. All ranks choose by the same lists. */
#ifndef OFI_SELECT_INTERFACE_H
#define OFI_SELECT_INTERFACE_H

#include "ofi/ofi.h"

#include <net/if.h>

/* One address of a live interface. */
struct link {
    uint8_t family, prefix;
    uint16_t speed; /* in 100 Mbit/s; 0 if unknown */
    uint8_t address[16];
};

/* What struct ofi_interface_list holds. */
struct interface_list {
    uint64_t stack;                     /* names the network namespace; 0 if unknown */
    struct link best[OFI_LISTED_LINKS]; /* best first; a family of 0 ends the list */
};

struct interface {
    union ip_address ip;    /* AF_UNSPEC if the rank has none */
    char name[IF_NAMESIZE]; /* empty if no interface here has that address */
    const char *reason;
    bool loopback; /* all ranks share one */
    bool routed;   /* the ranks share no subnet */
    bool named;    /* STRATA_INTERFACE asked for it */
};

/* Gives the index of the first of these addresses whose host answers, or 0 if none does. */
typedef int probe_fn(const union ip_address *targets, int count);
probe_fn interface_probe;

/* `probe` is asked only when the ranks share several subnets. */
void interface_choose(const struct ofi_options *options, probe_fn *probe, struct interface *chosen);

/* Writes the names of the live interfaces, for an error message. */
void interface_describe_live(char *text, size_t capacity);

#endif
