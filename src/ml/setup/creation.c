/* Members pass set-up messages along a tree: binomial inside each node, and binomial over the
 * nodes.
 *
 * 1. Down each node goes a random key for the ring, which its first member has drawn.
 * 2. Up the whole tree goes whether everyone is ready, and with the same settings.
 * 3. Down it goes the result, with the team's id.
 *
 * The tree needs no allocation, so that a member that has run out of memory still takes part. */
#include "ml/setup/creation.h"

#include "base/random.h"
#include "ml/setup/mailbox.h"
#include "ml/watchdog/watchdog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum turn { TURN_KEY, TURN_READY, TURN_RESULT };

struct setup_message {
    strata_status status;
    int author; /* a world rank */
    uint64_t ring_key, id;
    struct chosen_settings chosen;
    char explanation[352];
};

_Static_assert(sizeof(struct setup_message) <= SETUP_MESSAGE_BYTES, "it must fit a mailbox");

/* Neighbours are world ranks. Children on this node come first. */
struct setup_tree {
    int parent; /* -1 at the root */
    int children[64];
    int child_count, local_children;
    int rank, local_rank, local_size, nodes;
};

/* ---- The tree ---- */

static void meet(struct setup_tree *tree, int own, int index, int world_rank)
{
    int gap = index - own;
    if (own > 0 && index == (own & (own - 1)))
        tree->parent = world_rank;
    if (gap > 0 && (gap & (gap - 1)) == 0 && (own == 0 || gap < (own & -own)))
        tree->children[tree->child_count++] = world_rank;
}

/* Counts the nodes in the order of their first members, and returns this node's index. With `own`
 * known, it also meets their first members. */
static int visit_nodes(const struct team_parameters *parameters, struct setup_tree *tree, int own)
{
    struct world *world = parameters->world;
    int found = -1;
    tree->nodes = 0;
    world_lock(world);
    for (int i = 0; i < parameters->list.count; i++) {
        int rank = member_at(&parameters->list, i);
        if (world->marks[world->context.peers[rank].node])
            continue;
        world->marks[world->context.peers[rank].node] = 1;
        if (context_is_local(&world->context, rank))
            found = tree->nodes;
        if (own >= 0)
            meet(tree, own, tree->nodes, rank);
        tree->nodes++;
    }
    for (int i = 0; i < parameters->list.count; i++)
        world->marks[world->context.peers[member_at(&parameters->list, i)].node] = 0;
    world_unlock(world);
    return found;
}

static void find_tree(const struct team_parameters *parameters, struct setup_tree *tree)
{
    const struct world *world = parameters->world;
    *tree = (struct setup_tree){.parent = -1};
    for (; member_at(&parameters->list, tree->rank) != world->host.rank; tree->rank++)
        tree->local_rank +=
            context_is_local(&world->context, member_at(&parameters->list, tree->rank));
    for (int i = 0; i < parameters->list.count; i++)
        if (context_is_local(&world->context, member_at(&parameters->list, i)))
            meet(tree, tree->local_rank, tree->local_size++, member_at(&parameters->list, i));
    tree->local_children = tree->child_count;
    int node = visit_nodes(parameters, tree, -1);
    if (tree->local_rank == 0)
        visit_nodes(parameters, tree, node);
}

/* ---- Agreeing ---- */

/* The first failure stands. */
static void note(struct setup_message *message, const struct world *world, strata_status status)
{
    if (status == STRATA_OK || message->status != STRATA_OK)
        return;
    message->status = status;
    message->author = world->host.rank;
    snprintf(message->explanation, sizeof message->explanation, "%s", strata_last_error());
}

static strata_status name_difference(const struct world *world, const struct setup_message *ours,
                                     const struct setup_message *theirs)
{
    char *a = settings_shared_text(&world->context.settings, &ours->chosen.settings);
    char *b = settings_shared_text(&world->context.settings, &theirs->chosen.settings);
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

static void hear(const struct creation *creation, int peer, enum turn turn,
                 struct setup_message *ours)
{
    struct setup_message theirs;
    strata_status status = setup_receive(creation, peer, (int)turn, &theirs, sizeof theirs);
    note(ours, creation->world, status);
    if (status != STRATA_OK || (ours->status != STRATA_OK && turn != TURN_RESULT))
        return;
    theirs.explanation[sizeof theirs.explanation - 1] = '\0';
    if (theirs.status != STRATA_OK) {
        ours->status = theirs.status;
        ours->author = theirs.author;
        memcpy(ours->explanation, theirs.explanation, sizeof ours->explanation);
    } else if (theirs.chosen.hash != ours->chosen.hash) {
        note(ours, creation->world, name_difference(creation->world, ours, &theirs));
    } else if (turn == TURN_KEY) {
        ours->ring_key = theirs.ring_key;
    } else if (turn == TURN_RESULT) {
        ours->id = theirs.id;
    }
}

static void tell(const struct creation *creation, int peer, enum turn turn,
                 struct setup_message *ours)
{
    strata_status status = setup_send(creation, peer, (int)turn, ours, sizeof *ours);
    /* Others have the result already: a member that is lost now fails the team's first call. */
    if (turn != TURN_RESULT)
        note(ours, creation->world, status);
}

static void agree(const struct creation *creation, const struct setup_tree *tree,
                  struct setup_message *message)
{
    for (int i = 0; i < tree->child_count; i++)
        hear(creation, tree->children[i], TURN_READY, message);
    if (tree->parent < 0) {
        message->id = random_word();
    } else {
        tell(creation, tree->parent, TURN_READY, message);
        hear(creation, tree->parent, TURN_RESULT, message);
    }
    for (int i = tree->child_count - 1; i >= 0; i--)
        tell(creation, tree->children[i], TURN_RESULT, message);
}

static strata_status conclude(const struct world *world, const struct setup_message *message)
{
    if (message->author == world->host.rank)
        return FAIL(message->status, "%s", message->explanation);
    return FAIL(message->status, "world rank %d on %s: %s", message->author,
                context_host_name(&world->context, message->author), message->explanation);
}

strata_status team_create(const struct team_parameters *parameters, uint64_t tag, bool after_call,
                          strata_team **made)
{
    struct world *world = parameters->world;
    struct setup_tree tree;
    struct setup_message message;
    strata_team *team = NULL;
    memset(&message, 0, sizeof message);
    message.author = world->host.rank;
    find_tree(parameters, &tree);
    note(&message, world, team_choose_settings(parameters, &message.chosen));
    struct creation creation = {world, &message.chosen.settings,
                                hash_word(tag, member_list_hash(&parameters->list)) | 1,
                                after_call ? parameters->parent : NULL};

    if (tree.local_rank == 0)
        message.ring_key = random_word();
    else
        hear(&creation, tree.parent, TURN_KEY, &message);
    for (int i = tree.local_children - 1; i >= 0; i--)
        tell(&creation, tree.children[i], TURN_KEY, &message);
    if (message.status == STRATA_OK)
        note(&message, world,
             team_open(parameters, &message.chosen,
                       (struct team_name){message.ring_key, creation.tag}, &team));
    agree(&creation, &tree, &message);

    if (message.status != STRATA_OK) {
        team_destroy(team);
        watchdog_report_creation(world->watchdog, creation.tag, conclude(world, &message));
        return message.status;
    }
    team_enlist(team, message.id);
    *made = team;
    return STRATA_OK;
}
