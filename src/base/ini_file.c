#include "base/ini_file.h"

#include "base/text.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_READ_BYTES = 4096, SHOWN_PATH_BYTES = 200 };

/* A long path loses its start, so that the cause still fits in the message. */
static const char *shown(const char *path)
{
    return path + (max_size(strlen(path), SHOWN_PATH_BYTES) - SHOWN_PATH_BYTES);
}

void ini_file_blame(const char *path, int line)
{
    if (line > 0)
        status_explain("%s:%d: %s", shown(path), line, strata_last_error());
    else
        status_explain("%s: %s", shown(path), strata_last_error());
}

/* ---- From bytes to plain lines ------------------------------------------------------------ */

struct bytes {
    char *data; /* with room for a terminator */
    size_t length;
};

static strata_status refuse_unreadable(const struct ini_file *file)
{
    return FAIL_UNREADABLE("cannot read the %s file %s: %s", file->kind, shown(file->path),
                           strerror(errno));
}

/* Stops soon after the limit, so that an endless file is refused too. */
static strata_status read_all(const struct ini_file *file, int descriptor, struct bytes *bytes)
{
    for (size_t capacity = 0; bytes->length <= file->byte_limit;) {
        if (bytes->length == capacity) {
            capacity = max_size(2 * capacity, FIRST_READ_BYTES);
            char *grown = realloc(bytes->data, capacity + 1);
            if (!grown)
                return FAIL_NO_MEMORY("a file's text");
            bytes->data = grown;
        }
        ssize_t got = read(descriptor, bytes->data + bytes->length, capacity - bytes->length);
        if (got == 0)
            break;
        if (got > 0)
            bytes->length += (size_t)got;
        else if (errno != EINTR)
            return refuse_unreadable(file);
    }
    return STRATA_OK;
}

static strata_status fetch(const struct ini_file *file, const char *text, struct bytes *bytes)
{
    if (text) {
        bytes->data = strndup(text, file->byte_limit + 1);
        if (!bytes->data)
            return FAIL_NO_MEMORY("a file's text");
        bytes->length = strlen(bytes->data);
        return STRATA_OK;
    }
    /* Opening a pipe that nobody writes to must not hang. Reading may wait. */
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return refuse_unreadable(file);
    fcntl(descriptor, F_SETFL, 0);
    strata_status status = read_all(file, descriptor, bytes);
    close(descriptor);
    return status;
}

/* Rewrites UTF-16, which Windows tools save, in place. Past ASCII only comments matter. */
static void narrow_utf16(struct bytes *bytes)
{
    const unsigned char *data = (const unsigned char *)bytes->data;
    if (bytes->length < 2 || data[0] + data[1] != 0xff + 0xfe)
        return;
    size_t low = data[0] == 0xfe;
    size_t length = 0;
    for (size_t i = 2; i + 1 < bytes->length; i += 2) {
        bool ascii = data[i + low] < 0x80 && !data[i + 1 - low];
        bytes->data[length++] = (char)(ascii ? data[i + low] : '?');
    }
    bytes->length = length;
}

/* Replaces, in place, what editors and web pages put where plain characters were meant. */
static void make_plain(char *text)
{
    static const char *const replacements[][2] = {
        {"\r\n", "\n"},         {"\r", "\n"},           {"\x1a", ""}, /* DOS's end of file */
        {"\xef\xbb\xbf", ""},   {"\xe2\x80\x8b", ""},   /* byte-order mark, zero-width space */
        {"\xc2\xa0", " "},      {"\xe2\x80\x93", "-"},  /* no-break space, en dash */
        {"\xe2\x80\x9c", "\""}, {"\xe2\x80\x9d", "\""}, /* curly quotes */
        {"\xe2\x80\x98", "'"},  {"\xe2\x80\x99", "'"},
    };
    char *to = text;
    while (*text) {
        size_t i = *text >= ' ' && *text <= '~' ? COUNT_OF(replacements) : 0;
        while (i < COUNT_OF(replacements) &&
               strncmp(text, replacements[i][0], strlen(replacements[i][0])) != 0)
            i++;
        if (i == COUNT_OF(replacements)) {
            *to++ = *text++;
        } else {
            text += strlen(replacements[i][0]);
            to = mempcpy(to, replacements[i][1], strlen(replacements[i][1]));
        }
    }
    *to = '\0';
}

static char *without_comment(char *line)
{
    for (char *mark = line; (mark = strpbrk(mark, "#;")); mark++) {
        if (mark == line || strchr(" \t]", mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    return text_trim(line);
}

/* ---- From lines to entries ---------------------------------------------------------------- */

struct parser {
    struct ini_file *file;
    size_t capacity;
    char *rest;
    char *line; /* the one that inih is looking at, whole */
    int line_number;
    strata_status status;
};

static strata_status add_entry(struct parser *parser, const char *key, const char *value)
{
    struct ini_file *file = parser->file;
    if (file->count == parser->capacity) {
        parser->capacity = max_size(2 * parser->capacity, 16);
        struct ini_entry *grown = realloc(file->entries, parser->capacity * sizeof *grown);
        if (!grown)
            return FAIL_NO_MEMORY("a file's entries");
        file->entries = grown;
    }
    struct ini_entry *entry = &file->entries[file->count++];
    *entry = (struct ini_entry){key ? strdup(key) : NULL, strdup(value), parser->line_number};
    return entry->value && (entry->key || !key) ? STRATA_OK : FAIL_NO_MEMORY("a file's entries");
}

/* inih reports no heading by itself, and so cannot tell two sections of one name apart. */
static strata_status add_heading(struct parser *parser)
{
    char *closing = strchr(parser->line, ']');
    if (!closing || closing[1])
        return FAIL_AT(parser->file->path, parser->line_number,
                       "'%.60s' is not a heading, which is a [name] on a line of its own",
                       parser->line);
    *closing = '\0';
    return add_entry(parser, NULL, text_unquote(parser->line + 1));
}

/* Feeds inih as fgets would. It gets no indentation, which it would take for a continued value,
 * and only the start of a line that is longer than its buffer. */
static char *next_line(char *buffer, int capacity, void *context)
{
    struct parser *parser = context;
    if (!parser->rest || parser->status != STRATA_OK)
        return NULL;
    parser->line = without_comment(strsep(&parser->rest, "\n"));
    parser->line_number++;
    bool heading = *parser->line == '[';
    if (heading)
        parser->status = add_heading(parser);
    snprintf(buffer, (size_t)capacity, "%.*s\n", heading ? 0 : capacity - 3, parser->line);
    return buffer;
}

static int take_pair(void *context, const char *section, const char *key, const char *value_start)
{
    (void)section;
    (void)value_start;
    struct parser *parser = context;
    char *value = parser->line + strcspn(parser->line, "=:") + 1;
    parser->status = add_entry(parser, key, text_unquote(value));
    return 1;
}

static strata_status check_versions(const struct ini_file *file)
{
    bool in_header = true;
    for (size_t i = 0; i < file->count; i++) {
        const struct ini_entry *entry = &file->entries[i];
        size_t version = INI_FILE_VERSION;
        if (!entry->key)
            in_header = text_same(entry->value, file->kind);
        else if (in_header && text_same(entry->key, "version"))
            TRY_AT(file->path, entry->line, text_to_count(entry->value, &version));
        if (version != INI_FILE_VERSION)
            return FAIL_AT(file->path, entry->line,
                           "this is a version %zu %s file, but Strata %s reads only version %d",
                           version, file->kind, strata_version(), INI_FILE_VERSION);
    }
    return STRATA_OK;
}

static strata_status parse(struct ini_file *file, struct bytes *bytes)
{
    char limit[TEXT_NUMBER_BYTES];
    if (bytes->length > file->byte_limit)
        return FAIL_AT(file->path, 0, "a %s file may be at most %siB", file->kind,
                       text_from_size(file->byte_limit, limit));
    narrow_utf16(bytes);
    if (memchr(bytes->data, '\0', bytes->length))
        return FAIL_AT(file->path, 0, "this is not text; save the %s file as UTF-8", file->kind);
    bytes->data[bytes->length] = '\0';
    make_plain(bytes->data);

    struct parser parser = {.file = file, .rest = bytes->data};
    int bad_line = ini_parse_stream(next_line, &parser, take_pair, &parser);
    if (parser.status == STRATA_ERR_RESOURCE || bad_line < 0)
        return FAIL_NO_MEMORY("a file's lines");
    /* A later version may differ in anything, so say that first. */
    TRY(check_versions(file));
    if (bad_line > 0)
        return FAIL_AT(file->path, bad_line, "expected 'key = value', a [section] or a # comment");
    return parser.status;
}

/* ---- The header --------------------------------------------------------------------------- */

static void drop_entry(struct ini_entry *entry)
{
    free(entry->key);
    free(entry->value);
    *entry = (struct ini_entry){0};
}

/* The version stands in the file's own section, or before any section. */
static strata_status drop_header(struct ini_file *file)
{
    static const struct word keys[] = {{"version", 0}};
    bool in_header = true;
    bool found = false;
    size_t kept = 0;
    for (size_t i = 0; i < file->count; i++) {
        struct ini_entry *entry = &file->entries[i];
        int key;
        bool content = file->flat && entry->key && !text_same(entry->key, "version");
        if (!entry->key) {
            in_header = text_same(entry->value, file->kind);
        } else if (in_header && !content) {
            TRY_AT(file->path, entry->line, text_choose(entry->key, "key", keys, 1, &key));
            found = true;
        }
        if (in_header && !content) {
            drop_entry(entry);
        } else {
            struct ini_entry moved = *entry;
            *entry = (struct ini_entry){0};
            file->entries[kept++] = moved;
        }
    }
    file->count = kept;
    if (!found && !file->flat)
        return FAIL_AT(file->path, kept ? file->entries[0].line : 1,
                       "a %s file starts with the lines '[%s]' and 'version = %d'", file->kind,
                       file->kind, INI_FILE_VERSION);
    return STRATA_OK;
}

strata_status ini_file_read(struct ini_file *file, const char *text)
{
    struct bytes bytes = {0};
    strata_status status = fetch(file, text, &bytes);
    if (status == STRATA_OK)
        status = parse(file, &bytes);
    free(bytes.data);
    return status == STRATA_OK ? drop_header(file) : status;
}

void ini_file_close(struct ini_file *file)
{
    for (size_t i = 0; i < file->count; i++)
        drop_entry(&file->entries[i]);
    free(file->entries);
    file->entries = NULL;
    file->count = 0;
}
