#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

enum { MESSAGE_BYTES = 2048 };

static void write_to_stderr(strata_log_level level, const char *message, void *context)
{
    (void)level;
    (void)context;
    /* fprintf may write in pieces, between which another rank's line can land. */
    char line[sizeof "strata: \n" + MESSAGE_BYTES];
    snprintf(line, sizeof line, "strata: %s\n", message);
    fputs(line, stderr);
}

static strata_log_fn *current_handler = write_to_stderr;
static void *current_context;
static atomic_int current_level = STRATA_LOG_WARNING;

void strata_set_log_handler(strata_log_fn *handler, void *context)
{
    current_handler = handler ? handler : write_to_stderr;
    current_context = context;
}

void log_set_level(int level) { atomic_store(&current_level, level); }

void log_message(strata_log_level level, const char *format, ...)
{
    if ((int)level > atomic_load(&current_level))
        return;
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    current_handler(level, message, current_context);
}
