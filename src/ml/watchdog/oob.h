/* The out-of-band channel: datagrams between the ranks of a world that spans nodes.
 *
 * libfabric cannot tell a dead peer from a slow one, and its connection may be blocked. A host,
 * though, refuses a datagram for a port that nobody holds. A firewall may do so too, so each rank
 * also listens on a TCP port, and is gone only once its host resets a connection to that one.
 * Silence means nothing: datagrams get lost, and a rank that computes reads none. */
#ifndef ML_WATCHDOG_OOB_H
#define ML_WATCHDOG_OOB_H

#include "base/settings.h"
#include "ofi/ofi.h"

#include <sys/queue.h>

/* Queries pile up at a rank that never waits, and must not crowd out answers and reports. */
enum oob_port { OOB_QUERIES, OOB_ANSWERS, OOB_LISTENER, OOB_PORTS };

enum { OOB_CHECKS = 4 };

/* Ranks exchange it at start-up: no pointer, and no uninitialised byte. */
struct oob_address {
    uint64_t secret; /* which every datagram to this rank must carry */
    union ip_address ip;
    in_port_t ports[OOB_PORTS];
    uint16_t unused[3];
};

/* Starts every datagram. */
struct oob_header {
    uint64_t secret;
    int64_t from;
};

struct oob {
    int sockets[OOB_PORTS]; /* -1 without a network */
    int rank, ranks;
    const struct oob_address *addresses; /* by world rank */
    unsigned char *gone;                 /* a bit for each */
    /* Connections under way to ranks that have refused a datagram. */
    struct oob_check {
        int socket, peer;
        double since;
    } checks[OOB_CHECKS];
    bool ignores_refusals;
    LIST_ENTRY(oob) in_process;
};

/* `ip` is NULL for a world of one node. oob_close is due even after a failure. */
strata_status oob_open(struct oob *oob, int rank, int ranks, const union ip_address *ip,
                       struct port_range ports, struct oob_address *mine);
void oob_close(struct oob *oob);

/* Fills in the header. If the socket is full it waits, but not past `deadline`. Any thread may
 * call it. */
void oob_send(const struct oob *oob, int peer, enum oob_port port, struct oob_header *datagram,
              size_t bytes, double deadline);

/* Returns the length of the next datagram from this job, or 0. */
size_t oob_receive(const struct oob *oob, enum oob_port port, struct oob_header *datagram,
                   size_t capacity);

/* Follows up the refusals that have come, and so finds the ranks that are gone. */
void oob_check_refusals(struct oob *oob);

static inline void oob_note_gone(struct oob *oob, int peer)
{
    oob->gone[peer / 8] |= (unsigned char)(1 << peer % 8);
}

static inline bool oob_is_gone(const struct oob *oob, int peer)
{
    return oob->gone[peer / 8] >> peer % 8 & 1;
}

#endif
