/* Fails one chosen call of the library that was compiled with fallible.h. */
#ifndef SABOTAGE_SABOTAGE_H
#define SABOTAGE_SABOTAGE_H

#include <stdbool.h>

enum { SABOTAGE_SITES = 400 };

/* A place in the library that calls a function. */
struct site {
    const char *function, *file;
    int line, calls;
};

struct census {
    int count;
    struct site sites[SABOTAGE_SITES];
};

/* Counts this thread's calls until sabotage_end. */
void sabotage_count(struct census *census);

/* Fails this thread's `nth` call from the site. A site with no file is any call of its function. */
void sabotage_aim(struct site site, int nth);

/* Says whether a call was failed. */
bool sabotage_end(void);

/* Those that libfabric has given to the library, and that it has not freed. */
int sabotage_fi_infos(void);

/* ---- For fallible.h ---- */

/* Says whether this call is to fail, and if so sets errno. */
bool sabotage_strikes(const char *function, const char *file, int line, int error);

/* Puts a fallible function in the place of one that dlsym has found. */
void *sabotage_stand_in(const char *name, void *found);

#endif
