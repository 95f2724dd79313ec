/* Letters between any two world ranks, for making a team before it has anything of its own. On a
 * node they wait in the sender's outbox in shared memory; between nodes they use the endpoint. */
#ifndef ML_SETUP_MAIL_H
#define ML_SETUP_MAIL_H

#include "ml/world.h"

enum { LETTER_BYTES = 704 };

struct correspondence {
    struct world *world;
    const struct team_settings *settings; /* for how long to wait */
    uint64_t subject;                     /* only letters on the same subject meet */
    double network_deadline;              /* when not 0, on the clock of seconds_now */
    strata_team *parent; /* if members come from a call on it, which may fail on some of them */
};

size_t mail_outbox_bytes(void);

/* Each waits until it is done. `turn` tells apart the letters between one pair. */
strata_status mail_send(const struct correspondence *mail, int peer, int turn, const void *letter,
                        size_t bytes);
strata_status mail_receive(const struct correspondence *mail, int peer, int turn, void *letter,
                           size_t bytes);

#endif
