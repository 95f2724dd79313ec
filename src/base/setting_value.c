#include "base/setting_value.h"

#include "base/status.h"
#include "base/util.h"

#include <string.h>
#include <strings.h>

#define WORD_SEPARATORS ",; \t"

enum { PORT_MOST = 65535 };

_Static_assert(COLLECTIVES <= 64, "SERVE has a bit for each collective");

static bool may_be_auto(const struct setting *setting)
{
    return strcmp(setting->default_value, "auto") == 0;
}

static void append(char *text, size_t capacity, const char *separator, const char *word)
{
    size_t length = strlen(text);
    snprintf(text + length, capacity - length, "%s%s", length ? separator : "", word);
}

void setting_describe_values(const struct setting *setting, char *text, size_t capacity)
{
    char least[TEXT_NUMBER_BYTES];
    char most[TEXT_NUMBER_BYTES];
    text[0] = '\0';
    switch (setting->kind) {
    case SETTING_COUNT:
    case SETTING_SIZE:
        snprintf(text, capacity, "%s%s to %s", may_be_auto(setting) ? "auto, or " : "",
                 text_from_size(setting->least, least), text_from_size(setting->most, most));
        if (setting->multiple)
            append(text, capacity, ", a multiple of ", text_from_size(setting->multiple, most));
        break;
    case SETTING_SWITCH:
    case SETTING_CHOICE:
        for (size_t i = 0; i < setting->word_count; i++)
            if (!text_name_of(setting->words, i, setting->words[i].value))
                append(text, capacity, ", ", setting->words[i].name);
        break;
    case SETTING_ALGORITHM:
        for (enum algorithm algorithm = 0; algorithm < ALGORITHMS; algorithm++)
            if (family_offers(setting->family, algorithm))
                append(text, capacity, ", ", algorithm_name(algorithm));
        break;
    case SETTING_DURATION: append(text, capacity, "", "a duration, or never"); break;
    case SETTING_LIST: append(text, capacity, "", "a list"); break;
    case SETTING_PORTS: append(text, capacity, "", "any, or a range such as 50000-50999"); break;
    case SETTING_SERVED: append(text, capacity, "", "all, none, a list, or all but a list"); break;
    case SETTING_PATH: append(text, capacity, "", "a path"); break;
    case SETTING_FORMULA:
    case SETTING_TEXT: append(text, capacity, "", "text"); break;
    }
}

static strata_status parse_number(const struct setting *setting, const char *text, void *value)
{
    size_t number = 0;
    if (!may_be_auto(setting) || !text_same(text, "auto"))
        TRY(setting->kind == SETTING_SIZE ? text_to_size(text, &number)
                                          : text_to_count(text, &number));
    bool in_range = number >= setting->least && number <= setting->most &&
                    (!setting->multiple || number % setting->multiple == 0);
    if (!in_range && !(number == 0 && may_be_auto(setting))) {
        char range[SETTING_TEXT_BYTES];
        setting_describe_values(setting, range, sizeof range);
        return FAIL(STRATA_ERR_SETTING, "'%.60s' is out of range; it takes %s", text, range);
    }
    if (setting->kind == SETTING_SIZE)
        *(size_t *)value = number;
    else
        *(int *)value = (int)number;
    return STRATA_OK;
}

static strata_status parse_text(const struct setting *setting, char *text, char *value)
{
    if (strlen(text) >= setting->bytes)
        return FAIL(STRATA_ERR_SETTING, "the value is longer than %zu bytes", setting->bytes - 1);
    memset(value, 0, setting->bytes);
    if (setting->kind == SETTING_LIST)
        for (const char *word; (word = text_next(&text, WORD_SEPARATORS));)
            append(value, setting->bytes, ",", word);
    else
        append(value, setting->bytes, "", text);
    if (setting->kind == SETTING_LIST || setting->kind == SETTING_FORMULA)
        text_squeeze(value, setting->bytes, value);
    return STRATA_OK;
}

static strata_status parse_ports(const char *text, struct port_range *ports)
{
    *ports = (struct port_range){0};
    if (text_same(text, "any") || strcmp(text, "0") == 0)
        return STRATA_OK;
    const char *rest = text;
    ports->first = ports->last = text_take_digits(&rest);
    if (text_take_sign(&rest, "-") || text_take_sign(&rest, ":") || text_take_sign(&rest, ".."))
        ports->last = text_take_digits(&rest);
    if (*rest || ports->first < 1 || ports->last < ports->first || ports->last > PORT_MOST)
        return FAIL(STRATA_ERR_SETTING,
                    "'%.60s' is not a range of ports from 1 to %d, such as 50000-50999", text,
                    PORT_MOST);
    return STRATA_OK;
}

static const char *format_ports(const struct port_range *ports, char text[VALUE_TEXT_BYTES])
{
    snprintf(text, VALUE_TEXT_BYTES, "%d-%d", ports->first, ports->last);
    return ports->first ? text : "any";
}

/* Takes MPI's names too. Its reduce_scatter is our reduce_scatterv, so a name means both. */
static strata_status parse_collective_bits(const char *name, uint64_t *bits)
{
    strata_collective collective = STRATA_REDUCE_SCATTER;
    if (strncasecmp(name, "MPI_", 4) == 0)
        name += 4;
    if (!text_same(name, "reduce_scatter_block"))
        TRY(collective_parse(name, &collective));
    if (collective == STRATA_REDUCE_SCATTER || collective == STRATA_REDUCE_SCATTERV)
        *bits |= UINT64_C(1) << STRATA_REDUCE_SCATTER | UINT64_C(1) << STRATA_REDUCE_SCATTERV;
    else
        *bits |= UINT64_C(1) << collective;
    return STRATA_OK;
}

/* "all", "none", "a,b", or "all but a,b", which may also be written "^a,b" and "all,-a,-b". */
static strata_status parse_served(char *text, uint64_t *unserved)
{
    static const struct word wholes[] = {
        {"none", 0},  {"all", 1},  {"nothing", 0}, {"everything", 1}, {"off", 0},
        {"on", 1},    {"0", 0},    {"1", 1},       {"no", 0},         {"yes", 1},
        {"false", 0}, {"true", 1}, {"n", 0},       {"y", 1},
    };
    int all;
    if (text_choose(text, "value", wholes, COUNT_OF(wholes), &all) == STRATA_OK) {
        *unserved = all ? 0 : UINT64_MAX;
        return STRATA_OK;
    }
    uint64_t listed = 0;
    bool but = false;
    for (const char *word; (word = text_next(&text, WORD_SEPARATORS));) {
        bool negated = *word == '^' || *word == '-';
        bool negates = text_same(word, "but") || text_same(word, "except") || (negated && !word[1]);
        if ((negated || negates) && listed && !but)
            return FAIL(STRATA_ERR_SETTING, "list what is served, or 'all but' what is not");
        but |= negated || negates;
        if (!negates && (listed || !(text_same(word, "all") || text_same(word, "everything"))))
            TRY(parse_collective_bits(word + negated, &listed));
    }
    if (!listed)
        return FAIL(STRATA_ERR_SETTING, "a collective is missing, as in 'all but alltoall'");
    *unserved = but ? listed : ~listed;
    return STRATA_OK;
}

static const char *format_served(uint64_t unserved, char text[VALUE_TEXT_BYTES])
{
    if (unserved == 0 || unserved == UINT64_MAX)
        return unserved ? "none" : "all";
    const char *separator = " ";
    snprintf(text, VALUE_TEXT_BYTES, "all but");
    for (strata_collective collective = 0; strata_collective_name(collective); collective++) {
        if (unserved >> collective & 1) {
            append(text, VALUE_TEXT_BYTES, separator, strata_collective_name(collective));
            separator = ",";
        }
    }
    return text;
}

strata_status value_parse(const struct setting *setting, const char *written, void *value)
{
    char copy[SETTING_PATH_BYTES + 1];
    if (snprintf(copy, sizeof copy, "%s", written) >= (int)sizeof copy)
        return FAIL(STRATA_ERR_SETTING, "the value is too long");
    char *text = text_unquote(copy);
    if (!*text)
        text = memcpy(copy, setting->default_value, strlen(setting->default_value) + 1);

    int choice;
    switch (setting->kind) {
    case SETTING_COUNT:
    case SETTING_SIZE: return parse_number(setting, text, value);
    case SETTING_DURATION: return text_to_seconds(text, value);
    case SETTING_ALGORITHM: return algorithm_parse(text, setting->family, value);
    case SETTING_PORTS: return parse_ports(text, value);
    case SETTING_SERVED: return parse_served(text, value);
    case SETTING_CHOICE:
        return text_choose(text, "value", setting->words, setting->word_count, value);
    case SETTING_SWITCH:
        TRY(text_choose(text, "value", setting->words, setting->word_count, &choice));
        *(bool *)value = choice;
        return STRATA_OK;
    default: return parse_text(setting, text, value);
    }
}

const char *value_format(const struct setting *setting, const void *value,
                         char buffer[VALUE_TEXT_BYTES])
{
    switch (setting->kind) {
    case SETTING_COUNT:
        snprintf(buffer, VALUE_TEXT_BYTES, "%d", *(const int *)value);
        return buffer;
    case SETTING_SIZE:
        if (*(const size_t *)value == 0 && may_be_auto(setting))
            return "auto";
        return text_from_size(*(const size_t *)value, buffer);
    case SETTING_DURATION: return text_from_seconds(*(const double *)value, buffer);
    case SETTING_ALGORITHM:
        return algorithm_format(*(const struct algorithm_choice *)value, buffer);
    case SETTING_PORTS: return format_ports(value, buffer);
    case SETTING_SERVED: return format_served(*(const uint64_t *)value, buffer);
    case SETTING_CHOICE:
        return text_name_of(setting->words, setting->word_count, *(const int *)value);
    case SETTING_SWITCH:
        return text_name_of(setting->words, setting->word_count, *(const bool *)value);
    default: return value;
    }
}
