#include "base/settings.h"

#include "base/ini_file.h"
#include "base/log.h"
#include "base/setting_value.h"
#include "base/site.h"
#include "base/status.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "STRATA_"

enum { PREFIX_LENGTH = sizeof PREFIX - 1, NAME_BYTES = 64, SITE_FILE_BYTES = 1 << 20 };

enum source { FROM_DEFAULT, FROM_SITE_FILE, FROM_ENVIRONMENT, FROM_OPTION };

_Static_assert(offsetof(struct settings, team) == 0, "an offset serves for both structures");

bool setting_is_per_team(const struct setting *setting)
{
    return setting->offset < sizeof(struct team_settings);
}

static size_t row_of(const struct setting *setting) { return (size_t)(setting - setting_at(0)); }

static enum source source_of(const struct team_settings *team, const struct setting *setting)
{
    size_t row = row_of(setting);
    return team->sources[row / 4] >> row % 4 * 2 & 3;
}

static void set_source(struct team_settings *team, const struct setting *setting,
                       enum source source)
{
    size_t row = row_of(setting);
    team->sources[row / 4] ^= (uint8_t)((source_of(team, setting) ^ source) << row % 4 * 2);
}

const char *setting_source(const struct setting *setting, const struct team_settings *team)
{
    static const char *const names[] = {"default", "site file", "environment", "option"};
    return names[source_of(team, setting)];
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
    return value_parse(setting, text, value);
}

/* ---- Loading and showing ------------------------------------------------------------------ */

/* `base` is a struct settings or, for a setting that a team can have, a struct team_settings. */
static strata_status assign(void *base, const struct setting *setting, const char *value,
                            enum source source)
{
    static const char *const places[] = {"the default of ", "", PREFIX, "the option "};
    if (value_parse(setting, value, (char *)base + setting->offset) != STRATA_OK)
        return FAIL(STRATA_ERR_SETTING, "%s%s: %s", places[source], setting->name,
                    strata_last_error());
    set_source(base, setting, source);
    return STRATA_OK;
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
        TRY(assign(base, setting, equals + 1, FROM_OPTION));
    }
    return STRATA_OK;
}

/* From here on, `only` is the one setting to read, or NULL for all. */

static strata_status apply_environment(struct settings *settings, const struct setting *only)
{
    for (char **variable = environ; variable && *variable; variable++) {
        const struct setting *setting = has_prefix(*variable) ? named_in(*variable) : NULL;
        const char *equals = setting ? strchr(*variable, '=') : NULL;
        if (!equals || !equals[1] || (only && setting != only))
            continue;
        /* Of several spellings the proper one wins, whatever the environment's order. */
        char proper[NAME_BYTES];
        snprintf(proper, sizeof proper, PREFIX "%s", setting->name);
        const char *value = getenv(proper);
        TRY(assign(settings, setting, value && *value ? value : equals + 1, FROM_ENVIRONMENT));
    }
    return STRATA_OK;
}

static strata_status apply_site_line(struct settings *settings, const struct ini_entry *entry)
{
    const struct setting *setting;
    TRY(find(entry->key, &setting));
    if (setting == named_in("SITE_FILE"))
        return FAIL(STRATA_ERR_SETTING, "a site file cannot name another");
    if (source_of(&settings->team, setting) == FROM_SITE_FILE)
        return FAIL(STRATA_ERR_SETTING, "%s is set on an earlier line too", setting->name);
    if (source_of(&settings->team, setting) != FROM_DEFAULT)
        return STRATA_OK;
    const char *slash = strrchr(settings->site_file, '/');
    if (setting->kind != SETTING_PATH || !slash || !*entry->value || *entry->value == '/')
        return assign(settings, setting, entry->value, FROM_SITE_FILE);
    char path[2 * SETTING_PATH_BYTES];
    snprintf(path, sizeof path, "%.*s/%s", (int)(slash - settings->site_file), settings->site_file,
             entry->value);
    return assign(settings, setting, path, FROM_SITE_FILE);
}

static strata_status apply_site_lines(struct settings *settings, const struct ini_file *file,
                                      const struct setting *only)
{
    for (const struct ini_entry *entry = file->entries; entry < file->entries + file->count;
         entry++) {
        if (!entry->key)
            return FAIL_AT(file->path, entry->line,
                           "unknown section [%.60s]; a site file has only [settings]",
                           entry->value);
        if (!only || named_in(entry->key) == only)
            TRY_AT(file->path, entry->line, apply_site_line(settings, entry));
    }
    return STRATA_OK;
}

/* It comes last, since the others can name it, and sets only what they have left alone. */
static strata_status apply_site_file(struct settings *settings, const struct setting *only)
{
    if (!*settings->site_file) {
        if (access(SITE_FILE_PATH, F_OK) != 0)
            return STRATA_OK;
        snprintf(settings->site_file, sizeof settings->site_file, "%s", SITE_FILE_PATH);
    }
    struct ini_file file = {.path = settings->site_file,
                            .kind = "settings",
                            .byte_limit = SITE_FILE_BYTES,
                            .flat = true};
    strata_status status = ini_file_read(&file, NULL);
    if (status == STRATA_OK && file.count > 0)
        status = apply_site_lines(settings, &file, only);
    ini_file_close(&file);
    return status;
}

static strata_status apply_defaults(struct settings *settings)
{
    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; setting_at(i); i++)
        TRY(assign(settings, setting_at(i), "", FROM_DEFAULT));
    return STRATA_OK;
}

strata_status settings_load(struct settings *settings, const char *const *overrides)
{
    TRY(apply_defaults(settings));
    TRY(apply_environment(settings, NULL));
    TRY(apply_overrides(settings, overrides, false));
    return apply_site_file(settings, NULL);
}

/* A mistake in another setting must not keep a user from switching Strata off. */
static strata_status load_one(struct settings *settings, const struct setting *setting)
{
    TRY(apply_defaults(settings));
    TRY(apply_environment(settings, setting));
    if (source_of(&settings->team, setting) == FROM_ENVIRONMENT)
        return STRATA_OK;
    TRY(apply_environment(settings, named_in("SITE_FILE")));
    return apply_site_file(settings, setting);
}

strata_status strata_setting(const char *name, char *value, size_t capacity)
{
    if (!name || !value)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_setting needs a name, and room for the value");
    const struct setting *setting;
    if (find(name, &setting) != STRATA_OK)
        return STRATA_ERR_ARGUMENT;
    struct settings settings;
    TRY(load_one(&settings, setting));
    return settings_format(&settings, NULL, name, value, capacity);
}

static const void *value_of(const struct setting *setting, const struct settings *settings,
                            const struct team_settings *team)
{
    const void *base = team && setting_is_per_team(setting) ? (const void *)team : settings;
    return (const char *)base + setting->offset;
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
    char buffer[VALUE_TEXT_BYTES];
    const char *text = value_format(setting, value_of(setting, settings, team), buffer);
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
    char buffer[VALUE_TEXT_BYTES];
    for (size_t i = 0; (setting = setting_at(i)); i++) {
        if (!setting->shared)
            continue;
        const void *value = value_of(setting, settings, team);
        bool own = setting->shared_from && *(const int *)value < setting->shared_from;
        fprintf(stream, "%s=%s\n", setting->name,
                own ? "off or on" : value_format(setting, value, buffer));
    }
    return text_finish(stream, &text);
}
