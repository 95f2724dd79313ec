#include "hosts.h"

#include "fault.h"

#include <fcntl.h>
#include <net/if.h>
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
#define SWAP_IN_BRIDGE(out, in)                                                                    \
    "printf 'link set %s\\n' \"" out " nomaster\" \"" in " master br0\" | ip -batch -"

static const char *const commands[LINK_FAULTS][2] = {
    [LINK_CUT] = {"ip link set v$1 nomaster", "ip link set v$1 master br0"},
    [LINK_SLOW] = {"tc qdisc add dev v$1 root tbf rate 2mbit burst 4k latency 2s",
                   "tc qdisc del dev v$1 root"},
    [LINK_LOSSY] = {FILTER("numgen random mod 20 0 drop"), ON_HOST("nft delete table ip t")},
    [LINK_REFUSES_UDP] = {FILTER("ip protocol udp reject"), ON_HOST("nft delete table ip t")},
    [LINK_REFUSES_ALL_NEW] =
        {FILTER("ip protocol udp reject; add rule ip t c tcp flags == syn reject"),
         ON_HOST("nft delete table ip t")},
    [LINK_DROPS_TCP] = {FILTER("ip protocol tcp drop"), ON_HOST("nft delete table ip t")},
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

bool host_run(int host, const char *command)
{
    char line[512];
    snprintf(line, sizeof line, ON_HOST("%s"), command);
    return shell(line, host);
}

static void do_nothing(struct rank *self) { (void)self; }

void hosts_require(int count)
{
    bool able = getenv("HOST_AGENT") && (count == 0 || host_run(count, "true"));
    for (int fault = LINK_SLOW; fault < LINK_FAULTS && able && count > 0; fault++)
        able = shell(commands[fault][0], 1) && shell(commands[fault][1], 1);
    if (!able) {
        fprintf(stderr, "skipped: needs bench/on-hosts %d%s\n", count,
                count > 0 ? ", nftables and tc's tbf" : "");
        exit(77);
    }
    /* After a job of virtual nodes, later ones find libfabric loaded. */
    CHECK(job_succeeds(&(struct job){.layout = "1", .manual = true}, do_nothing));
}

void link_break(int host, enum link_fault fault) { CHECK(shell(commands[fault][0], host)); }
void link_mend(int host, enum link_fault fault) { CHECK(shell(commands[fault][1], host)); }

/* The host's link leaves the bridge, and the relay joins it to a spare one that takes its place. */
struct relay_tally link_delay(int host, double seconds, struct dice *dice)
{
    char link[16], spare[16];
    snprintf(link, sizeof link, "v%d", host);
    snprintf(spare, sizeof spare, "spare%d", host);
    CHECK(if_nametoindex(spare) ||
          shell("ip link add spare$1 up type veth peer name w$1 && ip link set w$1 up", host));
    struct relay *relay = relay_start(link, spare, dice_word(dice));
    CHECK(shell(SWAP_IN_BRIDGE("v$1", "w$1"), host));
    sleep_for(seconds);
    CHECK(shell(SWAP_IN_BRIDGE("w$1", "v$1"), host));
    return relay_stop(relay);
}

void host_enter(int host)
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
    CHECK_OK(start_rank(self));
}
