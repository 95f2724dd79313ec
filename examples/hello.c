/* Every rank contributes a number, and every rank learns the sum.
 *
 *     cc hello.c $(pkg-config --cflags --libs strata) -o hello
 *     prterun -n 4 ./hello
 */
#include <stdio.h>
#include <strata.h>

static int fail(void)
{
    fprintf(stderr, "hello: %s\n", strata_last_error());
    return 1;
}

int main(void)
{
    strata_team *world;
    if (strata_init(NULL, &world) != STRATA_OK)
        return fail();

    int rank = strata_team_rank(world);
    double mine = rank + 1, sum;
    if (strata_allreduce(world, &mine, &sum, 1, STRATA_FLOAT64, STRATA_SUM) != STRATA_OK)
        return fail();
    printf("rank %d of %d: the sum is %g\n", rank, strata_team_size(world), sum);

    return strata_finalize(world) == STRATA_OK ? 0 : fail();
}
