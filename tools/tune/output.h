/* The tuning file that strata-tune leaves. */
#ifndef TUNE_OUTPUT_H
#define TUNE_OUTPUT_H

#include "search.h"

/* Finds out, before any time is spent, whether output_write is likely to fail. */
strata_status output_check(const char *path);

/* Replaces the file in one step, or not at all. What was there is kept as PATH.old. */
strata_status output_write(const char *path, const struct search_result *result);

#endif
