/* Seeded random calls on seeded random layouts, against the plain reference. */
#include "support/venue.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: random [OPTION...]\n"
    "  --seed S       the first job's seed (1)\n"
    "  --jobs N       how many jobs, each with the next seed (1)\n"
    "  --cases N      in each job (36)\n"
    "  --case C       start at this case and, without --cases, run no other\n"
    "  --max-ranks N  (9)\n"
    "  --max-bytes N  in a buffer (100000)\n"
    "  --timeout S    for each job (60)\n"
    "  --keep-going   after a job has failed\n"
    "  --verbose      print each layout and call\n"
    "  --launched     be one rank of a launcher's job instead of forking jobs\n";

struct request {
    struct mix mix;
    int jobs, max_ranks, timeout;
    bool keep_going, launched;
};

static bool parse(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {
        {"seed", 1, NULL, 's'},      {"jobs", 1, NULL, 'j'},
        {"cases", 1, NULL, 'n'},     {"case", 1, NULL, 'c'},
        {"max-ranks", 1, NULL, 'r'}, {"max-bytes", 1, NULL, 'b'},
        {"timeout", 1, NULL, 't'},   {"keep-going", 0, NULL, 'k'},
        {"verbose", 0, NULL, 'v'},   {"launched", 0, NULL, 'l'},
        {NULL, 0, NULL, 0}};
    int default_cases = 36;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        uint64_t number = optarg ? strtoull(optarg, NULL, 0) : 0;
        switch (option) {
        case 's': request->mix.seed = number; break;
        case 'j': request->jobs = (int)number; break;
        case 'n': request->mix.cases = (int)number; break;
        case 'c':
            request->mix.first_case = (int)number;
            default_cases = 1;
            break;
        case 'r': request->max_ranks = (int)number; break;
        case 'b': request->mix.max_bytes = number; break;
        case 't': request->timeout = (int)number; break;
        case 'k': request->keep_going = true; break;
        case 'v': request->mix.verbose = true; break;
        case 'l': request->launched = true; break;
        default: return false;
        }
    }
    if (!request->mix.cases)
        request->mix.cases = default_cases;
    return optind == argc && request->max_ranks >= 1 && request->max_ranks <= 128;
}

static void play(struct rank *self)
{
    struct mix_tally tally = mix_run(self->world, self->context), *total = self->shared;
    if (self->rank == 0) {
        total->served += tally.served;
        total->refused += tally.refused;
    }
}

/* A library that refused most forced algorithms would otherwise pass. */
static bool report(struct mix_tally total)
{
    printf("rank 0 checked %ld calls; forced algorithms refused %ld more\n", total.served,
           total.refused);
    return total.served + total.refused < 100 || total.refused * 4 < total.served;
}

static int fork_jobs(struct request *request)
{
    struct mix_tally total = {0};
    int failures = 0;
    for (int i = 0; i < request->jobs && (!failures || request->keep_going);
         i++, request->mix.seed++) {
        struct venue venue;
        venue_draw(&venue, request->mix.seed, request->max_ranks);
        venue.job.context = &request->mix;
        venue.job.shared = &total;
        venue.job.shared_bytes = sizeof total;
        venue.job.seconds = request->timeout;
        if (request->mix.verbose)
            job_describe(&venue.job);
        if (job_succeeds(&venue.job, play))
            continue;
        failures++;
        fprintf(stderr,
                "FAILED. To repeat it: --seed %" PRIu64
                " --max-ranks %d --max-bytes %zu --verbose, "
                "with --cases %d or with --case C\n\n",
                request->mix.seed, request->max_ranks, request->mix.max_bytes,
                request->mix.first_case + request->mix.cases);
    }
    return !report(total) || failures;
}

static int join_job(struct request *request)
{
    struct mix_tally total = {0};
    struct rank self = {.context = &request->mix, .shared = &total};
    CHECK_OK(strata_init(NULL, &self.world));
    self.rank = strata_team_rank(self.world);
    check_as_rank(self.rank, NULL);
    CHECK(strata_team_size(self.world) > 1);
    for (int i = 0; i < request->jobs; i++, request->mix.seed++)
        play(&self);
    CHECK_OK(strata_finalize(self.world));
    return self.rank == 0 && !report(total);
}

int main(int argc, char **argv)
{
    struct request request = {.mix = {.seed = 1, .max_bytes = 100000}, .jobs = 1, .max_ranks = 9};
    if (!parse(argc, argv, &request)) {
        fputs(usage, stderr);
        return 2;
    }
    return request.launched ? join_job(&request) : fork_jobs(&request);
}
