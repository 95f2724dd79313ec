/* Whether a letter can still come, while a team is being made. */
#include "base/log.h"
#include "ml/watch/state.h"

void watch_count_founding(struct world *world, uint64_t subject, int change)
{
    if (world->team)
        notes_of(world->team, world->team->ring.me)->foundings[subject % FOUNDING_COUNTERS] +=
            change;
    world_lock(world);
    if (change < 0 && world->watch->dead_letter.subject == subject)
        world->watch->dead_letter = (struct dead_letter){0};
    world_unlock(world);
}

const struct notice *letters_lost(const strata_team *team)
{
    const struct dead_letter *dead = &team->world->watch->dead_letter;
    return dead->notice.status != STRATA_OK && dead->subject == team->watch->subject ? &dead->notice
                                                                                     : NULL;
}

void watch_team_founded(strata_team *team)
{
    if (letters_lost(team))
        team_learn(team, letters_lost(team), false);
}

/* Only those who wait for a real straggler speak. */
static void warn_of_letter(const struct correspondence *mail, struct watch_wait *wait)
{
    const struct world *world = mail->world;
    double after = mail->settings->warn_after;
    bool local = world_is_local(world, wait->peer);
    if (after <= 0 || wait->waited < after || wait->waited < 2 * wait->warned_at ||
        (!local && wait->waited < 2 * FIRST_QUESTION))
        return;
    wait->warned_at = wait->waited;
    double heard = seconds_now() - world->watch->seen_founding[wait->peer];
    if (local ? !mate_is_founding(world, wait->peer, mail->subject)
              : heard > 3 * LONGEST_QUESTION_GAP)
        log_message(STRATA_LOG_WARNING, "making a team has waited %.1f s for world rank %d on %s",
                    wait->waited, wait->peer, world_host_name(world, wait->peer));
}

/* Members that did get the new team may next wait for us on the parent, so they must be told. */
static void fail_parent(strata_team *parent, int dead)
{
    char who[PHRASE_BYTES];
    struct notice *verdict = &parent->watch->verdict;
    if (parent->failure != STRATA_OK)
        return;
    notice_write(verdict, STRATA_ERR_PEER_DIED, parent->calls,
                 "%s has died while a team was being made", phrase_rank(parent, dead, who));
    verdict->dead_rank = dead;
    parent->watch->verdict_known_to_all = false;
    team_fail(parent, notice_raise(verdict));
}

/* A transfer can fail at one end alone, and the other would wait for ever. */
static strata_status check_letter(const struct correspondence *mail, struct watch_wait *wait)
{
    struct world *world = mail->world;
    struct dead_letter *dead = &world->watch->dead_letter;
    if (dead->notice.status != STRATA_OK && dead->subject == mail->subject &&
        dead->peer == wait->peer)
        return notice_raise(&dead->notice);
    strata_status status = wait_check_transfer(world, wait);
    if (status == STRATA_OK)
        return STRATA_OK;
    struct message news = {.kind = TELL_DEAD_LETTER, .subject = mail->subject};
    notice_write(&news.notice, status, 0, "world rank %d on %s: %s", world->host.rank,
                 world_host_name(world, world->host.rank), strata_last_error());
    talk_send(world, wait->peer, &news, 0);
    *dead = (struct dead_letter){mail->subject, wait->peer, news.notice};
    return status;
}

strata_status watch_mail_stalled(const struct correspondence *mail, struct watch_wait *wait)
{
    struct world *world = mail->world;
    const char *host = world_host_name(world, wait->peer);
    talk_serve(world);
    if (!world_is_local(world, wait->peer) && wait_question_is_due(wait)) {
        if (world->team)
            talk_ask(world->team, wait->peer, mail->subject, wait->questions);
        if (mail->parent && mail->parent != world->team)
            talk_ask(mail->parent, team_rank_of(mail->parent, wait->peer),
                     mail->parent->watch->subject, wait->questions);
    }
    bool gone = wait_peer_is_gone(world, wait);
    if (mail->parent && (gone || wait->waited > GONE_GRACE) && team_is_known_to_fail(mail->parent))
        return notice_raise(&mail->parent->watch->known);
    if (gone && mail->parent)
        fail_parent(mail->parent, team_rank_of(mail->parent, wait->peer));
    if (gone)
        return FAIL(STRATA_ERR_PEER_DIED,
                    "world rank %d on %s has died, so the team cannot be made", wait->peer, host);
    TRY(check_letter(mail, wait));
    if (mail->settings->timeout > 0 && wait->waited > mail->settings->timeout)
        return FAIL(STRATA_ERR_TIMEOUT,
                    "making a team timed out after %.1f s, waiting for world rank %d on %s",
                    wait->waited, wait->peer, host);
    warn_of_letter(mail, wait);
    return STRATA_OK;
}
