#include "ml/watchdog/state.h"

#include <fcntl.h>
#include <string.h>

/* In seconds. */
static const double first_query = 0.125;
static const double longest_query_gap = 1;
static const double gone_grace = 1;      /* for what a rank sent before it ended to arrive */
static const double broken_grace = 4;    /* for a death to explain a broken connection */
static const double published_for = 0.3; /* a process that has not said so again is not waiting */
static const double heard_for = 3;       /* likewise, of a peer on another node */

/* ---- Life ---- */

/* A process holds a lock on one byte of its machine's shared file. The kernel drops that when it
 * ends, a child of fork does not inherit it, and no namespace hides it. */
static struct flock life_lock(int world_rank)
{
    return (struct flock){
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = world_rank, .l_len = 1};
}

strata_status local_show_life(const struct context *context)
{
    struct flock lock = life_lock(context->rank);
    int file = context->arena.segment.descriptor;
    if (file < 0 || fcntl(file, F_SETLK, &lock) == 0)
        return STRATA_OK;
    return FAIL(STRATA_ERR_RESOURCE, "cannot lock the node's shared memory: %s", strerror(errno));
}

/* F_GETLK would overlook a rank that is another thread of this process. */
bool local_is_dead(const struct watchdog *watchdog, int world_rank)
{
    const struct context *context = watchdog->context;
    struct flock lock = life_lock(world_rank);
    return world_rank != context->rank &&
           fcntl(context->arena.segment.descriptor, F_OFD_GETLK, &lock) == 0 &&
           lock.l_type == F_UNLCK;
}

/* ---- One peer ---- */

void wait_update(struct peer_wait *wait, int peer, double waited, double warn_after)
{
    if (peer != wait->peer)
        *wait = (struct peer_wait){.peer = peer};
    wait->waited = waited;
    wait->warn_after = warn_after;
    if (waited > wait->heard_at + heard_for)
        wait->peers_chain = (struct chain){0};
}

bool wait_query_is_due(struct peer_wait *wait)
{
    if (wait->waited < first_query || wait->waited < wait->query_at)
        return false;
    wait->query_at =
        wait->waited + (wait->waited < longest_query_gap ? wait->waited : longest_query_gap);
    wait->queries++;
    return true;
}

bool wait_peer_is_dead(const struct watchdog *watchdog, struct peer_wait *wait)
{
    if (context_is_local(watchdog->context, wait->peer))
        return local_is_dead(watchdog, wait->peer);
    if (wait->gone_at == 0 && oob_is_gone(&watchdog->oob, wait->peer))
        wait->gone_at = wait->waited;
    return wait->gone_at > 0 && wait->waited > wait->gone_at + gone_grace;
}

strata_status wait_check_transfer(const struct watchdog *watchdog, struct peer_wait *wait,
                                  const struct ofi_transfer *transfer)
{
    if (!transfer || ofi_state(transfer) != OFI_FAILED)
        return STRATA_OK;
    if (wait->broken_at == 0)
        wait->broken_at = wait->waited;
    if (wait->waited < wait->broken_at + broken_grace || oob_is_gone(&watchdog->oob, wait->peer))
        return STRATA_OK;
    const struct context *context = watchdog->context;
    return FAIL(STRATA_ERR_NETWORK,
                "a transfer with world rank %d on %s through interface %s failed: %s", wait->peer,
                context_host_name(context, wait->peer), ofi_describe(context->endpoint)->interface,
                ofi_failure(transfer));
}

/* ---- Chains of waits ----
 *
 * Cycles are found as Mitchell and Merritt find deadlocks. A rank that starts to wait makes up a
 * label greater than any it has seen, and passes on the greater of its own and its peer's. If its
 * own comes back from the peer, it has been all the way round. */

void wait_hear_chain(struct peer_wait *wait, struct chain chain)
{
    wait->peers_chain = chain;
    wait->heard_at = wait->waited;
}

struct chain wait_chain(const struct peer_wait *wait)
{
    struct chain chain = wait->peers_chain;
    if (!chain.label)
        return (struct chain){wait->own_label, wait->peer, false, (float)wait->waited,
                              (float)wait->warn_after};
    chain.circular |= chain.label == wait->own_label;
    chain.label = chain.label > wait->own_label ? chain.label : wait->own_label;
    return chain;
}

static struct published_chain *published_by(const struct watchdog *watchdog, int world_rank)
{
    return &status_block_of(watchdog->world, watchdog->context->peers[world_rank].local)->chain;
}

/* Of several waits in one process, the first speaks until it ends. */
void wait_publish(struct watchdog *watchdog, struct peer_wait *wait)
{
    const struct context *context = watchdog->context;
    struct published_chain *published = published_by(watchdog, context->rank);
    double now = seconds_now();
    if (wait->peer < 0 || (watchdog->publisher != wait && now < published->at + published_for / 2))
        return;
    uint64_t seen =
        wait->peers_chain.label > watchdog->label ? wait->peers_chain.label : watchdog->label;
    /* A label that was made up before the peer's was known may be too low to go round. */
    if (watchdog->publisher != wait || !wait->own_label ||
        (wait->peers_chain.label && !wait->labelled_after_peer)) {
        wait->own_label = ((seen >> 32) + 1) << 32 | (uint32_t)context->rank;
        wait->labelled_after_peer = wait->peers_chain.label != 0;
    }
    union chain_words chain = {wait_chain(wait)};
    watchdog->publisher = wait;
    watchdog->label = chain.chain.label;
    for (size_t i = 0; i < COUNT_OF(chain.words); i++)
        published->words[i] = chain.words[i];
    published->at = now;
}

/* The words may be of two successive chains, which the next look puts right. */
struct chain local_chain(const struct watchdog *watchdog, int world_rank)
{
    const struct published_chain *published = published_by(watchdog, world_rank);
    union chain_words chain = {{0}};
    for (size_t i = 0; i < COUNT_OF(chain.words) && seconds_now() < published->at + published_for;
         i++)
        chain.words[i] = published->words[i];
    return chain.chain;
}

/* One that keeps getting somewhere, however slowly, never warns. */
bool wait_is_told_by_another(const struct peer_wait *wait)
{
    struct chain chain = wait_chain(wait);
    return wait->peers_chain.label && !chain.circular && chain.warn_after > 0 &&
           chain.warn_after <= (float)wait->warn_after &&
           chain.waited + longest_query_gap >= wait->waited / 2;
}
