/* Pipelined conjugate gradients: the dot products travel while the matrix is applied.
 *
 * The matrix is tridiagonal (-1, 2.01, -1), and each rank holds a band of its rows. The right-hand
 * side is made from a known solution, and the program fails unless it finds that solution.
 * The recurrences are those of Ghysels and Vanroose, which need one reduction an iteration.
 *
 *     prterun -n 4 ./cg
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strata.h>

enum { ROWS = 2000 /* on each rank */, MOST_ITERATIONS = 1000 };

static void check(strata_status status)
{
    if (status != STRATA_OK) {
        fprintf(stderr, "cg: %s\n", strata_last_error());
        exit(1);
    }
}

/* y = A x. Neighbours trade their edge rows in an alltoallv whose other counts are zero. */
static void apply(strata_team *team, size_t *counts, size_t *offsets, const double *x, double *y)
{
    int rank = strata_team_rank(team);
    double edges[2] = {x[0], x[ROWS - 1]}, halo[2] = {0, 0};
    for (int peer = 0; peer < strata_team_size(team); peer++) {
        counts[peer] = abs(peer - rank) == 1;
        offsets[peer] = peer > rank;
    }
    check(strata_alltoallv(team, edges, counts, offsets, halo, counts, offsets, STRATA_FLOAT64));
    for (int i = 0; i < ROWS; i++)
        y[i] = 2.01 * x[i] - (i > 0 ? x[i - 1] : halo[0]) - (i < ROWS - 1 ? x[i + 1] : halo[1]);
}

static double dot(const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < ROWS; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Solves A x = r, starting from x = 0, and leaves the residual in r. Returns the iterations. */
static int solve(strata_team *team, size_t *counts, size_t *offsets, double *x, double *r)
{
    static double p[ROWS], s[ROWS], z[ROWS], w[ROWS], q[ROWS]; /* s = Ap, z = As, w = Ar, q = Aw */
    double dots[2], alpha = 1, previous = 1;
    strata_request *sum;
    check(strata_prepare(team,
                         &STRATA_CALL(STRATA_ALLREDUCE, .in = STRATA_IN_PLACE, .out = dots,
                                      .count = 2, .type = STRATA_FLOAT64, .op = STRATA_SUM),
                         &sum));
    apply(team, counts, offsets, r, w);

    int iteration = 0;
    for (; iteration < MOST_ITERATIONS; iteration++) {
        dots[0] = dot(r, r);
        dots[1] = dot(w, r);
        check(strata_start(sum));
        apply(team, counts, offsets, w, q);
        check(strata_wait(sum));

        /* Every rank has the same bits, so all of them stop together. */
        if (sqrt(dots[0]) < 1e-9)
            break;
        double beta = iteration > 0 ? dots[0] / previous : 0;
        alpha = dots[0] / (dots[1] - beta * dots[0] / alpha);
        previous = dots[0];
        for (int i = 0; i < ROWS; i++) {
            z[i] = q[i] + beta * z[i];
            s[i] = w[i] + beta * s[i];
            p[i] = r[i] + beta * p[i];
            x[i] += alpha * p[i];
            r[i] -= alpha * s[i];
            w[i] -= alpha * z[i];
        }
    }
    check(strata_request_free(sum));
    return iteration;
}

int main(void)
{
    static double solution[ROWS], x[ROWS], r[ROWS];
    strata_team *world;
    check(strata_init(NULL, &world));
    int rank = strata_team_rank(world), ranks = strata_team_size(world);
    size_t *counts = calloc(2 * (size_t)ranks, sizeof *counts);
    if (!counts) {
        perror("cg");
        return 1;
    }

    for (int i = 0; i < ROWS; i++)
        solution[i] = 1 + sin(0.1 * ((double)rank * ROWS + i));
    apply(world, counts, counts + ranks, solution, r);
    int iterations = solve(world, counts, counts + ranks, x, r);

    double error = 0;
    for (int i = 0; i < ROWS; i++)
        error += (x[i] - solution[i]) * (x[i] - solution[i]);
    check(strata_allreduce(world, STRATA_IN_PLACE, &error, 1, STRATA_FLOAT64, STRATA_SUM));
    if (rank == 0)
        printf("cg: %ld unknowns on %d ranks, %d iterations, error %.1e\n", (long)ranks * ROWS,
               ranks, iterations, sqrt(error));

    free(counts);
    check(strata_finalize(world));
    return sqrt(error) < 1e-6 ? 0 : 1;
}
