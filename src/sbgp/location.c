#include "sbgp/location.h"

#include "base/status.h"
#include "base/text.h"

#include <string.h>

enum { LOCATION_TEXT_BYTES = 200 };

bool sbgp_range_take(const char **cursor, struct sbgp_range *range)
{
    *range = (struct sbgp_range){0, SBGP_TO_THE_END, 1};
    if (!text_take_sign(cursor, "all")) {
        range->first = range->last = text_take_digits(cursor);
        if (text_take_sign(cursor, "-") || text_take_sign(cursor, ".."))
            range->last = text_is_digit(**cursor) ? text_take_digits(cursor) : -1;
        if (range->first < 0 || range->last == SBGP_TO_THE_END)
            return false;
        if (range->last < 0)
            range->last = SBGP_TO_THE_END;
    }
    if (text_take_sign(cursor, "/"))
        range->stride = text_take_digits(cursor);
    return range->first <= range->last && range->stride > 0;
}

static strata_status refuse_form(const char *text)
{
    return FAIL(STRATA_ERR_SETTING,
                "'%.60s' is not a location, such as core:3, core:4-7 or package:1.core:0", text);
}

strata_status sbgp_location_parse(const char *text, struct sbgp_location *location)
{
    location->step_count = 0;
    if (text_same(text, "all") || text_same(text, "unbound"))
        return STRATA_OK;
    const char *cursor = text;
    for (bool starts_path = true;;) {
        if (location->step_count == SBGP_LOCATION_STEPS)
            return FAIL(STRATA_ERR_SETTING, "a location may have at most %d parts",
                        SBGP_LOCATION_STEPS);
        struct sbgp_location_step *step = &location->steps[location->step_count++];
        step->starts_path = starts_path;
        char name[LOCATION_TEXT_BYTES];
        size_t length = strcspn(cursor, ":");
        if (length >= sizeof name || !cursor[length])
            return refuse_form(text);
        snprintf(name, sizeof name, "%.*s", (int)length, cursor);
        TRY(sbgp_level_parse(text_trim(name), SBGP_PU, &step->level));
        cursor += length;
        if (!text_take_sign(&cursor, ":") || !sbgp_range_take(&cursor, &step->range))
            return refuse_form(text);
        if (!*cursor)
            return STRATA_OK;
        starts_path = text_take_sign(&cursor, "+");
        if (!starts_path && !text_take_sign(&cursor, "."))
            return refuse_form(text);
    }
}
