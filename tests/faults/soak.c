/* Seeded episodes on three test hosts. In each, ranks run checked collectives while a gremlin stops
 * them and spoils their links, which must cause no error. Then it may kill a rank or cut a host off
 * for good. That must cause the right error everywhere, spare the large calls that a second team
 * has in flight, and let a new team work. */
#include "bench/footprint.h"
#include "fault.h"
#include "hosts.h"
#include "support/dice.h"
#include "support/trial.h"

#include <dirent.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 6, MILD_FAULTS = 6 };
enum { SMALL_BYTES = 256, LARGE_BYTES = 1 << 19, BYSTANDER_BYTES = 2 << 20 };
enum fault { STOP, DELAY, THROTTLE, LOSS, SHORT_CUT, KILL, LONG_CUT, FAULTS };

/* Each follows the one before. The gremlin strikes when the ranks are ready. */
enum stage { STARTING, RUNNING, ENDING, READY, STRUCK, FAILED, MENDED };

static const char *const fault_names[FAULTS] = {[STOP] = "stops",
                                                [DELAY] = "delays",
                                                [THROTTLE] = "rate limits",
                                                [LOSS] = "losses",
                                                [SHORT_CUT] = "short partitions",
                                                [KILL] = "kills",
                                                [LONG_CUT] = "long partitions"};

/* Shared by the ranks, the gremlin and their parent. */
static struct arena {
    uint64_t seed;
    const char *map;
    int ranks, victim;
    enum fault ending; /* or FAULTS */
    _Atomic int stage;
    _Atomic pid_t pids[MOST_RANKS];
    _Atomic bool bystander_was_reset;
    _Atomic double struck_at, noticed_at;
    _Atomic long bystander_calls[MOST_RANKS]; /* that each had started when its first team failed */

    /* Of all episodes. A collective counts once, when its team's first rank has checked it. */
    _Atomic long across_hosts, within_host, faults[FAULTS];
    _Atomic long bystanders_reset; /* episodes in which a cut cost the bystander a message */
    _Atomic long outlived;         /* calls of a bystander that were running when a team failed */
    struct relay_tally delayed;
    double slowest_notice;
} * arena;

static void await_stage(enum stage stage)
{
    while (arena->stage < (int)stage)
        sleep_for(0.002);
}

/* ---- The gremlin ---- */

static void spoil_for_a_while(struct dice *dice)
{
    static const enum link_fault links[] = {
        [THROTTLE] = LINK_SLOW, [LOSS] = LINK_LOSSY, [SHORT_CUT] = LINK_CUT};
    enum fault fault = (enum fault)dice_below(dice, KILL);
    int rank = dice_between(dice, 0, arena->ranks - 1);
    int host = arena->map[rank] - '0';
    double seconds = dice_between(dice, 5, dice_one_in(dice, 10) ? 1500 : 150) * 1e-3;
    if (fault == STOP) {
        CHECK(kill(arena->pids[rank], SIGSTOP) == 0);
        sleep_for(seconds);
        CHECK(kill(arena->pids[rank], SIGCONT) == 0);
    } else if (fault == DELAY) {
        struct relay_tally tally = link_delay(host, seconds, dice);
        arena->delayed.frames += tally.frames;
        arena->delayed.overtaken += tally.overtaken;
    } else {
        link_break(host, links[fault]);
        sleep_for(seconds);
        link_mend(host, links[fault]);
    }
    arena->faults[fault]++;
}

static void strike(struct dice *dice)
{
    int host = arena->map[arena->victim] - '0';
    await_stage(READY);
    sleep_for(dice_between(dice, 0, 100) * 1e-3);
    arena->struck_at = seconds_now();
    if (arena->ending == KILL)
        CHECK(kill(arena->pids[arena->victim], SIGKILL) == 0);
    else
        link_break(host, LINK_CUT);
    arena->stage = STRUCK;
    await_stage(FAILED);
    if (arena->ending == LONG_CUT)
        link_mend(host, LINK_CUT);
    arena->stage = MENDED;
    arena->faults[arena->ending]++;
}

static _Noreturn void be_gremlin(double calm)
{
    struct dice dice = dice_for(arena->seed, 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    await_stage(RUNNING);
    for (int i = 0; i < MILD_FAULTS; i++) {
        spoil_for_a_while(&dice);
        sleep_for(calm * dice_between(&dice, 0, 200) / 100);
    }
    arena->stage = ENDING;
    if (arena->ending != FAULTS)
        strike(&dice);
    _exit(0);
}

/* ---- The ranks' work ---- */

static void check_and_count(const struct trial *trial, const strata_team *team)
{
    trial_check(trial);
    if (strata_team_rank(team) == 0)
        ++*(strata_team_nodes(team) > 1 ? &arena->across_hosts : &arena->within_host);
}

/* One drawn call, on new data each time. A large one is made only once. */
static strata_status repeat_call(strata_team *team, uint64_t seed, int times, size_t large_one_in)
{
    struct dice dice = dice_for(seed, 2);
    bool large = dice_one_in(&dice, large_one_in);
    struct shape shape =
        shape_draw(seed, strata_team_size(team), large ? LARGE_BYTES : SMALL_BYTES);
    struct trial *trial = trial_open(&shape, team);
    strata_request *request = NULL;
    strata_status status = dice_one_in(&dice, 4) ? trial_prepare(trial, &request) : STRATA_OK;
    for (int i = 0; i < (large ? 1 : times) && status == STRATA_OK; i++) {
        trial_refill(trial);
        if (request)
            CHECK_OK(strata_start(request));
        status = request ? strata_wait(request) : trial_run(trial);
        if (status == STRATA_OK)
            check_and_count(trial, team);
    }
    strata_request_free(request);
    trial_close(trial);
    return status;
}

static void work_until_the_ending(strata_team *world, strata_team *host)
{
    for (int round = 1, over = 0; !over; round++) {
        uint64_t seed = hash_word(arena->seed, (uint64_t)round);
        if (strata_team_size(host) > 1)
            CHECK_OK(repeat_call(host, ~seed, 400, 16));
        over = arena->stage >= ENDING;
        strata_team *brief = NULL;
        if (round % 2)
            CHECK_OK(strata_team_derive(world, NULL, 0, seed, NULL, &brief));
        CHECK_OK(repeat_call(brief ? brief : world, seed, 24, 16));
        CHECK_OK(strata_team_free(brief));
        CHECK_OK(strata_allreduce(world, &over, &over, 1, STRATA_INT32, STRATA_MAX));
    }
}

/* ---- The bystander: a second team, which always has a large call running ---- */

struct bystander {
    strata_team *team; /* NULL on the rank that is to die */
    struct trial *trial;
    strata_request *request;
    long started;
};

static void bystander_start(struct bystander *bystander)
{
    trial_refill(bystander->trial);
    CHECK_OK(strata_start(bystander->request));
    bystander->started++;
}

static struct bystander bystander_open(strata_team *team)
{
    static const strata_collective collectives[] = {STRATA_ALLREDUCE, STRATA_ALLTOALL,
                                                    STRATA_ALLGATHER, STRATA_BROADCAST};
    struct dice dice = dice_for(arena->seed, 3);
    int size = strata_team_size(team);
    struct shape shape = {.seed = arena->seed, .type = STRATA_INT64, .op = STRATA_SUM};
    shape.collective = DICE_PICK(&dice, collectives);
    shape.root = dice_between(&dice, 0, size - 1);
    shape.count =
        BYSTANDER_BYTES / sizeof(int64_t) / (shape.collective >= STRATA_GATHER ? size : 1);
    struct bystander bystander = {.team = team, .trial = trial_open(&shape, team)};
    CHECK_OK(trial_prepare(bystander.trial, &bystander.request));
    bystander_start(&bystander);
    return bystander;
}

/* Says whether it can go on. A message that a dead link has cut in two costs its connection, and
 * that alone may fail the bystander. */
static bool bystander_check(const struct bystander *bystander, strata_status status)
{
    if (status == STRATA_ERR_NETWORK && arena->ending == LONG_CUT && arena->struck_at > 0) {
        CHECK_ERROR_SAYS(" was lost");
        arena->bystanders_reset += !atomic_exchange(&arena->bystander_was_reset, true);
        return false;
    }
    CHECK_OK(status);
    check_and_count(bystander->trial, bystander->team);
    return true;
}

/* It must not wait, as a cut link is mended only once the first team has failed everywhere. */
static void bystander_tend(struct bystander *bystander)
{
    bool done;
    strata_status status = strata_test(bystander->request, &done);
    if (done && bystander_check(bystander, status))
        bystander_start(bystander);
}

/* Its ranks went at their own paces, so all make as many calls as the fastest began, and one more.
 */
static void bystander_finish(struct bystander *bystander)
{
    long most = 0;
    for (int rank = 0; rank < arena->ranks; rank++)
        most = arena->bystander_calls[rank] > most ? arena->bystander_calls[rank] : most;
    check_doing("call %ld of the bystander, after the other team has failed", bystander->started);
    while (bystander_check(bystander, strata_wait(bystander->request)) &&
           bystander->started <= most)
        bystander_start(bystander);
    CHECK_OK(strata_request_free(bystander->request));
    trial_close(bystander->trial);
}

/* ---- Endings ---- */

static void check_failure(strata_status status)
{
    char blame[32];
    arena->noticed_at = seconds_now();
    CHECK_STATUS(status, arena->ending == KILL ? STRATA_ERR_PEER_DIED : STRATA_ERR_TIMEOUT);
    snprintf(blame, sizeof blame, "rank %d on h%c has died", arena->victim,
             arena->map[arena->victim]);
    if (arena->ending == KILL) {
        CHECK(arena->struck_at > 0);
        CHECK_ERROR_SAYS(blame);
    }
}

static void work_until_it_fails(strata_team *team, strata_team *host, struct bystander *bystander)
{
    strata_status status = STRATA_OK;
    for (uint64_t round = 1; status == STRATA_OK; round++) {
        uint64_t seed = hash_word(~arena->seed, round);
        if (arena->ending == KILL && strata_team_size(host) > 1) {
            status = repeat_call(host, ~seed, 4, 2);
            CHECK(status == STRATA_OK || (status == STRATA_ERR_PEER_DIED && arena->struck_at > 0));
        }
        if (bystander->team)
            bystander_tend(bystander);
        status = repeat_call(team, seed, 4, 2);
        if (status == STRATA_OK)
            status = strata_barrier(team);
    }
    check_failure(status);
}

/* A kill fails the world, and a cut fails a team that has a timeout. */
static void survive(const struct rank *self, strata_team *host)
{
    int lost = arena->ending == KILL ? arena->victim : -1;
    strata_team *doomed = lost >= 0 ? self->world : dup_with(self->world, SETTINGS("TIMEOUT=1s"));
    struct bystander bystander = {0};
    if (self->rank != lost)
        bystander = bystander_open(team_without(self, lost));
    CHECK_OK(strata_barrier(self->world));
    rank_barrier(self);
    if (self->rank == 0)
        arena->stage = READY;
    work_until_it_fails(doomed, host, &bystander);

    bool done;
    strata_test(bystander.request, &done); /* bystander_finish looks at the status */
    arena->outlived += !done;
    arena->bystander_calls[self->rank] = bystander.started;
    await_stage(STRUCK);
    rank_barrier(self);
    if (strata_team_rank(bystander.team) == 0)
        arena->stage = FAILED;
    await_stage(MENDED);
    if (doomed != self->world)
        CHECK_OK(strata_team_free(doomed));
    bystander_finish(&bystander);

    strata_team *fresh = team_without(self, lost);
    for (uint64_t i = 0; i < 8; i++)
        CHECK_OK(repeat_call(fresh, arena->seed + i, 4, 16));
    CHECK_OK(strata_barrier(fresh));
}

static void check_nothing_is_left(struct footprint before)
{
    struct footprint after = footprint_now();
    CHECK_EQUAL(after.descriptors, before.descriptors);
    CHECK_EQUAL(after.shared_bytes, before.shared_bytes);
    struct dirent **files;
    CHECK_EQUAL(scandir("/dev/shm", &files, NULL, NULL), 2); /* "." and ".." */
    free(files[0]);
    free(files[1]);
    free(files);
}

static void be_rank(struct rank *self)
{
    struct footprint before = footprint_now();
    strata_team *host;
    arena->pids[self->rank] = getpid();
    host_start_rank(self, arena->map);
    CHECK_OK(strata_team_split_level(self->world, "node", NULL, &host));
    rank_barrier(self);
    if (self->rank == 0)
        arena->stage = RUNNING;
    work_until_the_ending(self->world, host);
    if (arena->ending != FAULTS)
        survive(self, host);
    CHECK_STATUS(strata_finalize(self->world),
                 arena->ending == KILL ? STRATA_ERR_PEER_DIED : STRATA_OK);
    check_nothing_is_left(before);
}

/* ---- Their parent ---- */

static bool run_episode(uint64_t seed, double calm)
{
    static const char *const maps[] = {"112", "122",  "1122", "1212",
                                       "123", "1123", "1112", "12321"};
    static const enum fault endings[] = {KILL, LONG_CUT, KILL, FAULTS};
    static const char *const rings[] = {"BANKS=1", "BANKS=2", "BANKS=4", "BUFFER_SIZE=4K"};
    static const char *const modes[] = {"STRICT=0",       "DEPTH=1",  "DEPTH=8",
                                        "REPRODUCIBLE=1", "STRICT=1", "PROGRESS_THREAD=1",
                                        "SINGLE_COPY=on"};
    struct dice dice = dice_for(seed, 0);
    arena->seed = seed;
    arena->map = DICE_PICK(&dice, maps);
    arena->ranks = (int)strlen(arena->map);
    arena->victim = dice_between(&dice, 0, arena->ranks - 1);
    arena->ending = endings[seed % COUNT_OF(endings)];
    arena->stage = STARTING;
    arena->struck_at = arena->noticed_at = 0;
    arena->bystander_was_reset = false;
    for (int rank = 0; rank < MOST_RANKS; rank++)
        arena->bystander_calls[rank] = 0;
    const char *settings[] = {DICE_PICK(&dice, rings), NULL, NULL};
    settings[1] = DICE_PICK(&dice, modes);
    struct job job = {.ranks = arena->ranks,
                      .settings = settings,
                      .manual = true,
                      .seconds = 120,
                      .dying = (uint64_t)(arena->ending == KILL) << arena->victim};
    fflush(NULL);
    pid_t gremlin = fork();
    CHECK(gremlin >= 0);
    if (gremlin == 0)
        be_gremlin(calm);
    int status;
    if (!job_succeeds(&job, be_rank) || waitpid(gremlin, &status, 0) != gremlin || status != 0) {
        fprintf(stderr, "soak: episode %llu failed at stage %d: hosts %s, ending %d, victim %d\n",
                (unsigned long long)seed, arena->stage, arena->map, arena->ending, arena->victim);
        return false;
    }
    if (arena->ending == KILL && arena->noticed_at - arena->struck_at > arena->slowest_notice)
        arena->slowest_notice = arena->noticed_at - arena->struck_at;
    return true;
}

static long all_faults(void)
{
    long sum = 0;
    for (int fault = 0; fault < FAULTS; fault++)
        sum += arena->faults[fault];
    return sum;
}

static void report(uint64_t first, uint64_t next, double seconds)
{
    printf("episodes %llu to %llu, %.0f s: %ld collectives (%ld across hosts), %ld faults (",
           (unsigned long long)first, (unsigned long long)next - 1, seconds,
           arena->across_hosts + arena->within_host, arena->across_hosts, all_faults());
    for (int fault = 0; fault < FAULTS; fault++)
        printf("%s%ld %s", fault ? ", " : "", arena->faults[fault], fault_names[fault]);
    printf(")\n    %ld packets delayed, %ld of them overtaken; slowest report of a kill %.2f s\n",
           arena->delayed.frames, arena->delayed.overtaken, arena->slowest_notice);
    printf("    %ld requests of a second team were running when the first failed; %ld long "
           "partitions cost it a message\n",
           arena->outlived, arena->bystanders_reset);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: on-hosts 3 soak SEED COLLECTIVES FAULTS SECONDS\n");
        return 2;
    }
    uint64_t first = strtoull(argv[1], NULL, 10);
    long collectives = strtol(argv[2], NULL, 10);
    long faults = strtol(argv[3], NULL, 10);
    double limit = strtod(argv[4], NULL);
    hosts_require(3);
    arena = mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(arena != MAP_FAILED);
    double start = seconds_now();
    for (uint64_t seed = first;;) {
        double done = (double)(arena->across_hosts + arena->within_host) / (double)collectives;
        /* Longer calms while the collectives are further from their goal than the faults. */
        bool behind = done < (double)all_faults() / (double)faults;
        if (!run_episode(seed++, behind ? 1 : 0.1))
            return 1;
        bool enough =
            arena->across_hosts + arena->within_host >= collectives && all_faults() >= faults;
        bool late = limit > 0 && seconds_now() - start > limit;
        if (enough || late || seed % 10 == 0)
            report(first, seed, seconds_now() - start);
        if (enough || late)
            break;
    }
    /* A relay that carried nothing would pass for a short partition. */
    CHECK(arena->faults[DELAY] < 10 || arena->delayed.overtaken > 0);
    return 0;
}
