/* Nobody else gets in: not another user, and not bytes that come to a rank's ports. It runs under
 * bench/on-hosts 0, and each rank tries only its own memory and ports. */
#include "bench/footprint.h"
#include "fault.h"
#include "hosts.h"
#include "ml/team/team.h"
#include "ml/watchdog/state.h"
#include "support/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Other users ---- */

/* Memory can be mapped only through a descriptor, so it is enough that none can be had. */
static void check_is_barred(const char *path)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        CHECK(setgid(OTHER_USER) == 0 && setuid(OTHER_USER) == 0);
        if (open(path, O_RDONLY) >= 0 || (errno != EACCES && errno != EPERM))
            CHECK_FAIL("another user is not refused %s", path);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Checks the links to Strata's memory in a folder of this process's /proc, and counts them. */
static int check_doors(const char *folder)
{
    char pattern[64];
    glob_t links;
    int doors = 0;
    snprintf(pattern, sizeof pattern, "/proc/%d/%s/*", getpid(), folder);
    CHECK(glob(pattern, 0, NULL, &links) == 0);
    for (size_t i = 0; i < links.gl_pathc; i++) {
        const char *path = links.gl_pathv[i];
        char target[64] = "";
        struct stat file;
        if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, "memfd:strata"))
            continue;
        /* The kernel guards /proc; these two are Strata's own doing. */
        CHECK(stat(path, &file) == 0);
        CHECK_EQUAL(file.st_mode & (S_IRWXG | S_IRWXO), 0);
        CHECK_EQUAL(file.st_nlink, 0);
        check_is_barred(path);
        doors++;
    }
    globfree(&links);
    return doors;
}

static void keep_others_out(struct rank *self)
{
    CHECK_EQUAL(check_doors("fd"), 1);
    CHECK(check_doors("map_files") >= 1);
    CHECK_OK(sum_ranks(self->world, 1000));
}

TEST(test_other_users_cannot_map_a_team)
{
    if (!has_other_users())
        skip();
    RUN_JOB(keep_others_out, .ranks = 2);
}

/* ---- Stray bytes ---- */

enum { MOST_DESCRIPTORS = 64 };

/* Connects to a socket of this process if it is one that listens, and otherwise gives -1. */
static int call_on(int descriptor)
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
        return -1;
    int stranger = socket(address.ss_family, type, 0);
    CHECK(connect(stranger, (struct sockaddr *)&address, length) == 0);
    return stranger;
}

static bool send_noise(int descriptor, struct dice *dice)
{
    int stranger = call_on(descriptor);
    if (stranger < 0)
        return false;
    uint64_t noise[256];
    for (size_t i = 0; i < COUNT_OF(noise); i++)
        noise[i] = dice_one_in(dice, 3) ? dice_below(dice, 4) : dice_word(dice);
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

TEST(test_stray_bytes) { RUN_JOB(hear_noise, .layout = "2+1"); }

/* A peer that is still dialling when the job ends looks the same. */
static void hear_silence(struct rank *self)
{
    int strangers[MOST_DESCRIPTORS];
    int ports = 0;
    long before = footprint_now().descriptors;
    CHECK_OK(start_rank(self));
    /* Downwards, as the callers take the next descriptors. */
    for (int descriptor = MOST_DESCRIPTORS - 1; descriptor >= 0; descriptor--) {
        strangers[ports] = call_on(descriptor);
        ports += strangers[ports] >= 0;
    }
    CHECK(ports >= 3);
    for (int i = 0; i < 10; i++)
        CHECK_OK(sum_ranks(self->world, 1));
    CHECK_OK(strata_finalize(self->world));
    CHECK_EQUAL(footprint_now().descriptors, before + ports);
}

TEST(test_a_silent_caller_leaves_no_socket)
{
    RUN_JOB(hear_silence, .layout = "1+1", .manual = true);
}

/* Rank 0 sends itself reports of failure, and then waits long enough to read them. */
static void hear_reports(struct rank *self)
{
    strata_team *team = dup_with(self->world, NULL);
    struct oob *oob = &team->world->watchdog->oob;
    struct datagram datagram = {.kind = DATAGRAM_REPORT, .team = team->exec.id};
    size_t bytes = datagram_bytes(&datagram);
    report_write(&datagram.report, STRATA_ERR_TIMEOUT, 1, "a rumour");
    if (self->rank == 0) {
        struct oob forger = *oob;
        struct oob_address guess = oob->addresses[0];
        guess.secret++;
        forger.addresses = &guess;
        oob_send(oob, 0, OOB_ANSWERS, &datagram.header, bytes - 1, 0);
        oob_send(oob, 0, OOB_ANSWERS, &datagram.header, bytes + 1, 0);
        oob_send(&forger, 0, OOB_ANSWERS, &datagram.header, bytes, 0);
    } else {
        sleep_for(0.2);
    }
    CHECK_OK(sum_ranks(team, 1));
    if (self->rank == 0) {
        oob_send(oob, 0, OOB_ANSWERS, &datagram.header, bytes, 0);
        CHECK_STATUS(strata_barrier(team), STRATA_ERR_TIMEOUT);
        CHECK_ERROR_SAYS("a rumour");
    }
}

TEST(test_a_report_needs_the_secret_and_its_length) { RUN_JOB(hear_reports, .layout = "1+1"); }

/* ---- A range of ports ---- */

static void listen_in_range(struct rank *self)
{
    int ports = 0;
    CHECK_OK(talk_to_all(self->world));
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) {
        union ip_address address;
        int caller = call_on(descriptor);
        if (caller < 0)
            continue;
        CHECK(getpeername(caller, &address.any, &(socklen_t){sizeof address}) == 0);
        CHECK(ntohs(address.port) >= 20000 && ntohs(address.port) <= 20008);
        close(caller);
        ports++;
    }
    CHECK_EQUAL(ports, 5);
}

static void run_out_of_ports(struct rank *self)
{
    CHECK_STATUS(start_rank(self), STRATA_ERR_RESOURCE);
    CHECK_ERROR_SAYS("STRATA_PORTS=20000-20007 has no ");
}

/* Three numbers for each rank are enough, even straight after another job. */
TEST(test_a_range_of_ports)
{
    for (int job = 0; job < 3; job++)
        RUN_JOB(listen_in_range, .layout = "2+1", .settings = SETTINGS("PORTS=20000-20008"));
    RUN_JOB(run_out_of_ports, .layout = "2+1", .manual = true,
            .settings = SETTINGS("PORTS=20000-20007"));
}

TEST_MAIN_ON_HOSTS(0, cmocka_unit_test(test_other_users_cannot_map_a_team),
                   cmocka_unit_test(test_a_report_needs_the_secret_and_its_length),
                   cmocka_unit_test(test_a_range_of_ports), cmocka_unit_test(test_stray_bytes),
                   cmocka_unit_test(test_a_silent_caller_leaves_no_socket))
