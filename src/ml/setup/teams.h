/* One member's part in making and freeing a team. Nothing here sends a message or waits. */
#ifndef ML_SETUP_TEAMS_H
#define ML_SETUP_TEAMS_H

#include "ml/team/team.h"

struct team_parameters {
    struct world *world;
    strata_team *parent;     /* NULL for the world team */
    struct member_list list; /* valid, and with the caller in it */
    const strata_team_options *options;
};

/* A team's settings: its parent's, with its options. */
struct chosen_settings {
    struct team_settings settings;
    uint64_t hash; /* of those that the members must agree on */
};

strata_status team_choose_settings(const struct team_parameters *parameters,
                                   struct chosen_settings *chosen);

/* How the members know a team. */
struct team_name {
    uint64_t ring_key;
    uint64_t creation; /* the tag of its set-up messages; 0 if it is derived */
};

/* Gets all that the team needs. Whatever it returns, team_enlist or team_destroy is due. */
strata_status team_open(const struct team_parameters *parameters,
                        const struct chosen_settings *chosen, struct team_name name,
                        strata_team **team);

/* Gives the team its id. It cannot fail. */
void team_enlist(strata_team *team, uint64_t id);

/* Nothing may be queued. NULL is ignored. */
void team_destroy(strata_team *team);

/* Makes a team whose id follows from its members and the tag. */
strata_status team_derive(const struct team_parameters *parameters, uint64_t tag,
                          strata_team **team);

void team_add_balance(const strata_team *team, struct count_balance *balance);

strata_status teams_open_world(struct world *world);

/* Destroys all of a world's teams and groups. */
void teams_close(struct world *world);

#endif
