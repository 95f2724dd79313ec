#include "expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

void expect_status_at(strata_status got, strata_status wanted, const char *words, const char *file,
                      int line)
{
    const char *message = got == STRATA_OK ? "" : strata_last_error();
    if (got == wanted && strstr(message, words))
        return;
    print_error("expected %s '%s'\n     got %s '%s'\n", strata_status_name(wanted), words,
                strata_status_name(got), message);
    _fail(file, line);
}

int clear_variables(void **state)
{
    (void)state;
    for (char **variable = environ; *variable;) {
        if (strncasecmp(*variable, "STRATA_", 7) != 0 && strncmp(*variable, "HWLOC_", 6) != 0) {
            variable++;
            continue;
        }
        char *name = strndup(*variable, strcspn(*variable, "="));
        if (!name || unsetenv(name) != 0)
            abort();
        free(name);
        variable = environ;
    }
    return 0;
}

const char *file_holding(const void *data, size_t bytes)
{
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0)
        descriptor = memfd_create("test", MFD_CLOEXEC);
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data, bytes, 0) != (ssize_t)bytes)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    return path;
}
