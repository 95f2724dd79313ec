/* Failing with an explanation that strata_last_error() hands to the user. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include <errno.h>
#include <strata.h>

enum { STATUS_MESSAGE_BYTES = 512 };

/* Sets this thread's last error. The arguments may include strata_last_error() itself. */
__attribute__((format(printf, 1, 2), cold)) void status_explain(const char *format, ...);

/* A macro, so that static analysis sees which status comes back. */
#define FAIL(status, ...) (status_explain(__VA_ARGS__), (status))

#define FAIL_NO_MEMORY(what) FAIL(STRATA_ERR_RESOURCE, "out of memory for %s", (what))

/* Whether an errno says that memory or descriptors ran out, which no setting or file is to blame
 * for. */
static inline bool is_shortage(int error)
{
    return error == ENOMEM || error == EMFILE || error == ENFILE;
}

/* For a file or description that a setting names, and that could not be read. It reads errno. */
#define FAIL_UNREADABLE(...)                                                                       \
    (is_shortage(errno) ? FAIL(STRATA_ERR_RESOURCE, __VA_ARGS__)                                   \
                        : FAIL(STRATA_ERR_SETTING, __VA_ARGS__))

/* Returns from the caller if `expression` fails. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        strata_status tried = (expression);                                                        \
        if (tried != STRATA_OK)                                                                    \
            return tried;                                                                          \
    } while (0)

#endif
