#include "ml/watchdog/peer_status.h"

#include "op/op.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* ---- Reading status blocks ---- */

uint64_t local_latest_call(const struct exec *exec, int local)
{
    const struct journal *journal = &exec_status_of(exec, local)->journal;
    uint64_t latest = 0;
    for (int i = 0; i < JOURNAL_ENTRIES; i++) {
        uint64_t number = atomic_load_explicit(&journal->entries[i].number, memory_order_relaxed);
        latest = number > latest ? number : latest;
    }
    return latest;
}

const struct error_report *local_report(const struct exec *exec)
{
    const struct error_report *earliest = NULL;
    for (int local = 0; local < exec->group->local_size; local++) {
        const struct watchdog_block *block = status_block_of(exec, local);
        if (atomic_load(&block->failed) && (!earliest || block->report.call < earliest->call))
            earliest = &block->report;
    }
    return earliest;
}

void status_read(const struct exec *exec, int local, uint64_t last, struct peer_status *status)
{
    const struct journal *journal = &exec_status_of(exec, local)->journal;
    /* First, since the rest is final once it has freed the team. */
    *status = (struct peer_status){.freed = atomic_load(&status_block_of(exec, local)->freed)};
    status->latest = local_latest_call(exec, local);
    status->last = last < status->latest ? last : status->latest;
    for (uint64_t i = 0; i < STATUS_CALLS && i < status->last; status->count = ++i)
        if (!journal_read(journal, status->last - i, &status->calls[i].signature,
                          &status->calls[i].call))
            break;
    const struct error_report *report = local_report(exec);
    if (report)
        status->report = *report;
}

/* ---- Words ---- */

void report_write(struct error_report *report, strata_status status, uint64_t call,
                  const char *format, ...)
{
    va_list arguments;
    *report = (struct error_report){.call = call, .status = (int32_t)status, .dead_rank = -1};
    va_start(arguments, format);
    vsnprintf(report->explanation, sizeof report->explanation, format, arguments);
    va_end(arguments);
}

strata_status report_raise(const struct error_report *report)
{
    return FAIL((strata_status)report->status, "%s", report->explanation);
}

const char *phrase_rank(const struct exec *exec, int rank, char text[PHRASE_BYTES])
{
    int in_world = exec->group->members[rank];
    const char *host = context_host_name(exec->context, in_world);
    if (in_world == rank)
        snprintf(text, PHRASE_BYTES, "rank %d on %s", rank, host);
    else
        snprintf(text, PHRASE_BYTES, "rank %d (world rank %d) on %s", rank, in_world, host);
    return text;
}

static const char *op_words(strata_op op)
{
    if (op == SUMMARY_USER_OP || op == SUMMARY_ORDERED_USER_OP)
        return op == SUMMARY_USER_OP ? "a commutative user op" : "a non-commutative user op";
    return op ? op_name(op) : "";
}

static const char *phrase_summary(const struct call_summary *call, char text[PHRASE_BYTES])
{
    strata_collective collective = (strata_collective)call->collective;
    const char *name = strata_collective_name(collective);
    char count[32] = "";
    char type[32];
    char root[32] = "";
    if (!name || collective == STRATA_BARRIER) {
        snprintf(text, PHRASE_BYTES, "barrier");
        return text;
    }
    enum family family = family_of(collective);
    if (!collective_traits[collective].uneven || collective == STRATA_ALLGATHERV ||
        collective == STRATA_REDUCE_SCATTERV)
        snprintf(count, sizeof count, "%" PRIu64 " x ", call->count);
    if (call->type & STRATA_OPAQUE(0))
        snprintf(type, sizeof type, "opaque[%zu]", strata_type_size(call->type));
    else
        snprintf(type, sizeof type, "%s", op_type_name(call->type));
    if (call->root == STRATA_ROOT_UNKNOWN)
        snprintf(root, sizeof root, ", root unknown");
    else if (family == FAMILY_BROADCAST || family == FAMILY_REDUCE || family == FAMILY_GATHER ||
             family == FAMILY_SCATTER)
        snprintf(root, sizeof root, ", root %d", call->root);
    snprintf(text, PHRASE_BYTES, "%s(%s%s%s%s%s)", name, count, type, call->op ? ", " : "",
             op_words(call->op), root);
    return text;
}

const char *phrase_call(const struct exec *exec, uint64_t number, char text[PHRASE_BYTES])
{
    uint64_t signature;
    union summary_words call;
    if (!journal_read(exec->journal, number, &signature, &call))
        return "a collective";
    return phrase_summary(&call.summary, text);
}

/* ---- Mismatches ---- */

static void explain_mismatch(const struct exec *exec, int rank, const struct peer_status *theirs,
                             uint64_t age, bool first_for_sure, struct error_report *report)
{
    char texts[2][PHRASE_BYTES];
    uint64_t number = theirs->last - age;
    const char *calls[] = {phrase_call(exec, number, texts[0]),
                           phrase_summary(&theirs->calls[age].call.summary, texts[1])};
    int ranks[] = {exec->group->rank, rank};
    int low = ranks[1] < ranks[0];
    bool alike = strcmp(calls[0], calls[1]) == 0;
    if (alike && !first_for_sure)
        report_write(report, STRATA_ERR_MISMATCH, number,
                     "mismatch in or before call %" PRIu64 ": ranks %d and %d disagree about a "
                     "call too old to recall; STRATA_STRICT=1 finds it",
                     number, ranks[low], ranks[!low]);
    else
        report_write(report, STRATA_ERR_MISMATCH, number,
                     "mismatch in call %" PRIu64 ": rank %d called %s, rank %d called %s%s", number,
                     ranks[low], calls[low], ranks[!low], calls[!low],
                     alike ? " with other counts for the ranks" : "");
}

uint64_t status_compare(const struct exec *exec, int rank, const struct peer_status *theirs,
                        struct error_report *report)
{
    char text[PHRASE_BYTES];
    uint64_t differing = 0;
    bool agreed = false;
    /* Signatures that differ once differ from then on. */
    for (; differing < theirs->count && !agreed; differing += !agreed) {
        uint64_t signature;
        union summary_words call;
        if (!journal_read(exec->journal, theirs->last - differing, &signature, &call))
            break;
        agreed = signature == theirs->calls[differing].signature;
    }
    bool from_the_start = differing == theirs->last;
    if (differing == STATUS_CALLS && !from_the_start)
        return theirs->last - differing + 1;
    if (differing > 0)
        explain_mismatch(exec, rank, theirs, differing - 1, agreed || from_the_start, report);
    else if (theirs->freed && theirs->report.status == STRATA_OK &&
             theirs->latest < local_latest_call(exec, exec->group->local_rank))
        report_write(report, STRATA_ERR_MISMATCH, theirs->latest + 1,
                     "mismatch in call %" PRIu64 ": rank %d called %s, rank %d freed the team",
                     theirs->latest + 1, exec->group->rank,
                     phrase_call(exec, theirs->latest + 1, text), rank);
    return 0;
}
