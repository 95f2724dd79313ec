/* A wire with delay and jitter, for kernels that have no netem. A thread carries frames between two
 * interfaces and holds each for 1 to 10 ms, so that later ones overtake it. */
#ifndef FAULTS_RELAY_H
#define FAULTS_RELAY_H

#include <stdint.h>

struct relay;

struct relay_tally {
    long frames;
    long overtaken; /* by a later frame in the same direction */
};

struct relay *relay_start(const char *one_interface, const char *other, uint64_t seed);

/* Delivers the frames that are still held, and frees the relay. */
struct relay_tally relay_stop(struct relay *relay);

#endif
