#ifndef TESTS_SBGP_FUZZ_H
#define TESTS_SBGP_FUZZ_H

#include <stddef.h>
#include <stdint.h>

/* Returns 0, or aborts. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* How many times a parser has accepted its input. */
extern size_t fuzz_accepted;

#endif
