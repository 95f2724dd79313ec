/* What a rank makes of its RDMA cards. The sysfs is made up. */
#include "ofi/select/cards.h"
#include "support/check.h"
#include "support/unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char sysfs[PATH_MAX / 2];

static void put(const char *name, const char *line)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/class/%s", sysfs, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    CHECK(file && fprintf(file, "%s\n", line) > 0 && fclose(file) == 0);
}

TEST(a_fabric_needs_a_port_that_is_up)
{
    CHECK(!cards_have_fabric(sysfs));
    put("infiniband/mlx5_0/ports/1/state", "1: DOWN");
    put("cxi/cxi0/device/net/hsn0/operstate", "down");
    CHECK(!cards_have_fabric(sysfs));
    put("infiniband/mlx5_0/ports/2/state", "4: ACTIVE");
    CHECK(cards_have_fabric(sysfs));
    put("infiniband/mlx5_0/ports/2/state", "2: INIT");
    put("cxi/cxi0/device/net/hsn0/operstate", "up");
    CHECK(cards_have_fabric(sysfs));
}

TEST(ranks_take_turns_at_the_nearest_cards)
{
    static const char *const names[] = {"mlx5_0", "mlx5_1", "mlx5_10", "cxi0"};
    for (int rank = 0; rank < 5; rank++) {
        CHECK_EQUAL(cards_nearest(names, 4, NULL, rank), rank % 4);
        CHECK_EQUAL(cards_nearest(names, 4, "mlx5_ mlx5_100", rank), rank % 4);
        CHECK_EQUAL(cards_nearest(names, 4, "mlx5_10", rank), 2);
        CHECK_EQUAL(cards_nearest(names, 4, "cxi0 hfi1_0 mlx5_1", rank), rank % 2 ? 3 : 1);
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_sysfs(void) { nftw(sysfs, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_fabric_needs_a_port_that_is_up),
                                       cmocka_unit_test(ranks_take_turns_at_the_nearest_cards)};
    const char *folder = getenv("TMPDIR");
    snprintf(sysfs, sizeof sysfs, "%s/sysfs-XXXXXX", folder ? folder : "/tmp");
    CHECK(mkdtemp(sysfs) && atexit(remove_sysfs) == 0);
    return UNIT_RUN(tests, argc > 1 ? argv[1] : NULL);
}
