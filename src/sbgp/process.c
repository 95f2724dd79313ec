#include "sbgp/process.h"

#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_CPUS = 8192 };

bool sbgp_read_small_file(const char *path, char *text, size_t capacity)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, capacity - 1);
    if (descriptor >= 0)
        close(descriptor);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The kernel lets a peer open our /proc/PID/fd only if it could trace us, and the peer finds it
 * only if its /proc numbers processes as getpid does. */
static bool can_be_opened(void)
{
    char link[TEXT_NUMBER_BYTES] = "";
    const char *digits = link;
    return readlink("/proc/self", link, sizeof link - 1) > 0 &&
           text_take_digits(&digits) == getpid() && prctl(PR_GET_DUMPABLE) == 1 &&
           getuid() == geteuid() && getgid() == getegid();
}

static uint64_t hash_credentials(uint64_t hash)
{
    static const char *const namespaces[] = {"/proc/self/ns/pid", "/proc/self/ns/user",
                                             "/proc/self/ns/net"};
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        struct stat file;
        hash = hash_word(hash, stat(namespaces[i], &file) == 0 ? file.st_ino : 0);
    }
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capget, &header, capabilities);
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        hash = hash_word(hash_word(hash, capabilities[i].permitted), capabilities[i].effective);
    return hash_word(hash_word(hash, geteuid()), getegid());
}

strata_status sbgp_process_identify(int rank, struct sbgp_locality *record,
                                    char host_name[SBGP_FULL_HOST_NAME_BYTES])
{
    memset(host_name, 0, SBGP_FULL_HOST_NAME_BYTES);
    gethostname(host_name, SBGP_FULL_HOST_NAME_BYTES - 1);
    char boot_id[64];
    bool known = sbgp_read_small_file("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id);
    /* Going on without it would make this rank seem to be on another host. */
    if (!known && (errno == EMFILE || errno == ENFILE))
        return FAIL(STRATA_ERR_RESOURCE, "cannot read the kernel's boot id: %s", strerror(errno));
    const char *kernel = known ? boot_id : host_name;
    record->kernel = hash_bytes(0, kernel, strlen(kernel));
    record->host = hash_credentials(hash_bytes(record->kernel, host_name, strlen(host_name)));
    if (!can_be_opened())
        record->host = hash_word(record->host, (uint64_t)rank);
    return STRATA_OK;
}

static long long number_in(const char *folder, const char *name, int field)
{
    char path[PATH_MAX + TEXT_NUMBER_BYTES];
    char text[2 * TEXT_NUMBER_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    sbgp_read_small_file(path, text, sizeof text);
    return strtoll(field ? text + strcspn(text, " ") : text, NULL, 10);
}

/* Keeps the tightest quota of a control group and the groups above it. */
static void note_quotas(const char *mount, const char *group, bool version_2,
                        struct sbgp_locality *record)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", mount, group);
    for (; strlen(folder) >= strlen(mount); *strrchr(folder, '/') = '\0') {
        long long quota = number_in(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
        if (quota <= 0)
            continue;
        long long period =
            number_in(folder, version_2 ? "cpu.max" : "cpu.cfs_period_us", version_2);
        struct stat file;
        if (period <= 0 || stat(folder, &file) != 0)
            continue;
        size_t cpus = min_size(divide_up((size_t)quota, (size_t)period), UINT16_MAX);
        if (record->cpus.quota == 0 || cpus <= record->cpus.quota) {
            record->cpus.quota = (uint16_t)cpus;
            record->quota_group = (uint32_t)file.st_ino;
        }
    }
}

void sbgp_process_find_cpus(struct sbgp_locality *record)
{
    record->cpus = (struct sbgp_cpus){0};
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0)
        for (int cpu = 0; cpu < MAX_CPUS; cpu++)
            if (CPU_ISSET_S(cpu, sizeof allowed, allowed))
                sbgp_cpus_add(&record->cpus, cpu);

    /* Each line is "number:controllers:group", with no controllers in version 2. */
    char groups[4096];
    sbgp_read_small_file("/proc/self/cgroup", groups, sizeof groups);
    char *lines = groups;
    for (char *line; (line = text_next(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            note_quotas("/sys/fs/cgroup", line, true, record);
        for (const char *name; line && (name = text_next(&controllers, ","));)
            if (strcmp(name, "cpu") == 0)
                note_quotas("/sys/fs/cgroup/cpu", line, false, record);
    }
}
