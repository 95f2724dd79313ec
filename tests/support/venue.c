#include "venue.h"

#include <stdio.h>
#include <string.h>

enum { MACHINE_CORES = 16 };

static FILE *begin(struct venue *venue, int ranks)
{
    memset(venue, 0, sizeof *venue);
    venue->job.ranks = ranks;
    venue->job.settings = venue->settings.items;
    FILE *text = fmemopen(venue->text, sizeof venue->text, "w");
    CHECK(text);
    return text;
}

static void place_on_nodes(struct venue *venue, FILE *text, const char *map)
{
    venue->job.placement = venue->text;
    fprintf(text, "[placement]\nversion = 1\n[nodes]\n");
    for (int first = 0; map[first]; first++) {
        if (strchr(map, map[first]) != map + first)
            continue;
        fprintf(text, "%c =", map[first]);
        for (int rank = first; map[rank]; rank++)
            if (map[rank] == map[first])
                fprintf(text, " %d", rank);
        fprintf(text, "\n");
    }
}

void venue_map(struct venue *venue, const char *map)
{
    FILE *text = begin(venue, (int)strlen(map));
    place_on_nodes(venue, text, map);
    CHECK(fclose(text) == 0);
}

static void draw_uneven_layout(FILE *text, struct dice *dice, int ranks, int nodes)
{
    for (; nodes > 1; nodes--) {
        int here = dice_between(dice, 1, min_int(ranks - nodes + 1, 2 * ranks / nodes));
        fprintf(text, "%d+", here);
        ranks -= here;
    }
    fprintf(text, "%d", ranks);
}

static void draw_placement(struct venue *venue, FILE *text, struct dice *dice, int nodes)
{
    char map[JOB_MAX_RANKS + 1] = "";
    for (int rank = 0; rank < venue->job.ranks; rank++)
        map[rank] = (char)('A' + dice_below(dice, min_int(nodes, 26)));
    place_on_nodes(venue, text, map);

    venue->job.synthetic = "package:2 numa:2 l3:2 core:2 pu:1";
    fprintf(text, "[locations]\n");
    for (int rank = 0; rank < venue->job.ranks; rank++) {
        int core = dice_between(dice, 0, MACHINE_CORES - 2);
        if (dice_one_in(dice, 6))
            fprintf(text, "%d = core:%d+core:%d\n", rank, core, core + 1);
        else if (dice_one_in(dice, 8))
            fprintf(text, "%d = unbound\n", rank);
        else
            fprintf(text, "%d = core:%d\n", rank, core);
    }

    if (dice_one_in(dice, 3)) {
        fprintf(text, "[switches]\n");
        for (int rank = 0; rank < venue->job.ranks; rank++)
            if (strchr(map, map[rank]) == map + rank)
                fprintf(text, "switch%d = %c\n", dice_between(dice, 0, 2), map[rank]);
    }
}

void venue_draw(struct venue *venue, uint64_t seed, int max_ranks)
{
    struct dice dice = dice_for(seed, 'l');
    int ranks = dice_between(&dice, 1, max_ranks);
    if (ranks == 1)
        ranks = dice_between(&dice, 1, max_ranks);
    int nodes =
        dice_between(&dice, min_int(2, ranks), dice_one_in(&dice, 3) ? ranks : min_int(3, ranks));
    FILE *text = begin(venue, ranks);
    switch (dice_below(&dice, 6)) {
    case 0: break;
    case 1:
        venue->job.ranks = ranks / nodes * nodes;
        venue->job.layout = venue->text;
        fprintf(text, "%dx%d", nodes, ranks / nodes);
        break;
    case 2:
        venue->job.layout = venue->text;
        draw_uneven_layout(text, &dice, ranks, nodes);
        break;
    default: draw_placement(venue, text, &dice, dice_one_in(&dice, 3) ? 1 : nodes);
    }
    CHECK(fclose(text) == 0);
    if (dice_one_in(&dice, 3))
        setting_draw_geometry(&venue->settings, &dice);
    if (dice_one_in(&dice, 8))
        setting_add(&venue->settings, "PROGRESS_THREAD=1");
    venue->job.threads = dice_one_in(&dice, 8);
}
