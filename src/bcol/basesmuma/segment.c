#include "bcol/basesmuma/segment.h"

#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

static strata_status map(struct sm_segment *segment, size_t bytes, int descriptor)
{
    int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (base == MAP_FAILED)
        return fail_to("map", bytes);
    *segment = (struct sm_segment){base, bytes};
    return STRATA_OK;
}

static int resize(int descriptor, size_t bytes)
{
    /* Past this limit, ftruncate raises SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) {
        errno = EFBIG;
        return -1;
    }
    return (int)TEMP_FAILURE_RETRY(ftruncate(descriptor, (off_t)bytes));
}

strata_status sm_segment_create(struct sm_segment *segment, size_t bytes, struct sm_handle *handle)
{
    if (!handle)
        return map(segment, bytes, -1);
    *handle = (struct sm_handle){getpid(), memfd_create("strata", MFD_CLOEXEC)};
    bool made = handle->descriptor >= 0 && fchmod(handle->descriptor, S_IRUSR | S_IWUSR) == 0 &&
                resize(handle->descriptor, bytes) == 0;
    strata_status status = made ? map(segment, bytes, handle->descriptor) : fail_to("make", bytes);
    if (status != STRATA_OK)
        sm_handle_close(handle);
    return status;
}

strata_status sm_segment_attach(struct sm_segment *segment, size_t bytes, struct sm_handle handle)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.descriptor);
    int descriptor = (int)TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC));
    if (descriptor < 0)
        return FAIL(STRATA_ERR_RESOURCE, "cannot open the node's shared memory at %s: %s", path,
                    strerror(errno));
    struct stat file;
    strata_status status;
    if (fstat(descriptor, &file) != 0)
        status = fail_to("examine", bytes);
    else if ((size_t)file.st_size != bytes)
        status = FAIL(STRATA_ERR_RESOURCE, "the node's shared memory has %zu bytes, not %zu",
                      (size_t)file.st_size, bytes);
    else
        status = map(segment, bytes, descriptor);
    close(descriptor);
    return status;
}

void sm_handle_close(struct sm_handle *handle)
{
    if (handle->descriptor >= 0)
        close(handle->descriptor);
    *handle = SM_NO_HANDLE;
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

void sm_segment_close(struct sm_segment *segment)
{
    if (segment->base)
        munmap(segment->base, segment->bytes);
    *segment = (struct sm_segment){0};
}

size_t sm_whole_pages(size_t bytes) { return round_up(bytes, (size_t)sysconf(_SC_PAGESIZE)); }
