/* The private memory of one running call. It belongs to the process, so an idle team holds none. */
#ifndef ML_EXEC_WORKSPACE_H
#define ML_EXEC_WORKSPACE_H

#include "ml/exec/bound_plan.h"
#include "ml/exec/spares.h"
#include "ml/exec/transfer.h"

/* How far one fragment has come. */
struct fragment_state {
    const struct step *step, *end;
    const struct span *operands;
    char *base[SPACES];     /* for SPACE_SLOT, local rank 0's slot, where its flag is */
    uint64_t number, after; /* `after` is the number that follows its slots */
    uint64_t stamp;
    uint64_t buffer; /* its offset in the arena, which goes up with the flag */
    bool buffered;

    struct transfer *transfers;
    int transfers_started, transfers_ended;
};

/* What one fragment in flight has to itself. */
struct fragment_room {
    struct fragment_state state;
    size_t scratch_bytes, transfer_bytes;
    struct bound_plan own; /* for a fragment that is like no other */
};

struct workspace {
    const void **operands;
    size_t operand_bytes;
    int depth;
    struct fragment_room rooms[];
};

strata_status workspace_take(struct spares *spares, int depth, struct workspace **taken);
void workspace_return(struct spares *spares, struct workspace *workspace);
void workspace_free_spares(struct spares *spares);

/* Neither keeps what it held. */
strata_status workspace_fit_operands(struct workspace *workspace, int count);
strata_status fragment_room_fit(struct fragment_room *room, size_t scratch_bytes, int transfers);

#endif
