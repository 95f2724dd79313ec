#include "ml/exec/workspace.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

static void destroy(struct workspace *workspace)
{
    if (!workspace)
        return;
    for (int i = 0; i < workspace->depth; i++) {
        free(workspace->rooms[i].state.base[SPACE_SCRATCH]);
        free(workspace->rooms[i].state.transfers);
        bound_plan_free(&workspace->rooms[i].own);
    }
    free(workspace->operands);
    free(workspace);
}

strata_status workspace_take(struct spares *spares, int depth, struct workspace **taken)
{
    struct workspace *workspace = spares_take(spares);
    if (!workspace || workspace->depth < depth) {
        destroy(workspace);
        workspace = calloc(1, sizeof *workspace + (size_t)depth * sizeof *workspace->rooms);
        if (!workspace)
            return FAIL_NO_MEMORY("a call's workspace");
        workspace->depth = depth;
    }
    *taken = workspace;
    return STRATA_OK;
}

void workspace_return(struct spares *spares, struct workspace *workspace)
{
    if (!spares_keep(spares, workspace))
        destroy(workspace);
}

void workspace_free_spares(struct spares *spares)
{
    while (spares->count)
        destroy(spares_take(spares));
}

/* Returns memory of at least `wanted` bytes, or NULL with *bytes 0. It is zeroed when new, since
 * padding is sent, and must not carry what the heap held before. */
static void *fitted(void *old, size_t *bytes, size_t wanted)
{
    if (LIKELY(wanted <= *bytes))
        return old;
    free(old);
    wanted = round_up(wanted + wanted / 8, CACHE_LINE);
    void *memory = aligned_alloc(CACHE_LINE, wanted);
    *bytes = memory ? wanted : 0;
    return memory ? memset(memory, 0, wanted) : NULL;
}

strata_status workspace_fit_operands(struct workspace *workspace, int count)
{
    size_t wanted = (size_t)count * sizeof *workspace->operands;
    workspace->operands = fitted(workspace->operands, &workspace->operand_bytes, wanted);
    return workspace->operand_bytes < wanted ? FAIL_NO_MEMORY("a call's workspace") : STRATA_OK;
}

strata_status fragment_room_fit(struct fragment_room *room, size_t scratch_bytes, int transfers)
{
    struct fragment_state *state = &room->state;
    size_t transfer_bytes = (size_t)transfers * sizeof *state->transfers;
    state->base[SPACE_SCRATCH] =
        fitted(state->base[SPACE_SCRATCH], &room->scratch_bytes, scratch_bytes);
    state->transfers = fitted(state->transfers, &room->transfer_bytes, transfer_bytes);
    bool fits = room->scratch_bytes >= scratch_bytes && room->transfer_bytes >= transfer_bytes;
    return fits ? STRATA_OK : FAIL_NO_MEMORY("a fragment's workspace");
}
