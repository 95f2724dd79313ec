#include "base/settings.h"

#include "base/log.h"
#include "base/status.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "STRATA_"

enum { PREFIX_LENGTH = sizeof PREFIX - 1, NAME_BYTES = 64 };

_Static_assert(offsetof(struct settings, team) == 0, "an offset serves for both structures");

bool setting_is_per_team(const struct setting *setting)
{
    return setting->offset < sizeof(struct team_settings);
}

static uint64_t bit_of(const struct setting *setting)
{
    return UINT64_C(1) << (setting - setting_at(0));
}

const char *setting_source(const struct setting *setting, const struct team_settings *team)
{
    if (team->from_option & bit_of(setting))
        return "option";
    return team->from_environment & bit_of(setting) ? "environment" : "default";
}

/* ---- Values ------------------------------------------------------------------------------- */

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
        for (const char *word; (word = text_next(&text, ",; \t"));)
            append(value, setting->bytes, ",", word);
    else
        append(value, setting->bytes, "", text);
    if (setting->kind != SETTING_TEXT)
        text_squeeze(value, setting->bytes, value);
    return STRATA_OK;
}

/* An empty value is the default. */
static strata_status parse_value(const struct setting *setting, const char *written, void *value)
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
    case SETTING_CHOICE:
        return text_choose(text, "value", setting->words, setting->word_count, value);
    case SETTING_SWITCH:
        TRY(text_choose(text, "value", setting->words, setting->word_count, &choice));
        *(bool *)value = choice;
        return STRATA_OK;
    default: return parse_text(setting, text, value);
    }
}

/* Returns either `buffer` or a text that lives as long as the settings. */
static const char *value_text(const struct setting *setting, const struct settings *settings,
                              const struct team_settings *team, char buffer[ALGORITHM_TEXT_BYTES])
{
    const void *base = team && setting_is_per_team(setting) ? (const void *)team : settings;
    const void *value = (const char *)base + setting->offset;
    switch (setting->kind) {
    case SETTING_COUNT:
        snprintf(buffer, ALGORITHM_TEXT_BYTES, "%d", *(const int *)value);
        return buffer;
    case SETTING_SIZE:
        if (*(const size_t *)value == 0 && may_be_auto(setting))
            return "auto";
        return text_from_size(*(const size_t *)value, buffer);
    case SETTING_DURATION: return text_from_seconds(*(const double *)value, buffer);
    case SETTING_ALGORITHM:
        return algorithm_format(*(const struct algorithm_choice *)value, buffer);
    case SETTING_CHOICE:
        return text_name_of(setting->words, setting->word_count, *(const int *)value);
    case SETTING_SWITCH:
        return text_name_of(setting->words, setting->word_count, *(const bool *)value);
    default: return value;
    }
}

/* ---- Names -------------------------------------------------------------------------------- */

static bool has_prefix(const char *name)
{
    for (size_t i = 0; i < PREFIX_LENGTH; i++)
        if (text_lower(name[i]) != text_lower(PREFIX[i]))
            return false;
    return true;
}

/* Copies the name out of "STRATA_NAME=value", where the prefix and the value may be missing. */
static const char *bare_name(const char *assignment, char name[NAME_BYTES])
{
    snprintf(name, NAME_BYTES, "%.*s", (int)min_size(strcspn(assignment, "="), NAME_BYTES - 1),
             assignment);
    const char *trimmed = text_trim(name);
    return has_prefix(trimmed) ? trimmed + PREFIX_LENGTH : trimmed;
}

static const struct setting *named_in(const char *assignment)
{
    char buffer[NAME_BYTES];
    const char *name = bare_name(assignment, buffer);
    if (text_same(name, "BCAST_ALGORITHM"))
        name = "BROADCAST_ALGORITHM";
    const struct setting *setting;
    for (size_t i = 0; (setting = setting_at(i)); i++)
        if (text_same(name, setting->name))
            break;
    return setting;
}

/* What to say of a name that is no setting. The text may lie in `advice`. */
static const char *advise(const char *typo, const char *prefix, char advice[NAME_BYTES])
{
    struct guess guess = {.typo = typo};
    for (size_t i = 0; setting_at(i); i++)
        guess_consider(&guess, setting_at(i)->name);
    if (!guess_is_likely(&guess))
        return "strata-info lists the settings";
    snprintf(advice, NAME_BYTES, "did you mean %s%s?", prefix, guess.nearest);
    return advice;
}

static strata_status find(const char *assignment, const struct setting **setting)
{
    *setting = named_in(assignment);
    if (*setting)
        return STRATA_OK;
    char buffer[NAME_BYTES], advice[NAME_BYTES];
    const char *name = bare_name(assignment, buffer);
    return FAIL(STRATA_ERR_SETTING, "unknown setting '%s'; %s", name, advise(name, "", advice));
}

/* Environment modules and build systems set these to describe an installed package. */
static bool describes_installation(const char *name)
{
    static const char *const names[] = {
        "ROOT", "HOME",    "DIR",    "PREFIX", "PATH",   "BASE", "VERSION", "BIN",
        "INC",  "INCLUDE", "INCDIR", "LIB",    "LIBDIR", "LIBS", "CFLAGS",  "LDFLAGS",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_same(name, names[i]))
            return true;
    return false;
}

void settings_warn_unknown(void)
{
    for (char **variable = environ; variable && *variable; variable++) {
        if (!has_prefix(*variable) || named_in(*variable))
            continue;
        char buffer[NAME_BYTES], advice[NAME_BYTES];
        const char *name = bare_name(*variable, buffer);
        if (!describes_installation(name))
            log_message(STRATA_LOG_WARNING, "ignoring the unknown variable %s; %s", buffer,
                        advise(name, PREFIX, advice));
    }
}

strata_status setting_parse(const char *name, const char *text, void *value)
{
    const struct setting *setting;
    TRY(find(name, &setting));
    return parse_value(setting, text, value);
}

/* ---- Loading and showing ------------------------------------------------------------------ */

/* `base` is a struct settings or, for a setting that a team can have, a struct team_settings. */
static strata_status assign(void *base, const struct setting *setting, const char *value,
                            const char *place)
{
    if (parse_value(setting, value, (char *)base + setting->offset) == STRATA_OK)
        return STRATA_OK;
    return FAIL(STRATA_ERR_SETTING, "%s%s: %s", place, setting->name, strata_last_error());
}

static strata_status apply_overrides(void *base, const char *const *overrides, bool team_only)
{
    for (; overrides && *overrides; overrides++) {
        const char *equals = strchr(*overrides, '=');
        if (!equals)
            return FAIL(STRATA_ERR_SETTING, "the option '%.60s' is not NAME=value", *overrides);
        const struct setting *setting;
        TRY(find(*overrides, &setting));
        if (team_only && !setting_is_per_team(setting))
            return FAIL(STRATA_ERR_SETTING,
                        "%s holds for the whole process, so a team cannot have its own",
                        setting->name);
        TRY(assign(base, setting, equals + 1, "the option "));
        ((struct team_settings *)base)->from_option |= bit_of(setting);
    }
    return STRATA_OK;
}

static strata_status apply_environment(struct settings *settings)
{
    for (char **variable = environ; variable && *variable; variable++) {
        const struct setting *setting = has_prefix(*variable) ? named_in(*variable) : NULL;
        const char *equals = setting ? strchr(*variable, '=') : NULL;
        if (!equals || !equals[1])
            continue;
        /* Of several spellings the proper one wins, whatever the environment's order. */
        char proper[NAME_BYTES];
        snprintf(proper, sizeof proper, PREFIX "%s", setting->name);
        const char *value = getenv(proper);
        TRY(assign(settings, setting, value && *value ? value : equals + 1, PREFIX));
        settings->team.from_environment |= bit_of(setting);
    }
    return STRATA_OK;
}

strata_status settings_load(struct settings *settings, const char *const *overrides)
{
    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; setting_at(i); i++)
        TRY(assign(settings, setting_at(i), "", "the default of "));
    TRY(apply_environment(settings));
    return apply_overrides(settings, overrides, false);
}

strata_status settings_override_team(struct team_settings *team, const char *const *overrides)
{
    return apply_overrides(team, overrides, true);
}

strata_status settings_format(const struct settings *settings, const struct team_settings *team,
                              const char *name, char *value, size_t capacity)
{
    const struct setting *setting;
    if (find(name, &setting) != STRATA_OK)
        return STRATA_ERR_ARGUMENT;
    char buffer[ALGORITHM_TEXT_BYTES];
    const char *text = value_text(setting, settings, team, buffer);
    if ((size_t)snprintf(value, capacity, "%s", text) >= capacity)
        return FAIL(STRATA_ERR_ARGUMENT, "the value of %s needs %zu bytes, but there are only %zu",
                    setting->name, strlen(text) + 1, capacity);
    return STRATA_OK;
}

char *settings_shared_text(const struct settings *settings, const struct team_settings *team)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    const struct setting *setting;
    char buffer[ALGORITHM_TEXT_BYTES];
    for (size_t i = 0; (setting = setting_at(i)); i++)
        if (setting->shared)
            fprintf(stream, "%s=%s\n", setting->name, value_text(setting, settings, team, buffer));
    return text_finish(stream, &text);
}
