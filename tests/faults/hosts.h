/* Forked ranks on the test hosts of bench/on-hosts, and faults in the links between them. */
#ifndef FAULTS_HOSTS_H
#define FAULTS_HOSTS_H

#include "relay.h"
#include "support/dice.h"
#include "support/job.h"

/* Exits with 77, and says why, unless this runs under on-hosts and can make each fault. */
void hosts_require(int count);

/* As TEST_MAIN, after hosts_require. */
#define TEST_MAIN_ON_HOSTS(count, ...)                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        hosts_require(count);                                                                      \
        return UNIT_RUN(tests, argc > 1 ? argv[1] : NULL);                                         \
    }

/* Runs a shell command on a host, with the host's number for $1, and says whether it succeeded. */
bool host_run(int host, const char *command);

/* Moves this process to a host. */
void host_enter(int host);

/* For a manual job: goes to the host that a digit of `map` gives for the rank, and starts there. */
void host_start_rank(struct rank *self, const char *map);

enum link_fault {
    LINK_CUT,
    LINK_SLOW,  /* packets to the host queue behind a rate limit */
    LINK_LOSSY, /* one packet in twenty to the host is lost */
    LINK_REFUSES_UDP,
    LINK_REFUSES_ALL_NEW, /* all but the packets of TCP connections that are open already */
    LINK_DROPS_TCP,
    LINK_FAULTS
};

/* Call these from the network that joins the hosts. */
void link_break(int host, enum link_fault fault);
void link_mend(int host, enum link_fault fault);

/* For so long, packets to and from the host go through a relay. */
struct relay_tally link_delay(int host, double seconds, struct dice *dice);

#endif
