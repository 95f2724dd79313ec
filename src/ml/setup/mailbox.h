/* Set-up messages between any two world ranks, for making a team before it has anything of its own.
 * On a node they wait in the sender's mailbox in the arena; between nodes they use the endpoint. */
#ifndef ML_SETUP_MAILBOX_H
#define ML_SETUP_MAILBOX_H

#include "ml/team/team.h"

enum { SETUP_MESSAGE_BYTES = 704 };

struct creation {
    struct world *world;
    const struct team_settings *settings; /* for how long to wait */
    uint64_t tag;                         /* only messages with the same tag meet */
    strata_team *parent; /* if members come from a call on it, which may fail on some of them */
};

size_t mailbox_bytes(void);

/* Each waits until it is done. `turn` tells apart the messages between one pair. */
strata_status setup_send(const struct creation *creation, int peer, int turn, const void *message,
                         size_t bytes);
strata_status setup_receive(const struct creation *creation, int peer, int turn, void *message,
                            size_t bytes);

#endif
