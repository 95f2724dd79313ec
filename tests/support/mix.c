#include "mix.h"

#include "base/algorithm.h"
#include "check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEAMS = 3, CASES_PER_CAST = 12, MAX_CALLS = 6, TEAM_TEXT_BYTES = 1024 };

struct player {
    strata_team *team; /* NULL on a rank that is no member */
    enum algorithm forced[FAMILIES];
    char text[TEAM_TEXT_BYTES];
};

enum form { BY_NAME, BY_RUN, POSTED, PERSISTENT, FORMS };

struct play {
    const struct player *player;
    struct shape shape;
    struct trial *trial;
    enum form form;
    strata_request *request;
    strata_status status;
};

struct run {
    const struct mix *mix;
    int rank, number;
    struct player cast[TEAMS];
    struct mix_tally tally;
};

/* ---- Settings and teams ------------------------------------------------------------------- */

void setting_add(struct setting_list *list, const char *format, ...)
{
    CHECK(list->count < SETTING_LIST_LENGTH);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(list->text[list->count], SETTING_BYTES, format, arguments);
    va_end(arguments);
    list->items[list->count] = list->text[list->count];
    list->count++;
}

void setting_draw_geometry(struct setting_list *list, struct dice *dice)
{
    static const int buffer_sizes[] = {256, 256, 320, 1024, 4096, 16384};
    static const char *const levels[] = {"flat", "node", "socket,node", "l3,numa,socket,node"};
    if (dice_one_in(dice, 2)) {
        setting_add(list, "BANKS=%d", dice_between(dice, 1, 3));
        setting_add(list, "BUFFERS_PER_BANK=%d", dice_between(dice, 1, 4));
        setting_add(list, "BUFFER_SIZE=%d", DICE_PICK(dice, buffer_sizes));
    }
    if (dice_one_in(dice, 3))
        setting_add(list, "DEPTH=%d", dice_between(dice, 1, 8));
    if (dice_one_in(dice, 2))
        setting_add(list, "GROUP_LIMIT=%d", dice_between(dice, 2, 4));
    if (dice_one_in(dice, 5))
        setting_add(list, "LEVELS=%s", DICE_PICK(dice, levels));
    if (dice_one_in(dice, 8))
        setting_add(list, "FRAGMENT=%d", 256 << dice_between(dice, 0, 8));
    if (dice_one_in(dice, 8))
        setting_add(list, "STRICT=1");
}

static void draw_algorithms(struct setting_list *list, struct dice *dice, enum algorithm *forced)
{
    static const int radices[] = {2, 2, 3, 3, 4, 5, 7, 8, RADIX_MAX};
    for (enum family family = 0; family < FAMILIES; family++) {
        do
            forced[family] = dice_below(dice, ALGORITHMS);
        while (forced[family] != ALGORITHM_AUTO && !family_offers(family, forced[family]));
        const char *name = algorithm_name(forced[family]);
        int radix = DICE_PICK(dice, radices);
        if (forced[family] != ALGORITHM_AUTO && !dice_one_in(dice, 4))
            setting_add(list, "%s_ALGORITHM=%s:%d", family_name(family), name, radix);
        else
            setting_add(list, "%s_ALGORITHM=%s", family_name(family), name);
    }
}

static const char *make_team(strata_team *parent, struct dice *dice,
                             const strata_team_options *options, strata_team **team)
{
    static const char *const levels[] = {"node", "socket", "numa", "l3"};
    int rank = strata_team_rank(parent), ranks = strata_team_size(parent);
    int *order = check_calloc(ranks, sizeof *order), place = 0;
    dice_permute(dice, order, ranks);
    while (order[place] != rank)
        place++;
    int members = dice_between(dice, (ranks + 1) / 2, ranks), colors = dice_between(dice, 1, 2);
    const char *way;
    static _Thread_local uint64_t made; /* a derived team's tag may not repeat */
    made++;
    *team = NULL;
    switch (dice_below(dice, 10)) {
    case 0:
        way = DICE_PICK(dice, levels);
        CHECK_OK(strata_team_split_level(parent, way, options, team));
        break;
    case 1:
    case 2:
        way = "split";
        CHECK_OK(
            strata_team_split(parent, place < members ? place % colors : -1, place, options, team));
        CHECK_EQUAL(strata_team_rank(*team), place < members ? place / colors : -1);
        break;
    case 3:
    case 4:
        way = "list";
        if (place < members)
            CHECK_OK(strata_team_create(parent, order, members, dice_word(dice), options, team));
        CHECK_EQUAL(strata_team_rank(*team), place < members ? place : -1);
        break;
    case 5:
    case 6:
        way = "derived";
        if (place < members)
            CHECK_OK(strata_team_derive(parent, order, members, hash_word(dice_word(dice), made),
                                        options, team));
        break;
    default: way = "dup"; CHECK_OK(strata_team_dup(parent, options, team));
    }
    free(order);
    return way;
}

static void open_player(struct run *run, int index)
{
    struct player *player = &run->cast[index];
    struct dice dice = dice_for(run->mix->seed + 't', run->number / CASES_PER_CAST * TEAMS + index);
    struct setting_list settings = {0};
    strata_team_options options = STRATA_TEAM_OPTIONS_INIT;
    *player = (struct player){0};
    setting_draw_geometry(&settings, &dice);
    if (index == 1 || dice_one_in(&dice, 2))
        draw_algorithms(&settings, &dice, player->forced);
    options.settings = settings.items;
    if (dice_one_in(&dice, 8))
        setting_add(&settings, "REPRODUCIBLE=on");
    const char *way = make_team(run->cast[0].team, &dice, &options, &player->team);

    FILE *text = fmemopen(player->text, sizeof player->text - 1, "w");
    CHECK(text);
    fprintf(text, "team %d (%s) of world ranks", index, way);
    for (int r = 0; r < strata_team_size(player->team); r++)
        fprintf(text, " %d", strata_team_world_rank(player->team, r));
    fprintf(text, ";");
    for (int i = 0; i < settings.count; i++)
        fprintf(text, " %s", settings.items[i]);
    CHECK(fclose(text) == 0);
}

static void close_cast(struct run *run)
{
    for (int i = 1; i < TEAMS; i++) {
        CHECK_OK(strata_team_free(run->cast[i].team));
        run->cast[i].team = NULL;
    }
}

/* ---- Calls -------------------------------------------------------------------------------- */

static void note(const struct run *run, const struct play *play, const char *step)
{
    static const char *const forms[FORMS] = {"blocking", "strata_run", "posted", "persistent"};
    char shape[SHAPE_TEXT_BYTES];
    check_doing("seed %" PRIu64 " case %d: %s %s %s on %s", run->mix->seed, run->number, step,
                forms[play->form], shape_text(&play->shape, shape), play->player->text);
}

static enum algorithm forced_for(const struct play *play)
{
    return play->player->forced[family_of(play->shape.collective)];
}

static void start(const struct run *run, struct play *play)
{
    note(run, play, "starting");
    switch (play->form) {
    case BY_NAME: play->status = trial_run(play->trial); break;
    case BY_RUN: play->status = strata_run(play->player->team, trial_call(play->trial)); break;
    case POSTED: play->status = trial_post(play->trial, &play->request); break;
    default:
        play->status = play->request ? STRATA_OK : trial_prepare(play->trial, &play->request);
        if (play->status == STRATA_OK)
            play->status = strata_start(play->request);
    }
    if (play->status != STRATA_ERR_UNSUPPORTED || forced_for(play) == ALGORITHM_AUTO)
        CHECK_OK(play->status);

    const char *used = strata_team_algorithm(play->player->team);
    bool moves_data = play->shape.count > 0 && strata_team_size(play->player->team) > 1;
    if (play->status == STRATA_OK && play->form <= BY_RUN && moves_data &&
        forced_for(play) != ALGORITHM_AUTO && strcmp(used, algorithm_name(forced_for(play))) != 0)
        CHECK_FAIL("the forced algorithm was replaced by %s", used);
}

static void finish(struct run *run, struct play *play, struct dice *own)
{
    note(run, play, "finishing");
    if (play->status == STRATA_OK && play->request) {
        bool done = false;
        for (int polls = dice_between(own, 0, 3); polls > 0 && !done; polls--)
            play->status = strata_test(play->request, &done);
        if (!done)
            play->status = strata_wait(play->request);
    }
    if (play->status == STRATA_ERR_UNSUPPORTED && forced_for(play) != ALGORITHM_AUTO) {
        trial_check_untouched(play->trial);
        run->tally.refused++;
    } else {
        CHECK_OK(play->status);
        trial_check(play->trial);
        run->tally.served++;
    }
    if (play->form == POSTED) {
        CHECK_OK(strata_request_free(play->request));
        play->request = NULL;
    }
}

/* Draws the case's calls, and returns how many of them this rank takes part in. */
static int open_plays(const struct run *run, struct dice *all, struct dice *own, struct play *plays)
{
    int count = 0;
    for (int left = dice_one_in(all, 2) ? 1 : dice_between(all, 2, MAX_CALLS); left > 0; left--) {
        struct play play = {.player = &run->cast[dice_below(all, TEAMS)]};
        uint64_t seed = dice_word(all);
        play.form = dice_below(dice_one_in(all, 3) ? own : all, FORMS);
        if (!play.player->team)
            continue;
        play.shape = shape_draw(seed, strata_team_size(play.player->team), run->mix->max_bytes);
        play.trial = trial_open(&play.shape, play.player->team);
        plays[count++] = play;
        char shape[SHAPE_TEXT_BYTES];
        if (run->mix->verbose && strata_team_rank(play.player->team) == 0)
            fprintf(stderr, "case %d: %s on %s\n", run->number, shape_text(&play.shape, shape),
                    play.player->text);
    }
    return count;
}

static void run_case(struct run *run)
{
    struct dice all = dice_for(run->mix->seed, run->number);
    struct dice own = dice_for(dice_word(&all), run->rank);
    struct play plays[MAX_CALLS];
    int count = open_plays(run, &all, &own, plays), order[MAX_CALLS];
    int rounds = dice_one_in(&all, 4) ? 3 : 1;
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < count; i++) {
            if (round > 0)
                trial_refill(plays[i].trial);
            start(run, &plays[i]);
        }
        dice_permute(&own, order, count);
        for (int i = 0; i < count; i++)
            finish(run, &plays[order[i]], &own);
    }
    for (int i = 0; i < count; i++) {
        CHECK_OK(strata_request_free(plays[i].request));
        trial_close(plays[i].trial);
    }
}

struct mix_tally mix_run(strata_team *parent, const struct mix *mix)
{
    struct run run = {.mix = mix, .rank = strata_team_rank(parent)};
    run.cast[0] = (struct player){.team = parent, .text = "the parent team"};
    for (int done = 0; done < mix->cases; done++) {
        run.number = mix->first_case + done;
        if (done == 0 || run.number % CASES_PER_CAST == 0) {
            check_doing("seed %" PRIu64 " case %d: changing teams", mix->seed, run.number);
            close_cast(&run);
            for (int i = 1; i < TEAMS; i++)
                open_player(&run, i);
        }
        run_case(&run);
    }
    check_doing("seed %" PRIu64 ": after the last case", mix->seed);
    close_cast(&run);
    return run.tally;
}
