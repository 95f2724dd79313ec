/* Figures, choices and steps, for people to read. */
#ifndef COMMON_FORMAT_H
#define COMMON_FORMAT_H

#include "ml/plan/selection.h"

/* Returned by value, so that several can stand in one printf. */
struct phrase {
    char text[512];
};

__attribute__((format(printf, 1, 2))) struct phrase phrase_of(const char *format, ...);

/* What does not fit is cut, and marked with dots. */
__attribute__((format(printf, 2, 3))) void phrase_add(struct phrase *phrase, const char *format,
                                                      ...);

struct phrase number_text(uint64_t number); /* 1,048,576 */
struct phrase bytes_text(uint64_t bytes);   /* 1.5 MiB */
struct phrase time_text(double seconds);    /* 12.3 us */

/* "1 rank", or "1,024 ranks". */
struct phrase count_text(uint64_t count, const char *noun);

/* As a setting would force it, such as "knomial:4". */
struct phrase algorithm_text(const struct selection *selection);

/* What chose the algorithm. `tuning` is the tuning file's path. */
struct phrase rule_text(const struct selection *selection, const char *tuning);

const char *step_name(enum step_kind kind);

/* What follows the step's name. `operands` are its own. */
struct phrase step_text(const struct step *step, const struct span *operands);

#endif
