/* Memory that holds some packed bytes as a random datatype lays them out. It finds each byte by
 * arithmetic of its own. All but the first function ignore NULL. */
#ifndef SUPPORT_STRIDED_H
#define SUPPORT_STRIDED_H

#include "dice.h"

#include <strata.h>

struct strided *strided_open(struct dice *dice, size_t packed_bytes);
void strided_close(struct strided *strided);

void *strided_base(const struct strided *strided);
strata_datatype *strided_datatype(const struct strided *strided);

void strided_fill(struct strided *strided, const unsigned char *packed);

/* Fails as CHECK does if a gap has been written. */
void strided_read(const struct strided *strided, unsigned char *packed);

#endif
