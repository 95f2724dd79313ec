/* Numbers that tell jobs and teams apart. */
#ifndef BASE_RANDOM_H
#define BASE_RANDOM_H

#include <stdint.h>

/* Differs between calls and between jobs. */
uint64_t random_word(void);

#endif
