/* What the tests of settings, files and subgroups share. */
#ifndef TESTS_BASE_EXPECT_H
#define TESTS_BASE_EXPECT_H

#include "base/util.h"
#include "support/unit.h"

#include <strata.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

#define assert_ok(call) expect_status_at(call, STRATA_OK, "", __FILE__, __LINE__)
#define assert_fails(call, status, words) expect_status_at(call, status, words, __FILE__, __LINE__)
#define assert_refused(call, words) assert_fails(call, STRATA_ERR_SETTING, words)

void expect_status_at(strata_status got, strata_status wanted, const char *words, const char *file,
                      int line);

/* A cmocka set-up that removes every STRATA_ and HWLOC_ variable. */
int clear_variables(void **state);
#define CLEAN_TEST(name) cmocka_unit_test_setup(name, clear_variables)

/* The path of a file in memory that holds these bytes until the next call. */
const char *file_holding(const void *data, size_t bytes);

static inline int random_below(uint64_t *seed, int limit)
{
    *seed = hash_word(*seed, 1);
    return (int)((*seed >> 16) % (uint64_t)limit);
}

#endif
