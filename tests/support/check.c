#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only the thread that called check_as_rank writes where another process can read. */
static _Thread_local char own_activity[CHECK_ACTIVITY_BYTES];
static _Thread_local char *shared_activity;
static int my_rank = -1;

void check_as_rank(int rank, char *activity)
{
    my_rank = rank;
    shared_activity = activity;
}

static char *doing(void) { return shared_activity ? shared_activity : own_activity; }

void check_doing(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(doing(), CHECK_ACTIVITY_BYTES, format, arguments);
    va_end(arguments);
}

void check_fail(const char *file, int line, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "%s:%d: rank %d: %s%s%s\n", file, line, my_rank, message,
            *doing() ? "\n    in " : "", doing());
    _exit(1);
}

void check_equal(long long got, long long want, const char *text, const char *file, int line)
{
    if (got != want)
        check_fail(file, line, "%s is %lld, not %lld", text, got, want);
}

void check_status(strata_status got, strata_status want, const char *text, const char *file,
                  int line)
{
    if (got != want)
        check_fail(file, line, "%s gave \"%s\", not \"%s\": %s", text, strata_status_name(got),
                   strata_status_name(want), got == STRATA_OK ? "" : strata_last_error());
}

void check_error_says(const char *text, const char *file, int line)
{
    if (!strstr(strata_last_error(), text))
        check_fail(file, line, "the error does not say \"%s\": %s", text, strata_last_error());
}

void *check_calloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        CHECK_FAIL("no memory for %zu x %zu bytes", count, size);
    return memory;
}
