/* The calls that a rank has started on a team.
 *
 * Each call is folded into the team's signature, which is in every flag and tag: ranks that
 * disagree wait instead of taking each other's data. The journal lets them find out why. It lies in
 * shared memory, so that local peers can read it even while its owner computes. */
#ifndef ML_EXEC_JOURNAL_H
#define ML_EXEC_JOURNAL_H

#include "base/util.h"

#include <stdatomic.h>
#include <strata.h>

/* What ranks must agree on. A field that the call lacks, or that may differ by rank, is 0. */
struct call_summary {
    uint64_t count; /* of allgatherv and reduce_scatterv: the sum */
    strata_type type;
    strata_op op; /* a user's op is one of the two below, as handles differ between ranks */
    int32_t root;
    uint32_t collective;
};

enum { SUMMARY_USER_OP = 0x10000, SUMMARY_ORDERED_USER_OP };

enum { JOURNAL_ENTRIES = 128, SUMMARY_WORDS = sizeof(struct call_summary) / sizeof(uint64_t) };

struct journal_entry {
    _Atomic uint64_t number;    /* from 1; 0 while the entry is being written */
    _Atomic uint64_t signature; /* after this call */
    _Atomic uint64_t summary[SUMMARY_WORDS];
};

struct journal {
    struct journal_entry entries[JOURNAL_ENTRIES];
};

/* A summary as the words that the journal stores. */
union summary_words {
    struct call_summary summary;
    uint64_t words[SUMMARY_WORDS];
};

/* A call as the other ranks must see it. */
struct call_identity {
    uint64_t hash; /* of the summary, and of any counts that all ranks know */
    union summary_words call;
};

static inline void journal_write(struct journal *journal, uint64_t number, uint64_t signature,
                                 const union summary_words *call)
{
    struct journal_entry *entry = &journal->entries[number % JOURNAL_ENTRIES];
    atomic_store_explicit(&entry->number, 0, memory_order_relaxed);
    atomic_store_explicit(&entry->signature, signature, memory_order_release);
    for (int i = 0; i < SUMMARY_WORDS; i++)
        atomic_store_explicit(&entry->summary[i], call->words[i], memory_order_release);
    atomic_store_explicit(&entry->number, number, memory_order_release);
}

/* Returns false if the call has not started, or is too old. Safe from any thread or local peer. */
static inline bool journal_read(const struct journal *journal, uint64_t number, uint64_t *signature,
                                union summary_words *call)
{
    const struct journal_entry *entry = &journal->entries[number % JOURNAL_ENTRIES];
    if (atomic_load_explicit(&entry->number, memory_order_acquire) != number)
        return false;
    *signature = atomic_load_explicit(&entry->signature, memory_order_acquire);
    for (int i = 0; i < SUMMARY_WORDS; i++)
        call->words[i] = atomic_load_explicit(&entry->summary[i], memory_order_acquire);
    return atomic_load_explicit(&entry->number, memory_order_relaxed) == number;
}

#endif
