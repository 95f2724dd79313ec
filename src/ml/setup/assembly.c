#include "ml/setup/assembly.h"

#include "base/status.h"
#include "base/util.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct envelope {
    int64_t status;
    char record[ASSEMBLY_RECORD_BYTES];
};

static size_t room_for(const strata_host *host)
{
    return (size_t)host->ranks * sizeof(struct envelope);
}

strata_status assembly_open(struct assembly *assembly, const strata_host *host)
{
    *assembly = (struct assembly){.host = host, .records = malloc(room_for(host))};
    if (assembly->records)
        return STRATA_OK;
    void *pages =
        mmap(NULL, room_for(host), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return FAIL_NO_MEMORY("start-up");
    assembly->records = pages;
    assembly->mapped = true;
    return STRATA_OK;
}

void assembly_close(struct assembly *assembly)
{
    if (assembly->mapped)
        munmap(assembly->records, room_for(assembly->host));
    else
        free(assembly->records);
}

static const struct envelope *envelope_of(const struct assembly *assembly, int rank)
{
    return (const struct envelope *)(assembly->records + (size_t)rank * assembly->stride);
}

const void *assembly_record(const struct assembly *assembly, int rank)
{
    return envelope_of(assembly, rank)->record;
}

static strata_status gather(struct assembly *assembly, strata_status status, const void *mine,
                            size_t bytes)
{
    struct envelope envelope = {.status = status};
    if (mine)
        memcpy(envelope.record, mine, bytes);
    assembly->stride = offsetof(struct envelope, record) + round_up(bytes, sizeof envelope.status);
    int error = assembly->host->allgather(&envelope, assembly->records, assembly->stride,
                                          assembly->host->context);
    return error ? FAIL(STRATA_ERR_HOST, "the host's allgather failed with code %d", error)
                 : STRATA_OK;
}

static strata_status gather_line(struct assembly *assembly, const char *text, size_t length)
{
    char line[ASSEMBLY_RECORD_BYTES] = {0};
    memcpy(line, text, min_size(length, sizeof line - 1));
    return gather(assembly, STRATA_OK, line, sizeof line);
}

static int first_that_differs(const struct assembly *assembly, size_t bytes)
{
    for (int rank = 1; rank < assembly->host->ranks; rank++)
        if (memcmp(assembly_record(assembly, rank), assembly_record(assembly, 0), bytes) != 0)
            return rank;
    return 0;
}

static const char *text_of(const struct assembly *assembly, int rank)
{
    const char *text = assembly_record(assembly, rank);
    return *text ? text : "nothing more";
}

strata_status assembly_greet(struct assembly *assembly)
{
    char version[56] = {0};
    snprintf(version, sizeof version, "%s (%zu-bit, %s-endian)", strata_version(),
             8 * sizeof(void *), __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "big" : "little");
    TRY(gather(assembly, STRATA_OK, version, sizeof version));
    int other = first_that_differs(assembly, sizeof version);
    if (other)
        return FAIL(STRATA_ERR_SETTING, "rank 0 runs Strata %.55s, but rank %d runs Strata %.55s",
                    text_of(assembly, 0), other, text_of(assembly, other));
    return STRATA_OK;
}

strata_status assembly_share(struct assembly *assembly, strata_status status, const void *mine,
                             size_t bytes)
{
    /* The host may call into Strata, and so change the last error. */
    char own[STATUS_MESSAGE_BYTES];
    snprintf(own, sizeof own, "%s", strata_last_error());
    TRY(gather(assembly, status, mine, bytes));
    int ranks = assembly->host->ranks;
    int first = 0;
    while (first < ranks && envelope_of(assembly, first)->status == STRATA_OK)
        first++;
    if (first == ranks)
        return STRATA_OK;
    strata_status failure = (strata_status)envelope_of(assembly, first)->status;
    TRY(gather_line(assembly, own, strlen(own)));
    bool all_alike = first == 0 && first_that_differs(assembly, ASSEMBLY_RECORD_BYTES) == 0;
    return all_alike ? FAIL(failure, "%s", own)
                     : FAIL(failure, "on rank %d: %s", first, text_of(assembly, first));
}

strata_status assembly_compare(struct assembly *assembly, strata_status status, const char *text)
{
    uint64_t hash = hash_bytes(0, text, strlen(text));
    TRY(assembly_share(assembly, status, &hash, sizeof hash));
    int other = first_that_differs(assembly, sizeof hash);
    if (other == 0)
        return STRATA_OK;
    const char *left;
    const char *right;
    do {
        size_t length = strcspn(text, "\n");
        TRY(gather_line(assembly, text, length));
        text += length + (text[length] != '\0');
        left = assembly_record(assembly, 0);
        right = assembly_record(assembly, other);
    } while (*left && strcmp(left, right) == 0);
    return FAIL(STRATA_ERR_SETTING, "the ranks' settings differ: rank 0 has %s, but rank %d has %s",
                text_of(assembly, 0), other, text_of(assembly, other));
}
