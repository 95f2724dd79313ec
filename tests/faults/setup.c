/* Fails each allocation and system call of set-up in turn, on one rank. The linker sends the
 * library's calls through the wrappers below; AddressSanitizer finds leaks from the heap. */
#include "bench/footprint.h"
#include "fault.h"
#include "support/unit.h"

#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

static _Thread_local int countdown; /* to the call that fails; 0 when none is to */

static bool fails(const char *name, int error)
{
    if (countdown == 0 || --countdown > 0)
        return false;
    check_doing("set-up in which %s fails", name);
    errno = error;
    return true;
}

#define WRAP(type, name, failure, error, parameters, ...)                                          \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails(#name, error) ? (failure) : __real_##name(__VA_ARGS__);                       \
    }

/* clang-format off */
WRAP(void *, malloc, NULL, ENOMEM, (size_t a), a)
WRAP(void *, calloc, NULL, ENOMEM, (size_t a, size_t b), a, b)
WRAP(void *, realloc, NULL, ENOMEM, (void *a, size_t b), a, b)
WRAP(void *, aligned_alloc, NULL, ENOMEM, (size_t a, size_t b), a, b)
WRAP(char *, strdup, NULL, ENOMEM, (const char *a), a)
WRAP(char *, strndup, NULL, ENOMEM, (const char *a, size_t b), a, b)
WRAP(FILE *, open_memstream, NULL, ENOMEM, (char **a, size_t *b), a, b)
WRAP(FILE *, fopen64, NULL, EMFILE, (const char *a, const char *b), a, b)
WRAP(DIR *, opendir, NULL, EMFILE, (const char *a), a)
WRAP(void *, dlopen, NULL, EMFILE, (const char *a, int b), a, b)
WRAP(int, open64, -1, EMFILE, (const char *a, int b, mode_t c), a, b, c)
WRAP(int, memfd_create, -1, EMFILE, (const char *a, unsigned b), a, b)
WRAP(int, fchmod, -1, EPERM, (int a, mode_t b), a, b)
WRAP(int, ftruncate64, -1, ENOSPC, (int a, off_t b), a, b)
WRAP(int, fstat64, -1, ENOMEM, (int a, struct stat *b), a, b)
WRAP(int, madvise, -1, ENOMEM, (void *a, size_t b, int c), a, b, c)
WRAP(void *, mmap64, MAP_FAILED, ENOMEM, (void *a, size_t b, int c, int d, int e, off_t f), a, b, c, d, e, f)
WRAP(ssize_t, getrandom, -1, ENOSYS, (void *a, size_t b, unsigned c), a, b, c)
WRAP(int, getifaddrs, -1, ENOMEM, (struct ifaddrs **a), a)
WRAP(int, socket, -1, EMFILE, (int a, int b, int c), a, b, c)
WRAP(int, bind, -1, EADDRINUSE, (int a, const void *b, socklen_t c), a, b, c)
WRAP(int, setsockopt, -1, ENOBUFS, (int a, int b, int c, const void *d, socklen_t e), a, b, c, d, e)
WRAP(int, getsockname, -1, ENOBUFS, (int a, void *b, socklen_t *c), a, b, c)
WRAP(int, pthread_create, EAGAIN, 0, (pthread_t *a, const void *b, void *(*c)(void *), void *d), a, b, c, d)
/* clang-format on */

struct round {
    _Atomic strata_status started[3];
    _Atomic bool nothing_failed;
    _Atomic int rounds, refusals;
};

static strata_status use(strata_team *world)
{
    int size = strata_team_size(world);
    int value = 1, sum = 0;
    strata_team *copy, *part;
    strata_request *request;
    strata_status status = strata_team_dup(world, NULL, &copy);
    if (status == STRATA_OK)
        status = strata_team_split(copy, 0, -strata_team_rank(world), NULL, &part);
    if (status == STRATA_OK)
        status = strata_post(part,
                             &STRATA_CALL(STRATA_ALLREDUCE, .in = &value, .out = &sum, .count = 1,
                                          .type = STRATA_INT32, .op = STRATA_SUM),
                             &request);
    if (status == STRATA_OK)
        status = strata_wait(request);
    CHECK(status != STRATA_OK || sum == size);
    return status;
}

static void live_once(struct rank *self, int failing_call)
{
    struct round *round = self->shared;
    countdown = failing_call;
    strata_status status = strata_init_hosted(&self->host, &self->options, &self->world);
    round->started[self->rank] = status;
    CHECK((status == STRATA_OK) == (self->world != NULL));
    if (status == STRATA_OK) {
        status = use(self->world);
        CHECK(status == STRATA_OK || *strata_last_error());
        strata_finalize(self->world);
    }
    if (failing_call > 0) {
        round->nothing_failed = countdown > 0;
        round->refusals += status != STRATA_OK;
        round->rounds++;
    }
    countdown = 0;
    rank_barrier(self);
    CHECK_EQUAL(round->started[self->rank], round->started[0]);
    if (round->nothing_failed)
        CHECK_OK(status);
}

static void fail_each_in_turn(struct rank *self)
{
    const struct round *round = self->shared;
    bool victim = self->rank == *(int *)self->context;
    live_once(self, 0);
    struct footprint before = footprint_now();
    for (int call = 1; !round->nothing_failed; call++) {
        rank_barrier(self);
        live_once(self, victim ? call : 0);
        struct footprint after = footprint_now();
        CHECK_EQUAL(after.descriptors, before.descriptors);
        CHECK_EQUAL(after.shared_bytes, before.shared_bytes);
    }
}

static void run(const char *layout, int victim, const char *setting)
{
    struct round round = {0};
    RUN_JOB(fail_each_in_turn, .ranks = 3, .layout = layout, .manual = true, .context = &victim,
            .shared = &round, .shared_bytes = sizeof round, .seconds = 280,
            .settings = SETTINGS(setting));
    print_message("%d calls failed in turn, and %d of them gave an error\n", round.rounds - 1,
                  round.refusals);
    assert_true(round.refusals > 30);
}

TEST(test_first_on_a_node) { run(NULL, 0, NULL); }
TEST(test_last_on_a_node) { run(NULL, 2, "PROGRESS_THREAD=1"); }
TEST(test_across_nodes) { run("1+2", 1, NULL); }

TEST_MAIN(cmocka_unit_test(test_first_on_a_node), cmocka_unit_test(test_last_on_a_node),
          cmocka_unit_test(test_across_nodes))
