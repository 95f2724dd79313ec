/* Members pass letters along a tree: binomial inside each node, and binomial over the nodes.
 *
 * 1. Down each node goes the shared memory that its first member has made.
 * 2. Up the whole tree goes whether everyone is ready, and with the same settings.
 * 3. Down it goes the verdict, with the team's id.
 *
 * The tree needs no allocation, so that a member that has run out of memory still takes part. */
#include "ml/setup/founding.h"

#include "base/random.h"
#include "base/sized.h"
#include "ml/setup/mail.h"
#include "ml/watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum turn { TURN_MEMORY, TURN_READY, TURN_VERDICT };

struct letter {
    strata_status status;
    int author; /* a world rank */
    struct sm_handle memory;
    uint64_t id, settings_hash;
    struct team_settings settings;
    char explanation[352];
};

_Static_assert(sizeof(struct letter) <= LETTER_BYTES, "a letter must fit a tray");

/* Neighbours are world ranks. Children on this node come first. */
struct family_tree {
    int parent; /* -1 at the root */
    int children[64];
    int child_count, local_children;
    int rank, mate, mates, nodes;
};

static int member(const struct charter *charter, int index)
{
    int rank = charter->ranks ? charter->ranks[index] : index;
    return charter->parent ? charter->parent->members[rank] : rank;
}

/* ---- The tree ---- */

static void meet(struct family_tree *tree, int own, int index, int world_rank)
{
    int gap = index - own;
    if (own > 0 && index == (own & (own - 1)))
        tree->parent = world_rank;
    if (gap > 0 && (gap & (gap - 1)) == 0 && (own == 0 || gap < (own & -own)))
        tree->children[tree->child_count++] = world_rank;
}

/* Counts the nodes in the order of their first members, and returns this node's index. With `own`
 * known, it also meets their first members. */
static int visit_nodes(const struct charter *charter, struct family_tree *tree, int own)
{
    struct world *world = charter->world;
    int found = -1;
    tree->nodes = 0;
    world_lock(world);
    for (int i = 0; i < charter->count; i++) {
        int rank = member(charter, i);
        if (world->marks[world->peers[rank].node])
            continue;
        world->marks[world->peers[rank].node] = 1;
        if (world_is_local(world, rank))
            found = tree->nodes;
        if (own >= 0)
            meet(tree, own, tree->nodes, rank);
        tree->nodes++;
    }
    for (int i = 0; i < charter->count; i++)
        world->marks[world->peers[member(charter, i)].node] = 0;
    world_unlock(world);
    return found;
}

static void find_tree(const struct charter *charter, struct family_tree *tree)
{
    const struct world *world = charter->world;
    *tree = (struct family_tree){.parent = -1};
    for (; member(charter, tree->rank) != world->host.rank; tree->rank++)
        tree->mate += world_is_local(world, member(charter, tree->rank));
    for (int i = 0; i < charter->count; i++)
        if (world_is_local(world, member(charter, i)))
            meet(tree, tree->mate, tree->mates++, member(charter, i));
    tree->local_children = tree->child_count;
    int node = visit_nodes(charter, tree, -1);
    if (tree->mate == 0)
        visit_nodes(charter, tree, node);
}

/* ---- This member's part ---- */

static strata_status choose_settings(const struct charter *charter, struct letter *letter)
{
    const struct world *world = charter->world;
    strata_team_options options;
    letter->settings = charter->parent ? charter->parent->topology.settings : world->settings.team;
    letter->settings_hash = charter->parent ? charter->parent->settings_hash : 0;
    if (charter->parent && !charter->options)
        return STRATA_OK;
    TRY(SIZED_COPY(strata_team_options, &options, charter->options));
    TRY(settings_override_team(&letter->settings, options.settings));
    char *text = settings_shared_text(&world->settings, &letter->settings);
    if (!text)
        return FAIL_NO_MEMORY("a team's settings");
    letter->settings_hash = hash_bytes(0, text, strlen(text));
    free(text);
    return STRATA_OK;
}

static strata_status build(const struct charter *charter, const struct family_tree *tree,
                           const struct letter *letter, strata_team **made)
{
    struct world *world = charter->world;
    size_t size = (size_t)charter->count;
    strata_team *team = *made = calloc(1, sizeof *team);
    if (!team)
        return FAIL_NO_MEMORY("a team");
    team->world = world;
    team->rank = tree->rank;
    team->size = charter->count;
    team->nodes = tree->nodes;
    team->settings_hash = letter->settings_hash;
    TAILQ_INIT(&team->queue);
    team->members = malloc((2 * size + (size_t)tree->mates) * sizeof *team->members);
    if (!team->members)
        return FAIL_NO_MEMORY("a team's members");
    team->mate_of = team->members + size;
    team->rank_of_mate = team->mate_of + size;
    for (int rank = 0, mate = 0; rank < team->size; rank++) {
        team->members[rank] = member(charter, rank);
        team->mate_of[rank] = world_is_local(world, team->members[rank]) ? mate : -1;
        if (team->mate_of[rank] >= 0)
            team->rank_of_mate[mate++] = rank;
    }
    team->topology = (struct topology){.job = &world->job,
                                       .rules = &world->rules,
                                       .members = team->members,
                                       .ranks = team->size,
                                       .settings = letter->settings};
    TRY(topology_open(&team->topology));
    return executor_open(&team->executor, &letter->settings);
}

/* The node's first member makes the memory, and the others find it in the letter. */
static strata_status open_ring(strata_team *team, const struct family_tree *tree,
                               struct letter *letter)
{
    struct sm_ring *ring = &team->ring;
    size_t bytes = sm_ring_measure(ring, &team->topology.settings, tree->mates, tree->mate);
    if (tree->mate == 0)
        TRY(sm_segment_create(&ring->segment, bytes, tree->mates > 1 ? &letter->memory : NULL));
    else
        TRY(sm_segment_attach(&ring->segment, bytes, letter->memory));
    TRY(sm_ring_open(ring));
    team->journal = sm_notes(ring, ring->me);
    team->own_line = (size_t)ring->me * ring->control_stride;
    return STRATA_OK;
}

/* ---- Agreeing ---- */

/* The first failure stands. */
static void note(struct letter *letter, const struct world *world, strata_status status)
{
    if (status == STRATA_OK || letter->status != STRATA_OK)
        return;
    letter->status = status;
    letter->author = world->host.rank;
    snprintf(letter->explanation, sizeof letter->explanation, "%s", strata_last_error());
}

static strata_status name_difference(const struct world *world, const struct letter *ours,
                                     const struct letter *theirs)
{
    char *a = settings_shared_text(&world->settings, &ours->settings);
    char *b = settings_shared_text(&world->settings, &theirs->settings);
    size_t line = 0;
    for (size_t i = 0; a && b && a[i] && a[i] == b[i]; i++)
        line = a[i] == '\n' ? i + 1 : line;
    const char *left = a && b ? a + line : "some settings";
    const char *right = a && b ? b + line : "others";
    status_explain("a team's members differ: world rank %d has %.*s, world rank %d has %.*s",
                   ours->author, (int)strcspn(left, "\n"), left, theirs->author,
                   (int)strcspn(right, "\n"), right);
    free(a);
    free(b);
    return STRATA_ERR_SETTING;
}

static void hear(const struct correspondence *mail, int peer, enum turn turn, struct letter *ours)
{
    struct letter theirs;
    strata_status status = mail_receive(mail, peer, (int)turn, &theirs, sizeof theirs);
    note(ours, mail->world, status);
    if (status != STRATA_OK || (ours->status != STRATA_OK && turn != TURN_VERDICT))
        return;
    theirs.explanation[sizeof theirs.explanation - 1] = '\0';
    if (theirs.status != STRATA_OK) {
        ours->status = theirs.status;
        ours->author = theirs.author;
        memcpy(ours->explanation, theirs.explanation, sizeof ours->explanation);
    } else if (theirs.settings_hash != ours->settings_hash) {
        note(ours, mail->world, name_difference(mail->world, ours, &theirs));
    } else if (turn == TURN_MEMORY) {
        ours->memory = theirs.memory;
    } else if (turn == TURN_VERDICT) {
        ours->id = theirs.id;
    }
}

static void tell(const struct correspondence *mail, int peer, enum turn turn, struct letter *ours)
{
    strata_status status = mail_send(mail, peer, (int)turn, ours, sizeof *ours);
    /* Others have the verdict already: a member that is lost now fails the team's first call. */
    if (turn != TURN_VERDICT)
        note(ours, mail->world, status);
}

static void agree(const struct correspondence *mail, const struct family_tree *tree,
                  struct letter *letter)
{
    for (int i = 0; i < tree->child_count; i++)
        hear(mail, tree->children[i], TURN_READY, letter);
    if (tree->parent < 0) {
        letter->id = random_word() | 1;
    } else {
        tell(mail, tree->parent, TURN_READY, letter);
        hear(mail, tree->parent, TURN_VERDICT, letter);
    }
    for (int i = tree->child_count - 1; i >= 0; i--)
        tell(mail, tree->children[i], TURN_VERDICT, letter);
}

static struct correspondence correspondence_for(const struct charter *charter,
                                                const struct team_settings *settings)
{
    struct correspondence mail = {charter->world, settings, charter->subject, 0,
                                  charter->after_call ? charter->parent : NULL};
    double patience = charter->world->settings.connect_timeout;
    for (int i = 0; i < charter->count; i++)
        mail.subject = hash_word(mail.subject, (uint64_t)member(charter, i));
    /* At start-up every rank is known to be here, so silence means a network that does not work. */
    if (!charter->parent && patience > 0)
        mail.network_deadline = seconds_now() + patience;
    return mail;
}

strata_status team_found(const struct charter *charter, strata_team **made)
{
    struct world *world = charter->world;
    struct family_tree tree;
    struct letter letter;
    strata_team *team = NULL;
    memset(&letter, 0, sizeof letter);
    letter.author = world->host.rank;
    letter.memory = SM_NO_HANDLE;
    find_tree(charter, &tree);
    note(&letter, world, choose_settings(charter, &letter));
    struct correspondence mail = correspondence_for(charter, &letter.settings);

    watch_count_founding(world, mail.subject, +1);
    if (letter.status == STRATA_OK)
        note(&letter, world, build(charter, &tree, &letter, &team));
    if (letter.status == STRATA_OK && team)
        note(&letter, world, watch_team_open(team, mail.subject));
    if (tree.mate > 0)
        hear(&mail, tree.parent, TURN_MEMORY, &letter);
    if (letter.status == STRATA_OK && team)
        note(&letter, world, open_ring(team, &tree, &letter));
    for (int i = tree.local_children - 1; i >= 0; i--)
        tell(&mail, tree.children[i], TURN_MEMORY, &letter);
    agree(&mail, &tree, &letter);
    if (tree.mate == 0)
        sm_handle_close(&letter.memory);

    if (letter.status != STRATA_OK || !team) {
        team_destroy(team);
        watch_count_founding(world, mail.subject, -1);
        if (letter.author == world->host.rank)
            return FAIL(letter.status, "%s", letter.explanation);
        return FAIL(letter.status, "world rank %d on %s: %s", letter.author,
                    world_host_name(world, letter.author), letter.explanation);
    }
    team->id = team->signature = letter.id;
    world_lock(world);
    LIST_INSERT_HEAD(&world->teams, team, in_world);
    watch_team_founded(team);
    world_unlock(world);
    watch_count_founding(world, mail.subject, -1);
    *made = team;
    return STRATA_OK;
}
