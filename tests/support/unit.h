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

#endif
