#include "base/status.h"

#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define TEXT(number) #number
#define VERSION_TEXT(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

static _Thread_local char last_error[STATUS_MESSAGE_BYTES];

void status_explain(const char *format, ...)
{
    char message[sizeof last_error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}

const char *strata_last_error(void) { return last_error; }

const char *strata_status_name(strata_status status)
{
    static const char *const names[] = {
        [STRATA_OK] = "ok",
        [STRATA_ERR_ARGUMENT] = "bad argument",
        [STRATA_ERR_UNSUPPORTED] = "unsupported",
        [STRATA_ERR_SETTING] = "bad setting",
        [STRATA_ERR_RESOURCE] = "out of resources",
        [STRATA_ERR_HOST] = "host failure",
        [STRATA_ERR_NETWORK] = "network failure",
        [STRATA_ERR_MISMATCH] = "mismatch",
        [STRATA_ERR_TIMEOUT] = "timeout",
        [STRATA_ERR_PEER_DIED] = "peer died",
        [STRATA_ERR_ABORTED] = "aborted",
    };
    return (size_t)status < COUNT_OF(names) ? names[status] : "unknown status";
}

const char *strata_version(void)
{
    return VERSION_TEXT(STRATA_VERSION_MAJOR, STRATA_VERSION_MINOR, STRATA_VERSION_PATCH);
}
