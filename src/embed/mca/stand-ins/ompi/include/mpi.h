/* Installed headers name mpi.h by its place in the source tree. */
#include <mpi.h>
