#include "relay.h"

#include "support/check.h"
#include "support/dice.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAST_DELAY_US = 1000, MOST_DELAY_US = 10000 };
enum { FRAME_BYTES = 1 << 17, BUFFER_BYTES = 16 << 20 };

struct frame {
    struct frame *next;
    double due;
    long number;
    size_t bytes;
    char data[];
};

/* An interface, and the frames that are on their way to it. */
struct end {
    int socket;
    struct frame *held; /* in the order in which they are due */
    long taken, latest_delivered;
};

struct relay {
    struct end ends[2];
    struct dice dice;
    struct relay_tally tally;
    pthread_t thread;
    _Atomic bool stopping;
    char buffer[FRAME_BYTES];
};

static int open_interface(const char *name)
{
    struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                  .sll_protocol = htons(ETH_P_ALL),
                                  .sll_ifindex = (int)if_nametoindex(name)};
    int on = 1, room = BUFFER_BYTES;
    int handle = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    CHECK(handle >= 0 && address.sll_ifindex > 0);
    /* A virtual link leaves checksums and segmenting undone, and this header says so. */
    CHECK(setsockopt(handle, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof on) == 0);
    CHECK(setsockopt(handle, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof on) == 0);
    /* Only root may pass the system's limit. With less room, a burst may lose frames. */
    if (setsockopt(handle, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room) != 0)
        setsockopt(handle, SOL_SOCKET, SO_RCVBUF, &room, sizeof room);
    CHECK(bind(handle, (struct sockaddr *)&address, sizeof address) == 0);
    return handle;
}

static void take_frames(struct relay *relay, const struct end *from, struct end *to)
{
    for (ssize_t bytes;
         (bytes = recv(from->socket, relay->buffer, FRAME_BYTES, MSG_DONTWAIT)) > 0;) {
        struct frame *frame = check_calloc(1, sizeof *frame + (size_t)bytes);
        frame->due =
            seconds_now() + 1e-6 * dice_between(&relay->dice, LEAST_DELAY_US, MOST_DELAY_US);
        frame->number = ++to->taken;
        frame->bytes = (size_t)bytes;
        memcpy(frame->data, relay->buffer, frame->bytes);
        struct frame **place = &to->held;
        while (*place && (*place)->due < frame->due)
            place = &(*place)->next;
        frame->next = *place;
        *place = frame;
    }
}

static void deliver_frames(struct relay *relay, struct end *to)
{
    for (struct frame *frame; (frame = to->held) && frame->due <= seconds_now(); free(frame)) {
        to->held = frame->next;
        if (send(to->socket, frame->data, frame->bytes, 0) < 0)
            continue;
        relay->tally.frames++;
        if (frame->number < to->latest_delivered)
            relay->tally.overtaken++;
        else
            to->latest_delivered = frame->number;
    }
}

static void *carry(void *argument)
{
    struct relay *relay = argument;
    struct end *ends = relay->ends;
    for (bool open = true; open || ends[0].held || ends[1].held;) {
        struct pollfd wanted[] = {{ends[0].socket, POLLIN, 0}, {ends[1].socket, POLLIN, 0}};
        poll(wanted, open ? COUNT_OF(wanted) : 0, 1);
        for (int side = 0; side < 2; side++) {
            if (open)
                take_frames(relay, &ends[!side], &ends[side]);
            deliver_frames(relay, &ends[side]);
        }
        open = !relay->stopping;
    }
    return NULL;
}

struct relay *relay_start(const char *one_interface, const char *other, uint64_t seed)
{
    struct relay *relay = check_calloc(1, sizeof *relay);
    relay->ends[0].socket = open_interface(one_interface);
    relay->ends[1].socket = open_interface(other);
    relay->dice = dice_for(seed, 0);
    CHECK(pthread_create(&relay->thread, NULL, carry, relay) == 0);
    return relay;
}

struct relay_tally relay_stop(struct relay *relay)
{
    relay->stopping = true;
    CHECK(pthread_join(relay->thread, NULL) == 0);
    struct relay_tally tally = relay->tally;
    close(relay->ends[0].socket);
    close(relay->ends[1].socket);
    free(relay);
    return tally;
}
