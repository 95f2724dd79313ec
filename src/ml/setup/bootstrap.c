#include "ml/setup/bootstrap.h"

#include "base/random.h"
#include "base/util.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static size_t room_for(const strata_host *host)
{
    return (size_t)host->ranks * sizeof(struct envelope);
}

strata_status bootstrap_open(struct bootstrap *bootstrap, const strata_host *host)
{
    *bootstrap = (struct bootstrap){.host = host, .machine = LONE_MACHINE};
    spanning_tree_init(&bootstrap->tree, host->rank, host->ranks);
    if (host->fetch || (bootstrap->gathered = malloc(room_for(host))))
        return STRATA_OK;
    void *pages =
        mmap(NULL, room_for(host), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return FAIL_NO_MEMORY("start-up");
    bootstrap->gathered = pages;
    bootstrap->mapped = true;
    return STRATA_OK;
}

void bootstrap_close(struct bootstrap *bootstrap)
{
    machine_leave(&bootstrap->machine);
    spanning_tree_close(&bootstrap->tree);
    if (bootstrap->mapped)
        munmap(bootstrap->gathered, room_for(bootstrap->host));
    else
        free(bootstrap->gathered);
}

bool bootstrap_note(struct bootstrap *bootstrap, strata_status status)
{
    if (bootstrap->status == STRATA_OK && status != STRATA_OK) {
        bootstrap->status = status;
        snprintf(bootstrap->explanation, sizeof bootstrap->explanation, "%s", strata_last_error());
    }
    return bootstrap->status == STRATA_OK;
}

/* ---- The host's two ways ---- */

static strata_status check_host(int error)
{
    return error ? FAIL(STRATA_ERR_HOST, "the host's allgather failed with code %d", error)
                 : STRATA_OK;
}

static strata_status put(struct bootstrap *bootstrap, const void *mine, size_t bytes)
{
    const strata_host *host = bootstrap->host;
    bootstrap->stride = bytes;
    return check_host(host->fetch
                          ? host->publish(mine, bytes, host->context)
                          : host->allgather(mine, bootstrap->gathered, bytes, host->context));
}

static strata_status get(const struct bootstrap *bootstrap, int rank, void *theirs)
{
    const strata_host *host = bootstrap->host;
    if (host->fetch)
        return check_host(host->fetch(rank, theirs, bootstrap->stride, host->context));
    memcpy(theirs, bootstrap->gathered + (size_t)rank * bootstrap->stride, bootstrap->stride);
    return STRATA_OK;
}

/* ---- Versions ---- */

struct version_record {
    uint64_t nonce;
    char version[56];
};

strata_status bootstrap_compare_versions(struct bootstrap *bootstrap)
{
    const strata_host *host = bootstrap->host;
    struct version_record mine = {.nonce = random_word()}, first, other;
    snprintf(mine.version, sizeof mine.version, "%s (%zu-bit, %s-endian)", strata_version(),
             8 * sizeof(void *), __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    TRY(put(bootstrap, &mine, sizeof mine));
    TRY(get(bootstrap, 0, &first));
    bootstrap->nonce = first.nonce;
    int end = host->fetch ? host->rank + 1 : host->ranks;
    for (int rank = host->fetch ? host->rank : 1; rank < end; rank++) {
        TRY(get(bootstrap, rank, &other));
        if (memcmp(other.version, first.version, sizeof first.version) == 0)
            continue;
        /* The others have looked only at rank 0. A record of this length stops them. */
        if (host->fetch)
            put(bootstrap, "", 1);
        return FAIL(STRATA_ERR_SETTING, "rank 0 runs Strata %.55s, but rank %d runs Strata %.55s",
                    first.version, rank, other.version);
    }
    return STRATA_OK;
}

/* ---- Explaining a round that has failed ---- */

static strata_status put_line(struct bootstrap *bootstrap, const char *text, size_t length)
{
    char line[BOOTSTRAP_RECORD_BYTES] = {0};
    memcpy(line, text, min_size(length, sizeof line - 1));
    return put(bootstrap, line, sizeof line);
}

static strata_status name_failure(struct bootstrap *bootstrap, int rank, strata_status status,
                                  bool all_alike)
{
    char line[BOOTSTRAP_RECORD_BYTES];
    if (all_alike)
        return FAIL(status, "%s", bootstrap->explanation);
    TRY(put_line(bootstrap, bootstrap->explanation, strlen(bootstrap->explanation)));
    TRY(get(bootstrap, rank, line));
    return FAIL(status, "on rank %d: %s", rank, line);
}

static strata_status name_difference(struct bootstrap *bootstrap, int rank, const char *text)
{
    char left[BOOTSTRAP_RECORD_BYTES], right[BOOTSTRAP_RECORD_BYTES];
    do {
        size_t length = strcspn(text, "\n");
        TRY(put_line(bootstrap, text, length));
        TRY(get(bootstrap, 0, left));
        TRY(get(bootstrap, rank, right));
        text += length + (text[length] != '\0');
    } while (*left && strcmp(left, right) == 0);
    return FAIL(STRATA_ERR_SETTING, "the ranks' settings differ: rank 0 has %s, but rank %d has %s",
                *left ? left : "nothing more", rank, *right ? right : "nothing more");
}

/* ---- Rounds ---- */

enum { NOBODY = INT_MAX, LOST_PEER = 1 << 30 };

struct summary {
    /* The lowest rank that has failed. One that only lost a peer counts as LOST_PEER higher, so
     * that the cause is named and not its effect. */
    int failed;
    int differing; /* the lowest whose digest is not rank 0's */
    uint32_t status, flags;
};

static const struct summary nothing_amiss = {NOBODY, NOBODY, STRATA_OK, 0};

static void merge_summaries(void *into, const void *from)
{
    struct summary *ours = into;
    const struct summary *theirs = from;
    if (theirs->failed < ours->failed) {
        ours->failed = theirs->failed;
        ours->status = theirs->status;
    }
    ours->differing = min_int(ours->differing, theirs->differing);
    ours->flags |= theirs->flags;
}

strata_status bootstrap_publish(struct bootstrap *bootstrap, const void *mine, size_t bytes)
{
    const char *text = bootstrap->status ? bootstrap->explanation : bootstrap->shared_text;
    struct envelope *envelope = &bootstrap->mine;
    *envelope = (struct envelope){.status = bootstrap->status,
                                  .flags = bootstrap->flags,
                                  .digest = text ? hash_bytes(0, text, strlen(text)) : 0};
    if (mine)
        memcpy(envelope->record, mine, bytes);
    return put(bootstrap, envelope,
               offsetof(struct envelope, record) + round_up(bytes, sizeof envelope->digest));
}

strata_status bootstrap_read(const struct bootstrap *bootstrap, int rank, void *theirs,
                             size_t bytes)
{
    struct envelope envelope;
    TRY(get(bootstrap, rank, &envelope));
    memcpy(theirs, envelope.record, bytes);
    return STRATA_OK;
}

struct reading {
    bootstrap_keep_fn *keep;
    void *context;
    uint64_t digest; /* rank 0's */
    struct summary summary;
};

static void take_envelope(void *context, int rank, const void *bytes)
{
    struct reading *reading = context;
    const struct envelope *envelope = bytes;
    if (rank == 0)
        reading->digest = envelope->digest;
    bool lost = envelope->status == STRATA_ERR_NETWORK || envelope->status == STRATA_ERR_PEER_DIED;
    int order = rank | (lost ? LOST_PEER : 0);
    merge_summaries(&reading->summary,
                    &(struct summary){envelope->status ? order : NOBODY,
                                      envelope->digest != reading->digest ? rank : NOBODY,
                                      envelope->status, envelope->flags});
    if (reading->keep)
        reading->keep(reading->context, rank, envelope->record);
}

/* Reads every `step`th record from `first`. */
static strata_status read_from_host(const struct bootstrap *bootstrap, int first, int step,
                                    struct reading *reading)
{
    struct envelope envelope;
    TRY(get(bootstrap, 0, &envelope));
    reading->digest = envelope.digest;
    for (int rank = first; rank < bootstrap->host->ranks; rank += step) {
        TRY(rank ? get(bootstrap, rank, &envelope) : STRATA_OK);
        take_envelope(reading, rank, &envelope);
    }
    return STRATA_OK;
}

/* Gives the summary of all records, some of which it may take twice. */
static strata_status read_round(struct bootstrap *bootstrap, struct reading *reading)
{
    struct machine *machine = &bootstrap->machine;
    bool has_all = spanning_tree_allgather(&bootstrap->tree, &bootstrap->mine, bootstrap->stride,
                                           take_envelope, reading);
    strata_status shared = machine_allreduce(machine, &has_all, sizeof has_all, NULL, NULL);
    if (shared == STRATA_OK && !has_all)
        TRY(read_from_host(bootstrap, machine->seat, machine->seats, reading));
    if (shared == STRATA_OK)
        shared = machine_allreduce(machine, &reading->summary, sizeof reading->summary,
                                   merge_summaries, NULL);
    if (shared == STRATA_OK)
        return STRATA_OK;
    /* Without its machine a rank lacks the tables, but must still learn what all others learn. */
    bootstrap_note(bootstrap, reading->keep ? shared : STRATA_OK);
    *reading = (struct reading){.summary = nothing_amiss};
    return read_from_host(bootstrap, 0, 1, reading);
}

strata_status bootstrap_collect(struct bootstrap *bootstrap, bootstrap_keep_fn *keep, void *context)
{
    struct reading reading = {keep, context, .summary = nothing_amiss};
    const char *text = bootstrap->shared_text;
    bootstrap->shared_text = NULL;
    TRY(read_round(bootstrap, &reading));
    struct summary summary = reading.summary;
    bootstrap->flags = summary.flags;
    if (summary.failed != NOBODY)
        return name_failure(bootstrap, summary.failed & ~LOST_PEER, (strata_status)summary.status,
                            summary.differing == NOBODY);
    return summary.differing == NOBODY
               ? STRATA_OK
               : name_difference(bootstrap, summary.differing, text ? text : "");
}
