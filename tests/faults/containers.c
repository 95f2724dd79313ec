/* Ranks of one host that are kept apart by namespaces or users share memory wherever they can,
 * say so where they cannot, and still learn of each other's deaths. It runs under bench/on-hosts 0.
 */
#include "fault.h"
#include "hosts.h"
#include "support/unit.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ranks 0 and 1 stay outside, and ranks 2 and 3 each call `confine`. */
struct scene {
    rank_fn *confine;
    int nodes; /* that Strata must find */
    int victim;
};

static rank_fn no_proc;

static void sum_and_lose_one(struct rank *self)
{
    const struct scene *scene = self->context;
    if (self->rank >= 2)
        scene->confine(self);
    CHECK_OK(start_rank(self));
    CHECK_EQUAL(strata_team_nodes(self->world), scene->nodes);
    CHECK_EQUAL(strata_team_degraded(self->world) != NULL,
                scene->nodes > 1 && scene->confine != no_proc);
    /* Long enough for a rank that cannot be seen to be taken for dead. */
    if (self->rank == scene->victim)
        sleep_for(0.3);
    CHECK_OK(sum_ranks(self->world, 1));
    CHECK_OK(sum_ranks(self->world, 1 << 18));
    lose_rank(self, scene->victim, scene->nodes == 1 ? 2 : 10);
}

static void run_one(struct scene scene, const char *setting)
{
    RUN_JOB(sum_and_lose_one, .ranks = 4, .manual = true, .context = &scene,
            .dying = 1U << scene.victim, .settings = SETTINGS(setting));
}

/* The death is first of a rank inside, and then of one outside. */
static void run(rank_fn *confine, int nodes)
{
    run_one((struct scene){confine, nodes, 2}, NULL);
    run_one((struct scene){confine, nodes, 0}, NULL);
}

/* ---- Mounts and System V objects ---- */

static void own_mounts_and_ipc(struct rank *self)
{
    (void)self;
    CHECK(unshare(CLONE_NEWNS | CLONE_NEWIPC) == 0);
    CHECK(mount("shm", "/dev/shm", "tmpfs", 0, NULL) == 0);
}

TEST(test_mounts_and_ipc_part_nobody) { run(own_mounts_and_ipc, 1); }

static void no_proc(struct rank *self)
{
    (void)self;
    CHECK(unshare(CLONE_NEWNS) == 0 && mount("empty", "/proc", "tmpfs", 0, NULL) == 0);
}

/* Such a rank cannot tell whose loopback it has. */
TEST(test_a_hidden_proc) { run_one((struct scene){no_proc, 2, 2}, "INTERFACE=lo"); }

/* ---- Process ids ---- */

/* Returns in a child. The parent ends as that does, or as near to it as a process 1 can. */
static void go_on_in_a_child(void)
{
    enum { KILLED = 128 + SIGKILL };
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    CHECK(waitpid(child, &status, 0) == child);
    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (code == KILLED)
        kill(getpid(), SIGKILL);
    _exit(code);
}

/* Each such rank is process 2, which outside is somebody else. */
static void own_pids(struct rank *self)
{
    (void)self;
    CHECK(unshare(CLONE_NEWPID | CLONE_NEWNS) == 0);
    go_on_in_a_child();
    go_on_in_a_child();
}

static void own_pids_and_proc(struct rank *self)
{
    own_pids(self);
    CHECK(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0);
}

TEST(test_own_pids) { run(own_pids_and_proc, 1); }

static void join(const char *namespace, pid_t owner)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", owner, namespace);
    int descriptor = open(path, O_RDONLY);
    CHECK(setns(descriptor, 0) == 0);
    close(descriptor);
}

/* Rank 2 makes the container, and rank 3 joins it. */
static void share_a_container(struct rank *self, rank_fn *make)
{
    _Atomic bool *made = self->shared;
    if (self->rank == 2) {
        make(self);
        *made = true;
        return;
    }
    while (!*made)
        sleep_for(0.001);
    join("pid_for_children", rank_pid(2));
    join("mnt", rank_pid(2));
    go_on_in_a_child();
}

static void shared_pids(struct rank *self) { share_a_container(self, own_pids); }
static void shared_pids_and_proc(struct rank *self) { share_a_container(self, own_pids_and_proc); }

/* The host's /proc has other processes under their numbers. */
TEST(test_two_ranks_in_one_container)
{
    run_one((struct scene){shared_pids_and_proc, 1, 3}, NULL);
    run_one((struct scene){shared_pids, 1, 3}, NULL);
}

/* ---- Users ---- */

static void write_to(const char *path, const char *text)
{
    int descriptor = open(path, O_WRONLY);
    CHECK(write(descriptor, text, strlen(text)) > 0 && close(descriptor) == 0);
}

/* As Apptainer starts a rank: it is the same user inside, with its own processes and /dev/shm. */
static void own_everything(struct rank *self)
{
    CHECK(unshare(CLONE_NEWUSER) == 0);
    write_to("/proc/self/uid_map", "0 0 1");
    own_pids_and_proc(self);
    own_mounts_and_ipc(self);
}

TEST(test_user_namespaces) { run(own_everything, 1); }

static void hide_from_debuggers(struct rank *self)
{
    (void)self;
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

TEST(test_ranks_that_are_not_dumpable) { run_one((struct scene){hide_from_debuggers, 1, 2}, NULL); }

/* Changing the user undoes both of these, which a process that began as that user would have. */
static void become(uid_t user)
{
    CHECK(setuid(user) == 0);
    CHECK(prctl(PR_SET_DUMPABLE, 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
}

static void a_user_each(struct rank *self) { become(OTHER_USER + 2 - self->rank); }

static void one_other_user(struct rank *self)
{
    (void)self;
    become(OTHER_USER);
}

TEST(test_other_users)
{
    if (!has_other_users())
        skip();
    run(a_user_each, 3);
    run_one((struct scene){one_other_user, 2, 2}, NULL);
}

TEST_MAIN_ON_HOSTS(0, cmocka_unit_test(test_mounts_and_ipc_part_nobody),
                   cmocka_unit_test(test_a_hidden_proc), cmocka_unit_test(test_own_pids),
                   cmocka_unit_test(test_two_ranks_in_one_container),
                   cmocka_unit_test(test_user_namespaces),
                   cmocka_unit_test(test_ranks_that_are_not_dumpable),
                   cmocka_unit_test(test_other_users))
