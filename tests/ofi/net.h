/* An endpoint for each rank of a forked job, on loopback, and messages that can be checked. */
#ifndef TESTS_OFI_NET_H
#define TESTS_OFI_NET_H

#include "ofi/ofi.h"
#include "support/job.h"

/* STRATA_PROVIDER and STRATA_INTERFACE for the jobs that follow. */
extern const char *net_provider, *net_interface;

/* Whether that provider is `net`, or the `tcp` that took its place. */
extern bool net_is_tcp;

/* Whether a short send needs nothing from its receiver, and how long a job may take. */
extern bool net_is_eager;
extern double net_seconds;

/* For the endpoints that net_open and net_open_alone make. */
extern bool net_lazy; /* all ranks but 0; NET_LAZY in the environment sets it too */
extern struct port_range net_ports;

/* Sets those from "[PROVIDER [TEST_PATTERN [INTERFACE]]]", or exits if the provider is absent.
 */
void net_read_arguments(int argc, char **argv);

/* For fields of struct job. */
#define RUN_NET(function, ...)                                                                     \
    RUN_JOB(function, .manual = true, .seconds = net_seconds, __VA_ARGS__)

/* Opens the endpoint of a world of one, as far as it gets. */
strata_status net_open_alone(const char *provider, const char *interface,
                             struct ofi_endpoint **endpoint, struct ofi_address *address);

/* Also checks that the environment stays as it was. */
struct ofi_endpoint *net_open(const struct rank *self, bool threads);

/* Polls until every rank has come here. */
void net_barrier(const struct rank *self, struct ofi_endpoint *endpoint);
void net_close(const struct rank *self, struct ofi_endpoint *endpoint);
void net_poll_for(struct ofi_endpoint *endpoint, double seconds);

/* Its bytes follow from its tag, and guard bytes follow them. */
struct message {
    struct ofi_transfer transfer;
    uint64_t tag;
    size_t bytes;
    bool incoming;
    unsigned char data[];
};

struct message *net_send(struct ofi_endpoint *endpoint, int peer, uint64_t tag, size_t bytes);
struct message *net_receive(struct ofi_endpoint *endpoint, int peer, uint64_t tag, size_t bytes);
enum ofi_state net_wait(struct ofi_endpoint *endpoint, const struct message *message);

/* Waits for the message, checks that it is done and right, and frees it. */
void net_finish(struct ofi_endpoint *endpoint, struct message *message);

/* One small message each way. */
void net_exchange(struct ofi_endpoint *endpoint, int peer, uint64_t tag);

#endif
