/* Hostile surroundings get the right answer, or one clear error on all ranks. It runs under
 * bench/on-hosts 0, so the mounts and files that it sees are its own. */
#include "fault.h"
#include "hosts.h"
#include "support/trial.h"
#include "support/unit.h"

#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* For the tests that put another in its place. */
static int (*real_allgather)(const void *, void *, size_t, void *);

static void sum_and_finish(struct rank *self)
{
    CHECK_OK(sum_ranks(self->world, 1));
    CHECK_OK(sum_ranks(self->world, 1 << 18));
    CHECK_OK(strata_finalize(self->world));
}

static void await_success(pid_t child)
{
    int status;
    CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

/* ---- Files ---- */

static void use_many_teams(struct rank *self)
{
    strata_team *team = NULL;
    for (int i = 0; i < 50; i++)
        team = dup_with(self->world, NULL);
    CHECK_OK(sum_ranks(team, 2 << 20));
}

TEST(test_small_or_missing_dev_shm)
{
    assert_int_equal(mount("shm", "/dev/shm", "tmpfs", 0, "size=1m"), 0);
    RUN_JOB(use_many_teams, .ranks = 4);
    assert_int_equal(mount(NULL, "/dev/shm", NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
    RUN_JOB(use_many_teams, .ranks = 2);
    assert_int_equal(umount("/dev/shm"), 0);
    assert_int_equal(mount("empty", "/dev", "tmpfs", MS_RDONLY, NULL), 0);
    RUN_JOB(use_many_teams, .ranks = 2);
    assert_int_equal(umount("/dev"), 0);
}

static int files_in(const char *folder)
{
    int count = 0;
    DIR *listing = opendir(folder);
    CHECK(listing);
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static int rounds_left;

static int allgather_until_killed(const void *mine, void *all, size_t bytes, void *context)
{
    if (rounds_left-- == 0)
        raise(SIGKILL);
    return real_allgather(mine, all, bytes, context);
}

static void get_killed(struct rank *self)
{
    real_allgather = self->host.allgather;
    self->host.allgather = allgather_until_killed;
    CHECK_OK(start_rank(self));
    CHECK_OK(sum_ranks(self->world, 1 << 16));
    *(bool *)self->shared = true;
    rank_barrier(self);
    raise(SIGKILL);
}

static void just_sum(struct rank *self) { CHECK_OK(sum_ranks(self->world, 1000)); }

/* At each round of start-up in turn, and at last after a call. */
TEST(test_a_killed_job_leaves_nothing)
{
    const char *temporary = getenv("TMPDIR");
    CHECK(temporary);
    int before = files_in("/dev/shm") + files_in(temporary);
    bool ran = false;
    for (rounds_left = 0; !ran; rounds_left++)
        RUN_JOB(get_killed, .layout = "2+1", .manual = true, .dying = 7, .shared = &ran,
                .shared_bytes = sizeof ran);
    assert_int_equal(files_in("/dev/shm") + files_in(temporary), before);
    RUN_JOB(just_sum, .layout = "2+1");
}

/* ---- Forbidden calls ---- */

/* On rank 1, as a container's policy or an old kernel would. */
static void forbid(const struct rank *self, unsigned call, unsigned error)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)};
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    CHECK(self->rank != 1 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void without_cma(struct rank *self)
{
    enum { WORDS = 1 << 20 };
    forbid(self, SYS_process_vm_readv, EPERM);
    forbid(self, SYS_process_vm_writev, EPERM);
    CHECK_OK(start_rank(self));
    int32_t *data = check_calloc(WORDS, sizeof *data);
    for (int i = 0; i < WORDS && self->rank == 0; i++)
        data[i] = i;
    CHECK_OK(strata_broadcast(self->world, data, WORDS, STRATA_INT32, 0));
    for (int i = 0; i < WORDS; i++)
        CHECK_EQUAL(data[i], i);
    for (uint64_t seed = 0; seed < 8; seed++)
        trial_once(
            &(struct shape){seed, STRATA_ALLTOALL, STRATA_INT32, STRATA_SUM, .count = WORDS / 4},
            self->world);
    free(data);
    sum_and_finish(self);
}

TEST(test_no_cma) { RUN_JOB(without_cma, .ranks = 3, .manual = true); }

/* Before Linux 5.14, madvise cannot reserve memory. */
static void on_an_old_kernel(struct rank *self)
{
    forbid(self, SYS_madvise, EINVAL);
    forbid(self, SYS_getrandom, ENOSYS);
    CHECK_OK(start_rank(self));
    sum_and_finish(self);
}

TEST(test_an_old_kernel) { RUN_JOB(on_an_old_kernel, .layout = "2+1", .manual = true); }

static void without_memfd(struct rank *self)
{
    /* Whichever rank comes first makes it. */
    forbid(&(struct rank){.rank = 1}, SYS_memfd_create, EPERM);
    CHECK_STATUS(start_rank(self), STRATA_ERR_RESOURCE);
    CHECK_ERROR_SAYS("cannot make ");
    CHECK_ERROR_SAYS("shared memory: Operation not permitted");
}

TEST(test_no_shared_memory) { RUN_JOB(without_memfd, .layout = "1+2", .manual = true); }

/* ---- Other software ---- */

static void without_a_provider(struct rank *self)
{
    CHECK(self->rank != 1 || setenv("STRATA_PROVIDER", "pigeon", 1) == 0);
    CHECK_STATUS(start_rank(self), STRATA_ERR_NETWORK);
    CHECK_ERROR_SAYS("pigeon");
}

TEST(test_no_usable_provider) { RUN_JOB(without_a_provider, .layout = "1+1", .manual = true); }

/* The first round of start-up carries the version as text, after a status. */
static int allgather_as_another_version(const void *mine, void *all, size_t bytes, void *context)
{
    char record[64];
    CHECK_EQUAL(bytes, sizeof record);
    memcpy(record, mine, bytes);
    record[sizeof(int64_t)] = '9';
    return real_allgather(record, all, bytes, context);
}

static void mix_versions(struct rank *self)
{
    real_allgather = self->host.allgather;
    if (self->rank == 2)
        self->host.allgather = allgather_as_another_version;
    CHECK_STATUS(start_rank(self), STRATA_ERR_SETTING);
    CHECK_ERROR_SAYS("but rank 2 runs Strata 9.");
}

TEST(test_different_versions) { RUN_JOB(mix_versions, .ranks = 3, .manual = true); }

/* The child ends by exit, which runs every library's destructors, while a call is in flight. */
static void fork_children(struct rank *self)
{
    for (int i = 0; i < 3; i++) {
        strata_request *request;
        CHECK_OK(strata_post(self->world, &STRATA_CALL(STRATA_BARRIER), &request));
        pid_t child = fork();
        if (child == 0)
            exit(0);
        await_success(child);
        CHECK_OK(strata_request_free(request));
        CHECK_OK(sum_ranks(self->world, 1 << 18));
    }
}

TEST(test_fork)
{
    RUN_JOB(fork_children, .layout = "2+1");
    RUN_JOB(fork_children, .layout = "2+1", .settings = SETTINGS("PROGRESS_THREAD=1"));
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int number) { interruptions += number == SIGALRM; }

static void be_interrupted(struct rank *self)
{
    struct itimerval often = {{0, 150}, {0, 150}};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_interruption}, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    CHECK_OK(start_rank(self));
    for (int i = 0; i < 5; i++) {
        if (self->rank == i)
            sleep_for(0.2);
        CHECK_OK(sum_ranks(dup_with(self->world, NULL), 1 << 18));
    }
    sum_and_finish(self);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(interruptions > 10);
}

TEST(test_signals_without_restart) { RUN_JOB(be_interrupted, .layout = "2+1", .manual = true); }

/* The same calls in both jobs, on different data. */
static void sum_own_numbers(struct rank *self)
{
    for (long i = 0; i < 200; i++) {
        int64_t value = i + *(int *)self->context;
        CHECK_OK(strata_allreduce(self->world, &value, &value, 1, STRATA_INT64, STRATA_SUM));
        CHECK_EQUAL(value, 3 * (i + *(int *)self->context));
    }
}

TEST(test_two_jobs_side_by_side)
{
    fflush(NULL);
    int number = fork();
    bool success =
        job_succeeds(&(struct job){.layout = "2+1", .context = &number}, sum_own_numbers);
    if (number == 0)
        _exit(!success);
    assert_true(success);
    await_success(number);
}

TEST_MAIN_ON_HOSTS(0, cmocka_unit_test(test_small_or_missing_dev_shm),
                   cmocka_unit_test(test_a_killed_job_leaves_nothing),
                   cmocka_unit_test(test_no_cma), cmocka_unit_test(test_an_old_kernel),
                   cmocka_unit_test(test_no_shared_memory),

                   cmocka_unit_test(test_no_usable_provider),
                   cmocka_unit_test(test_different_versions), cmocka_unit_test(test_fork),
                   cmocka_unit_test(test_signals_without_restart),
                   cmocka_unit_test(test_two_jobs_side_by_side))
