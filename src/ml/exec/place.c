#include "ml/exec/place.h"

#include "base/util.h"
#include "bcol/basesmuma/export.h"

/* It stays in the first-level cache. */
enum { BOUNCE_BYTES = 8192 };

void place_export(struct place place, size_t bytes, char *slot, bool cold)
{
    _Alignas(CACHE_LINE) char bounce[2 * BOUNCE_BYTES];
    if (bytes < SM_EXPORT_BYTES) {
        place_read(place, bytes, slot);
    } else if (!place.datatype) {
        sm_export(slot, place_address(place), bytes, cold);
    } else if (sm_export_is_plain()) {
        sm_export_skip();
        place_read(place, bytes, slot);
    } else {
        for (size_t done = 0, piece; done < bytes; done += piece) {
            piece = bytes - done <= sizeof bounce ? bytes - done : BOUNCE_BYTES;
            place_read(place_at(place, done), piece, bounce);
            sm_export(slot + done, bounce, piece, false);
        }
    }
}

void place_import(struct place place, size_t bytes, const char *slot, bool cold)
{
    if (bytes < SM_EXPORT_BYTES || place.datatype)
        place_write(place, bytes, slot);
    else
        sm_import(place_address(place), slot, bytes, cold);
}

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
