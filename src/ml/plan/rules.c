/* Reading and writing tuning files. */
#include "ml/plan/rules.h"

#include "base/ini_file.h"
#include "base/util.h"
#include "sbgp/locality.h"

#include <stdlib.h>
#include <string.h>

/* In the order in which a rule's lines are read: an algorithm needs its collective. */
enum key {
    KEY_COLLECTIVE,
    KEY_BYTES,
    KEY_NODES,
    KEY_RANKS_PER_NODE,
    KEY_ALGORITHM,
    KEY_RADIX,
    KEY_FRAGMENT,
    KEY_LEVELS,
    KEYS
};

static const struct word keys[] = {
    {"collective", KEY_COLLECTIVE},
    {"bytes", KEY_BYTES},
    {"nodes", KEY_NODES},
    {"ranks_per_node", KEY_RANKS_PER_NODE},
    {"algorithm", KEY_ALGORITHM},
    {"radix", KEY_RADIX},
    {"fragment", KEY_FRAGMENT},
    {"levels", KEY_LEVELS},
    {"size", KEY_BYTES},
    {"ppn", KEY_RANKS_PER_NODE},
};

/* ---- Reading ------------------------------------------------------------------------------ */

typedef strata_status number_parser(const char *text, size_t *number);

/* Takes "4", "2-8", "2..8", "2-" and "any". */
static strata_status parse_range(char *text, number_parser *parse, struct rule_range *range)
{
    *range = (struct rule_range){0};
    if (text_same(text, "any") || text_same(text, "all") || strcmp(text, "*") == 0)
        return STRATA_OK;
    const char *least = text;
    const char *most = text;
    char *dots = strstr(text, "..");
    char *sign = dots ? dots : strchr(text, '-');
    if (sign == text || strpbrk(text, "<>"))
        return FAIL(STRATA_ERR_SETTING, "'%.60s' is not a range, such as 4, 0-8, 16- or any", text);
    if (sign) {
        *sign = '\0';
        least = text_trim(text);
        most = text_trim(sign + (dots ? 2 : 1));
    }
    TRY(parse(least, &range->least));
    if (!*most)
        return STRATA_OK;
    TRY(parse(most, &range->most));
    if (range->most < range->least)
        return FAIL(STRATA_ERR_SETTING, "the range from %.60s to %.60s is backwards", least, most);
    if (range->most == 0)
        return FAIL(STRATA_ERR_SETTING, "a range cannot end at 0; for no limit, leave out its end");
    return STRATA_OK;
}

static strata_status parse_levels(const char *text, struct rule *rule)
{
    char levels[SETTING_TEXT_BYTES];
    TRY(setting_parse("LEVELS", text, levels));
    TRY(sbgp_check_levels(text));
    rule->levels = strdup(levels);
    return rule->levels ? STRATA_OK : FAIL_NO_MEMORY("the tuning rules");
}

static strata_status parse_value(enum key key, char *text, struct rule *rule)
{
    if (!*text)
        return FAIL(STRATA_ERR_SETTING, "'%s' has no value", keys[key].name);
    switch (key) {
    case KEY_COLLECTIVE: return family_parse(text, &rule->family);
    case KEY_BYTES: return parse_range(text, text_to_size, &rule->bytes);
    case KEY_NODES: return parse_range(text, text_to_count, &rule->nodes);
    case KEY_RANKS_PER_NODE: return parse_range(text, text_to_count, &rule->ranks_per_node);
    case KEY_ALGORITHM: return algorithm_parse(text, rule->family, &rule->choice);
    case KEY_RADIX:
        if (rule->choice.radix)
            return FAIL(STRATA_ERR_SETTING, "the algorithm already has a radix");
        return radix_parse(text, &rule->choice.radix);
    case KEY_FRAGMENT: return setting_parse("FRAGMENT", text, &rule->fragment);
    default: return parse_levels(text, rule);
    }
}

/* `heading` is followed by the rule's lines, up to `end` or the next heading. */
static strata_status read_rule(const char *path, const struct ini_entry *heading,
                               const struct ini_entry *end, struct rule *rule)
{
    *rule = (struct rule){.name = strdup(heading->value), .line = heading->line};
    if (!rule->name)
        return FAIL_NO_MEMORY("the tuning rules");
    const struct ini_entry *lines[KEYS] = {0};
    for (const struct ini_entry *entry = heading + 1; entry < end && entry->key; entry++) {
        int key;
        TRY_AT(path, entry->line, text_choose(entry->key, "key", keys, COUNT_OF(keys), &key));
        if (lines[key])
            return FAIL_AT(path, entry->line, "the rule already has '%s', on line %d",
                           keys[key].name, lines[key]->line);
        lines[key] = entry;
    }
    if (!lines[KEY_COLLECTIVE] && family_parse(rule->name, &rule->family) != STRATA_OK)
        return FAIL_AT(path, rule->line, "the rule has no 'collective' line, and its name is an %s",
                       strata_last_error());
    for (enum key key = 0; key < KEYS; key++)
        if (lines[key])
            TRY_AT(path, lines[key]->line, parse_value(key, lines[key]->value, rule));
    if (!lines[KEY_ALGORITHM] && !lines[KEY_RADIX] && !lines[KEY_FRAGMENT] && !lines[KEY_LEVELS])
        return FAIL_AT(path, rule->line,
                       "the rule chooses nothing; give it an algorithm, radix, fragment or levels");
    return STRATA_OK;
}

static strata_status read_rules(const struct ini_file *file, struct rule_set *set)
{
    size_t headings = 0;
    for (size_t i = 0; i < file->count; i++)
        if (!file->entries[i].key && ++headings > RULES_MOST)
            return FAIL_AT(file->path, file->entries[i].line,
                           "a tuning file may have at most %d rules", RULES_MOST);
    set->rules = calloc(headings + 1, sizeof *set->rules);
    if (!set->rules)
        return FAIL_NO_MEMORY("the tuning rules");
    for (size_t i = 0; i < file->count; i++)
        if (!file->entries[i].key)
            TRY(read_rule(file->path, &file->entries[i], file->entries + file->count,
                          &set->rules[set->count++]));
    return STRATA_OK;
}

strata_status rules_parse(const char *path, const char *text, struct rule_set *set)
{
    *set = (struct rule_set){0};
    struct ini_file file = {.path = path, .kind = "tuning", .byte_limit = RULES_FILE_BYTES};
    strata_status status = ini_file_read(&file, text);
    if (status == STRATA_OK)
        status = read_rules(&file, set);
    ini_file_close(&file);
    if (status != STRATA_OK)
        rules_free(set);
    return status;
}

strata_status rules_load(const char *path, struct rule_set *set)
{
    *set = (struct rule_set){0};
    return *path ? rules_parse(path, NULL, set) : STRATA_OK;
}

void rules_free(struct rule_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        free((char *)set->rules[i].name);
        free((char *)set->rules[i].levels);
    }
    free(set->rules);
    *set = (struct rule_set){0};
}

/* ---- Writing ------------------------------------------------------------------------------ */

static void write_number(FILE *stream, enum key key, size_t number)
{
    char text[TEXT_NUMBER_BYTES];
    if (key == KEY_BYTES)
        fputs(text_from_size(number, text), stream);
    else
        fprintf(stream, "%zu", number);
}

static void write_range(FILE *stream, const char *separator, enum key key, struct rule_range range)
{
    if (!range.least && !range.most)
        return;
    fprintf(stream, "%s%s = ", separator, keys[key].name);
    write_number(stream, key, range.least);
    if (range.most != range.least)
        fputc('-', stream);
    if (range.most > range.least)
        write_number(stream, key, range.most);
}

static void write_keys(FILE *stream, const char *separator, const struct rule *rule)
{
    char text[ALGORITHM_TEXT_BYTES];
    fprintf(stream, "collective = %s", family_name(rule->family));
    write_range(stream, separator, KEY_BYTES, rule->bytes);
    write_range(stream, separator, KEY_NODES, rule->nodes);
    write_range(stream, separator, KEY_RANKS_PER_NODE, rule->ranks_per_node);
    if (rule->choice.algorithm || rule->choice.radix || !(rule->fragment || rule->levels))
        fprintf(stream, "%salgorithm = %s", separator, algorithm_format(rule->choice, text));
    if (rule->fragment)
        fprintf(stream, "%sfragment = %s", separator, text_from_size(rule->fragment, text));
    if (rule->levels)
        fprintf(stream, "%slevels = %s", separator, rule->levels);
    fputc('\n', stream);
}

void rules_write_heading(FILE *stream)
{
    fprintf(stream, "[tuning]\nversion = %d\n", INI_FILE_VERSION);
}

void rule_write(FILE *stream, const struct rule *rule)
{
    fprintf(stream, "[%s]\n", rule->name);
    write_keys(stream, "\n", rule);
}

char *rules_shared_text(const struct rule_set *set)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    for (size_t i = 0; i < set->count; i++) {
        fprintf(stream, "tuning rule %zu: ", i + 1);
        write_keys(stream, "; ", &set->rules[i]);
    }
    return text_finish(stream, &text);
}
