/* Assertions for code that runs in a rank. A failure is printed, and ends the process. */
#ifndef SUPPORT_CHECK_H
#define SUPPORT_CHECK_H

#include <strata.h>

#define CHECK_FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : CHECK_FAIL("%s is false", #condition))
#define CHECK_EQUAL(got, want)                                                                     \
    check_equal((long long)(got), (long long)(want), #got, __FILE__, __LINE__)
#define CHECK_STATUS(call, want) check_status(call, want, #call, __FILE__, __LINE__)
#define CHECK_OK(call) check_status(call, STRATA_OK, #call, __FILE__, __LINE__)
#define CHECK_ERROR_SAYS(text) check_error_says(text, __FILE__, __LINE__)

enum { CHECK_ACTIVITY_BYTES = 1024 };

/* Says what this process is doing, for the report of a failure, a crash or a hang. */
__attribute__((format(printf, 1, 2))) void check_doing(const char *format, ...);

/* Names the rank in reports. `activity`, unless NULL, is where check_doing is to write. */
void check_as_rank(int rank, char *activity);

__attribute__((format(printf, 3, 4))) _Noreturn void check_fail(const char *file, int line,
                                                                const char *format, ...);
void check_equal(long long got, long long want, const char *text, const char *file, int line);
void check_status(strata_status got, strata_status want, const char *text, const char *file,
                  int line);
void check_error_says(const char *text, const char *file, int line);

/* Zeroed memory, never NULL. */
__attribute__((returns_nonnull)) void *check_calloc(size_t count, size_t size);

#endif
