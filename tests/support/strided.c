#include "strided.h"

#include "check.h"

#include <stdlib.h>
#include <string.h>

enum { GAP = 0x5a };

struct strided {
    strata_datatype_run run;
    size_t extent, packed_bytes, bytes;
    strata_datatype *datatype;
    unsigned char memory[];
};

struct strided *strided_open(struct dice *dice, size_t packed_bytes)
{
    static const size_t item_bytes[] = {1, 3, 4, 8, 8, 24, 100, 5000};
    strata_datatype_run run = {.count = 1 + dice_below(dice, 5),
                               .bytes = DICE_PICK(dice, item_bytes)};
    size_t stride = run.bytes + dice_below(dice, 9);
    size_t extent = run.count * stride + dice_below(dice, 9);
    bool backwards = dice_one_in(dice, 4);
    run.stride = backwards ? -(ptrdiff_t)stride : (ptrdiff_t)stride;
    run.offset = backwards ? (ptrdiff_t)((run.count - 1) * stride) : 0;
    size_t bytes = (packed_bytes / (run.count * run.bytes) + 1) * extent;
    struct strided *strided = check_calloc(1, sizeof *strided + bytes);
    *strided = (struct strided){run, extent, packed_bytes, bytes, NULL};
    CHECK_OK(strata_datatype_create(&run, 1, (ptrdiff_t)extent, &strided->datatype));
    return strided;
}

void strided_close(struct strided *strided)
{
    if (strided)
        strata_datatype_free(strided->datatype);
    free(strided);
}

void *strided_base(const struct strided *strided)
{
    return strided ? (void *)strided->memory : NULL;
}

strata_datatype *strided_datatype(const struct strided *strided)
{
    return strided ? strided->datatype : NULL;
}

static size_t offset_of_item(const struct strided *strided, size_t item)
{
    const strata_datatype_run *run = &strided->run;
    return item / run->count * strided->extent +
           (size_t)(run->offset + (ptrdiff_t)(item % run->count) * run->stride);
}

static void spread(const struct strided *strided, const unsigned char *packed, unsigned char *to)
{
    size_t step = strided->run.bytes;
    memset(to, GAP, strided->bytes);
    for (size_t at = 0; at < strided->packed_bytes; at += step)
        memcpy(to + offset_of_item(strided, at / step), packed + at,
               min_size(step, strided->packed_bytes - at));
}

void strided_fill(struct strided *strided, const unsigned char *packed)
{
    if (strided)
        spread(strided, packed, strided->memory);
}

void strided_read(const struct strided *strided, unsigned char *packed)
{
    if (!strided)
        return;
    size_t step = strided->run.bytes;
    for (size_t at = 0; at < strided->packed_bytes; at += step)
        memcpy(packed + at, strided->memory + offset_of_item(strided, at / step),
               min_size(step, strided->packed_bytes - at));
    unsigned char *clean = check_calloc(strided->bytes, 1);
    spread(strided, packed, clean);
    if (memcmp(clean, strided->memory, strided->bytes) != 0)
        CHECK_FAIL("a gap of a datatype has been written");
    free(clean);
}
