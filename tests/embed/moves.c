/* The differential test of calls that move data: every byte in and around the buffers must agree.
 */
#include "differential.h"

#include <stdint.h>
#include <string.h>

static bool is_typed(enum collective c) { return c == ALLTOALLW || c == NEIGHBOR_ALLTOALLW; }
static bool scatters(enum collective c) { return c == SCATTER || c == SCATTERV; }

static bool is_pairwise(enum collective c)
{
    return c == ALLTOALLV || c == NEIGHBOR_ALLTOALLV || is_typed(c);
}

static bool is_varied(enum collective c)
{
    return c == GATHERV || c == SCATTERV || c == ALLGATHERV || c == NEIGHBOR_ALLGATHERV ||
           is_pairwise(c);
}

static bool sends_many(enum collective c)
{
    return scatters(c) || c == ALLTOALL || c == NEIGHBOR_ALLTOALL || is_pairwise(c);
}

/* Gives the side a random layout of `element`, and returns how many of them one item holds.
 * With `base`, it may use absolute addresses. */
static int lay_out(struct side *side, MPI_Datatype element, void *base)
{
    MPI_Aint extent = extent_of(element), address;
    const MPI_Datatype parts[] = {element, element};
    int items = 1;
    side->type = element;
    switch (own(12)) {
    case 0: MPI_Type_contiguous(items = 3, element, &side->type); break;
    case 1: MPI_Type_vector(items = 2, 1, 2, element, &side->type); break;
    case 2: MPI_Type_create_resized(element, 0, WIDEST_STRIDE * extent, &side->type); break;
    case 3: /* no gaps, but in reverse */
        MPI_Type_create_indexed_block(items = 2, 1, (int[]){1, 0}, element, &side->type);
        break;
    case 4:
        items = 3;
        MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, extent}, parts, &side->type);
        break;
    case 5:
        items = 3;
        MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){2 * extent, 0}, parts, &side->type);
        break;
    case 6: /* Open MPI takes a stride of -1 byte for +1 */
        MPI_Type_vector(items = 3, 1, extent == 1 ? 1 : -1, element, &side->type);
        break;
    case 7:
        if (!base)
            return 1;
        MPI_Get_address(base, &address);
        MPI_Type_create_hindexed_block(1, items = 2, &address, element, &side->type);
        side->base = MPI_BOTTOM;
        break;
    default: return 1;
    }
    MPI_Type_commit(&side->type);
    return items;
}

/* Each block has a layout of its own, and they lie in a rotated order, with gaps. */
static void fill_typed(struct side *side, MPI_Datatype element, const int *grains)
{
    int first = own(MOST_RANKS);
    MPI_Aint offset = -own(3) * extent_of(element), lower, extent;
    for (int i = 0; i < side->blocks; i++) {
        int block = (first + i) % side->blocks;
        side->counts[block] = grains[block] * GRAIN / lay_out(side, element, NULL);
        side->types[block] = side->type;
        MPI_Type_get_extent(side->type, &lower, &extent);
        side->places[block] = (int)(side->offsets[block] = offset - lower);
        offset += (side->counts[block] + own(2)) * extent;
    }
}

/* Block i has grains[i] grains. The blocks of a v-form lie in a rotated order, with gaps, and may
 * start below the base. */
static void fill_side(struct side *side, MPI_Datatype element, const int *grains, bool varied)
{
    int items = lay_out(side, element, side->base);
    int first = varied ? own(MOST_RANKS) : 0, place = varied ? -own(3) : 0;
    side->count = grains[0] * GRAIN / items;
    for (int i = 0; i < side->blocks; i++) {
        int block = (first + i) % side->blocks;
        side->counts[block] = grains[block] * GRAIN / items;
        side->places[block] = place;
        side->offsets[block] = place * extent_of(side->type);
        side->types[block] = side->type;
        place += side->counts[block] + (varied ? own(2) : 0);
    }
}

/* Lists the ranks that this one sends to or receives from, and returns how many there are. */
static int list_peers(const struct trial *t, bool sending, int *peers)
{
    int rank = rank_in(t->comm), count = 0, topology = MPI_UNDEFINED;
    if (is_neighborhood(t->collective))
        MPI_Topo_test(t->comm, &topology);
    if (topology == MPI_CART) {
        MPI_Cart_shift(t->comm, 0, 1, &peers[0], &peers[1]);
        return 2;
    }
    for (int peer = 0; peer < size_of(t->comm); peer++)
        if (topology == MPI_UNDEFINED || (sending ? is_edge(rank, peer) : is_edge(peer, rank)))
            peers[count++] = peer;
    return count;
}

/* The grains that pass between any two ranks. The first row also serves for one count a rank. */
struct traffic {
    int longest, pairs[MOST_RANKS][MOST_RANKS];
};

static void describe_side(struct trial *t, bool sending, MPI_Datatype element,
                          const struct traffic *traffic)
{
    struct side *side = sending ? &t->send : &t->recv;
    int rank = rank_in(t->comm), peers[MOST_RANKS] = {rank},
        grains[MOST_RANKS] = {traffic->longest};
    enum collective c = t->collective;
    bool one_block = sending ? !sends_many(c) : scatters(c) || c == BCAST;
    side->blocks = one_block ? 1 : list_peers(t, sending, peers);
    for (int i = 0; i < side->blocks; i++) {
        int peer = peers[i] < 0 ? rank : peers[i];
        grains[i] = !is_varied(c)     ? traffic->longest
                    : !is_pairwise(c) ? traffic->pairs[0][peer]
                    : sending         ? traffic->pairs[rank][peer]
                                      : traffic->pairs[peer][rank];
    }
    if (is_typed(c))
        fill_typed(side, element, grains);
    else
        fill_side(side, element, grains, is_varied(c) && (sending ? sends_many(c) : !scatters(c)));
}

static void free_types(struct side *side, MPI_Datatype element, bool typed)
{
    for (int i = 0; i < (typed ? side->blocks : 1); i++)
        if ((typed ? side->types[i] : side->type) != element)
            MPI_Type_free(typed ? &side->types[i] : &side->type);
}

static void ignore(struct side *side, void *base)
{
    *side = (struct side){.base = base, .type = MPI_DATATYPE_NULL, .ignored = true};
}

static void drop_ignored_sides(struct trial *t, bool in_place)
{
    bool at_root = rank_in(t->comm) == t->root;
    bool gathers = t->collective == GATHER || t->collective == GATHERV;
    if ((gathers || scatters(t->collective)) && !at_root)
        ignore(gathers ? &t->recv : &t->send, NULL);
    else if (in_place && t->collective != BCAST && !is_neighborhood(t->collective))
        ignore(scatters(t->collective) ? &t->recv : &t->send, MPI_IN_PLACE);
}

/* Copies the side's blocks to a plain array of elements, which *flat describes, or back. */
static void convert(const struct trial *t, const struct side *side, MPI_Datatype element,
                    struct side *flat, bool back)
{
    int whole, part, total = 0;
    if (side->ignored)
        return;
    MPI_Type_size(element, &part);
    flat->type = element;
    flat->count = 0;
    for (int i = 0; i < side->blocks; i++) {
        MPI_Type_size(side->types[i], &whole);
        flat->types[i] = element;
        flat->offsets[i] = total * extent_of(element);
        flat->places[i] = is_typed(t->collective) ? (int)flat->offsets[i] : total;
        total += flat->count = flat->counts[i] = side->counts[i] * (whole / part);
        void *theirs = (void *)((uintptr_t)side->base + side->offsets[i]);
        void *ours = (char *)flat->base + flat->offsets[i];
        if (back)
            MPI_Sendrecv(ours, flat->count, element, 0, 0, theirs, side->counts[i], side->types[i],
                         0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        else
            MPI_Sendrecv(theirs, side->counts[i], side->types[i], 0, 0, ours, flat->count, element,
                         0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
}

/* The hosts' own neighbourhood calls have faults: on a rank with no edges, with more edges one way
 * than the other, or with one neighbour twice. What is sent down a ring arrives from above. */
static void exchange_with_neighbors(const struct trial *t)
{
    MPI_Request requests[2 * MOST_RANKS];
    int peers[MOST_RANKS], topology, posted = 0;
    MPI_Topo_test(t->comm, &topology);
    for (int i = 0, count = list_peers(t, false, peers); i < count; i++)
        MPI_Irecv((char *)t->recv.base + t->recv.offsets[i], t->recv.counts[i], t->recv.type,
                  peers[i], topology == MPI_CART && i == 0, t->comm, &requests[posted++]);
    for (int i = 0, count = list_peers(t, true, peers); i < count; i++) {
        int block = sends_many(t->collective) ? i : 0;
        MPI_Isend((char *)t->send.base + t->send.offsets[block], t->send.counts[block],
                  t->send.type, peers[i], topology == MPI_CART && i == 1, t->comm,
                  &requests[posted++]);
    }
    while (posted--)
        MPI_Wait(&requests[posted], MPI_STATUS_IGNORE);
}

/* Open MPI, MPICH and Intel MPI each hang or crash in some collective whose ranks use different
 * types. So the host's collective moves plain elements, and its point-to-point lays them out. */
static void move_by_host(const struct trial *t, MPI_Datatype element, size_t reach)
{
    char *room = zeroed(2, reach);
    struct trial flat = *t;
    flat.send.base = t->send.ignored ? t->send.base : room;
    flat.recv.base = t->recv.ignored ? t->recv.base : room + reach;
    convert(t, &t->send, element, &flat.send, false);
    convert(t, &t->recv, element, &flat.recv, false);
    if (is_neighborhood(t->collective))
        exchange_with_neighbors(&flat);
    else
        issue(&flat, true);
    convert(t, &t->recv, element, &flat.recv, true);
    free(room);
}

bool moves_alike(struct trial *t)
{
#ifdef MPICH /* whose version 4.0 truncates long arrays of a padded pair */
    const MPI_Datatype elements[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE, MPI_2INT};
#else
    const MPI_Datatype elements[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT};
#endif
    MPI_Datatype element = elements[common(COUNT_OF(elements))];
    struct traffic traffic = {.longest = common_length(MOST_GRAINS)};
    /* Open MPI 4.1 hangs after a nonblocking one in place in which a rank has no data. */
    bool in_place = !common(3) && !(is_pairwise(t->collective) && getenv("SAFE_FOR_HOST"));
    for (int i = 0; i < MOST_RANKS; i++)
        for (int j = 0; j < MOST_RANKS; j++)
            traffic.pairs[i][j] = in_place && j < i ? traffic.pairs[j][i]
                                  : common(4)       ? common(traffic.longest + 1)
                                                    : 0;

    size_t blocks = (size_t)size_of(t->comm) + 1;
    struct arena arena =
        make_arena(blocks * (traffic.longest + 2) * GRAIN * WIDEST_STRIDE * extent_of(element));
    t->send.base = send_base(arena);
    t->recv.base = recv_base(arena);
    describe_side(t, true, element, &traffic);
    describe_side(t, false, element, &traffic);
    struct side made[] = {t->send, t->recv};
    drop_ignored_sides(t, in_place);
    struct arena after = run_strata(t, arena);
    move_by_host(t, element, arena.size / 4);
    bool alike = memcmp(after.bytes, arena.bytes, arena.size) == 0;
    for (int i = 0; i < 2; i++)
        free_types(&made[i], element, is_typed(t->collective));
    free(after.bytes);
    free(arena.bytes);
    return alike;
}
