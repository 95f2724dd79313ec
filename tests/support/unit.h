/* cmocka, with the headers that it needs first. */
#ifndef SUPPORT_UNIT_H
#define SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Begins a test, for which cmocka_unit_test(name) then makes the entry. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Ends a file of tests. An argument to the program, such as "test_empty*", picks some of them. */
#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        if (argc > 1)                                                                              \
            cmocka_set_test_filter(argv[1]);                                                       \
        return cmocka_run_group_tests(tests, NULL, NULL) != 0;                                     \
    }

#endif
