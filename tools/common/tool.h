/* What the tools have in common as programs. Unlike the library, they exit. */
#ifndef COMMON_TOOL_H
#define COMMON_TOOL_H

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strata.h>

enum { EXIT_USAGE = 2 };

/* Prints "PROGRAM: MESSAGE" on standard error, and exits. */
__attribute__((format(printf, 2, 3), noreturn)) void die(int status, const char *format, ...);

/* Each dies with the last error unless `status` is STRATA_OK: with EXIT_USAGE if the user's request
 * was at fault. Neither finalizes, which after a failure of one rank could wait for ever. */
void check(strata_status status);
void check_option(const char *name, strata_status status);

/* The end of every tool's options, and of their help. */
// clang-format off
#define TOOL_OPTIONS {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'V'}, {0}
// clang-format on
#define TOOL_HELP                                                                                  \
    "  -h, --help           print this, and exit\n"                                                \
    "  --version            print the version, and exit\n"

/* As getopt_long, but it exits after --help, --version or a bad option. */
int next_option(int argc, char **argv, const char *letters, const struct option *options,
                const char *help);

/* Returns the exit status of a program that has printed all it had to, or dies if any was lost. */
int finish_output(void);

/* As calloc and reallocarray, but they never return NULL. */
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t bytes);
__attribute__((returns_nonnull)) void *resize(void *array, size_t count, size_t bytes);

#endif
