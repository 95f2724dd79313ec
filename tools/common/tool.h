/* What strata-info and strata-sim have in common as programs. Unlike the library, they exit. */
#ifndef COMMON_TOOL_H
#define COMMON_TOOL_H

#include <stdio.h>
#include <stdlib.h>
#include <strata.h>

enum { EXIT_USAGE = 2 };

/* Prints "PROGRAM: MESSAGE" on standard error, and exits. */
__attribute__((format(printf, 2, 3), noreturn)) void die(int status, const char *format, ...);

/* Returns the exit status of a program that has printed all it had to, or dies if any was lost. */
int finish_output(void);

/* As calloc and reallocarray, but they never return NULL. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t bytes);
__attribute__((returns_nonnull)) void *resize(void *array, size_t count, size_t bytes);

#endif
