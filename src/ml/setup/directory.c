#include "ml/setup/directory.h"

#include "base/status.h"
#include "ml/setup/mailbox.h"
#include "sbgp/tree.h"

#include <stdlib.h>

static void *take(uintptr_t *at, size_t bytes)
{
    *at += round_up(bytes, 2 * CACHE_LINE);
    return (void *)(*at - round_up(bytes, 2 * CACHE_LINE));
}

/* Returns the end. */
static uintptr_t lay_out(struct directory *directory, uintptr_t at, size_t ranks, size_t seats)
{
    directory->localities = take(&at, ranks * sizeof *directory->localities);
    directory->interface_lists = take(&at, ranks * sizeof *directory->interface_lists);
    directory->addresses = take(&at, ranks * sizeof *directory->addresses);
    directory->oob_addresses = take(&at, ranks * sizeof *directory->oob_addresses);
    directory->peers = take(&at, ranks * sizeof *directory->peers);
    directory->tree = take(&at, sbgp_tree_table_bytes((int)ranks));
    directory->mailboxes = take(&at, seats * mailbox_bytes());
    return at;
}

size_t directory_bytes(int ranks, int seats)
{
    return sm_whole_pages(lay_out(&(struct directory){0}, 0, (size_t)ranks, (size_t)seats));
}

static strata_status create(struct context *context, int seats, uint64_t *offset)
{
    size_t bytes = directory_bytes(context->ranks, seats);
    TRY(sm_arena_create(&context->arena, context->lock.needed, seats > 1));
    TRY(sm_arena_allocate(&context->arena, bytes, offset));
    return sm_reserve(sm_arena_at(&context->arena, *offset), bytes);
}

strata_status directory_open(struct directory *directory, struct context *context,
                             struct machine *machine)
{
    struct sm_arena *arena = &context->arena;
    uint64_t offset = 0;
    if (machine->seat == 0)
        TRY(create(context, machine->seats, &offset));
    TRY(machine_allreduce(machine, &offset, sizeof offset, NULL, &arena->segment.descriptor));
    if (machine->seat > 0)
        TRY(sm_arena_attach(arena, context->lock.needed));
    lay_out(directory, (uintptr_t)sm_arena_at(arena, offset), (size_t)context->ranks,
            (size_t)machine->seats);
    context->peers = directory->peers;
    context->job.localities = directory->localities;
    return STRATA_OK;
}

static int compare_by_node(const void *left, const void *right, void *localities)
{
    int a = *(const int *)left;
    int b = *(const int *)right;
    uint64_t node_a = ((const struct sbgp_locality *)localities)[a].node;
    uint64_t node_b = ((const struct sbgp_locality *)localities)[b].node;
    return node_a != node_b ? (node_a > node_b) - (node_a < node_b) : (a > b) - (a < b);
}

static strata_status work_out(const struct directory *directory, const struct context *context)
{
    const struct team_settings *settings = &context->settings.team;
    int *order = malloc((size_t)context->ranks * sizeof *order);
    if (!order)
        return FAIL_NO_MEMORY("start-up");
    for (int rank = 0; rank < context->ranks; rank++)
        order[rank] = rank;
    qsort_r(order, (size_t)context->ranks, sizeof *order, compare_by_node, directory->localities);
    for (int i = 0, first = 0; i < context->ranks; i++) {
        if (directory->localities[order[i]].node != directory->localities[order[first]].node)
            first = i;
        directory->peers[order[i]].node = order[first];
        directory->peers[order[i]].local = i - first;
    }
    free(order);
    return sbgp_tree_table_fill(&context->job, settings->levels, settings->group_limit,
                                directory->tree);
}

strata_status directory_complete(const struct directory *directory, struct context *context,
                                 struct machine *machine)
{
    if (machine->seat == 0)
        TRY(work_out(directory, context));
    TRY(machine_allreduce(machine, &(char){0}, 1, NULL, NULL));
    context->job.tree_table = directory->tree;
    return STRATA_OK;
}
