/* Datagrams between the ranks of a world that spans nodes.
 *
 * libfabric cannot tell a dead peer from a slow one, and its connection may be blocked. A host,
 * though, refuses a datagram for a port that nobody holds. So a refusal means that a rank is gone,
 * and silence means nothing: datagrams get lost, and a rank that computes reads none. */
#ifndef ML_WATCH_LIFELINE_H
#define ML_WATCH_LIFELINE_H

#include "ml/watch.h"

/* Questions pile up at a rank that never waits, and must not crowd out the news. */
enum port { PORT_QUESTIONS, PORT_NEWS, PORTS };

/* Starts every datagram. */
struct lifeline_header {
    uint64_t secret;
    int64_t from;
};

struct lifeline {
    int sockets[PORTS]; /* -1 without a network */
    int rank, ranks;
    struct watch_address *addresses; /* by world rank */
    double *gone_since;              /* likewise; 0 unless it is known to be gone */
    bool reached;                    /* a datagram has come */
    bool ignores_refusals;
    LIST_ENTRY(lifeline) in_process;
};

/* `ip` is NULL for a world of one node. lifeline_close is due even after a failure. */
strata_status lifeline_open(struct lifeline *line, int rank, int ranks, const union ip_address *ip,
                            struct watch_address *mine);
void lifeline_close(struct lifeline *line);

/* Fills in the header. If the socket is full it waits, but not past `deadline`. Any thread may
 * call it. */
void lifeline_send(const struct lifeline *line, int peer, enum port port,
                   struct lifeline_header *datagram, size_t bytes, double deadline);

/* Returns the length of the next datagram from this job, or 0, and takes note of refusals. */
size_t lifeline_receive(struct lifeline *line, enum port port, struct lifeline_header *datagram,
                        size_t capacity);

void lifeline_note_gone(struct lifeline *line, int peer);

#endif
