/* What every wait for one peer checks, be it in a call or for a letter. */
#include "ml/watch/state.h"

/* In seconds, for a broken connection to be explained by a death: hosts refuse about once a second.
 */
static const double broken_grace = 4;

bool wait_question_is_due(struct watch_wait *wait)
{
    if (wait->waited < FIRST_QUESTION || wait->waited < wait->ask_at)
        return false;
    double gap = wait->waited < LONGEST_QUESTION_GAP ? wait->waited : LONGEST_QUESTION_GAP;
    wait->ask_at = wait->waited + gap;
    wait->questions++;
    return true;
}

bool wait_peer_is_gone(const struct world *world, const struct watch_wait *wait)
{
    if (world_is_local(world, wait->peer))
        return mate_is_dead(world, wait->peer);
    /* Until start-up is over, a refusal may be a firewall's. */
    double since = world->team ? world->watch->line.gone_since[wait->peer] : 0;
    return since > 0 && wait->waited > GONE_GRACE && seconds_now() > since + GONE_GRACE;
}

strata_status wait_check_transfer(const struct world *world, struct watch_wait *wait)
{
    if (!wait->transfer || ofi_state(wait->transfer) != OFI_FAILED)
        return STRATA_OK;
    if (wait->broken_at == 0)
        wait->broken_at = wait->waited;
    double grace = ofi_failed_by_closing(wait->transfer) ? 0 : broken_grace;
    if (wait->waited < wait->broken_at + grace ||
        (world->team && world->watch->line.gone_since[wait->peer] > 0))
        return STRATA_OK;
    return FAIL(STRATA_ERR_NETWORK,
                "a transfer with world rank %d on %s through interface %s failed: %s", wait->peer,
                world_host_name(world, wait->peer), ofi_describe(world->endpoint)->interface,
                ofi_failure(wait->transfer));
}
