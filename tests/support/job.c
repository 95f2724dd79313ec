#include "job.h"

#include "base/util.h"

#include <dlfcn.h>
#include <limits.h>
#include <linux/futex.h>
#include <rdma/fabric.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHUNK_BYTES = 4096, MAX_SETTINGS = 64 };

struct member {
    _Atomic pid_t pid;
    _Atomic bool ended;
    _Atomic uint64_t barriers;
    char activity[CHECK_ACTIVITY_BYTES];
    unsigned char chunk[CHUNK_BYTES];
};

/* Mapped by the parent and by every rank of the running job. */
static struct board {
    _Alignas(CACHE_LINE) unsigned char shared[JOB_SHARED_BYTES];
    _Atomic uint32_t changes;
    struct member members[JOB_MAX_RANKS];
} * board;

/* cmocka and libfabric both install handlers, and a rank must have neither's. */
static struct sigaction first_handlers[SIGSYS + 1];

__attribute__((constructor)) static void note_first_handlers(void)
{
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &first_handlers[number]);
}

static void restore_first_handlers(void)
{
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, &first_handlers[number], NULL);
}

static void announce_change(void)
{
    board->changes++;
    syscall(SYS_futex, &board->changes, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static bool all_came_or_ended(int ranks, uint64_t barrier, bool *all_came)
{
    *all_came = true;
    for (int r = 0; r < ranks; r++) {
        bool ended = board->members[r].ended;
        if (board->members[r].barriers >= barrier)
            continue;
        if (!ended)
            return false;
        *all_came = false;
    }
    return true;
}

bool rank_barrier(const struct rank *self)
{
    uint64_t barrier = ++board->members[self->rank].barriers;
    bool all_came;
    if (all_came_or_ended(self->ranks, barrier, &all_came))
        announce_change();
    for (;;) {
        uint32_t seen = board->changes;
        if (all_came_or_ended(self->ranks, barrier, &all_came))
            return all_came;
        syscall(SYS_futex, &board->changes, FUTEX_WAIT, seen, NULL, NULL, 0);
    }
}

pid_t rank_pid(int rank) { return board->members[rank].pid; }

static int allgather(const void *mine, void *all, size_t bytes, void *context)
{
    const struct rank *self = context;
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES) {
        size_t part = min_size(CHUNK_BYTES, bytes - done);
        memcpy(board->members[self->rank].chunk, (const char *)mine + done, part);
        if (!rank_barrier(self))
            return -1;
        for (int r = 0; r < self->ranks; r++)
            memcpy((char *)all + r * bytes + done, board->members[r].chunk, part);
        rank_barrier(self);
    }
    return 0;
}

static _Noreturn void be_rank(const struct job *job, int rank, int ranks, rank_fn *function)
{
    char layout[1024];
    const char *settings[MAX_SETTINGS + 2] = {NULL};
    struct rank self = {
        .rank = rank,
        .ranks = ranks,
        .context = job->context,
        .shared = board->shared,
        .host = {sizeof self.host, rank, ranks, &self, .allgather = allgather},
        .options = {sizeof self.options, job->threads, settings, job->placement, NULL},
    };
    board->members[rank].pid = getpid();
    check_as_rank(rank, board->members[rank].activity);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    restore_first_handlers();
    /* A failing cmocka assertion would otherwise go on to the next test in this process. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    if (job->synthetic)
        setenv("HWLOC_SYNTHETIC", job->synthetic, 1);

    int count = 0;
    for (; job->settings && job->settings[count]; count++) {
        CHECK(count < MAX_SETTINGS);
        settings[count] = job->settings[count];
    }
    if (job->layout) {
        snprintf(layout, sizeof layout, "LAYOUT=%s", job->layout);
        settings[count] = layout;
    }

    if (!job->manual)
        CHECK_OK(strata_init_hosted(&self.host, &self.options, &self.world));
    function(&self);
    if (!job->manual && self.world) {
        strata_status finalized = strata_finalize(self.world);
        if (!job->dying)
            CHECK_OK(finalized);
    }
    exit(0);
}

static int ranks_of_layout(const char *layout)
{
    char *end;
    long ranks = strtol(layout, &end, 10);
    while (*end == 'x' || *end == '+') {
        bool times = *end == 'x';
        long next = strtol(end + 1, &end, 10);
        ranks = times ? ranks * next : ranks + next;
    }
    return (int)ranks;
}

/* Loading libfabric and its providers takes 0.3 s, which the ranks of every later job then save.
 * It reads most of its FI_ variables now, so a test that needs one must set it before any job. It
 * also opens RDMA devices, which a child could not use. */
static void load_libfabric_once(void)
{
    static void *library;
    struct sigaction handlers[SIGSYS + 1];
    if (library || access("/dev/infiniband", F_OK) == 0)
        return;
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &handlers[number]);
    library = dlopen("libfabric.so.1", RTLD_NOW);
    __typeof__(fi_getinfo) *getinfo = NULL;
    __typeof__(fi_freeinfo) *freeinfo = NULL;
    struct fi_info *providers;
    if (library) {
        *(void **)&getinfo = dlsym(library, "fi_getinfo");
        *(void **)&freeinfo = dlsym(library, "fi_freeinfo");
    }
    if (getinfo && freeinfo &&
        getinfo(FI_VERSION(1, 5), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &providers) == 0)
        freeinfo(providers);
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, &handlers[number], NULL);
}

static bool ended_well(const struct job *job, int rank, int status)
{
    bool dying = rank < 64 && job->dying >> rank & 1;
    if (dying ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL : status == 0)
        return true;
    if (WIFSIGNALED(status))
        fprintf(stderr, "rank %d ended by \"%s\"; it was in: %s\n", rank,
                strsignal(WTERMSIG(status)), board->members[rank].activity);
    else
        fprintf(stderr, "rank %d exited with status %d\n", rank, WEXITSTATUS(status));
    return false;
}

static void report_hang(int ranks)
{
    fprintf(stderr, "the job hangs\n");
    for (int r = 0; r < ranks; r++)
        if (!board->members[r].ended)
            fprintf(stderr, "    rank %d is in: %s\n", r, board->members[r].activity);
}

static bool supervise(const struct job *job, int ranks, const sigset_t *child_signal)
{
    double deadline = seconds_now() + (job->seconds > 0 ? job->seconds : 60);
    for (int running = ranks; running > 0;) {
        if (seconds_now() > deadline) {
            report_hang(ranks);
            return false;
        }
        sigtimedwait(child_signal, NULL, &(struct timespec){.tv_nsec = 50000000});
        for (int r = 0; r < ranks; r++) {
            struct member *member = &board->members[r];
            int status;
            if (member->ended || waitpid(member->pid, &status, WNOHANG) != member->pid)
                continue;
            member->ended = true;
            running--;
            if (!ended_well(job, r, status))
                return false;
            announce_change();
        }
    }
    return true;
}

static void kill_the_rest(int ranks)
{
    for (int r = 0; r < ranks; r++)
        if (!board->members[r].ended)
            kill(board->members[r].pid, SIGKILL);
    for (int r = 0; r < ranks; r++)
        if (!board->members[r].ended)
            waitpid(board->members[r].pid, NULL, 0);
}

static int ranks_of(const struct job *job)
{
    return job->ranks || !job->layout ? job->ranks : ranks_of_layout(job->layout);
}

void job_describe(const struct job *job)
{
    fprintf(stderr, "the job has %d ranks%s, layout %s, machine %s, settings", ranks_of(job),
            job->threads ? " with threads" : "", job->layout ? job->layout : "none",
            job->synthetic ? job->synthetic : "real");
    for (const char *const *setting = job->settings; setting && *setting; setting++)
        fprintf(stderr, " %s", *setting);
    fprintf(stderr, "\n%s", job->placement ? job->placement : "");
}

bool job_succeeds(const struct job *job, rank_fn *function)
{
    int ranks = ranks_of(job);
    CHECK(ranks >= 1 && ranks <= JOB_MAX_RANKS && job->shared_bytes <= JOB_SHARED_BYTES);
    if (job->layout || job->placement)
        load_libfabric_once();
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(board != MAP_FAILED);
    if (job->shared)
        memcpy(board->shared, job->shared, job->shared_bytes);

    sigset_t child_signal, former_mask;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &former_mask);
    fflush(NULL);
    for (int r = 0; r < ranks; r++) {
        pid_t pid = fork();
        CHECK(pid >= 0);
        if (pid == 0) {
            sigprocmask(SIG_SETMASK, &former_mask, NULL);
            be_rank(job, r, ranks, function);
        }
        board->members[r].pid = pid;
    }
    bool success = supervise(job, ranks, &child_signal);
    kill_the_rest(ranks);
    sigprocmask(SIG_SETMASK, &former_mask, NULL);

    if (!success)
        job_describe(job);
    if (job->shared)
        memcpy(job->shared, board->shared, job->shared_bytes);
    munmap(board, sizeof *board);
    return success;
}
