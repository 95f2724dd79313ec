/* Copying large data into this rank's slot, and out of its peers'.
 *
 * Ordinary stores are best when the readers share a cache with the writer. Between chiplets or
 * sockets, taking each line back from a reader's cache can take several times as long as streaming
 * it through memory. Which holds depends on the CPU and, in a virtual machine, changes by the
 * second, so the writer now and then times both. Readers need not know. */
#ifndef BCOL_BASESMUMA_EXPORT_H
#define BCOL_BASESMUMA_EXPORT_H

#include <stdbool.h>
#include <stddef.h>

enum { SM_EXPORT_BYTES = 2048 };

/* For at least SM_EXPORT_BYTES. A `cold` source is too large to be in any cache. */
void sm_export(char *slot, const char *from, size_t bytes, bool cold);

/* Whether exports go through memory at present. What is reduced into a slot should go likewise. */
bool sm_export_streams(void);

/* Whether the next export will go through the cache, untimed. Data may then as well be written to
 * the slot where it is made; sm_export_skip counts that as an export. */
bool sm_export_is_plain(void);
void sm_export_skip(void);

/* Copies out of a peer's slot. A `cold` target is too large for any cache. */
void sm_import(char *to, const char *slot, size_t bytes, bool cold);

#endif
