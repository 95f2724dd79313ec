/* Messages, and the MPI errors that go with them. */
#ifndef EMBED_REPORT_H
#define EMBED_REPORT_H

#include <strata.h>

/* Writes "strata: " and one line to standard error. */
void embed_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Each prints the cause and returns the MPI error class, for the communicator's handler. */
int embed_error(strata_status status);
int embed_no_memory(const char *purpose);

#endif
