/* Matching sends with receives, and when their messages arrive. */
#include "common/tool.h"
#include "engine/run.h"

/* One end of a message, waiting for the other. */
struct half {
    struct half *next;
    struct fragment_state *state;
    bool sends;
    int peer, channel, level;
    struct span span;
    size_t bytes;
    struct past past; /* the sender's; its time is when the message has left, or can be taken */
    double arrival;
};

/* When a node's card can take the next message, each way. */
struct card {
    double out, in;
};

struct network {
    struct half **buckets;
    size_t mask;
    struct card *cards;
};

void network_open(struct run *run)
{
    size_t buckets = 64;
    while (buckets < 4 * (size_t)run->ranks)
        buckets *= 2;
    run->network = allocate(1, sizeof *run->network);
    *run->network = (struct network){allocate(buckets, sizeof(struct half *)), buckets - 1,
                                     allocate((size_t)run->machine->nodes, sizeof(struct card))};
}

static void drop(struct half **link)
{
    struct half *half = *link;
    *link = half->next;
    past_free(&half->past);
    free(half);
}

void network_close(struct run *run)
{
    struct network *network = run->network;
    for (size_t i = 0; i <= network->mask; i++)
        while (network->buckets[i])
            drop(&network->buckets[i]);
    free(network->buckets);
    free(network->cards);
    free(network);
}

static struct card *card_of(const struct run *run, int rank)
{
    return &run->network->cards[run->machine->node_at[run->machine->position_of[rank]]];
}

static void put_on_wire(struct run *run, struct half *send)
{
    const struct sim_model *model = &run->call->model;
    struct card *from = card_of(run, send->state->rank);
    struct card *to = card_of(run, send->peer);
    double length = (double)send->bytes * model->wire_byte;
    double leaves = send->past.time;
    double reaches = leaves + model->latency;
    if (from != to) {
        leaves = later(leaves, from->out);
        reaches = later(leaves + model->latency, to->in);
        from->out = leaves + model->gap + length;
        to->in = reaches + model->gap + length;
    }
    send->past.time = leaves + length;
    send->arrival = reaches + length;
    send->level = level_between(run, send->state->rank, send->peer);
    run->result->levels[send->level].messages++;
    run->result->levels[send->level].message_bytes += send->bytes;
}

static void deliver(struct run *run, const struct half *send, const struct half *receive)
{
    struct fragment_state *sender = send->state;
    struct fragment_state *receiver = receive->state;
    if (send->bytes != receive->bytes) {
        flaw(run, sender->rank, "sends %zu bytes to rank %d, which expects %zu", send->bytes,
             receiver->rank, receive->bytes);
        return;
    }
    data_move(run, receiver, receive->span, sender, send->span, send->bytes);
    past_hear(&receiver->arrived, &send->past, send->level, send->arrival);
    /* A real send may end before its receive starts, so its sender learns nothing but the time. */
    sender->arrived.time = later(sender->arrived.time, later(send->past.time, receive->past.time));
    sender->pending--;
    receiver->pending--;
}

struct fragment_state *network_post(struct run *run, struct fragment_state *state,
                                    const struct step *step)
{
    bool sends = step->kind == STEP_SEND;
    struct half mine = {.state = state,
                        .sends = sends,
                        .peer = step->peer,
                        .channel = step->channel,
                        .span = sends ? step->from : step->to,
                        .bytes = step->bytes,
                        .past = state->past};
    if (sends)
        put_on_wire(run, &mine);
    state->pending++;

    struct fragment_state *peer = &state->flight->states[step->peer];
    size_t key = (size_t)(sends ? state->rank + 3 * step->peer : step->peer + 3 * state->rank) +
                 (size_t)step->channel + 7 * (size_t)state->flight->index;
    struct half **link = &run->network->buckets[key & run->network->mask];
    for (; *link; link = &(*link)->next) {
        const struct half *other = *link;
        if (other->channel != step->channel)
            continue;
        if (other->state == state && other->peer == step->peer && other->sends == sends)
            flaw(run, state->rank, "uses channel %d with rank %d twice", step->channel, step->peer);
        if (other->state == peer && other->peer == state->rank && other->sends != sends) {
            deliver(run, sends ? &mine : other, sends ? other : &mine);
            drop(link);
            return peer;
        }
    }
    *link = resize(NULL, 1, sizeof mine);
    **link = mine;
    (*link)->past = (struct past){0};
    past_join(&(*link)->past, &mine.past);
    return NULL;
}

void network_check_orphans(struct run *run)
{
    for (size_t i = 0; i <= run->network->mask; i++)
        for (const struct half *half = run->network->buckets[i]; half; half = half->next)
            if (half->state->flight->states[half->peer].done)
                flaw(run, half->state->rank, "its %s rank %d on channel %d has no match",
                     half->sends ? "send to" : "receive from", half->peer, half->channel);
}
