/* The real shared-memory code with threads for ranks, for ThreadSanitizer. It knows memory by its
 * address, so the linker sends mmap here, where all ranks get one mapping of each segment. */
#include "fault.h"
#include "support/trial.h"
#include "support/unit.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { RANKS = 4, SEGMENTS = 16, CALLS = 150 };

static pthread_mutex_t mappings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping {
    ino_t file;
    off_t offset;
    void *base;
    int users;
} mappings[SEGMENTS];
static int shared_mappings;

__typeof__(mmap) __real_mmap64, __wrap_mmap64;
__typeof__(munmap) __real_munmap, __wrap_munmap;

void *__wrap_mmap64(void *at, size_t bytes, int access, int flags, int descriptor, off_t offset)
{
    struct stat file;
    if (descriptor < 0 || fstat(descriptor, &file) != 0)
        return __real_mmap64(at, bytes, access, flags, descriptor, offset);
    struct mapping *found = NULL;
    pthread_mutex_lock(&mappings_lock);
    for (struct mapping *each = mappings; each < mappings + SEGMENTS; each++)
        if (each->users ? each->file == file.st_ino && each->offset == offset : !found)
            found = each;
    CHECK(found);
    if (found->users++ == 0)
        *found = (struct mapping){file.st_ino, offset,
                                  __real_mmap64(at, bytes, access, flags, descriptor, offset), 1};
    shared_mappings += found->users == RANKS;
    void *base = found->base;
    pthread_mutex_unlock(&mappings_lock);
    return base;
}

int __wrap_munmap(void *base, size_t bytes)
{
    bool in_use = false;
    pthread_mutex_lock(&mappings_lock);
    for (struct mapping *each = mappings; each < mappings + SEGMENTS; each++)
        if (each->users && each->base == base)
            in_use = --each->users > 0;
    pthread_mutex_unlock(&mappings_lock);
    return in_use ? 0 : __real_munmap(base, bytes);
}

static pthread_barrier_t round_barrier;
static const void *contributions[RANKS];
static const char *const *settings;

static int allgather(const void *mine, void *all, size_t bytes, void *rank)
{
    contributions[*(int *)rank] = mine;
    pthread_barrier_wait(&round_barrier);
    for (int i = 0; i < RANKS; i++)
        memcpy((char *)all + i * bytes, contributions[i], bytes);
    pthread_barrier_wait(&round_barrier);
    return 0;
}

/* The repeats take the quick path, and let a root run ahead until it needs its banks back. */
static void run_calls(strata_team *team)
{
    for (uint64_t seed = 0; seed < CALLS; seed++) {
        bool small = seed % 3 == 0;
        struct shape shape =
            shape_draw_of(seed % TRIAL_COLLECTIVES, seed, RANKS, small ? 64 : 8192);
        struct trial *trial = trial_open(&shape, team);
        for (int i = 0; i < (small ? 10 : 1); i++) {
            trial_refill(trial);
            CHECK_OK(trial_run(trial));
            trial_check(trial);
        }
        trial_close(trial);
    }
}

static void *be_rank(void *rank)
{
    strata_host host = {sizeof host, *(int *)rank, RANKS, rank, allgather, NULL, NULL, NULL, NULL};
    strata_options options = {.size = sizeof options, .settings = settings};
    strata_team *world;
    CHECK_OK(strata_init_hosted(&host, &options, &world));
    run_calls(world);
    CHECK_STATUS(sum_ranks(dup_with(world, NULL), 1 + (host.rank == 1)), STRATA_ERR_MISMATCH);
    CHECK_OK(strata_finalize(world));
    return NULL;
}

static void run(const char *const *list)
{
    pthread_t threads[RANKS];
    int ranks[RANKS];
    settings = list;
    shared_mappings = 0;
    pthread_barrier_init(&round_barrier, NULL, RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        ranks[rank] = rank;
        assert_int_equal(pthread_create(&threads[rank], NULL, be_rank, &ranks[rank]), 0);
    }
    for (int rank = 0; rank < RANKS; rank++)
        pthread_join(threads[rank], NULL);
    pthread_barrier_destroy(&round_barrier);
    assert_true(shared_mappings > 0);
}

TEST(test_defaults) { run(NULL); }
TEST(test_one_slot) { run(SETTINGS("BANKS=1", "BUFFERS_PER_BANK=1", "BUFFER_SIZE=1K")); }
TEST(test_two_levels) { run(SETTINGS("GROUP_LIMIT=2", "BANKS=2", "BUFFER_SIZE=1K", "DEPTH=4")); }

TEST_MAIN(cmocka_unit_test(test_defaults), cmocka_unit_test(test_one_slot),
          cmocka_unit_test(test_two_levels))
