/* Every setting, parsed by one table from the site file, STRATA_ variables and "NAME=value" lists.
 */
#ifndef BASE_SETTINGS_H
#define BASE_SETTINGS_H

#include "base/algorithm.h"
#include "base/text.h"

enum { SETTING_TEXT_BYTES = 128, SETTING_PATH_BYTES = 4096, SETTING_ROWS_MOST = 128 };

/* What each team can have its own value of. It holds no pointer, so assignment copies it. */
struct team_settings {
    int banks;            /* BANKS, 1 to 64 */
    int buffers_per_bank; /* BUFFERS_PER_BANK, 1 to 64 */
    size_t buffer_size;   /* BUFFER_SIZE, a multiple of 64 from 256 */
    int depth;            /* DEPTH: fragments in flight, 1 to 64 */
    size_t fragment;      /* FRAGMENT: 0 leaves it to the rules */
    int group_limit;      /* GROUP_LIMIT: most members of a shared-memory subgroup, 2 to 64 */
    bool reproducible;    /* REPRODUCIBLE */
    bool strict;          /* STRICT: ranks compare every call before any data moves */
    double warn_after;    /* WARN_AFTER, in seconds; 0 is never */
    double timeout;       /* TIMEOUT, in seconds; 0 is never */
    char levels[SETTING_TEXT_BYTES];          /* LEVELS */
    struct algorithm_choice forced[FAMILIES]; /* BARRIER_ALGORITHM and so on */
    uint8_t sources[SETTING_ROWS_MOST / 4];   /* two bits for each row of the table */
};

enum wait_policy { WAIT_AUTO, WAIT_SPIN, WAIT_YIELD };

enum single_copy_policy { SINGLE_COPY_AUTO, SINGLE_COPY_ON, SINGLE_COPY_OFF };

enum stats_form { STATS_OFF, STATS_LINES, STATS_TABLE, STATS_JSON };

/* Both ends are included. Both are 0 where the system may choose any port. */
struct port_range {
    int first, last;
};

struct settings {
    struct team_settings team;
    char site_file[SETTING_PATH_BYTES]; /* SITE_FILE: the one that was read, or "" */
    char layout[SETTING_PATH_BYTES];    /* LAYOUT */
    char placement[SETTING_PATH_BYTES]; /* PLACEMENT */
    char tuning[SETTING_PATH_BYTES];    /* TUNING */
    char provider[SETTING_TEXT_BYTES];  /* PROVIDER */
    char interface[SETTING_TEXT_BYTES]; /* INTERFACE */
    struct port_range ports;            /* PORTS */
    double connect_timeout;             /* CONNECT_TIMEOUT, in seconds */
    size_t bounce_limit;                /* BOUNCE_LIMIT */
    bool progress_thread;               /* PROGRESS_THREAD */
    int wait;                           /* WAIT: an enum wait_policy */
    int single_copy;                    /* SINGLE_COPY: an enum single_copy_policy */
    int log_level;                      /* LOG */
    int stats; /* STATS: an enum single_copy_policy { SINGLE_COPY_AUTO, SINGLE_COPY_ON,
SINGLE_COPY_OFF };

enum stats_form, and so true if any are on */
    char stats_file[SETTING_PATH_BYTES]; /* STATS_FILE, which the MPI hosts read */
    uint64_t unserved; /* SERVE, likewise: a bit for each collective that is left to the host */
    bool verify;       /* VERIFY, likewise */
    bool ignore_gpu;   /* IGNORE_GPU, likewise */
    int team_after;    /* TEAM_AFTER, likewise */
};

enum setting_kind {
    SETTING_COUNT,     /* int */
    SETTING_SIZE,      /* size_t; "auto" is 0, where that is the default */
    SETTING_DURATION,  /* double, in seconds; "never" is 0 */
    SETTING_SWITCH,    /* bool */
    SETTING_CHOICE,    /* int */
    SETTING_ALGORITHM, /* struct algorithm_choice */
    SETTING_PORTS,     /* struct port_range */
    SETTING_SERVED,    /* uint64_t: the collectives that are not */
    SETTING_LIST,      /* char[], kept in lower case with commas between the words */
    SETTING_FORMULA,   /* char[], kept in lower case without blanks */
    SETTING_TEXT,      /* char[] */
    SETTING_PATH,      /* char[]; in the site file, relative to that file */
};

/* One row of the table. */
struct setting {
    const char *name; /* without STRATA_ */
    const char *default_value;
    const char *help;
    size_t offset, bytes; /* in struct settings */
    size_t least, most, multiple;
    const struct word *words;
    size_t word_count;
    enum setting_kind kind;
    enum family family;
    bool shared;     /* all ranks must have the same value */
    int shared_from; /* of a choice: the values below this one need not be the same */
};

/* NULL past the last row. */
const struct setting *setting_at(size_t index);

bool setting_is_per_team(const struct setting *setting);

/* Writes what a setting takes, such as "1 to 64". */
void setting_describe_values(const struct setting *setting, char *text, size_t capacity);

/* "default", "site file", "environment" or "option". */
const char *setting_source(const struct setting *setting, const struct team_settings *team);

/* Reads a value for the named setting into its own variable, which is of that setting's kind. */
strata_status setting_parse(const char *name, const char *text, void *value);

/* Logs a warning for each STRATA_ variable that is no setting. One rank should call it. */
void settings_warn_unknown(void);

/* The defaults, then the site file, then the environment, then `overrides` (which may be NULL). */
strata_status settings_load(struct settings *settings, const char *const *overrides);

/* Refuses a setting that a team cannot have. */
strata_status settings_override_team(struct team_settings *team, const char *const *overrides);

/* Writes one setting's value, taking it from `team`, unless NULL, if a team can have it. */
strata_status settings_format(const struct settings *settings, const struct team_settings *team,
                              const char *name, char *value, size_t capacity);

/* The settings that ranks must agree on, as lines of "NAME=value", and so with no paths: files
 * are compared by content. Returns a string to free, or NULL when out of memory. */
char *settings_shared_text(const struct settings *settings, const struct team_settings *team);

#endif
