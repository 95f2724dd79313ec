#include "ml/exec/place.h"

#include "base/util.h"

/* It stays in the first-level cache. */
enum { BOUNCE_BYTES = 8192 };

void place_copy(struct place to, struct place from, size_t bytes)
{
    if (place_is(to, from))
        return;
    if (!from.datatype) {
        place_write(to, bytes, place_address(from));
    } else if (!to.datatype) {
        place_read(from, bytes, place_address(to));
    } else {
        _Alignas(CACHE_LINE) char bounce[BOUNCE_BYTES];
        for (size_t done = 0; done < bytes; done += sizeof bounce) {
            size_t piece = min_size(sizeof bounce, bytes - done);
            place_read(place_at(from, done), piece, bounce);
            place_write(place_at(to, done), piece, bounce);
        }
    }
}
