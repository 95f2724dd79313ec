/* A place in a caller's buffer, which may have a datatype. Either way its data is a run of packed
 * bytes, and nothing above this file need know which. */
#ifndef ML_EXEC_PLACE_H
#define ML_EXEC_PLACE_H

#include "op/datatype.h"

#include <string.h>

struct place {
    uintptr_t at; /* an address; or with a datatype, a packed byte of the buffer at `base` */
    strata_datatype *datatype;
    void *base;
};

static inline struct place place_of(const void *buffer, strata_datatype *datatype)
{
    return (struct place){datatype ? 0 : (uintptr_t)buffer, datatype, (void *)buffer};
}

static inline struct place place_at(struct place place, size_t offset)
{
    place.at += offset;
    return place;
}

/* Only without a datatype. */
static inline char *place_address(struct place place) { return (char *)place.at; }

static inline bool place_is(struct place a, struct place b)
{
    return a.at == b.at && a.datatype == b.datatype && (!a.datatype || a.base == b.base);
}

static inline void place_read(struct place place, size_t bytes, void *to)
{
    if (place.datatype)
        strata_datatype_pack(place.datatype, place.base, place.at, bytes, to);
    else
        memcpy(to, place_address(place), bytes);
}

static inline void place_write(struct place place, size_t bytes, const void *from)
{
    if (place.datatype)
        strata_datatype_unpack(place.datatype, place.base, place.at, bytes, from);
    else
        memcpy(place_address(place), from, bytes);
}

/* As place_read and place_write, into this rank's slot and out of a peer's. `cold` says that the
 * caller's buffer is too large for any cache. */
void place_export(struct place place, size_t bytes, char *slot, bool cold);
void place_import(struct place place, size_t bytes, const char *slot, bool cold);

/* A copy onto itself does nothing. */
void place_copy(struct place to, struct place from, size_t bytes);

#endif
