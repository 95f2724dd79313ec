#include "ml/exec/credit.h"

#include "ml/exec/exec.h"

#include <stdlib.h>

/* Made when a pair's first window is full. They are numbered from 1. */
struct acknowledgements {
    struct transfer in, out;
    uint64_t needed, asked; /* of those to come: how many are due, and have had a receive */
    uint64_t fragment;      /* of the send that made the latest one due */
    uint64_t due, given;    /* of those to go */
    int rank;
    bool listed;
    struct acknowledgements *next_owed;
};

struct credit_pair {
    int rank_plus_one; /* 0 in an empty entry */
    uint64_t sent, received;
    struct acknowledgements *acknowledgements;
};

/* ---- The table ---- */

static struct credit_pair *entry_for(const struct credit *credit, int rank)
{
    size_t at = hash_word(0, (uint64_t)rank);
    for (;; at++) {
        struct credit_pair *pair = &credit->pairs[at & (credit->room - 1)];
        if (pair->rank_plus_one == 0 || pair->rank_plus_one == rank + 1)
            return pair;
    }
}

static strata_status grow(struct credit *credit)
{
    struct credit larger = *credit;
    larger.room = max_size(2 * credit->room, 4);
    larger.pairs = calloc(larger.room, sizeof *larger.pairs);
    if (!larger.pairs)
        return FAIL_NO_MEMORY("a team's flow control");
    for (size_t i = 0; i < credit->room; i++)
        if (credit->pairs[i].rank_plus_one)
            *entry_for(&larger, credit->pairs[i].rank_plus_one - 1) = credit->pairs[i];
    free(credit->pairs);
    *credit = larger;
    return STRATA_OK;
}

static strata_status find_pair(struct credit *credit, int rank, struct credit_pair **pair)
{
    if (2 * credit->used >= credit->room)
        TRY(grow(credit));
    *pair = entry_for(credit, rank);
    credit->used += (*pair)->rank_plus_one == 0;
    (*pair)->rank_plus_one = rank + 1;
    return STRATA_OK;
}

/* Adds a message to one of the pair's sums. Sets *found only if a window is then full. */
static strata_status count(struct credit_pair *pair, uint64_t *sum, size_t bytes,
                           struct acknowledgements **found)
{
    uint64_t before = *sum;
    *sum += max_size(bytes, CREDIT_WINDOW_BYTES / CREDIT_WINDOW_MESSAGES);
    *found = NULL;
    if (LIKELY(*sum / CREDIT_WINDOW_BYTES == before / CREDIT_WINDOW_BYTES))
        return STRATA_OK;
    if (!pair->acknowledgements)
        pair->acknowledgements = calloc(1, sizeof *pair->acknowledgements);
    if (!pair->acknowledgements)
        return FAIL_NO_MEMORY("a team's flow control");
    *found = pair->acknowledgements;
    (*found)->rank = pair->rank_plus_one - 1;
    return STRATA_OK;
}

/* An acknowledgement belongs to no one call. */
static uint64_t tag_of(const struct exec *exec, int sender, uint64_t number)
{
    return hash_word(hash_word(~exec->id, number), (uint64_t)sender);
}

/* ---- The sender ---- */

/* Returns whether all but the latest acknowledgement that is due have come. */
static bool ask(struct exec *exec, struct acknowledgements *from)
{
    while (from->asked < from->needed && transfer_is_over(&from->in))
        exec_receive(exec, &from->in, from->rank, tag_of(exec, from->rank, ++from->asked), NULL, 0);
    return from->asked == from->needed;
}

bool credit_allows(struct exec *exec, int rank)
{
    struct credit *credit = &exec->credit;
    struct acknowledgements *from = credit->room ? entry_for(credit, rank)->acknowledgements : NULL;
    credit->awaited = !from || ask(exec, from) ? NULL : from;
    return !credit->awaited;
}

strata_status credit_count_send(struct exec *exec, int rank, size_t bytes)
{
    struct credit_pair *pair;
    struct acknowledgements *from;
    TRY(find_pair(&exec->credit, rank, &pair));
    TRY(count(pair, &pair->sent, bytes, &from));
    if (from) {
        from->needed = pair->sent / CREDIT_WINDOW_BYTES;
        from->fragment = exec->ring.next - 1;
        ask(exec, from);
    }
    return STRATA_OK;
}

/* ---- The receiver ---- */

strata_status credit_count_receive(struct exec *exec, int rank, size_t bytes)
{
    struct credit *credit = &exec->credit;
    struct credit_pair *pair;
    struct acknowledgements *to;
    TRY(find_pair(credit, rank, &pair));
    TRY(count(pair, &pair->received, bytes, &to));
    if (!to)
        return STRATA_OK;
    to->due = pair->received / CREDIT_WINDOW_BYTES;
    if (!to->listed) {
        to->next_owed = credit->owed;
        credit->owed = to;
        to->listed = true;
    }
    credit_is_settled(exec);
    return STRATA_OK;
}

bool credit_is_settled(struct exec *exec)
{
    for (struct acknowledgements **link = &exec->credit.owed, *to; (to = *link);) {
        while (transfer_is_over(&to->out) && to->given < to->due)
            exec_send(exec, &to->out, to->rank, tag_of(exec, exec->group->rank, ++to->given), NULL,
                      0);
        to->listed = to->out.active;
        if (to->listed)
            link = &to->next_owed;
        else
            *link = to->next_owed;
    }
    return !exec->credit.owed;
}

/* ---- Both ---- */

const struct transfer *credit_awaited(const struct credit *credit, uint64_t *fragment)
{
    if (!credit->awaited)
        return credit->owed ? &credit->owed->out : NULL;
    *fragment = credit->awaited->fragment;
    return &credit->awaited->in;
}

void credit_close(struct exec *exec)
{
    struct credit *credit = &exec->credit;
    for (size_t i = 0; i < credit->room; i++) {
        struct acknowledgements *both = credit->pairs[i].acknowledgements;
        if (both && both->in.active)
            ofi_discard(exec->context->endpoint, &both->in.ofi);
        if (both && both->out.active)
            ofi_cancel(exec->context->endpoint, &both->out.ofi, seconds_now());
        free(both);
    }
    free(credit->pairs);
    *credit = (struct credit){0};
}
