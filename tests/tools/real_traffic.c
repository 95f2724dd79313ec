/* Makes real calls in a launched job, and prints what each sent, for strata-sim to predict:
 *
 *     COLLECTIVE BYTES ROOT MESSAGES SENT_BYTES
 *
 * It counts at the door of the transport, and checks the executor's own count against that. */
#include "ml/team/team.h"
#include "support/check.h"

#include <stdlib.h>

enum { MESSAGES, BYTES, EMPTY_MESSAGES, COUNTERS };

static uint64_t at_transport[COUNTERS];

__typeof__(ofi_send) __real_ofi_send, __wrap_ofi_send;

void __wrap_ofi_send(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                     uint64_t tag, const void *data, size_t bytes)
{
    at_transport[MESSAGES]++;
    at_transport[EMPTY_MESSAGES] += bytes == 0;
    at_transport[BYTES] += bytes;
    __real_ofi_send(endpoint, transfer, peer, tag, data, bytes);
}

static void count_call(strata_team *world, strata_collective collective, size_t bytes)
{
    const struct family_traits *traits = &family_traits[family_of(collective)];
    size_t ranks = (size_t)strata_team_size(world);
    int root = strata_team_size(world) * 2 / 3;
    void *in = check_calloc(traits->in_blocks ? ranks : 1, bytes);
    void *out = check_calloc(traits->out_blocks ? ranks : 1, bytes);

    uint64_t before[COUNTERS] = {world->exec.messages_sent, world->exec.bytes_sent};
    at_transport[MESSAGES] = at_transport[BYTES] = at_transport[EMPTY_MESSAGES] = 0;
    CHECK_OK(
        strata_run(world, &STRATA_CALL(collective, .in = in, .out = out, .count = bytes / 8,
                                       .type = STRATA_FLOAT64, .op = STRATA_SUM, .root = root)));
    uint64_t sent[COUNTERS] = {at_transport[MESSAGES], at_transport[BYTES]};
    CHECK_EQUAL(world->exec.messages_sent - before[MESSAGES], sent[MESSAGES]);
    CHECK_EQUAL(world->exec.bytes_sent - before[BYTES], sent[BYTES]);
    /* strata-sim leaves out the acknowledgements that grant credit. */
    sent[MESSAGES] -= collective == STRATA_BARRIER ? 0 : at_transport[EMPTY_MESSAGES];

    CHECK_OK(strata_allreduce(world, sent, sent, COUNTERS, STRATA_UINT64, STRATA_SUM));
    if (strata_team_rank(world) == 0)
        printf("%s %zu %d %llu %llu\n", strata_collective_name(collective), bytes, root,
               (unsigned long long)sent[MESSAGES], (unsigned long long)sent[BYTES]);
    free(in);
    free(out);
}

/* The arguments are the sizes. */
int main(int argc, char **argv)
{
    static const strata_collective collectives[] = {
        STRATA_BROADCAST, STRATA_REDUCE,  STRATA_ALLREDUCE, STRATA_SCAN,     STRATA_EXSCAN,
        STRATA_GATHER,    STRATA_SCATTER, STRATA_ALLGATHER, STRATA_ALLTOALL, STRATA_REDUCE_SCATTER};
    strata_team *world;
    CHECK_OK(strata_init(NULL, &world));
    check_as_rank(strata_team_rank(world), NULL);
    count_call(world, STRATA_BARRIER, 8);
    for (int i = 1; i < argc; i++) {
        size_t bytes = 0;
        CHECK_OK(text_to_size(argv[i], &bytes));
        for (size_t k = 0; k < COUNT_OF(collectives); k++)
            count_call(world, collectives[k], bytes);
    }
    CHECK_OK(strata_finalize(world));
    return 0;
}
