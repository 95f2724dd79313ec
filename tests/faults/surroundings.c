/* Hostile surroundings get the right answer, or one clear error on all ranks. It runs under
 * bench/on-hosts 0, so the mounts, ports and processes that it sees are its own. */
#include "fault.h"
#include "ml/watch/state.h"
#include "support/dice.h"
#include "support/unit.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static strata_status start(struct rank *self)
{
    return strata_init_hosted(&self->host, &self->options, &self->world);
}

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

__attribute__((constructor)) static void require_namespaces(void)
{
    if (getenv("HOST_AGENT"))
        return;
    fprintf(stderr, "skipped: run it under bench/on-hosts 0\n");
    exit(77);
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
static int (*real_allgather)(const void *, void *, size_t, void *);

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
    CHECK_OK(start(self));
    CHECK_OK(sum_ranks(self->world, 1 << 16));
    *(bool *)self->shared = true;
    rank_barrier(self);
    raise(SIGKILL);
}

static void just_sum(struct rank *self) { CHECK_OK(sum_ranks(self->world, 1000)); }

TEST(test_a_killed_job_leaves_nothing)
{
    const char *temporary = getenv("TMPDIR");
    CHECK(temporary);
    int before = files_in("/dev/shm") + files_in(temporary);
    bool ran = false;
    for (rounds_left = 3; !ran; rounds_left++)
        RUN_JOB(get_killed, .layout = "2+1", .manual = true, .dying = 7, .shared = &ran,
                .shared_bytes = sizeof ran);
    assert_int_equal(files_in("/dev/shm") + files_in(temporary), before);
    RUN_JOB(just_sum, .layout = "2+1");
}

/* ---- Limits ---- */

static void without_cma(struct rank *self)
{
    enum { WORDS = 1 << 20 };
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
    if (self->rank == 1)
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                    &(struct sock_fprog){COUNT_OF(rules), rules}) == 0);
    CHECK_OK(start(self));
    int32_t *data = check_calloc(WORDS, sizeof *data);
    for (int i = 0; i < WORDS && self->rank == 0; i++)
        data[i] = i;
    CHECK_OK(strata_broadcast(self->world, data, WORDS, STRATA_INT32, 0));
    for (int i = 0; i < WORDS; i++)
        CHECK_EQUAL(data[i], i);
    free(data);
    sum_and_finish(self);
}

TEST(test_no_cma) { RUN_JOB(without_cma, .ranks = 3, .manual = true); }

struct limit {
    int resource;
    rlim_t room; /* beyond what is in use */
    _Atomic int outcomes[3];
};

static rlim_t in_use(int resource)
{
    char pages[32] = "";
    rlim_t first_free = 0;
    while (resource == RLIMIT_NOFILE && fcntl((int)first_free, F_GETFD) >= 0)
        first_free++;
    if (resource != RLIMIT_AS)
        return first_free;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(pages, sizeof pages, file));
    fclose(file);
    return strtoull(pages, NULL, 10) * (rlim_t)getpagesize();
}

static void live_within(struct rank *self)
{
    struct limit *limit = self->shared;
    struct rlimit former;
    CHECK(getrlimit(limit->resource, &former) == 0);
    struct rlimit low = {in_use(limit->resource) + limit->room, former.rlim_max};
    CHECK(self->rank != 0 || setrlimit(limit->resource, &low) == 0);
    strata_status status = start(self);
    if (status == STRATA_OK) {
        status = sum_ranks(self->world, 1000);
        strata_status finalized = strata_finalize(self->world);
        status = status ? status : finalized;
    }
    CHECK(setrlimit(limit->resource, &former) == 0);
    if (status != STRATA_OK && status != STRATA_ERR_NETWORK)
        CHECK_STATUS(status, STRATA_ERR_RESOURCE);
    if (status != STRATA_OK && self->rank == 0 && getenv("FAULTS_VERBOSE"))
        fprintf(stderr, "%s\n", strata_last_error());
    limit->outcomes[self->rank] = (int)status;
}

/* From no room at all, until there is enough. */
static void raise_limit(const char *layout, int resource, rlim_t step)
{
    struct limit limit = {.resource = resource};
    for (bool failed = true; failed; limit.room += step + limit.room / 4) {
        RUN_JOB(live_within, .ranks = 3, .layout = layout, .manual = true, .shared = &limit,
                .shared_bytes = sizeof limit, .settings = SETTINGS("CONNECT_TIMEOUT=2s"));
        failed = limit.outcomes[0] != STRATA_OK;
        assert_true(failed || limit.room > 0);
        for (int rank = 1; rank < 3; rank++)
            assert_int_equal(limit.outcomes[rank], limit.outcomes[0]);
    }
}

TEST(test_limits_on_descriptors)
{
    raise_limit(NULL, RLIMIT_NOFILE, 1);
    raise_limit("2+1", RLIMIT_NOFILE, 1);
}

TEST(test_limits_on_memory)
{
    raise_limit(NULL, RLIMIT_FSIZE, 1 << 20);
    raise_limit(NULL, RLIMIT_AS, 1 << 20);
    raise_limit("2+1", RLIMIT_AS, 4 << 20);
}

/* ---- Other processes ---- */

/* Rank 2 is in a container with the same host name and network, but its own users. */
static void in_a_container(struct rank *self)
{
    CHECK(self->rank != 2 || unshare(CLONE_NEWUSER | CLONE_NEWIPC | CLONE_NEWNS) == 0);
    CHECK_OK(start(self));
    CHECK_EQUAL(strata_team_nodes(self->world), 2);
    sum_and_finish(self);
}

TEST(test_separate_containers)
{
    RUN_JOB(in_a_container, .ranks = 3, .manual = true, .settings = SETTINGS("INTERFACE=lo"));
}

static void without_a_provider(struct rank *self)
{
    CHECK(self->rank != 1 || setenv("STRATA_PROVIDER", "pigeon", 1) == 0);
    strata_status status = start(self);
    CHECK(status == STRATA_ERR_NETWORK || status == STRATA_ERR_SETTING);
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
    CHECK_STATUS(start(self), STRATA_ERR_SETTING);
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
    CHECK_OK(start(self));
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

/* ---- Strangers ---- */

enum { NOBODY = 65534, MOST_DESCRIPTORS = 64 };

/* Counts this process's ways into Strata's memory that a child running as `user` can open. */
static int doors_open_to(uid_t user)
{
    char paths[MOST_DESCRIPTORS][48];
    int count = 0;
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) {
        char target[64] = "";
        snprintf(paths[count], sizeof *paths, "/proc/%d/fd/%d", getpid(), descriptor);
        count +=
            readlink(paths[count], target, sizeof target - 1) > 0 && strstr(target, "memfd:strata");
    }
    pid_t child = fork();
    if (child == 0) {
        int opened = 0;
        CHECK(setuid(user) == 0);
        for (int i = 0; i < count; i++)
            opened += open(paths[i], O_RDONLY) >= 0;
        _exit(opened);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static _Atomic int *doors_tried;

static void try_the_doors(void *context)
{
    (void)context;
    if (doors_tried && doors_open_to(getuid()) > 0) {
        CHECK_EQUAL(doors_open_to(NOBODY), 0);
        ++*doors_tried;
    }
}

/* A team's memory has a descriptor only while its maker waits for the other members. */
static void keep_others_out(struct rank *self)
{
    _Atomic int *tried = self->shared;
    int both[] = {0, 1};
    strata_team *team;
    self->host.progress = try_the_doors;
    CHECK_OK(start(self));
    doors_tried = self->rank == 0 ? tried : NULL;
    while (self->rank == 1 && *tried == 0)
        sleep_for(0.001);
    CHECK_OK(strata_team_create(self->world, both, 2, 0, NULL, &team));
    doors_tried = NULL;
    CHECK_EQUAL(doors_open_to(getuid()), 0);
    sum_and_finish(self);
}

TEST(test_other_users_cannot_map_a_team)
{
    if (setresuid(-1, -1, NOBODY) != 0)
        skip(); /* this user namespace has no second user */
    assert_int_equal(setresuid(-1, -1, 0), 0);
    RUN_JOB(keep_others_out, .ranks = 2, .manual = true);
}

/* Sends noise to a socket of this process, if it is one that listens. */
static bool send_noise(int descriptor, struct dice *dice)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    int type, listens;
    socklen_t one = sizeof(int);
    if (getsockname(descriptor, (struct sockaddr *)&address, &length) != 0 ||
        (address.ss_family != AF_INET && address.ss_family != AF_INET6) ||
        getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &one) != 0 ||
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &one) != 0 ||
        (type == SOCK_STREAM && !listens))
        return false;
    uint64_t noise[256];
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        noise[i] = dice_one_in(dice, 3) ? dice_below(dice, 4) : dice_word(dice);
    int stranger = socket(address.ss_family, type, 0);
    CHECK(connect(stranger, (struct sockaddr *)&address, length) == 0);
    CHECK(send(stranger, noise, dice_below(dice, sizeof noise), MSG_NOSIGNAL) >= 0);
    close(stranger);
    return true;
}

static void hear_noise(struct rank *self)
{
    struct dice dice = dice_for(1, (uint64_t)self->rank);
    for (int round = 0; round < 20; round++) {
        int ports = 0;
        for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
            ports += send_noise(descriptor, &dice);
        CHECK(ports >= 3);
        /* The others wait long enough to read their datagrams. */
        if (self->rank == round % 3)
            sleep_for(0.03);
        CHECK_OK(sum_ranks(self->world, round % 2 ? 1 : 10000));
    }
}

/* Rank 0 sends itself notices of failure, and then waits long enough to read them. */
static void hear_notices(struct rank *self)
{
    strata_team *team = dup_with(self->world, NULL);
    struct lifeline *line = &team->world->watch->line;
    struct message message = {.kind = TELL_FAILURE, .team = team->id};
    size_t bytes = offsetof(struct message, notice) + sizeof message.notice;
    notice_write(&message.notice, STRATA_ERR_TIMEOUT, 1, "a rumour");
    if (self->rank == 0) {
        lifeline_send(line, 0, PORT_NEWS, &message.header, bytes - 1, 0);
        lifeline_send(line, 0, PORT_NEWS, &message.header, bytes + 1, 0);
        line->addresses[0].secret++;
        lifeline_send(line, 0, PORT_NEWS, &message.header, bytes, 0);
        line->addresses[0].secret--;
    } else {
        sleep_for(0.2);
    }
    CHECK_OK(sum_ranks(team, 1));
    if (self->rank == 0) {
        lifeline_send(line, 0, PORT_NEWS, &message.header, bytes, 0);
        CHECK_STATUS(strata_barrier(team), STRATA_ERR_TIMEOUT);
        CHECK_ERROR_SAYS("a rumour");
    }
}

TEST(test_a_notice_needs_the_secret_and_its_length) { RUN_JOB(hear_notices, .layout = "1+1"); }

TEST(test_stray_bytes) { RUN_JOB(hear_noise, .layout = "2+1"); }

TEST_MAIN(cmocka_unit_test(test_small_or_missing_dev_shm),
          cmocka_unit_test(test_a_killed_job_leaves_nothing), cmocka_unit_test(test_no_cma),
          cmocka_unit_test(test_limits_on_descriptors), cmocka_unit_test(test_limits_on_memory),
          cmocka_unit_test(test_separate_containers), cmocka_unit_test(test_no_usable_provider),
          cmocka_unit_test(test_different_versions), cmocka_unit_test(test_fork),
          cmocka_unit_test(test_signals_without_restart),
          cmocka_unit_test(test_two_jobs_side_by_side),
          cmocka_unit_test(test_other_users_cannot_map_a_team),
          cmocka_unit_test(test_a_notice_needs_the_secret_and_its_length),
          cmocka_unit_test(test_stray_bytes))
