/* An address and port of either family, and the plain sockets that Strata opens on one. */
#ifndef OFI_SELECT_IP_H
#define OFI_SELECT_IP_H

#include "base/settings.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

union ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct {
        sa_family_t family; /* AF_UNSPEC if there is no address */
        in_port_t port;
    };
};

_Static_assert(offsetof(union ip_address, port) == offsetof(union ip_address, v4.sin_port) &&
                   offsetof(union ip_address, port) == offsetof(union ip_address, v6.sin6_port),
               "one field is the port in both families");

static inline size_t ip_host_bytes(int family) { return family == AF_INET ? 4 : 16; }

static inline const void *ip_host(const union ip_address *ip)
{
    return ip->family == AF_INET ? (const void *)&ip->v4.sin_addr : &ip->v6.sin6_addr;
}

static inline bool ip_same(const union ip_address *a, const union ip_address *b)
{
    return a->family == b->family && a->port == b->port &&
           memcmp(ip_host(a), ip_host(b), ip_host_bytes(a->family)) == 0;
}

/* The address without its port. */
static inline const char *ip_text(const union ip_address *ip, char text[INET6_ADDRSTRLEN])
{
    return inet_ntop(ip->family, ip_host(ip), text, INET6_ADDRSTRLEN) ? text : "no address";
}

/* Each gives a socket that never blocks, or -1 with errno set. The first fills in the port, and
 * listens unless `backlog` is 0. The second only begins to connect. */
int ip_open_port(union ip_address *ip, int type, struct port_range range, int backlog);
int ip_dial(const union ip_address *target);

/* The error for a port that did not open, from errno. */
strata_status ip_explain_port(const char *protocol, struct port_range range, const char *purpose);

/* A deadline is on the clock of seconds_now. The first takes the events of poll, and says whether
 * one came. The second follows ip_dial, and gives 0 or why there is no connection. */
bool ip_await(int descriptor, short events, double deadline);
int ip_await_answer(int caller, double deadline);

#endif
