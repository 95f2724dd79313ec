/* Messages for the user, through the handler that a host can replace. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <strata.h>

/* Messages above this level are dropped. It starts at STRATA_LOG_WARNING; 0 drops them all. */
void log_set_level(int level);

__attribute__((format(printf, 2, 3), cold)) void log_message(strata_log_level level,
                                                             const char *format, ...);

#endif
