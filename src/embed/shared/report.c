#include "shared/report.h"

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>

/* One write, so that the lines of different ranks do not mix. */
void embed_say(const char *format, ...)
{
    char message[4096], line[sizeof "strata: \n" + sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    /* fprintf may write in pieces, between which another rank's line can land. */
    snprintf(line, sizeof line, "strata: %s\n", message);
    fputs(line, stderr);
}

int embed_error(strata_status status)
{
    embed_say("%s", strata_last_error());
    switch (status) {
    case STRATA_ERR_ARGUMENT: return MPI_ERR_ARG;
    case STRATA_ERR_RESOURCE: return MPI_ERR_NO_MEM;
    case STRATA_ERR_MISMATCH: return MPI_ERR_NOT_SAME;
    default: return MPI_ERR_OTHER;
    }
}

int embed_no_memory(const char *purpose)
{
    embed_say("out of memory for %s", purpose);
    return MPI_ERR_NO_MEM;
}
