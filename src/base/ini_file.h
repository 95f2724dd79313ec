/* A versioned INI file, read whole through inih: what the placement, tuning and site files share.
 */
#ifndef BASE_INI_FILE_H
#define BASE_INI_FILE_H

#include "base/status.h"

enum { INI_FILE_VERSION = 1 };

/* A "key = value" line or, where `key` is NULL, a section's heading with its name in `value`.
 * The reader may cut both strings up. */
struct ini_entry {
    char *key, *value;
    int line;
};

struct ini_file {
    const char *path; /* for messages */
    const char *kind; /* such as "tuning": the section that holds the version */
    size_t byte_limit;
    bool flat; /* that section holds the other keys too, and the version may be left out */
    struct ini_entry *entries; /* without the header; unless flat, the first is a heading */
    size_t count;
};

/* Fills in the entries from `text` or, if that is NULL, from the path, and checks the version.
 * ini_file_close is due even after a failure. */
strata_status ini_file_read(struct ini_file *file, const char *text);
void ini_file_close(struct ini_file *file);

/* Puts the path and a line number before the last error. */
void ini_file_blame(const char *path, int line);

#define TRY_AT(path, line, expression)                                                             \
    do {                                                                                           \
        strata_status tried_here = (expression);                                                   \
        if (tried_here != STRATA_OK)                                                               \
            return ini_file_blame((path), (line)), tried_here;                                     \
    } while (0)

#define FAIL_AT(path, line, ...)                                                                   \
    (status_explain(__VA_ARGS__), ini_file_blame((path), (line)), STRATA_ERR_SETTING)

#endif
