/* Checks that docs/settings.md says what the table of settings does or, with --write, makes it. */
#include "base/settings.h"

#include <stdlib.h>
#include <string.h>

static const char introduction[] =
    "# Settings\n"
    "\n"
    "<!-- Made from src/base/settings_table.c by `ninja update-settings-page`. -->\n"
    "\n"
    "Give a setting as the variable `STRATA_NAME`, or as `\"NAME=value\"` in the `settings` of\n"
    "`strata_options`, which wins. Both win over the [site file](admin.md#the-site-file).\n"
    "`strata-info` shows each value in use and where it came from.\n"
    "\n"
    "- Names and words may be in any letter case. An empty value means the default.\n"
    "- Sizes are bytes: `65536`, `64K`, `64KB` and `64KiB` are the same. `M` and `G` work alike.\n"
    "- Durations are seconds, or carry a unit: `500ms`, `30s`, `5min`, `2h`. `0` is `never`.\n"
    "- `on` and `off` may be written `1` and `0`, `yes` and `no`, or `true` and `false`.\n"
    "- An algorithm may carry a radix, as in `knomial:4`. [Tuning](tuning.md) describes them.\n"
    "- A bad value or an unknown option is an error. An unknown `STRATA_` variable is a warning,\n"
    "  unless it describes an installation, as `STRATA_ROOT`, `STRATA_DIR` and `STRATA_VERSION` "
    "do.\n"
    "\n"
    "A setting marked *team* can also be given in `strata_team_options`, for one team. One marked\n"
    "*equal* must be the same on all ranks, and so must the contents of the\n"
    "[placement](placement.md) and tuning files.\n"
    "\n"
    "| Name | Default | Values | Scope | Meaning |\n"
    "|---|---|---|---|---|\n";

static void write_page(FILE *stream)
{
    fputs(introduction, stream);
    const struct setting *setting;
    for (size_t row = 0; (setting = setting_at(row)); row++) {
        char values[512];
        setting_describe_values(setting, values, sizeof values);
        const char *quote = *setting->default_value ? "`" : "";
        fprintf(stream, "| `STRATA_%s` | %s%s%s | %s | %s%s | %s |\n", setting->name, quote,
                setting->default_value, quote, values,
                setting_is_per_team(setting) ? "team" : "process", setting->shared ? ", equal" : "",
                setting->help);
    }
}

static bool is_current(FILE *page)
{
    static char wanted[1 << 16];
    static char found[sizeof wanted];
    FILE *stream = fmemopen(wanted, sizeof wanted - 1, "w");
    if (!stream)
        return false;
    write_page(stream);
    fclose(stream);
    return fread(found, 1, sizeof found - 1, page) > 0 && strcmp(found, wanted) == 0;
}

int main(int argc, char **argv)
{
    bool rewrite = argc == 3 && strcmp(argv[1], "--write") == 0;
    FILE *page = fopen(argv[argc - 1], rewrite ? "w" : "r");
    if (!page) {
        perror(argv[argc - 1]);
        return EXIT_FAILURE;
    }
    if (rewrite)
        write_page(page);
    bool current = rewrite || is_current(page);
    if (!current)
        fprintf(stderr, "%s is out of date: run `ninja update-settings-page`\n", argv[argc - 1]);
    return fclose(page) == 0 && current ? EXIT_SUCCESS : EXIT_FAILURE;
}
