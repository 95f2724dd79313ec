#include "ml/setup/machine.h"

#include "base/descriptor.h"
#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A parent has its name a moment before it listens. */
enum { CONNECT_TRIES = 3000, CONNECT_PAUSE_NANOSECONDS = 1000000 };

void machine_leave(struct machine *machine)
{
    descriptor_close(&machine->listener);
    descriptor_close(&machine->parent);
    for (int i = 0; i < MACHINE_CHILDREN; i++)
        descriptor_close(&machine->children[i]);
    machine->broken = true;
}

static strata_status give_up(struct machine *machine)
{
    int error = errno;
    machine_leave(machine);
    return FAIL(error == ECONNRESET || error == EPIPE ? STRATA_ERR_PEER_DIED : STRATA_ERR_RESOURCE,
                "cannot reach the other ranks of this machine: %s", strerror(error));
}

/* ---- Finding each other ---- */

static struct sockaddr_un name_of(uint64_t series, int seat)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "strata-%016" PRIx64,
             hash_word(series, (uint64_t)seat));
    return name;
}

static bool is_same_user(int link)
{
    struct ucred peer;
    if (getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    errno = EACCES;
    return peer.uid == geteuid();
}

static bool take_seat(struct machine *machine, uint64_t series)
{
    machine->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    for (; machine->listener >= 0; machine->seat++) {
        struct sockaddr_un name = name_of(series, machine->seat);
        if (bind(machine->listener, (struct sockaddr *)&name, sizeof name) == 0)
            return listen(machine->listener, SOMAXCONN) == 0;
        if (errno != EADDRINUSE)
            break;
    }
    return false;
}

static bool connect_to_parent(struct machine *machine, uint64_t series)
{
    struct sockaddr_un name = name_of(series, (machine->seat - 1) / MACHINE_CHILDREN);
    machine->parent = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    for (int tries = 0; machine->parent >= 0 && tries < CONNECT_TRIES; tries++) {
        if (connect(machine->parent, (struct sockaddr *)&name, sizeof name) == 0)
            return is_same_user(machine->parent);
        if (errno != ECONNREFUSED && errno != EINTR)
            break;
        nanosleep(&(struct timespec){.tv_nsec = CONNECT_PAUSE_NANOSECONDS}, NULL);
    }
    return false;
}

/* A rank that fails keeps its name until the round, or a later one would take a used seat. */
strata_status machine_join(struct machine *machine, uint64_t series)
{
    if (take_seat(machine, series) && (machine->seat == 0 || connect_to_parent(machine, series)))
        return STRATA_OK;
    machine->broken = true;
    return FAIL(STRATA_ERR_RESOURCE, "cannot find the other ranks of this machine: %s",
                strerror(errno));
}

struct head_count {
    int present, seats;
};

static void count_heads(void *into, const void *from)
{
    struct head_count *ours = into;
    const struct head_count *theirs = from;
    *ours =
        (struct head_count){ours->present + theirs->present, max_int(ours->seats, theirs->seats)};
}

strata_status machine_meet(struct machine *machine)
{
    for (int found = 0; machine->listener >= 0 && !machine->broken && found < MACHINE_CHILDREN;) {
        int *child = &machine->children[found];
        *child = accept4(machine->listener, NULL, NULL, SOCK_CLOEXEC);
        if (*child < 0 && errno == EAGAIN)
            break;
        if (*child >= 0 && is_same_user(*child))
            found++;
        else if (*child >= 0 && errno == EACCES)
            descriptor_close(child);
        else
            return give_up(machine);
    }
    descriptor_close(&machine->listener);
    struct head_count count = {1, machine->seat + 1};
    TRY(machine_allreduce(machine, &count, sizeof count, count_heads, NULL));
    machine->seats = count.seats;
    errno = ECONNRESET;
    return count.present == count.seats ? STRATA_OK : give_up(machine);
}

/* ---- Messages ---- */

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static bool send_to(int link, void *message, size_t bytes, int descriptor)
{
    union rights rights = {.bytes = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){message, bytes}, .msg_iovlen = 1};
    if (descriptor >= 0) {
        rights.header.cmsg_len = CMSG_LEN(sizeof descriptor);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof descriptor);
        header.msg_control = &rights;
        header.msg_controllen = sizeof rights;
    }
    return link < 0 || TEMP_FAILURE_RETRY(sendmsg(link, &header, MSG_NOSIGNAL)) >= 0;
}

static bool receive_from(int link, void *message, size_t bytes, int *descriptor)
{
    union rights rights = {.bytes = {0}};
    struct msghdr header = {.msg_iov = &(struct iovec){message, bytes},
                            .msg_iovlen = 1,
                            .msg_control = &rights,
                            .msg_controllen = descriptor ? sizeof rights : 0};
    ssize_t got = TEMP_FAILURE_RETRY(recvmsg(link, &header, MSG_CMSG_CLOEXEC));
    if (descriptor && rights.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(&rights.header), sizeof *descriptor);
    if (got >= 0)
        errno = header.msg_flags & MSG_CTRUNC ? EMFILE : ECONNRESET;
    return got == (ssize_t)bytes && !(header.msg_flags & MSG_CTRUNC);
}

strata_status machine_allreduce(struct machine *machine, void *message, size_t bytes,
                                machine_merge_fn *merge, int *descriptor)
{
    _Alignas(uint64_t) char theirs[MACHINE_MESSAGE_BYTES];
    bool good = !machine->broken;
    errno = ECONNRESET;
    for (int i = 0; good && i < MACHINE_CHILDREN && machine->children[i] >= 0; i++) {
        good = receive_from(machine->children[i], theirs, bytes, NULL);
        if (good && merge)
            merge(message, theirs);
    }
    if (good && machine->parent >= 0)
        good = send_to(machine->parent, message, bytes, -1) &&
               receive_from(machine->parent, message, bytes, descriptor);
    for (int i = 0; good && i < MACHINE_CHILDREN; i++)
        good = send_to(machine->children[i], message, bytes, descriptor ? *descriptor : -1);
    return good ? STRATA_OK : give_up(machine);
}
