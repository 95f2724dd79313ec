#include "hosts.h"

#include "base/util.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ON_HOST(command) "$HOST_AGENT h$1 \"" command "\""
#define FILTER(rule)                                                                               \
    ON_HOST("nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }; "       \
            "add rule ip t c " rule "'")

static const char *const commands[LINK_FAULTS][2] = {
    [LINK_CUT] = {"ip link set v$1 nomaster", "ip link set v$1 master br0"},
    [LINK_SLOW] = {"tc qdisc add dev v$1 root tbf rate 2mbit burst 4k latency 2s",
                   "tc qdisc del dev v$1 root"},
    [LINK_LOSSY] = {FILTER("numgen random mod 20 0 drop"), ON_HOST("nft delete table ip t")},
    [LINK_REFUSES_UDP] = {FILTER("ip protocol udp reject"), ON_HOST("nft delete table ip t")},
};

static bool shell(const char *command, int host)
{
    char number[16];
    snprintf(number, sizeof number, "%d", host);
    const char *arguments[] = {"sh", "-c", command, "sh", number, NULL};
    pid_t pid;
    int status;
    return posix_spawnp(&pid, "sh", NULL, NULL, (char **)arguments, environ) == 0 &&
           waitpid(pid, &status, 0) == pid && status == 0;
}

static void do_nothing(struct rank *self) { (void)self; }

void hosts_require(int count)
{
    bool able = getenv("HOST_AGENT") && shell(ON_HOST("true"), count);
    for (int fault = LINK_SLOW; fault < LINK_FAULTS && able; fault++)
        able = shell(commands[fault][0], 1) && shell(commands[fault][1], 1);
    if (!able) {
        fprintf(stderr, "skipped: needs bench/on-hosts %d, nftables and tc's tbf\n", count);
        exit(77);
    }
    /* After a job of virtual nodes, later ones find libfabric loaded. */
    CHECK(job_succeeds(&(struct job){.layout = "1", .manual = true}, do_nothing));
}

void link_break(int host, enum link_fault fault) { CHECK(shell(commands[fault][0], host)); }
void link_mend(int host, enum link_fault fault) { CHECK(shell(commands[fault][1], host)); }

static void host_enter(int host)
{
    static const char *const namespaces[] = {"net", "uts", "ipc", "mnt"};
    char path[4096];
    char pid[16] = "";
    snprintf(path, sizeof path, "%s/h%d", getenv("TMPDIR"), host);
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(pid, sizeof pid, file));
    fclose(file);
    for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
        snprintf(path, sizeof path, "/proc/%ld/ns/%s", strtol(pid, NULL, 10), namespaces[i]);
        int descriptor = open(path, O_RDONLY);
        CHECK(setns(descriptor, 0) == 0);
        close(descriptor);
    }
}

void host_start_rank(struct rank *self, const char *map)
{
    host_enter(map[self->rank] - '0');
    CHECK_OK(strata_init_hosted(&self->host, &self->options, &self->world));
}
