/* Feeds one input to every parser: as a setting, a layout, a tuning file and a placement file.
 * What one accepts must make sense. For a long run under libFuzzer:
 *
 *     CC=clang meson setup fuzz -Db_sanitize=address,undefined -Db_lundef=false \
 *         -Dc_args=-fsanitize=fuzzer-no-link
 *     ninja -C fuzz tests/sbgp/libfuzzer
 *     mkdir corpus && fuzz/tests/sbgp/libfuzzer corpus tests/base/samples tests/sbgp/samples
 */
#include "fuzz.h"

#include "../base/expect.h"
#include "ml/plan/rules.h"
#include "sbgp/layout.h"
#include "tree_check.h"

#include <stdlib.h>
#include <string.h>

size_t fuzz_accepted;

static void require(bool condition, const char *promise)
{
    if (condition)
        return;
    fprintf(stderr, "broken: %s (the last error is: %s)\n", promise, strata_last_error());
    abort();
}

static bool accepted(strata_status status)
{
    require(status == STRATA_OK || status == STRATA_ERR_SETTING, "bad input is a bad setting");
    fuzz_accepted += status == STRATA_OK;
    return status == STRATA_OK;
}

static void try_setting(const char *text)
{
    static struct settings settings;
    if (!accepted(settings_load(&settings, OPTIONS(text))))
        return;
    static char value[SETTING_PATH_BYTES];
    require(settings_format(&settings, NULL, text, value, sizeof value) == STRATA_OK,
            "a setting that was read can be shown");
}

static void try_layout(const char *text)
{
    struct sbgp_layout *layout;
    if (!accepted(sbgp_layout_parse(text, &layout)))
        return;
    struct sbgp_seat last = sbgp_layout_seat(layout, layout->ranks - 1);
    require(last.node == layout->nodes - 1 && last.index == last.ranks - 1,
            "the last rank ends the last node");
    free(layout);
}

static void try_tuning(const char *path)
{
    struct rule_set set;
    if (!accepted(rules_load(path, &set)))
        return;
    char *written = NULL;
    size_t length;
    FILE *stream = open_memstream(&written, &length);
    rules_write_heading(stream);
    for (size_t i = 0; i < set.count; i++) {
        struct rule renamed = set.rules[i];
        renamed.name = "rule";
        rule_write(stream, &renamed);
    }
    struct rule_set again;
    require(text_finish(stream, &written) && rules_parse("again", written, &again) == STRATA_OK,
            "written rules can be read");
    char *meanings[] = {rules_shared_text(&set), rules_shared_text(&again)};
    require(strcmp(meanings[0], meanings[1]) == 0, "written rules keep their meaning");
    free(meanings[0]);
    free(meanings[1]);
    free(written);
    rules_free(&set);
    rules_free(&again);
}

static void try_placement(const char *path)
{
    static struct settings settings;
    require(settings_load(&settings, NULL) == STRATA_OK, "the defaults load");
    snprintf(settings.placement, sizeof settings.placement, "%s", path);
    struct sbgp_job job;
    if (accepted(sbgp_job_imagine(&job, "10", &settings))) {
        struct sbgp_tree tree;
        require(sbgp_tree_build(&job, NULL, job.ranks, "socket,core", 3, &tree) == STRATA_OK &&
                    !sbgp_tree_check(&tree, &job, NULL),
                "a placement gives a sound tree");
        sbgp_tree_free(&tree);
    }
    sbgp_job_close(&job);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    setenv("HWLOC_SYNTHETIC", "package:2 core:2 pu:1", 0);
    setenv("HWLOC_PLUGINS_PATH", "", 0); /* loading them would take most of the time */
    char *text = strndup((const char *)data, bytes);
    require(text, "there is memory");
    try_setting(text);
    try_layout(text);
    free(text);
    const char *path = file_holding(data, bytes);
    try_tuning(path);
    try_placement(path);
    return 0;
}
