/* Talks to Hydra, or another launcher with the PMI-1 wire protocol, on the socket PMI_FD.
 *
 * A request and its reply are each one line of "key=value" words. An MPI library in the same
 * process uses the same socket between our requests, and closes it in MPI_Finalize. */
#include "base/status.h"
#include "base/text.h"
#include "base/util.h"
#include "boot/launcher.h"

#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* A value holds a piece of a record, in hexadecimal, and must leave room in its line. */
enum { LINE_BYTES = 1024, NAME_BYTES = 257, LONGEST_PIECE = 320 };

static struct {
    int socket;
    ino_t inode;
    int rank;
    char store[NAME_BYTES];
    size_t piece_bytes;
    char reply[LINE_BYTES];
} pmi;

static strata_status lost(const char *why)
{
    return FAIL(STRATA_ERR_HOST, "cannot talk to the launcher on PMI_FD=%d: %s", pmi.socket, why);
}

static int number_in(const char *text) { return text ? text_take_digits(&text) : -1; }

/* The value of a key in the reply, which ends at a blank or with the line; or NULL. */
static const char *field(const char *key)
{
    size_t length = strlen(key);
    for (const char *word = pmi.reply; word; word = strchr(word, ' ')) {
        word += strspn(word, " ");
        if (strncmp(word, key, length) == 0 && word[length] == '=')
            return word + length + 1;
    }
    return NULL;
}

__attribute__((format(printf, 1, 2))) static strata_status request(const char *format, ...)
{
    struct stat file;
    if (fstat(pmi.socket, &file) != 0 || file.st_ino != pmi.inode)
        return lost("the socket is closed, as it is after MPI_Finalize");
    char line[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (const char *rest = line; *rest;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(pmi.socket, rest, strlen(rest), MSG_NOSIGNAL));
        if (sent < 0)
            return lost(strerror(errno));
        rest += sent;
    }
    return STRATA_OK;
}

/* The launcher says nothing unasked, so this cannot read past the line. */
static strata_status await_reply(const char *command)
{
    for (size_t length = 0; length == 0 || pmi.reply[length - 1] != '\n';) {
        ssize_t got = TEMP_FAILURE_RETRY(
            recv(pmi.socket, pmi.reply + length, sizeof pmi.reply - 1 - length, 0));
        if (got <= 0)
            return lost(got < 0 ? strerror(errno) : "it has closed the socket");
        length += (size_t)got;
        pmi.reply[length] = '\0';
    }
    text_trim(pmi.reply);
    if (!field("cmd") || strncmp(field("cmd"), command, strlen(command)) != 0 ||
        (field("rc") && number_in(field("rc")) != 0))
        return FAIL(STRATA_ERR_HOST, "the PMI launcher answered '%.200s'", pmi.reply);
    return STRATA_OK;
}

static strata_status begin_fence(void) { return request("cmd=barrier_in\n"); }

static strata_status poll_fence(bool *ended)
{
    struct pollfd reply = {.fd = pmi.socket, .events = POLLIN};
    *ended = poll(&reply, 1, FENCE_POLL_MILLISECONDS) > 0;
    return *ended ? await_reply("barrier_out") : STRATA_OK;
}

static strata_status put(const char *key, const void *data, size_t bytes)
{
    for (size_t first = 0; first < bytes; first += pmi.piece_bytes) {
        char digits[2 * LONGEST_PIECE + 1];
        for (size_t i = 0; i < min_size(pmi.piece_bytes, bytes - first); i++)
            snprintf(digits + 2 * i, 3, "%02x", ((const unsigned char *)data)[first + i]);
        TRY(request("cmd=put kvsname=%s key=%s.%d.%zu value=%s\n", pmi.store, key, pmi.rank, first,
                    digits));
        TRY(await_reply("put_result"));
    }
    return STRATA_OK;
}

static strata_status get(int rank, const char *key, void *data, size_t bytes)
{
    for (size_t first = 0; first < bytes; first += pmi.piece_bytes) {
        TRY(request("cmd=get kvsname=%s key=%s.%d.%zu\n", pmi.store, key, rank, first));
        TRY(await_reply("get_result"));
        const char *digits = field("value");
        size_t count = min_size(pmi.piece_bytes, bytes - first);
        if (!digits || strspn(digits, "0123456789abcdef") != 2 * count)
            return FAIL(STRATA_ERR_HOST, "rank %d runs another version of Strata", rank);
        for (size_t i = 0; i < count; i++)
            ((unsigned char *)data)[first + i] =
                (unsigned char)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    }
    return STRATA_OK;
}

static strata_status learn_store(void)
{
    TRY(request("cmd=get_maxes\n"));
    TRY(await_reply("maxes"));
    int piece_bytes = min_int((number_in(field("vallen_max")) - 1) / 2, LONGEST_PIECE);
    TRY(request("cmd=get_my_kvsname\n"));
    TRY(await_reply("my_kvsname"));
    const char *store = field("kvsname");
    if (!store || piece_bytes < 1)
        return lost("it has no key-value store");
    snprintf(pmi.store, sizeof pmi.store, "%.*s", (int)strcspn(store, " "), store);
    pmi.piece_bytes = (size_t)piece_bytes;
    return STRATA_OK;
}

static strata_status connect_to_pmi(int *rank, int *ranks)
{
    struct stat file;
    pmi.socket = number_in(getenv("PMI_FD"));
    *rank = pmi.rank = number_in(getenv("PMI_RANK"));
    *ranks = number_in(getenv("PMI_SIZE"));
    if (fstat(pmi.socket, &file) != 0 || !S_ISSOCK(file.st_mode))
        return lost("it is not an open socket");
    pmi.inode = file.st_ino;
    TRY(request("cmd=init pmi_version=1 pmi_subversion=1\n"));
    TRY(await_reply("response_to_init"));
    return learn_store();
}

static void disconnect(void)
{
    if (request("cmd=finalize\n") == STRATA_OK)
        await_reply("finalize_ack");
}

const struct launcher pmi1_launcher = {"PMI", connect_to_pmi, put,  begin_fence, poll_fence,
                                       get,   disconnect,     false};
