/* Replaces the C library's sendmsg, for libfabric. A full socket usually takes a little more, to
 * fill its last packet. This one refuses the whole message, as Linux does once that packet has gone
 * out, and only then do the TCP providers use their staging buffer. */
#include <errno.h>
#include <linux/sock_diag.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    uint32_t memory[SK_MEMINFO_VARS];
    if (getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) == 0 &&
        memory[SK_MEMINFO_WMEM_QUEUED] >= memory[SK_MEMINFO_SNDBUF]) {
        errno = EAGAIN;
        return -1;
    }
    return syscall(SYS_sendmsg, socket, message, flags);
}
