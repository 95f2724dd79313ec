/* The short blocks of a dense v-call between nodes, which travel as one message from node to node.
 *
 * The ranks of a node take turns to lead it, one for each distance round the circle of nodes. Every
 * rank shows a record of each block that it sends off the node, grouped by node, and says how much
 * it expects from each. A leader joins the records for a node ahead into one message, and receives
 * one from the node as far behind. It chains what came by receiver, and raises its flag again.
 *
 * A long block has a record too, without data. So a receiver learns every length here, and need not
 * guess from its own count which way a block comes. Nodes with no blocks between them send nothing.
 */
#include "ml/exec/vcall_parts.h"

#include "bcol/pattern.h"

enum {
    LEAST_RECEIVE_BYTES = 1024,
    MOST_LED_BYTES = 4096,
    MOST_MESSAGE_BYTES = 2 << 20,
    MOST_SHOWN_BYTES = 8 << 20, /* by one rank */
    EVERYONE = INT32_MAX
};

struct record {
    uint32_t sender;
    union {
        uint32_t receiver; /* on its way; EVERYONE in an allgatherv */
        uint32_t next;     /* once it is chained: the offset of the receiver's next, or 0 */
    };
    uint64_t length;
};

/* It starts what a rank shows. */
struct index {
    uint64_t received; /* on a leader, the offset in the arena of its chains and messages */
    struct share {
        uint32_t at, bytes; /* of its records for that node */
        uint32_t expected;  /* the bytes of the records that it expects from there */
    } by_node[];
};

static const struct sbgp_tree *tree_of(const struct exec *exec)
{
    return &exec->group->topology.tree;
}

static int node_of(const struct sbgp_tree *tree, int rank)
{
    return tree->node_at[tree->position_of[rank]];
}

static int node_at_distance(const struct exec *exec, int distance)
{
    const struct sbgp_tree *tree = tree_of(exec);
    return wrap(node_of(tree, exec->group->rank) + distance, tree->nodes);
}

static int leader_of(const struct exec *exec, int node, int distance)
{
    const struct sbgp_group *group = sbgp_node(tree_of(exec), node);
    return tree_of(exec)->rank_at[group->first + (distance - 1) % group->size];
}

static int first_distance(const struct group *group)
{
    const struct sbgp_tree *tree = &group->topology.tree;
    return 1 + tree->position_of[group->rank] - sbgp_node(tree, node_of(tree, group->rank))->first;
}

/* How many distances this rank leads for. */
static int turns_of(const struct group *group)
{
    return (group->nodes - first_distance(group) + group->local_size - 1) / group->local_size;
}

static int distance_in_turn(const struct group *group, int turn)
{
    return first_distance(group) + turn * group->local_size;
}

size_t vcall_leader_limit(const struct group *group)
{
    const struct sbgp_tree *tree = &group->topology.tree;
    size_t largest = (size_t)tree->largest_node;
    size_t room =
        min_size(MOST_MESSAGE_BYTES / (largest * largest), MOST_SHOWN_BYTES / (size_t)group->size);
    if (group->nodes == 1 || largest == 1 || room < sizeof(struct record) + sizeof(uint64_t))
        return 0;
    return min_size(round_down(room - sizeof(struct record), sizeof(uint64_t)), MOST_LED_BYTES);
}

size_t leaders_index_bytes(const struct group *group)
{
    return vcall_padded(sizeof(struct index) + (size_t)group->nodes * sizeof(struct share));
}

int leaders_transfers(const struct group *group) { return 2 * turns_of(group); }

/* Each turn has a receive and then a send, at the end of the fragment's transfers. */
static struct transfer *transfers_of(const struct exec *exec, int turn)
{
    const struct fragment_state *state = exec->vcall->state;
    return &state->transfers[state->transfers_started - 2 * (turn + 1)];
}

static size_t record_bytes(const struct vcall *vcall, size_t length)
{
    return sizeof(struct record) + (length <= vcall->leader_limit ? vcall_padded(length) : 0);
}

/* ---- Showing the records ---- */

size_t leaders_record_bytes(const struct exec *exec)
{
    const struct block_list *sends = &exec->vcall->blocks[SENDS][REMOTE];
    size_t bytes = 0;
    for (int i = 0; i < sends->count && (i == 0 || !exec->vcall->same_block); i++)
        bytes += record_bytes(exec->vcall, sends->at[i].bytes);
    return bytes;
}

static void write_record(struct exec *exec, const struct block *block, size_t at)
{
    struct vcall *vcall = exec->vcall;
    struct record *record = (struct record *)(vcall->data + at);
    *record = (struct record){.sender = (uint32_t)exec->group->rank,
                              .receiver = vcall->same_block ? EVERYONE : (uint32_t)block->rank,
                              .length = block->bytes};
    if (block->bytes <= vcall->leader_limit) {
        ((uint64_t *)(record + 1))[(block->bytes - 1) / sizeof(uint64_t)] = 0; /* the padding */
        place_read(block->place, block->bytes, record + 1);
    }
}

static void write_sends(struct exec *exec, struct index *index, size_t at)
{
    struct vcall *vcall = exec->vcall;
    const struct block_list *sends = &vcall->blocks[SENDS][REMOTE];
    struct block *end = sends->at + sends->count;
    for (const struct block *block = sends->at; block != end; block++) {
        struct share *share = &index->by_node[node_of(tree_of(exec), block->rank)];
        share->bytes =
            (uint32_t)record_bytes(vcall, block->bytes) + (vcall->same_block ? 0 : share->bytes);
    }
    /* Each node's records are written backwards from their end. */
    for (int node = 0; node < exec->group->nodes; node++) {
        at += vcall->same_block ? 0 : index->by_node[node].bytes;
        index->by_node[node].at = (uint32_t)at;
    }
    for (struct block *block = sends->at; block != end; block++) {
        struct share *share = &index->by_node[node_of(tree_of(exec), block->rank)];
        share->at -= vcall->same_block ? 0 : (uint32_t)record_bytes(vcall, block->bytes);
        if (block == sends->at || !vcall->same_block)
            write_record(exec, block, share->at);
        block->moved = block->bytes <= vcall->leader_limit ? block->bytes : 0;
    }
}

void leaders_write(struct exec *exec, size_t records_at)
{
    struct vcall *vcall = exec->vcall;
    struct index *index = (struct index *)vcall->data;
    const struct block_list *receives = &vcall->blocks[RECEIVES][REMOTE];
    memset(index, 0, leaders_index_bytes(exec->group));
    write_sends(exec, index, records_at);
    for (const struct block *block = receives->at; block != receives->at + receives->count; block++)
        index->by_node[node_of(tree_of(exec), block->rank)].expected +=
            (uint32_t)record_bytes(vcall, min_size(block->bytes, vcall->leader_limit));
}

/* ---- Leading ---- */

struct traffic {
    size_t out, in;
};

static strata_status traffic_in_turn(struct exec *exec, int turn, struct traffic *traffic)
{
    int distance = distance_in_turn(exec->group, turn);
    *traffic = (struct traffic){0, 0};
    for (int local = 0; local < exec->group->local_size; local++) {
        char *data;
        TRY(vcall_data_of(exec, local, &data));
        const struct index *index = (const struct index *)data;
        size_t expected = index->by_node[node_at_distance(exec, -distance)].expected;
        traffic->out += index->by_node[node_at_distance(exec, distance)].bytes;
        traffic->in =
            exec->vcall->same_block ? max_size(traffic->in, expected) : traffic->in + expected;
    }
    /* A receive costs least with just the room that its message takes. But a short one can have
     * more for nothing, and can then name the count of a block that is too long. */
    if (traffic->in)
        traffic->in = max_size(traffic->in, LEAST_RECEIVE_BYTES);
    return STRATA_OK;
}

static size_t chains_bytes(const struct group *group)
{
    return vcall_padded((size_t)group->local_size * sizeof(uint32_t));
}

static strata_status join_records(struct exec *exec, int node, char *message)
{
    for (int local = 0; local < exec->group->local_size; local++) {
        char *data;
        TRY(vcall_data_of(exec, local, &data));
        struct share share = ((const struct index *)data)->by_node[node];
        message = mempcpy(message, data + share.at, share.bytes);
    }
    return STRATA_OK;
}

static strata_status exchange(struct exec *exec, char *incoming, char *outgoing)
{
    for (int turn = 0; turn < turns_of(exec->group); turn++) {
        int distance = distance_in_turn(exec->group, turn);
        int ahead = node_at_distance(exec, distance);
        int sender = leader_of(exec, node_at_distance(exec, -distance), distance);
        int receiver = leader_of(exec, ahead, distance);
        struct traffic traffic;
        TRY(traffic_in_turn(exec, turn, &traffic));
        if (traffic.in) {
            exec_receive_at_most(exec, transfers_of(exec, turn), sender,
                                 vcall_tag(exec, sender, CHANNEL_LEADERS, 0, 0), incoming,
                                 traffic.in, NO_ASIDE);
            incoming += traffic.in;
        }
        if (traffic.out) {
            TRY(join_records(exec, ahead, outgoing));
            exec_send(exec, transfers_of(exec, turn) + 1, receiver,
                      vcall_tag(exec, exec->group->rank, CHANNEL_LEADERS, 0, 0), outgoing,
                      traffic.out);
            TRY(credit_count_send(exec, receiver, traffic.out));
            outgoing += traffic.out;
        }
    }
    return STRATA_OK;
}

/* Does nothing until the whole node has come, and every receiver has given credit. */
static strata_status start_leading(struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    const struct group *group = exec->group;
    struct traffic total = {0, 0};
    for (; turns_of(group) && vcall->leading_at < group->local_size; vcall->leading_at++)
        if (!vcall_has_published(exec, vcall->leading_at, STAGE_BLOCKS))
            return STRATA_OK;
    for (int turn = 0; turn < turns_of(group); turn++) {
        int distance = distance_in_turn(group, turn);
        struct traffic traffic;
        TRY(traffic_in_turn(exec, turn, &traffic));
        if (traffic.out &&
            !credit_allows(exec, leader_of(exec, node_at_distance(exec, distance), distance)))
            return STRATA_OK;
        total = (struct traffic){total.out + traffic.out, total.in + traffic.in};
    }

    uint64_t *received = &((struct index *)vcall->data)->received;
    char *incoming = NULL;
    if (total.in) {
        TRY(sm_pool_take(&exec->context->pool, &exec->ring, chains_bytes(group) + total.in,
                         received));
        incoming = sm_arena_at(&exec->context->arena, *received);
        incoming = (char *)memset(incoming, 0, chains_bytes(group)) + chains_bytes(group);
    }
    struct fragment_room *room = &exec->workspace->rooms[1];
    TRY(fragment_room_fit(room, total.out, 0));
    vcall->leading = LEADERS_RECEIVING;
    vcall->leading_at = 0;
    return exchange(exec, incoming, room->state.base[SPACE_SCRATCH]);
}

/* In an allgatherv all receivers share the first chain. */
static void chain_records(const struct exec *exec, char *received, char *message, size_t bytes)
{
    uint32_t *chains = (uint32_t *)received;
    for (char *at = message; at < message + bytes;) {
        struct record *record = (struct record *)at;
        uint32_t *chain =
            &chains[record->receiver == EVERYONE ? 0 : exec->group->local_of[record->receiver]];
        record->next = *chain;
        *chain = (uint32_t)(at - received);
        at += record_bytes(exec->vcall, record->length);
    }
}

static strata_status forward_messages(struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    for (; vcall->leading_at < turns_of(exec->group); vcall->leading_at++) {
        struct transfer *receive = transfers_of(exec, vcall->leading_at);
        if (!receive->active)
            continue;
        if (!transfer_is_over(receive))
            return vcall_check_leader(exec, receive);
        size_t bytes = ofi_received(&receive->ofi);
        chain_records(exec,
                      sm_arena_at(&exec->context->arena, ((struct index *)vcall->data)->received),
                      receive->data, bytes);
        TRY(credit_count_receive(exec, receive->rank, bytes));
    }
    sm_publish(vcall_slot_of(exec, exec->group->local_rank), vcall->state->stamp, STAGE_FORWARDED);
    vcall->leading = LEADERS_SENDING;
    return STRATA_OK;
}

bool leaders_have_sent(const struct exec *exec)
{
    bool sent = exec->vcall->leading != LEADERS_GATHERING;
    for (int turn = 0; sent && exec->vcall->leader_limit && turn < turns_of(exec->group); turn++)
        sent = transfer_is_over(transfers_of(exec, turn) + 1);
    return sent;
}

/* ---- Taking blocks from the leaders ---- */

static struct block *block_from(const struct block_list *list, int rank)
{
    int low = 0;
    for (int high = list->count; low < high;) {
        int middle = (low + high) / 2;
        if (list->at[middle].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low < list->count && list->at[low].rank == rank ? &list->at[low] : NULL;
}

static strata_status take_records(struct exec *exec, int local)
{
    struct vcall *vcall = exec->vcall;
    char *data;
    TRY(vcall_data_of(exec, local, &data));
    TRY(sm_arena_catch_up(&exec->context->arena));
    const char *received = sm_arena_at(&exec->context->arena, ((struct index *)data)->received);
    uint32_t at = ((const uint32_t *)received)[vcall->same_block ? 0 : exec->group->local_rank];
    while (at) {
        const struct record *record = (const struct record *)(received + at);
        struct block *block = block_from(&vcall->blocks[RECEIVES][REMOTE], (int)record->sender);
        if (!block)
            return vcall_wrong_length(exec, (int)record->sender, exec->group->rank, record->length,
                                      0);
        TRY(vcall_accept(exec, block, record->length));
        if (record->length <= vcall->leader_limit)
            place_write(block->place, block->moved = record->length, record + 1);
        at = record->next;
    }
    return STRATA_OK;
}

/* Moves on to the next of the node's leaders that has something for this rank. Returns its rank, or
 * -1 after the last. */
static int next_leader(const struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    const struct index *index = (const struct index *)vcall->data;
    int leaders = min_int(exec->group->local_size, exec->group->nodes - 1);
    for (; vcall->leaders_read < leaders; vcall->leaders_read++)
        for (int distance = vcall->leaders_read + 1; distance < exec->group->nodes;
             distance += exec->group->local_size)
            if (index->by_node[node_at_distance(exec, -distance)].expected)
                return leader_of(exec, node_at_distance(exec, 0), distance);
    return -1;
}

static strata_status take_blocks(struct exec *exec, bool *moved)
{
    struct vcall *vcall = exec->vcall;
    for (int leader; (leader = next_leader(exec)) >= 0; vcall->leaders_read++, *moved = true) {
        if (!vcall_has_published(exec, exec->group->local_of[leader], STAGE_FORWARDED))
            return STRATA_OK;
        TRY(take_records(exec, exec->group->local_of[leader]));
    }
    const struct block_list *receives = &vcall->blocks[RECEIVES][REMOTE];
    for (int i = 0; i < receives->count; i++)
        if (!receives->at[i].length)
            return vcall_accept(exec, &receives->at[i], 0);
    vcall->knows_lengths = true;
    return STRATA_OK;
}

strata_status leaders_advance(struct exec *exec, bool *moved)
{
    struct vcall *vcall = exec->vcall;
    int before = (int)vcall->leading;
    if (vcall->leading == LEADERS_GATHERING)
        TRY(start_leading(exec));
    if (vcall->leading == LEADERS_RECEIVING)
        TRY(forward_messages(exec));
    if (vcall->leading == LEADERS_SENDING && leaders_have_sent(exec))
        vcall->leading = LEADERS_DONE;
    *moved |= (int)vcall->leading != before;
    return vcall->knows_lengths ? STRATA_OK : take_blocks(exec, moved);
}

int leaders_awaited(const struct exec *exec)
{
    const struct vcall *vcall = exec->vcall;
    if (vcall->leading == LEADERS_GATHERING && vcall->leading_at < exec->group->local_size)
        return exec->group->rank_of_local[vcall->leading_at];
    return vcall->knows_lengths ? -1 : next_leader(exec);
}
