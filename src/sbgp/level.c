#include "sbgp/level.h"

#include "base/settings.h"
#include "base/status.h"
#include "base/util.h"

/* Sorted by level. */
static const struct word names[] = {
    {"socket", SBGP_SOCKET}, {"package", SBGP_SOCKET}, {"pack", SBGP_SOCKET},
    {"die", SBGP_DIE},       {"group", SBGP_GROUP},    {"memcache", SBGP_MEMCACHE},
    {"numa", SBGP_NUMA},     {"numanode", SBGP_NUMA},  {"l5", SBGP_L5},
    {"l5cache", SBGP_L5},    {"l4", SBGP_L4},          {"l4cache", SBGP_L4},
    {"l3", SBGP_L3},         {"l3cache", SBGP_L3},     {"l3i", SBGP_L3I},
    {"l3icache", SBGP_L3I},  {"l2", SBGP_L2},          {"l2cache", SBGP_L2},
    {"l2i", SBGP_L2I},       {"l2icache", SBGP_L2I},   {"l1", SBGP_L1},
    {"l1cache", SBGP_L1},    {"l1d", SBGP_L1},         {"l1dcache", SBGP_L1},
    {"l1i", SBGP_L1I},       {"l1icache", SBGP_L1I},   {"core", SBGP_CORE},
    {"pu", SBGP_PU},         {"hwthread", SBGP_PU},    {"node", SBGP_NODE},
    {"machine", SBGP_NODE},  {"switch", SBGP_SWITCH},  {"rack", SBGP_RACK},
    {"flat", SBGP_FLAT},
};

const char *sbgp_level_name(enum sbgp_level level)
{
    return text_name_of(names, COUNT_OF(names), (int)level);
}

strata_status sbgp_level_parse(const char *text, enum sbgp_level last, enum sbgp_level *level)
{
    size_t count = COUNT_OF(names);
    while (names[count - 1].value > (int)last)
        count--;
    int value;
    TRY(text_choose(text, "level", names, count, &value));
    *level = (enum sbgp_level)value;
    return STRATA_OK;
}

strata_status sbgp_levels_parse(const char *text, unsigned *set)
{
    char list[SETTING_TEXT_BYTES];
    TRY(setting_parse("LEVELS", text, list));
    *set = 0;
    char *cursor = list;
    for (const char *name; (name = text_next(&cursor, ","));) {
        enum sbgp_level level;
        TRY(sbgp_level_parse(name, SBGP_FLAT, &level));
        *set |= 1U << level;
    }
    if (*set == 0)
        return FAIL(STRATA_ERR_SETTING, "no level is named; write 'flat' for none");
    if (*set > 1U << SBGP_FLAT)
        return FAIL(STRATA_ERR_SETTING, "'flat' cannot be combined with other levels");
    return STRATA_OK;
}

strata_status sbgp_check_levels(const char *levels)
{
    unsigned set;
    return sbgp_levels_parse(levels, &set);
}
