#include "common/tool.h"

#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

void die(int status, const char *format, ...)
{
    char message[2 * STATUS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    /* In one write, or the lines of several ranks would mix. */
    char line[NAME_MAX + sizeof ": \n" + sizeof message];
    snprintf(line, sizeof line, "%s: %s\n", program_invocation_short_name, message);
    fputs(line, stderr);
    exit(status);
}

void check(strata_status status)
{
    bool misused = status == STRATA_ERR_ARGUMENT || status == STRATA_ERR_UNSUPPORTED ||
                   status == STRATA_ERR_SETTING;
    if (status != STRATA_OK)
        die(misused ? EXIT_USAGE : EXIT_FAILURE, "%s", strata_last_error());
}

void check_option(const char *name, strata_status status)
{
    if (status != STRATA_OK)
        die(EXIT_USAGE, "%s: %s", name, strata_last_error());
}

int next_option(int argc, char **argv, const char *letters, const struct option *options,
                const char *help)
{
    argv[0] = program_invocation_short_name; /* for getopt's own messages */
    int option = getopt_long(argc, argv, letters, options, NULL);
    switch (option) {
    case '?': die(EXIT_USAGE, "--help lists the options");
    case 'h': fputs(help, stdout); break;
    case 'V': printf("%s %s\n", program_invocation_short_name, strata_version()); break;
    default: return option;
    }
    exit(finish_output());
}

int finish_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        die(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    return EXIT_SUCCESS;
}

static void *got(void *memory)
{
    if (!memory)
        die(EXIT_FAILURE, "out of memory");
    return memory;
}

void *allocate(size_t count, size_t bytes) { return got(calloc(max_size(count, 1), bytes)); }

void *resize(void *array, size_t count, size_t bytes)
{
    return got(reallocarray(array, max_size(count, 1), bytes));
}
