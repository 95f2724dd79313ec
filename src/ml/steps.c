#include "ml/steps.h"

static bool streams_to(const strata_team *team, const struct step *step)
{
    return team->executor.route->streams && step->to.space == SPACE_OUT;
}

void step_copy_bulk(strata_team *team, const struct cursor *cursor, const struct step *step)
{
    for (ptrdiff_t i = 0; i < step->count; i++) {
        char *to = address_of(cursor, &step->to) + i * step->to_stride;
        const char *from = address_of(cursor, &step->from) + i * step->from_stride;
        if (to == from)
            continue;
        if (step->manner == MANNER_EXPORT)
            sm_export(&team->executor.exporter, to, from, step->bytes,
                      team->executor.route->streams);
        else if (step->bytes >= FAR_COPY_BYTES)
            op_copy(to, from, step->bytes,
                    OP_FROM_AFAR | (streams_to(team, step) ? OP_TO_MEMORY : 0));
        else
            memcpy(to, from, step->bytes);
    }
}

void step_reduce_many(const strata_team *team, const struct cursor *cursor, const struct step *step)
{
    const struct op_reducer *reducer = &team->executor.route->reducer;
    const void **operands = team->executor.operands;
    char *to = address_of(cursor, &step->to);
    size_t elements = step->bytes / reducer->element_bytes;
    for (int i = 0; i < step->count; i++)
        operands[i] = address_of(cursor, &cursor->operands[step->first_operand + i]);
    if (step->count == 1)
        op_fold_one(reducer, to, operands[0], elements);
    else if (streams_to(team, step))
        op_fold_streaming(reducer, to, operands, (size_t)step->count, elements);
    else
        op_fold(reducer, to, operands, (size_t)step->count, elements);
}

void step_divide(const strata_team *team, const struct cursor *cursor, const struct step *step)
{
    const struct op_reducer *reducer = &team->executor.route->reducer;
    op_divide(reducer, address_of(cursor, &step->to), step->bytes / reducer->element_bytes,
              team->size);
}

/* A tag is a hash of the team, its calls so far and the fragment, plus the sender and the channel.
 * So tags have no counter to wrap, and a message from another job, team or call matches nothing. */
uint64_t step_tag(const strata_team *team, const struct cursor *cursor, const struct step *step)
{
    int sender = step->kind == STEP_SEND ? team->rank : step->peer;
    return hash_word(team->signature, cursor->fragment) +
           ((uint64_t)sender << CHANNEL_BITS | (uint64_t)step->channel);
}

void step_transfer(strata_team *team, struct cursor *cursor, const struct step *step)
{
    struct ofi_endpoint *endpoint = team->world->endpoint;
    struct ofi_transfer *transfer = &cursor->transfers[cursor->transfers_started++];
    int peer = team->members[step->peer];
    uint64_t tag = step_tag(team, cursor, step);
    if (step->kind == STEP_RECEIVE) {
        ofi_receive(endpoint, transfer, peer, tag, address_of(cursor, &step->to), step->bytes);
        return;
    }
    ofi_send(endpoint, transfer, peer, tag, address_of(cursor, &step->from), step->bytes);
    team->executor.messages_sent++;
    team->executor.bytes_sent += step->bytes;
}

bool step_wait(struct cursor *cursor)
{
    for (; cursor->transfers_ended < cursor->transfers_started; cursor->transfers_ended++)
        if (ofi_state(&cursor->transfers[cursor->transfers_ended]) != OFI_DONE)
            return false;
    cursor->transfers_started = cursor->transfers_ended = 0;
    return true;
}
