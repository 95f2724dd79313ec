#include "bcol/basesmuma/segment.h"

#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static strata_status fail_to(const char *action, size_t bytes)
{
    return FAIL(STRATA_ERR_RESOURCE, "cannot %s %zu KiB of shared memory: %s", action,
                divide_up(bytes, 1024), strerror(errno));
}

strata_status sm_segment_create(struct sm_segment *segment)
{
    segment->descriptor = memfd_create("strata", MFD_CLOEXEC);
    if (segment->descriptor < 0 || fchmod(segment->descriptor, S_IRUSR | S_IWUSR) != 0)
        return FAIL(STRATA_ERR_RESOURCE, "cannot make the node's shared memory: %s",
                    strerror(errno));
    return STRATA_OK;
}

void sm_segment_close(struct sm_segment *segment)
{
    if (segment->descriptor >= 0)
        close(segment->descriptor);
    *segment = SM_PRIVATE_SEGMENT;
}

strata_status sm_segment_grow(const struct sm_segment *segment, size_t bytes)
{
    if (segment->descriptor < 0)
        return STRATA_OK;
    /* Past this limit, ftruncate raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
        errno = EFBIG;
    else if (TEMP_FAILURE_RETRY(ftruncate(segment->descriptor, (off_t)bytes)) == 0)
        return STRATA_OK;
    return fail_to("make", bytes);
}

strata_status sm_segment_map(const struct sm_segment *segment, size_t offset, size_t bytes,
                             char **start)
{
    bool shared = segment->descriptor >= 0;
    void *mapped =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS,
             segment->descriptor, shared ? (off_t)offset : 0);
    if (mapped == MAP_FAILED)
        return fail_to("map", bytes);
    *start = mapped;
    return STRATA_OK;
}

/* Before Linux 5.14: when the kernel itself writes the pages, a shortage is an error code. */
static int populate_by_reading(char *start, size_t bytes)
{
    int zeros = (int)TEMP_FAILURE_RETRY(open("/dev/zero", O_RDONLY | O_CLOEXEC));
    if (zeros < 0)
        return -1;
    for (ssize_t got = 1; bytes > 0 && got > 0;) {
        got = TEMP_FAILURE_RETRY(read(zeros, start, bytes));
        if (got > 0) {
            start += got;
            bytes -= (size_t)got;
        }
    }
    int error = errno;
    close(zeros);
    errno = error;
    return bytes ? -1 : 0;
}

strata_status sm_reserve(void *start, size_t bytes)
{
    if (TEMP_FAILURE_RETRY(madvise(start, bytes, MADV_POPULATE_WRITE)) == 0 ||
        (errno == EINVAL && populate_by_reading(start, bytes) == 0))
        return STRATA_OK;
    if (errno == EFAULT)
        errno = ENOMEM;
    return fail_to("reserve", bytes);
}

size_t sm_whole_pages(size_t bytes) { return round_up(bytes, (size_t)sysconf(_SC_PAGESIZE)); }
