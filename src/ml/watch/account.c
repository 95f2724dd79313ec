#include "ml/watch/account.h"

#include "op/op.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* ---- Accounts ---- */

uint64_t journal_latest(const struct journal *journal)
{
    uint64_t latest = 0;
    for (int i = 0; i < JOURNAL_ENTRIES; i++) {
        uint64_t number = atomic_load_explicit(&journal->entries[i].number, memory_order_relaxed);
        latest = number > latest ? number : latest;
    }
    return latest;
}

const struct notice *notice_on_node(const strata_team *team)
{
    const struct notice *earliest = NULL;
    for (int mate = 0; mate < team->ring.mates; mate++) {
        const struct notes *notes = notes_of(team, mate);
        if (atomic_load(&notes->failed) && (!earliest || notes->notice.call < earliest->call))
            earliest = &notes->notice;
    }
    return earliest;
}

void account_of_mate(const strata_team *team, int rank, uint64_t last, struct account *account)
{
    const struct notes *notes = notes_of(team, team->mate_of[rank]);
    *account = (struct account){.rank = rank};
    /* First, since the rest is final once it has left. */
    account->flags = atomic_load(&notes->left) ? ACCOUNT_LEFT : 0;
    account->latest = journal_latest(&notes->journal);
    account->last = last < account->latest ? last : account->latest;
    for (uint64_t i = 0; i < ACCOUNT_CALLS && i < account->last; account->count = ++i)
        if (!journal_read(&notes->journal, account->last - i, &account->calls[i].signature,
                          &account->calls[i].call))
            break;
    const struct notice *notice = notice_on_node(team);
    if (notice)
        account->notice = *notice;
}

/* ---- Words ---- */

void notice_write(struct notice *notice, strata_status status, uint64_t call, const char *format,
                  ...)
{
    va_list arguments;
    *notice = (struct notice){.call = call, .status = (int32_t)status, .dead_rank = -1};
    va_start(arguments, format);
    vsnprintf(notice->explanation, sizeof notice->explanation, format, arguments);
    va_end(arguments);
}

strata_status notice_raise(const struct notice *notice)
{
    return FAIL((strata_status)notice->status, "%s", notice->explanation);
}

const char *phrase_rank(const strata_team *team, int rank, char text[PHRASE_BYTES])
{
    int in_world = team->members[rank];
    const char *host = world_host_name(team->world, in_world);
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
    bool ragged = collective == STRATA_GATHERV || collective == STRATA_SCATTERV;
    if (!ragged && collective != STRATA_ALLTOALLV && collective != STRATA_COLLECT)
        snprintf(count, sizeof count, "%" PRIu64 " x ", call->count);
    if (call->type & STRATA_OPAQUE(0))
        snprintf(type, sizeof type, "opaque[%zu]", strata_type_size(call->type));
    else
        snprintf(type, sizeof type, "%s", op_type_name(call->type));
    if (call->root == STRATA_ROOT_UNKNOWN)
        snprintf(root, sizeof root, ", root unknown");
    else if (ragged || collective == STRATA_BROADCAST || collective == STRATA_REDUCE ||
             collective == STRATA_GATHER || collective == STRATA_SCATTER)
        snprintf(root, sizeof root, ", root %d", call->root);
    snprintf(text, PHRASE_BYTES, "%s(%s%s%s%s%s)", name, count, type, call->op ? ", " : "",
             op_words(call->op), root);
    return text;
}

const char *phrase_call(const strata_team *team, uint64_t number, char text[PHRASE_BYTES])
{
    uint64_t signature;
    union summary_words call;
    if (!journal_read(team->journal, number, &signature, &call))
        return "a collective";
    return phrase_summary(&call.summary, text);
}

/* ---- Mismatches ---- */

static void explain_mismatch(const strata_team *team, const struct account *theirs, uint64_t age,
                             bool first_for_sure, struct notice *notice)
{
    char texts[2][PHRASE_BYTES];
    uint64_t number = theirs->last - age;
    const char *calls[] = {phrase_call(team, number, texts[0]),
                           phrase_summary(&theirs->calls[age].call.summary, texts[1])};
    int ranks[] = {team->rank, theirs->rank};
    int low = ranks[1] < ranks[0];
    bool alike = strcmp(calls[0], calls[1]) == 0;
    if (alike && !first_for_sure)
        notice_write(notice, STRATA_ERR_MISMATCH, number,
                     "mismatch in or before call %" PRIu64 ": ranks %d and %d disagree about a "
                     "call too old to recall; STRATA_STRICT=1 finds it",
                     number, ranks[low], ranks[!low]);
    else
        notice_write(notice, STRATA_ERR_MISMATCH, number,
                     "mismatch in call %" PRIu64 ": rank %d called %s, rank %d called %s%s", number,
                     ranks[low], calls[low], ranks[!low], calls[!low],
                     alike ? " with other counts for the ranks" : "");
}

uint64_t account_compare(const strata_team *team, const struct account *theirs,
                         struct notice *notice)
{
    char text[PHRASE_BYTES];
    uint64_t differing = 0;
    bool agreed = false;
    /* Signatures that differ once differ from then on. */
    for (; differing < theirs->count && !agreed; differing += !agreed) {
        uint64_t signature;
        union summary_words call;
        if (!journal_read(team->journal, theirs->last - differing, &signature, &call))
            break;
        agreed = signature == theirs->calls[differing].signature;
    }
    bool from_the_start = differing == theirs->last;
    if (differing == ACCOUNT_CALLS && !from_the_start)
        return theirs->last - differing + 1;
    if (differing > 0)
        explain_mismatch(team, theirs, differing - 1, agreed || from_the_start, notice);
    else if (theirs->flags & ACCOUNT_LEFT && theirs->notice.status == STRATA_OK &&
             theirs->latest < journal_latest(team->journal))
        notice_write(notice, STRATA_ERR_MISMATCH, theirs->latest + 1,
                     "mismatch in call %" PRIu64 ": rank %d called %s, rank %d freed the team",
                     theirs->latest + 1, team->rank, phrase_call(team, theirs->latest + 1, text),
                     theirs->rank);
    return 0;
}
