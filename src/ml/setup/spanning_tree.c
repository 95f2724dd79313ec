#include "ml/setup/spanning_tree.h"

#include "base/descriptor.h"
#include "base/log.h"
#include "base/util.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RECORDS_AT_ONCE = 256, REDIAL_NANOSECONDS = 1000000 };

/* In seconds, before the next route gets its turn. */
static const double dial_patience = 0.1;

/* The larger the job, the further apart its ranks are, and the dearer it is to read the store. */
static double next_deadline(const struct spanning_tree *tree)
{
    return seconds_now() + 2 + tree->ranks / 4096.0;
}

static int subtree_size(const struct spanning_tree *tree, int rank)
{
    return rank ? min_int(rank & -rank, tree->ranks - rank) : tree->ranks;
}

void spanning_tree_init(struct spanning_tree *tree, int rank, int ranks)
{
    *tree = (struct spanning_tree){.rank = rank, .ranks = ranks, .listener = -1, .parent = -1};
    while ((int64_t)1 << tree->child_count < subtree_size(tree, rank))
        tree->children[tree->child_count++].link = -1;
}

void spanning_tree_close(struct spanning_tree *tree)
{
    descriptor_close(&tree->listener);
    descriptor_close(&tree->parent);
    for (int i = 0; i < tree->child_count; i++)
        descriptor_close(&tree->children[i].link);
    tree->linked = false;
}

static void give_up(struct spanning_tree *tree)
{
    log_message(STRATA_LOG_DEBUG, "rank %d has lost start-up's TCP tree, and reads the store",
                tree->rank);
    spanning_tree_close(tree);
}

static bool send_at_once(int link)
{
    return setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0;
}

/* `direction` is POLLIN or POLLOUT. */
static bool move(const struct spanning_tree *tree, int link, short direction, void *data,
                 size_t bytes)
{
    for (char *at = data, *end = at + bytes; at < end;) {
        ssize_t moved = direction == POLLIN ? recv(link, at, (size_t)(end - at), 0)
                                            : send(link, at, (size_t)(end - at), MSG_NOSIGNAL);
        if (moved > 0)
            at += moved;
        else if (moved == 0 || errno != EAGAIN || !ip_await(link, direction, next_deadline(tree)))
            return false;
    }
    return true;
}

/* ---- Linking ---- */

void spanning_tree_bind(struct spanning_tree *tree, union ip_address *ip, struct port_range ports)
{
    /* Two sockets can bind one port of a range until one of them listens. */
    if (tree->child_count > 0)
        tree->listener = ip_open_port(ip, SOCK_STREAM, ports, ports.first ? SOMAXCONN : 0);
    if (tree->listener < 0)
        ip->port = 0;
}

/* Keeps the connection if it is from a child that has none yet. */
static bool admit(struct spanning_tree *tree, int link, uint64_t nonce)
{
    struct spanning_handshake theirs;
    if (!send_at_once(link) || !move(tree, link, POLLIN, &theirs, sizeof theirs) ||
        theirs.nonce != nonce)
        return false;
    for (int i = 0; i < tree->child_count; i++) {
        if (theirs.rank != tree->rank + (1 << i) || tree->children[i].link >= 0 ||
            !move(tree, link, POLLOUT, &theirs, sizeof theirs))
            continue;
        tree->children[i].link = link;
        tree->subtree_wants |= tree->children[i].wants = theirs.wants;
        return true;
    }
    return false;
}

static bool accept_children(struct spanning_tree *tree, uint64_t nonce)
{
    double deadline = next_deadline(tree);
    if (tree->child_count > 0 && (tree->listener < 0 || listen(tree->listener, SOMAXCONN) != 0))
        return false;
    for (int missing = tree->child_count; missing > 0;) {
        if (seconds_now() > deadline || !ip_await(tree->listener, POLLIN, deadline))
            return false;
        int link = accept4(tree->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (link < 0)
            return false;
        if (admit(tree, link, nonce))
            missing--;
        else
            close(link);
    }
    descriptor_close(&tree->listener);
    return true;
}

static bool try_route(struct spanning_tree *tree, const union ip_address *route, uint64_t nonce)
{
    struct spanning_handshake mine = {nonce, tree->rank, tree->subtree_wants}, echo;
    tree->parent = ip_dial(route);
    return tree->parent >= 0 && send_at_once(tree->parent) &&
           ip_await_answer(tree->parent, seconds_now() + dial_patience) == 0 &&
           move(tree, tree->parent, POLLOUT, &mine, sizeof mine) &&
           move(tree, tree->parent, POLLIN, &echo, sizeof echo) &&
           memcmp(&mine, &echo, sizeof mine) == 0;
}

/* The parent may not be listening yet. */
static bool dial_parent(struct spanning_tree *tree, uint64_t nonce, const union ip_address *routes,
                        int count)
{
    double deadline = next_deadline(tree);
    for (int i = 0; count > 0 && seconds_now() < deadline; i = (i + 1) % count) {
        if (try_route(tree, &routes[i], nonce))
            return true;
        descriptor_close(&tree->parent);
        nanosleep(&(struct timespec){.tv_nsec = REDIAL_NANOSECONDS}, NULL);
    }
    return false;
}

void spanning_tree_link(struct spanning_tree *tree, uint64_t nonce, bool wants,
                        const union ip_address *routes, int route_count)
{
    tree->wants = tree->subtree_wants = wants;
    tree->linked = accept_children(tree, nonce) &&
                   (tree->rank == 0 || dial_parent(tree, nonce, routes, route_count));
    if (!tree->linked)
        give_up(tree);
}

/* ---- A round ---- */

/* `records` starts with this rank's, and gets those of its subtree. */
static bool gather(const struct spanning_tree *tree, char *records, size_t bytes)
{
    for (int i = 0; i < tree->child_count; i++)
        if (!move(tree, tree->children[i].link, POLLIN, records + (bytes << i),
                  bytes * (size_t)subtree_size(tree, tree->rank + (1 << i))))
            return false;
    return tree->rank == 0 || move(tree, tree->parent, POLLOUT, records,
                                   bytes * (size_t)subtree_size(tree, tree->rank));
}

/* Only rank 0 holds all records at once. The largest subtree comes first, as it is the deepest. */
static bool broadcast(const struct spanning_tree *tree, char *records, size_t bytes,
                      spanning_take_fn *take, void *context)
{
    for (int first = 0; first < tree->ranks && tree->subtree_wants; first += RECORDS_AT_ONCE) {
        size_t count = (size_t)min_int(RECORDS_AT_ONCE, tree->ranks - first);
        char *some = tree->rank ? records : records + (size_t)first * bytes;
        if (tree->rank && !move(tree, tree->parent, POLLIN, some, count * bytes))
            return false;
        for (int i = tree->child_count - 1; i >= 0; i--)
            if (tree->children[i].wants &&
                !move(tree, tree->children[i].link, POLLOUT, some, count * bytes))
                return false;
        for (size_t i = 0; i < count && tree->wants; i++)
            take(context, first + (int)i, some + i * bytes);
    }
    return true;
}

bool spanning_tree_allgather(struct spanning_tree *tree, const void *mine, size_t bytes,
                             spanning_take_fn *take, void *context)
{
    if (!tree->linked)
        return false;
    /* Pages of its own, so that the heap does not keep them. */
    size_t room = bytes * (size_t)max_int(subtree_size(tree, tree->rank), RECORDS_AT_ONCE);
    char *records = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (records == MAP_FAILED || !gather(tree, memcpy(records, mine, bytes), bytes) ||
        !broadcast(tree, records, bytes, take, context))
        give_up(tree);
    if (records != MAP_FAILED)
        munmap(records, room);
    return tree->linked && tree->wants;
}
