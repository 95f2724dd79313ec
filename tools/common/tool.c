#include "common/tool.h"

#include "base/util.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

void die(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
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
