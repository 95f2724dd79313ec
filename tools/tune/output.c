#include "output.h"

#include "base/status.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SUFFIX_BYTES = 32 };

struct target {
    char path[PATH_MAX]; /* with links followed */
    char draft[PATH_MAX + SUFFIX_BYTES];
    struct stat old;
    bool exists;
    bool is_stream; /* such as /dev/stdout, which is written to and never replaced */
};

static strata_status refuse(const char *path)
{
    return FAIL(STRATA_ERR_RESOURCE, "cannot write %.300s: %s", path, strerror(errno));
}

static strata_status find_target(const char *path, struct target *target)
{
    target->exists = stat(path, &target->old) == 0;
    if (!target->exists && (errno != ENOENT || !*path))
        return refuse(path);
    if (target->exists && S_ISDIR(target->old.st_mode)) {
        errno = EISDIR;
        return refuse(path);
    }
    if (target->exists && access(path, W_OK) != 0)
        return refuse(path);
    target->is_stream = target->exists && !S_ISREG(target->old.st_mode);
    if (target->is_stream || !realpath(path, target->path))
        snprintf(target->path, sizeof target->path, "%s", path);
    snprintf(target->draft, sizeof target->draft, "%s.%d.new", target->path, (int)getpid());
    return STRATA_OK;
}

strata_status output_check(const char *path)
{
    struct target target;
    TRY(find_target(path, &target));
    if (target.is_stream)
        return STRATA_OK;
    FILE *draft = fopen(target.draft, "wx");
    if (!draft)
        return refuse(path);
    fclose(draft);
    unlink(target.draft);
    return STRATA_OK;
}

static void write_rules(FILE *stream, const struct search_result *result)
{
    fprintf(stream,
            "# Written by strata-tune %s. Load it with STRATA_TUNING; edit it as you like.\n"
            "# Nodes: %d. Ranks on the largest: %d.\n",
            strata_version(), result->nodes, result->ranks_per_node);
    rules_write_heading(stream);
    if (result->finding_count == 0)
        fputs("\n# Nothing that was tried beat the built-in rules beyond noise.\n", stream);
    for (int i = 0; i < result->finding_count; i++) {
        struct rule rule = result->findings[i].rule;
        char size[TEXT_NUMBER_BYTES];
        char name[2 * TEXT_NUMBER_BYTES];
        snprintf(name, sizeof name, "tuned %s%s%s", family_name(rule.family),
                 rule.bytes.most ? " to " : "",
                 rule.bytes.most ? text_from_size(rule.bytes.most, size) : "");
        rule.name = name;
        fprintf(stream, "\n# Measured at least %.2f times as fast as the default.\n",
                result->findings[i].speedup);
        rule_write(stream, &rule);
    }
}

static bool write_and_close(FILE *stream, const struct target *target,
                            const struct search_result *result)
{
    write_rules(stream, result);
    bool written = fflush(stream) == 0 && !ferror(stream);
    if (written && !target->is_stream) {
        if (target->exists)
            fchmod(fileno(stream), target->old.st_mode & ACCESSPERMS);
        written = fsync(fileno(stream)) == 0;
    }
    return fclose(stream) == 0 && written;
}

/* A second name for the old file lets the new one take its place with no gap. */
static bool put_in_place(const struct target *target)
{
    char kept[sizeof target->draft];
    snprintf(kept, sizeof kept, "%s.old", target->path);
    if (target->exists) {
        unlink(kept);
        if (link(target->path, kept) != 0 && rename(target->path, kept) != 0)
            return false;
    }
    return rename(target->draft, target->path) == 0;
}

strata_status output_write(const char *path, const struct search_result *result)
{
    struct target target;
    TRY(find_target(path, &target));
    FILE *stream = target.is_stream ? fopen(path, "w") : fopen(target.draft, "wx");
    if (!stream)
        return refuse(path);
    if (write_and_close(stream, &target, result) && (target.is_stream || put_in_place(&target)))
        return STRATA_OK;
    strata_status status = refuse(path);
    if (!target.is_stream)
        unlink(target.draft);
    return status;
}
