/* Data races, under every order in which a node's ranks could take their steps.
 *
 * Ranks touch each other's memory only in slots, so one node is checked at a time, with vector
 * clocks. Only flags count as ordering: a plan may not rely on a message that leaves the node and
 * comes back. A transfer touches its buffer from its start until the next wait. */
#include "common/tool.h"
#include "engine/run.h"

#include <string.h>

struct access {
    enum space space; /* SPACE_IN stands for both of the caller's buffers */
    int slot;         /* whose, as a member of the node */
    size_t start, bytes, stride, count;
    bool writes;
    int member, step, last_step;
};

struct accesses {
    struct access *items;
    size_t count, room;
};

enum { MAY_READ = 1, POLLS = 2 };

struct member {
    const struct plan *plan;
    int rank, next;
    int *clock;     /* by member: how many of its steps are known to be over */
    int *published; /* the clock at each of this member's publications */
    int *stages;    /* of the same */
    int publication_count;
    unsigned char *peers; /* by member: MAY_READ and POLLS */
    int pollers;
    struct accesses pending;       /* by its transfers */
    struct accesses writes, reads; /* of its slot; the reads are other members' */
};

struct node {
    struct run *run;
    const struct fragment *fragment;
    const struct sbgp_group *group;
    struct member *members;
};

static int member_of(const struct node *node, int rank)
{
    return node->run->result->selection.tree->position_of[rank] - node->group->first;
}

static void remember(struct accesses *list, const struct access *access)
{
    if (list->count == list->room) {
        list->room = 2 * list->room + 8;
        list->items = resize(list->items, list->room, sizeof *access);
    }
    list->items[list->count++] = *access;
}

static bool touches(const struct access *access, size_t start, size_t bytes)
{
    size_t first_end = access->start + access->bytes;
    size_t index = start < first_end ? 0 : (start - first_end) / access->stride + 1;
    return index < access->count && access->start + index * access->stride < start + bytes;
}

static bool overlap(const struct access *a, const struct access *b)
{
    if (a->space != b->space || a->slot != b->slot)
        return false;
    const struct access *fewer = a->count < b->count ? a : b;
    for (size_t i = 0; i < fewer->count; i++)
        if (touches(fewer == a ? b : a, fewer->start + i * fewer->stride, fewer->bytes))
            return true;
    return false;
}

static struct access access_of(const struct node *node, int member, struct span span, size_t bytes,
                               bool writes)
{
    const struct member *self = &node->members[member];
    return (struct access){.space = span.space == SPACE_OUT ? SPACE_IN : span.space,
                           .slot = span.space == SPACE_SLOT ? member_of(node, span.rank) : 0,
                           .start = address_of(node->run, node->fragment, self->rank, span),
                           .bytes = bytes,
                           .stride = max_size(bytes, 1),
                           .count = bytes ? 1 : 0,
                           .writes = writes,
                           .member = member,
                           .step = self->next,
                           .last_step = self->next};
}

static void require_reader(const struct node *node, int writer, int reader)
{
    if (!(node->members[writer].peers[reader] & MAY_READ))
        flaw(node->run, node->members[reader].rank, "is not among the readers of rank %d",
             node->members[writer].rank);
}

static void check_ordered(const struct node *node, const struct access *access,
                          const struct accesses *earlier)
{
    const struct member *self = &node->members[access->member];
    for (size_t i = 0; i < earlier->count; i++) {
        const struct access *other = &earlier->items[i];
        if (other->last_step >= self->clock[other->member] && overlap(access, other))
            flaw(node->run, self->rank, "step %d has a data race with step %d of rank %d",
                 access->step, other->step, node->members[other->member].rank);
    }
}

static void touch(const struct node *node, struct access access)
{
    struct member *self = &node->members[access.member];
    for (size_t i = 0; i < self->pending.count; i++) {
        const struct access *transfer = &self->pending.items[i];
        if ((access.writes || transfer->writes) && overlap(&access, transfer))
            flaw(node->run, self->rank, "step %d touches the buffer of the transfer at step %d",
                 access.step, transfer->step);
    }
    if (access.space != SPACE_SLOT || access.count == 0)
        return;
    struct member *owner = &node->members[access.slot];
    if (access.writes) {
        check_ordered(node, &access, &owner->reads);
        remember(&owner->writes, &access);
    } else if (owner != self) {
        require_reader(node, access.slot, access.member);
        check_ordered(node, &access, &owner->writes);
        remember(&owner->reads, &access);
    }
}

static struct access moved(struct access access, size_t times, ptrdiff_t stride)
{
    access.start += times * (size_t)stride;
    return access;
}

static struct access repeated(struct access access, int count, ptrdiff_t stride)
{
    if (stride == 0 || access.count == 0)
        return access;
    access.count = (size_t)count;
    access.stride = (size_t)(stride < 0 ? -stride : stride);
    if (stride < 0)
        access.start -= (access.count - 1) * access.stride;
    return access;
}

/* A step may work in place, but its source and target may not overlap in any other way. The pieces
 * of a repeated copy go in order, so each stands alone. */
static void check_aliasing(const struct node *node, struct access to, struct access from)
{
    if (to.start != from.start && overlap(&to, &from))
        flaw(node->run, node->members[to.member].rank, "step %d overwrites its own source",
             to.step);
}

static void copy(const struct node *node, int member, const struct step *step)
{
    struct access to = access_of(node, member, step->to, step->bytes, true);
    struct access from = access_of(node, member, step->from, step->bytes, false);
    bool one_buffer = to.space == from.space && to.slot == from.slot;
    if (one_buffer && to.start == from.start && step->to_stride == step->from_stride)
        return;
    for (size_t i = 0; one_buffer && i < (size_t)step->count; i++)
        check_aliasing(node, moved(to, i, step->to_stride), moved(from, i, step->from_stride));
    touch(node, repeated(from, step->count, step->from_stride));
    touch(node, repeated(to, step->count, step->to_stride));
}

static void reduce(const struct node *node, int member, const struct step *step)
{
    const struct span *operands = node->members[member].plan->operands;
    struct access to = access_of(node, member, step->to, step->bytes, true);
    for (int i = 0; step->kind == STEP_REDUCE && i < step->count; i++) {
        struct access from =
            access_of(node, member, operands[step->first_operand + i], step->bytes, false);
        check_aliasing(node, to, from);
        touch(node, from);
    }
    touch(node, to);
}

static void transfer(const struct node *node, int member, const struct step *step)
{
    struct member *self = &node->members[member];
    bool receives = step->kind == STEP_RECEIVE;
    if (step->bytes == 0)
        return;
    struct access access =
        access_of(node, member, receives ? step->to : step->from, step->bytes, receives);
    while (access.space == SPACE_SLOT && self->plan->steps[access.last_step].kind != STEP_WAIT)
        access.last_step++;
    touch(node, access);
    remember(&self->pending, &access);
}

static void publish(const struct node *node, int member, int stage)
{
    struct member *self = &node->members[member];
    size_t size = (size_t)node->group->size;
    size_t index = (size_t)self->publication_count++;
    self->stages = resize(self->stages, index + 1, sizeof(int));
    self->published = resize(self->published, (index + 1) * size, sizeof(int));
    self->stages[index] = stage;
    self->clock[member] = self->next;
    memcpy(self->published + index * size, self->clock, size * sizeof(int));
}

/* The flag may have gone further by then, but all that is certain is the first stage that will do.
 */
static bool await(const struct node *node, int member, const struct step *step)
{
    int size = node->group->size;
    int writer = member_of(node, step->peer);
    struct member *peer = &node->members[writer];
    int index = 0;
    while (index < peer->publication_count && peer->stages[index] < step->stage)
        index++;
    if (index == peer->publication_count)
        return false;
    require_reader(node, writer, member);
    peer->pollers += !(peer->peers[member] & POLLS);
    peer->peers[member] |= POLLS;
    int *clock = node->members[member].clock;
    const int *published = peer->published + (size_t)index * (size_t)size;
    for (int other = 0; other < size; other++)
        clock[other] = max_int(clock[other], published[other]);
    return true;
}

/* Says whether it took any step. */
static bool advance(const struct node *node, int member)
{
    struct member *self = &node->members[member];
    int first = self->next;
    for (; self->next < self->plan->step_count; self->next++) {
        const struct step *step = &self->plan->steps[self->next];
        switch (step->kind) {
        case STEP_COPY: copy(node, member, step); break;
        case STEP_REDUCE:
        case STEP_DIVIDE: reduce(node, member, step); break;
        case STEP_PUBLISH: publish(node, member, step->stage); break;
        case STEP_AWAIT:
            if (!await(node, member, step))
                return self->next > first;
            break;
        case STEP_SEND:
        case STEP_RECEIVE: transfer(node, member, step); break;
        case STEP_WAIT: self->pending.count = 0; break;
        }
    }
    return self->next > first;
}

void check_races(struct run *run, const struct fragment *fragment, const struct sbgp_group *group,
                 const struct plan *plans)
{
    size_t size = (size_t)group->size;
    struct node node = {run, fragment, group, allocate(size, sizeof(struct member))};
    int *clocks = allocate(size * size, sizeof *clocks);
    unsigned char *peers = allocate(size * size, 1);
    for (size_t i = 0; i < size; i++) {
        node.members[i] =
            (struct member){.plan = &plans[i],
                            .rank = run->result->selection.tree->rank_at[group->first + (int)i],
                            .clock = clocks + i * size,
                            .peers = peers + i * size};
        for (int k = 0; k < plans[i].reader_count; k++)
            node.members[i].peers[member_of(&node, plans[i].readers[k])] = MAY_READ;
    }

    /* Members that are left waiting are a deadlock, which the run itself will report. */
    for (bool stepped = true; stepped;) {
        stepped = false;
        for (int member = 0; member < group->size; member++)
            stepped |= advance(&node, member);
    }

    for (struct member *member = node.members; member < node.members + size; member++) {
        run->result->most_pollers = max_int(run->result->most_pollers, member->pollers);
        free(member->published);
        free(member->stages);
        free(member->pending.items);
        free(member->writes.items);
        free(member->reads.items);
    }
    free(peers);
    free(clocks);
    free(node.members);
}
