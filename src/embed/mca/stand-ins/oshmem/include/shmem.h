/* Installed headers name shmem.h by its place in the source tree. */
#include <shmem.h>
