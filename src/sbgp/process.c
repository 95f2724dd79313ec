#include "sbgp/process.h"

#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

/* Going on without a fact that is there to be read would make this rank seem to be on another host.
 */
static strata_status refuse_shortage(void)
{
    if (!is_shortage(errno))
        return STRATA_OK;
    return FAIL(STRATA_ERR_RESOURCE, "cannot identify this process through /proc: %s",
                strerror(errno));
}

strata_status sbgp_process_identify(struct sbgp_locality *record,
                                    char host_name[SBGP_FULL_HOST_NAME_BYTES])
{
    memset(host_name, 0, SBGP_FULL_HOST_NAME_BYTES);
    gethostname(host_name, SBGP_FULL_HOST_NAME_BYTES - 1);
    char boot_id[64];
    errno = 0;
    bool known = sbgp_read_small_file("/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id);
    TRY(refuse_shortage());
    const char *kernel = known ? boot_id : host_name;
    record->kernel = hash_bytes(0, kernel, strlen(kernel));
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    record->host = hash_bytes(record->kernel, host_name, strlen(host_name));
    record->host = hash_word(hash_word(record->host, network.st_ino), geteuid());
    return refuse_shortage();
}

struct sbgp_cpus sbgp_process_cpus(void)
{
    struct sbgp_cpus cpus = {0};
    cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0)
        for (int cpu = 0; cpu < MAX_CPUS; cpu++)
            if (CPU_ISSET_S(cpu, sizeof allowed, allowed))
                sbgp_cpus_add(&cpus, cpu);
    return cpus;
}

/* ---- CPU quotas --------------------------------------------------------------------------- */

/* The number that is a file's first word or its second, or 0. */
static double number_in(const char *folder, const char *name, bool second)
{
    char path[PATH_MAX + TEXT_NUMBER_BYTES];
    char text[2 * TEXT_NUMBER_BYTES];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    sbgp_read_small_file(path, text, sizeof text);
    return (double)strtoll(second ? text + strcspn(text, " ") : text, NULL, 10);
}

/* A group is known by its folder's inode, which is the same in every container. */
static struct sbgp_quota quota_of(const char *folder, bool version_2)
{
    double time = number_in(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    double period = number_in(folder, version_2 ? "cpu.max" : "cpu.cfs_period_us", version_2);
    struct stat file;
    if (time <= 0 || period <= 0 || time / period > MAX_CPUS || stat(folder, &file) != 0)
        return (struct sbgp_quota){0};
    return (struct sbgp_quota){(uint32_t)file.st_ino, (uint32_t)(1000 * time / period)};
}

/* Goes from a group outwards. A container may see only the end of that way, at the mount. */
static void note_quotas(const char *root, const char *group, bool version_2,
                        struct sbgp_quota quotas[SBGP_QUOTAS])
{
    char folder[PATH_MAX];
    const char *mount = version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    snprintf(folder, sizeof folder, "%s%s%s", root, mount, group);
    for (; strlen(folder) >= strlen(root) + strlen(mount); *strrchr(folder, '/') = '\0') {
        struct sbgp_quota quota = quota_of(folder, version_2);
        struct sbgp_quota *tightest = &quotas[SBGP_TIGHTEST_QUOTA];
        if (quota.thousandths == 0)
            continue;
        if (tightest->thousandths == 0 || quota.thousandths <= tightest->thousandths)
            *tightest = quota;
        quotas[SBGP_OUTERMOST_QUOTA] = quota;
    }
}

void sbgp_process_quotas(const char *root, struct sbgp_quota quotas[SBGP_QUOTAS])
{
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(text, "re");
    if (!groups)
        return;
    /* Each line is "number:controllers:group", with no controllers in version 2. */
    for (char *line; (line = fgets(text, sizeof text, groups));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            note_quotas(root, text_trim(line), true, quotas);
        for (const char *name; line && (name = text_next(&controllers, ","));)
            if (strcmp(name, "cpu") == 0)
                note_quotas(root, text_trim(line), false, quotas);
    }
    fclose(groups);
}
