/* Rules that choose an algorithm: a tuning file's, and after them the built-in ones. */
#ifndef ML_PLAN_RULES_H
#define ML_PLAN_RULES_H

#include "base/settings.h"

/* Both ends count, and a `most` of 0 means no limit. */
struct rule_range {
    size_t least, most;
};

struct rule {
    const char *name;
    int line; /* in the tuning file; 0 for a built-in rule */

    enum family family;
    struct rule_range bytes; /* of the vector, or of the largest block */
    struct rule_range nodes;
    struct rule_range ranks_per_node; /* of the largest node */
    bool tcp_only;                    /* only in built-in rules */

    /* What is left at zero or NULL comes from the next rule that matches. */
    struct algorithm_choice choice;
    size_t fragment;
    const char *levels;
};

struct rule_set {
    struct rule *rules; /* the first that matches wins */
    size_t count;
};

enum { RULES_FILE_BYTES = 1 << 20, RULES_MOST = 4096 };

/* An empty path gives an empty set. */
strata_status rules_load(const char *path, struct rule_set *set);
/* The same for a file's text; `path` is only for messages. */
strata_status rules_parse(const char *path, const char *text, struct rule_set *set);
void rules_free(struct rule_set *set);

/* A tuning file is its heading and then its rules. The caller checks the stream for errors. */
void rules_write_heading(FILE *stream);
void rule_write(FILE *stream, const struct rule *rule);

/* The rules' meaning, a line each, for ranks to compare. A string to free; NULL if out of memory.
 */
char *rules_shared_text(const struct rule_set *set);

#endif
