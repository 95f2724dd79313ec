/* cmocka, with the headers that it needs first. */
#ifndef SUPPORT_UNIT_H
#define SUPPORT_UNIT_H

#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

/* Begins a test, for which cmocka_unit_test(name) then makes the entry. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Runs the tests that match `filter`, such as "empty*", or all if it is NULL, and returns the
 * program's exit status. A filter that matches nothing is a mistake, which cmocka would pass. */
static inline int unit_run(const struct CMUnitTest *tests, size_t count, const char *filter)
{
    size_t matches = 0;
    for (size_t i = 0; i < count; i++)
        matches += !filter || fnmatch(filter, tests[i].name, FNM_NOESCAPE) == 0;
    /* Only fnmatch knows brackets. */
    if (filter && (matches == 0 || strchr(filter, '['))) {
        fprintf(stderr, "no test matches '%s'\n", filter);
        return 1;
    }
    if (filter)
        cmocka_set_test_filter(filter);
    return _cmocka_run_group_tests("tests", tests, count, NULL, NULL) != 0;
}

#define UNIT_RUN(tests, filter) unit_run(tests, sizeof(tests) / sizeof *(tests), filter)

/* Ends a file of tests. An argument to the program is a filter. */
#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return UNIT_RUN(tests, argc > 1 ? argv[1] : NULL);                                         \
    }

#endif
