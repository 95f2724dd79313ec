#include "ofi/select/cards.h"

#include "ofi/select/provider.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>

enum { LINE_BYTES = 4096 };

static bool read_line(const char *path, char line[LINE_BYTES])
{
    FILE *file = fopen(path, "re");
    bool read = file && fgets(line, LINE_BYTES, file);
    if (file)
        (void)fclose(file);
    return read;
}

/* Looks for a file whose first line has the text, and leaves that line in `line`. */
static bool find_line(const char *pattern, const char *text, char line[LINE_BYTES])
{
    glob_t paths = {0};
    bool found = false;
    if (glob(pattern, GLOB_BRACE, NULL, &paths) == 0)
        for (size_t i = 0; i < paths.gl_pathc && !found; i++)
            found = read_line(paths.gl_pathv[i], line) && strstr(line, text);
    globfree(&paths);
    return found;
}

bool cards_have_fabric(const char *sysfs)
{
    char pattern[PATH_MAX];
    char line[LINE_BYTES];
    (void)snprintf(pattern, sizeof pattern, "%s/class/infiniband/*/ports/*/state", sysfs);
    if (find_line(pattern, "ACTIVE", line))
        return true;
    (void)snprintf(pattern, sizeof pattern, "%s/class/cxi/*/device/net/*/operstate", sysfs);
    return find_line(pattern, "up", line);
}

static bool has_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = text; at && *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncmp(at, word, length) == 0)
            return true;
    return false;
}

int cards_nearest(const char *const *names, int count, const char *near, int rank)
{
    int nearest[MAX_RAILS];
    int ties = 0;
    for (int card = 0; card < count; card++)
        if (has_word(near, names[card]))
            nearest[ties++] = card;
    return ties ? nearest[rank % ties] : rank % count;
}
