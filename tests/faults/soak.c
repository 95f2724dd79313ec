/* Seeded episodes on three test hosts. In each, ranks run checked collectives while a gremlin stops
 * them and spoils their links, which must cause no error. Then it may kill a rank or cut a host off
 * for good, which must cause the right error everywhere, after which a new team must work. */
#include "bench/footprint.h"
#include "fault.h"
#include "hosts.h"
#include "support/dice.h"
#include "support/trial.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 6, MILD_FAULTS = 6 };
enum fault { STOP, DELAY, LOSS, SHORT_CUT, KILL, LONG_CUT, FAULTS };
enum stage { STARTING, RUNNING, ENDING, READY_FOR_CUT, CUT, FAILED, MENDED };

static const char *const fault_names[] = {"stops", "delays",         "losses", "short partitions",
                                          "kills", "long partitions"};

/* Shared by the ranks, the gremlin and their parent. */
static struct arena {
    uint64_t seed;
    const char *map;
    int ranks, victim;
    enum fault ending; /* or FAULTS */
    _Atomic int stage;
    _Atomic pid_t pids[MOST_RANKS];
    _Atomic double killed_at, noticed_at;

    /* Of all episodes. A collective counts once, when its team's first rank has checked it. */
    _Atomic long across_hosts, within_host, faults[FAULTS];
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
        [DELAY] = LINK_SLOW, [LOSS] = LINK_LOSSY, [SHORT_CUT] = LINK_CUT};
    enum fault fault = (enum fault)dice_below(dice, KILL);
    int rank = dice_between(dice, 0, arena->ranks - 1);
    double seconds = dice_between(dice, 5, dice_one_in(dice, 10) ? 1500 : 150) * 1e-3;
    if (fault == STOP) {
        CHECK(kill(arena->pids[rank], SIGSTOP) == 0);
        sleep_for(seconds);
        CHECK(kill(arena->pids[rank], SIGCONT) == 0);
    } else {
        link_break(arena->map[rank] - '0', links[fault]);
        sleep_for(seconds);
        link_mend(arena->map[rank] - '0', links[fault]);
    }
    arena->faults[fault]++;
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
    if (arena->ending == KILL) {
        arena->killed_at = seconds_now();
        CHECK(kill(arena->pids[arena->victim], SIGKILL) == 0);
    } else {
        arena->stage = ENDING;
    }
    if (arena->ending == LONG_CUT) {
        await_stage(READY_FOR_CUT);
        link_break(arena->map[arena->victim] - '0', LINK_CUT);
        arena->stage = CUT;
        await_stage(FAILED);
        link_mend(arena->map[arena->victim] - '0', LINK_CUT);
        arena->stage = MENDED;
    }
    if (arena->ending != FAULTS)
        arena->faults[arena->ending]++;
    _exit(0);
}

/* ---- The ranks ---- */

/* One drawn call, on new data each time. */
static strata_status repeat_call(strata_team *team, uint64_t seed, int times)
{
    struct dice dice = dice_for(seed, 2);
    bool large = dice_one_in(&dice, 16);
    struct shape shape = shape_draw(seed, strata_team_size(team), large ? 1 << 19 : 256);
    struct trial *trial = trial_open(&shape, team);
    strata_request *request = NULL;
    strata_status status = dice_one_in(&dice, 4) ? trial_prepare(trial, &request) : STRATA_OK;
    for (int i = 0; i < (large ? 1 : times) && status == STRATA_OK; i++) {
        trial_refill(trial);
        if (request)
            CHECK_OK(strata_start(request));
        status = request ? strata_wait(request) : trial_run(trial);
        if (status == STRATA_OK)
            trial_check(trial);
        if (status == STRATA_OK && strata_team_rank(team) == 0)
            ++*(strata_team_nodes(team) > 1 ? &arena->across_hosts : &arena->within_host);
    }
    strata_request_free(request);
    trial_close(trial);
    return status;
}

/* Works until an error, or until some rank has seen the given stage. */
static strata_status work(strata_team *team, strata_team *host, enum stage until, uint64_t *round)
{
    for (int over = 0; !over;) {
        uint64_t seed = hash_word(arena->seed, ++*round);
        if (host && strata_team_size(host) > 1) {
            strata_status status = repeat_call(host, ~seed, 400);
            CHECK(status == STRATA_OK || (status == STRATA_ERR_PEER_DIED && arena->killed_at > 0));
        }
        over = arena->stage >= (int)until;
        strata_status status = repeat_call(team, seed, 24);
        if (status == STRATA_OK)
            status = strata_allreduce(team, &over, &over, 1, STRATA_INT32, STRATA_MAX);
        if (status != STRATA_OK)
            return status;
    }
    return STRATA_OK;
}

static void go_on_without(const struct rank *self, int lost)
{
    int ranks[MOST_RANKS];
    int count = 0;
    for (int rank = 0; rank < self->ranks; rank++)
        if (rank != lost)
            ranks[count++] = rank;
    strata_team *team;
    CHECK_OK(strata_team_create(self->world, ranks, count, 0, NULL, &team));
    for (uint64_t i = 0; i < 8; i++)
        CHECK_OK(repeat_call(team, arena->seed + i, 4));
    CHECK_OK(strata_barrier(team));
}

static void survive_a_kill(const struct rank *self, strata_status status)
{
    char blame[32];
    arena->noticed_at = seconds_now();
    CHECK_STATUS(status, STRATA_ERR_PEER_DIED);
    CHECK(arena->killed_at > 0);
    snprintf(blame, sizeof blame, "rank %d on h%c has died", arena->victim,
             arena->map[arena->victim]);
    CHECK_ERROR_SAYS(blame);
    go_on_without(self, arena->victim);
}

static void survive_a_cut(const struct rank *self, uint64_t *round)
{
    strata_team *team = dup_with(self->world, SETTINGS("TIMEOUT=1s"));
    rank_barrier(self);
    if (self->rank == 0)
        arena->stage = READY_FOR_CUT;
    CHECK_STATUS(work(team, NULL, MENDED, round), STRATA_ERR_TIMEOUT);
    await_stage(CUT);
    rank_barrier(self);
    if (self->rank == 0)
        arena->stage = FAILED;
    await_stage(MENDED);
    CHECK_OK(strata_team_free(team));
    go_on_without(self, -1);
}

static void check_nothing_is_left(struct footprint before)
{
    struct footprint after = footprint_now();
    CHECK_EQUAL(after.descriptors, before.descriptors);
    CHECK_EQUAL(after.shared_bytes, before.shared_bytes);
    struct dirent **files;
    CHECK_EQUAL(scandir("/dev/shm", &files, NULL, NULL), strlen(".."));
    free(files[0]);
    free(files[1]);
    free(files);
}

static void be_rank(struct rank *self)
{
    struct footprint before = footprint_now();
    strata_team *host;
    uint64_t round = 0;
    arena->pids[self->rank] = getpid();
    host_start_rank(self, arena->map);
    CHECK_OK(strata_team_split_level(self->world, "node", NULL, &host));
    rank_barrier(self);
    if (self->rank == 0)
        arena->stage = RUNNING;
    strata_status status = work(self->world, host, ENDING, &round);
    if (arena->ending == KILL)
        survive_a_kill(self, status);
    else
        CHECK_OK(status);
    if (arena->ending == LONG_CUT)
        survive_a_cut(self, &round);
    CHECK_STATUS(strata_finalize(self->world), status);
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
                                        "REPRODUCIBLE=1", "STRICT=1", "PROGRESS_THREAD=1"};
    struct dice dice = dice_for(seed, 0);
    arena->seed = seed;
    arena->map = DICE_PICK(&dice, maps);
    arena->ranks = (int)strlen(arena->map);
    arena->victim = dice_between(&dice, 0, arena->ranks - 1);
    arena->ending = endings[seed % COUNT_OF(endings)];
    arena->stage = STARTING;
    arena->killed_at = arena->noticed_at = 0;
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
    if (arena->noticed_at - arena->killed_at > arena->slowest_notice)
        arena->slowest_notice = arena->noticed_at - arena->killed_at;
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
    printf("); slowest report of a kill %.2f s\n", arena->slowest_notice);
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
            return 0;
    }
}
