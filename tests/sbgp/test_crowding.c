/* Which ranks outnumber their CPUs, by their bindings and by sample files of control groups. */
#include "../base/expect.h"
#include "sbgp/process.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_RANKS = 8 };

/* Gives a letter for each rank: 'c' if it is crowded. */
static const char *crowding(struct sbgp_locality *records, int ranks)
{
    static char letters[MOST_RANKS + 1];
    struct sbgp_job job = {.ranks = ranks, .localities = records};
    memset(letters, 0, sizeof letters);
    for (int rank = 0; rank < ranks && rank < MOST_RANKS; rank++)
        letters[rank] = sbgp_crowded(&job, rank) ? 'c' : '.';
    return letters;
}

static const char *bound_to(const unsigned masks[MOST_RANKS])
{
    struct sbgp_locality records[MOST_RANKS] = {0};
    int ranks = 0;
    for (; masks[ranks]; ranks++) {
        records[ranks].host = records[ranks].node = (uint64_t)ranks;
        for (int cpu = 0; cpu < 32; cpu++)
            if (masks[ranks] >> cpu & 1)
                sbgp_cpus_add(&records[ranks].cpus, cpu);
    }
    return crowding(records, ranks);
}

#define BOUND_TO(...) bound_to((const unsigned[MOST_RANKS]){__VA_ARGS__})

TEST(crowding_counts_real_cpus)
{
    assert_string_equal(BOUND_TO(1, 2), "..");
    assert_string_equal(BOUND_TO(3, 3), "..");
    assert_string_equal(BOUND_TO(3, 3, 3), "ccc");
    assert_string_equal(BOUND_TO(1, 1, 2), "cc.");
    assert_string_equal(BOUND_TO(1, 2, 3), "ccc");
    assert_string_equal(BOUND_TO(1, 1, 0xff), "cc.");
    assert_string_equal(BOUND_TO(0x11, 0x11, 0x22, 0x22), "....");
}

/* ---- Quotas ---- */

static char root[PATH_MAX / 2];

static int make_root(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "%s/cgroups-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *walk)
{
    (void)file, (void)kind, (void)walk;
    return remove(path);
}

static int remove_root(void **state)
{
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    assert_int_equal(fclose(file), 0);
}

/* Each rank has its own text for /proc/self/cgroup. */
static const char *in_groups(const char *const *texts)
{
    struct sbgp_locality records[MOST_RANKS] = {0};
    int ranks = 0;
    for (; texts[ranks]; ranks++) {
        put("/proc/self/cgroup", texts[ranks]);
        sbgp_process_quotas(root, records[ranks].quotas);
    }
    return crowding(records, ranks);
}

#define IN_GROUPS(...) in_groups(OPTIONS(__VA_ARGS__))

TEST(ranks_share_the_quota_of_their_group)
{
    put("/sys/fs/cgroup/free/cpu.max", "max 100000");
    put("/sys/fs/cgroup/two/cpu.max", "100000 50000");
    put("/sys/fs/cgroup/other/cpu.max", "200000 100000");
    assert_string_equal(IN_GROUPS("0::/free", "0::/free", "0::/free"), "...");
    assert_string_equal(IN_GROUPS("0::/two", "0::/two"), "..");
    assert_string_equal(IN_GROUPS("0::/two", "0::/two", "0::/two/step/task", "0::/free"), "ccc.");
    assert_string_equal(IN_GROUPS("0::/two", "0::/two", "0::/other", "0::/other"), "....");
}

TEST(part_of_a_cpu_is_not_a_whole_one)
{
    put("/sys/fs/cgroup/cpu.max", "150000 100000");
    assert_string_equal(IN_GROUPS("0::/"), ".");
    assert_string_equal(IN_GROUPS("0::/", "0::/"), "cc");
}

TEST(an_outer_quota_counts_though_an_inner_one_is_tighter)
{
    put("/sys/fs/cgroup/pod/cpu.max", "200000 100000");
    put("/sys/fs/cgroup/pod/a/cpu.max", "100000 100000");
    put("/sys/fs/cgroup/pod/b/cpu.max", "100000 100000");
    assert_string_equal(IN_GROUPS("0::/pod/a", "0::/pod/b"), "..");
    assert_string_equal(IN_GROUPS("0::/pod/a", "0::/pod/a"), "cc");
    assert_string_equal(IN_GROUPS("0::/pod/a", "0::/pod/b", "0::/pod"), "ccc");
}

TEST(version_1_keeps_the_quota_under_the_cpu_controller)
{
    put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
    put("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
    put("/sys/fs/cgroup/cpu/job:7/cpu.cfs_quota_us", "100000");
    put("/sys/fs/cgroup/cpu/job:7/cpu.cfs_period_us", "100000");
    const char *inside = "5:memory:/\n4:cpuacct,cpu:/job:7\n0::/";
    const char *outside = "5:cpuset:/job:7\n4:cpu,cpuacct:/\n0::/job:7";
    assert_string_equal(IN_GROUPS(inside, inside, outside, outside), "cc..");

    /* A container has its own group at the mount, yet is told the host's path. */
    put("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000");
    assert_string_equal(IN_GROUPS("4:cpu:/docker/1f", "4:cpu:/docker/1f"), "cc");
}

TEST(a_long_list_of_groups_is_read_to_its_end)
{
    char text[8192];
    snprintf(text, sizeof text, "3:memory:/%03000d\n2:pids:/%03000d\n0::/one", 0, 0);
    put("/sys/fs/cgroup/one/cpu.max", "100000 100000");
    assert_string_equal(IN_GROUPS(text, text), "cc");
}

TEST(files_that_make_no_sense_set_no_limit)
{
    static const char *const texts[] = {"", "100000", "1000 0", "-5 -5", "9223372036854775807 1"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put("/sys/fs/cgroup/cpu.max", texts[i]);
        assert_string_equal(IN_GROUPS("0::/", "0::/", "0::", "0", ""), ".....");
    }
}

#define WITH_ROOT(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)

TEST_MAIN(cmocka_unit_test(crowding_counts_real_cpus),
          WITH_ROOT(ranks_share_the_quota_of_their_group),
          WITH_ROOT(part_of_a_cpu_is_not_a_whole_one),
          WITH_ROOT(an_outer_quota_counts_though_an_inner_one_is_tighter),
          WITH_ROOT(version_1_keeps_the_quota_under_the_cpu_controller),
          WITH_ROOT(a_long_list_of_groups_is_read_to_its_end),
          WITH_ROOT(files_that_make_no_sense_set_no_limit))
