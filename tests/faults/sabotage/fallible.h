/* Comes before each source file of a second copy of the library, and lets sabotage.h fail any of
 * its calls to the C library, inih or libfabric. Macros reach what a linker's wrappers
 * cannot: libfabric's calls are inline. The script `covered` checks that none is missing. */
#ifndef SABOTAGE_FALLIBLE_H
#define SABOTAGE_FALLIBLE_H

#include "sabotage.h"

/* Each function must be declared before its name becomes a macro. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <ifaddrs.h>
#include <ini.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#if __has_include(<rdma/fi_ext.h>)
#include <rdma/fi_ext.h>
#endif
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define STRIKES(name, error) sabotage_strikes(#name, __FILE__, __LINE__, error)

/* A failed call is not made, sets errno to `error`, and gives `failure`. */
#define FALLIBLE(name, failure, error, ...) (STRIKES(name, error) ? (failure) : name(__VA_ARGS__))
#define GIVES_NULL(name, error, ...) FALLIBLE(name, NULL, error, __VA_ARGS__)
#define GIVES_MINUS_1(name, error, ...) FALLIBLE(name, -1, error, __VA_ARGS__)
#define GIVES_CODE(name, code, ...) FALLIBLE(name, code, 0, __VA_ARGS__)

/* ---- Memory ---- */

#define aligned_alloc(...) GIVES_NULL(aligned_alloc, ENOMEM, __VA_ARGS__)
#define asprintf(...) GIVES_MINUS_1(asprintf, ENOMEM, __VA_ARGS__)
#define atexit(...) GIVES_MINUS_1(atexit, ENOMEM, __VA_ARGS__)
#define calloc(...) GIVES_NULL(calloc, ENOMEM, __VA_ARGS__)
#define getdelim(...) GIVES_MINUS_1(getdelim, ENOMEM, __VA_ARGS__)
#define glob(...) GIVES_CODE(glob, GLOB_NOSPACE, __VA_ARGS__)
#define ini_parse_stream(...) GIVES_CODE(ini_parse_stream, -2, __VA_ARGS__)
#define madvise(...) GIVES_MINUS_1(madvise, ENOMEM, __VA_ARGS__)
#define malloc(...) GIVES_NULL(malloc, ENOMEM, __VA_ARGS__)
#define mmap(...) FALLIBLE(mmap, MAP_FAILED, ENOMEM, __VA_ARGS__)
#define open_memstream(...) GIVES_NULL(open_memstream, ENOMEM, __VA_ARGS__)
#define realloc(...) GIVES_NULL(realloc, ENOMEM, __VA_ARGS__)
#define setenv(...) GIVES_MINUS_1(setenv, ENOMEM, __VA_ARGS__)
#define strdup(...) GIVES_NULL(strdup, ENOMEM, __VA_ARGS__)
#define strndup(...) GIVES_NULL(strndup, ENOMEM, __VA_ARGS__)
#define vasprintf(...) GIVES_MINUS_1(vasprintf, ENOMEM, __VA_ARGS__)

/* ---- Files ---- */

#define access(...) GIVES_MINUS_1(access, ENOMEM, __VA_ARGS__)
#define dlopen(...) GIVES_NULL(dlopen, EMFILE, __VA_ARGS__)
#define dlsym(handle, name) sabotage_stand_in(name, GIVES_NULL(dlsym, 0, handle, name))
#define eventfd(...) GIVES_MINUS_1(eventfd, EMFILE, __VA_ARGS__)
#define fchmod(...) GIVES_MINUS_1(fchmod, EPERM, __VA_ARGS__)
#define fclose(stream) (fclose(stream) != 0 || STRIKES(fclose, ENOMEM) ? EOF : 0)
#define fcntl(...) GIVES_MINUS_1(fcntl, EPERM, __VA_ARGS__)
#define ferror(...) FALLIBLE(ferror, 1, ENOMEM, __VA_ARGS__)
#define fgets(...) GIVES_NULL(fgets, ENOMEM, __VA_ARGS__)
#define fopen(...) GIVES_NULL(fopen, EMFILE, __VA_ARGS__)
#define fstat(...) GIVES_MINUS_1(fstat, ENOMEM, __VA_ARGS__)
#define ftruncate(...) GIVES_MINUS_1(ftruncate, ENOSPC, __VA_ARGS__)
#define memfd_create(...) GIVES_MINUS_1(memfd_create, EMFILE, __VA_ARGS__)
#define open(...) GIVES_MINUS_1(open, EMFILE, __VA_ARGS__)
#define opendir(...) GIVES_NULL(opendir, EMFILE, __VA_ARGS__)
#define read(...) GIVES_MINUS_1(read, ENOMEM, __VA_ARGS__)
#define readdir(...) GIVES_NULL(readdir, ENOMEM, __VA_ARGS__)
#define readlink(...) GIVES_MINUS_1(readlink, ENOMEM, __VA_ARGS__)
#define stat(...) GIVES_MINUS_1(stat, ENOMEM, __VA_ARGS__)

/* ---- The process ---- */

#define gethostname(...) GIVES_MINUS_1(gethostname, EPERM, __VA_ARGS__)
#define getrandom(...) GIVES_MINUS_1(getrandom, ENOSYS, __VA_ARGS__)
#define getrlimit(...) GIVES_MINUS_1(getrlimit, EPERM, __VA_ARGS__)
#define prctl(...) GIVES_MINUS_1(prctl, EPERM, __VA_ARGS__)
#define pthread_atfork(...) GIVES_CODE(pthread_atfork, ENOMEM, __VA_ARGS__)
#define pthread_create(...) GIVES_CODE(pthread_create, EAGAIN, __VA_ARGS__)
#define sched_getaffinity(...) GIVES_MINUS_1(sched_getaffinity, EPERM, __VA_ARGS__)
#define syscall(...) GIVES_MINUS_1(syscall, EPERM, __VA_ARGS__)

/* ---- Sockets ---- */

#define accept4(...) GIVES_MINUS_1(accept4, EMFILE, __VA_ARGS__)
#define bind(...) GIVES_MINUS_1(bind, ENOMEM, __VA_ARGS__)
#define connect(...) GIVES_MINUS_1(connect, EADDRNOTAVAIL, __VA_ARGS__)
#define getifaddrs(...) GIVES_MINUS_1(getifaddrs, ENOMEM, __VA_ARGS__)
#define getpeername(...) GIVES_MINUS_1(getpeername, ENOBUFS, __VA_ARGS__)
#define getsockname(...) GIVES_MINUS_1(getsockname, ENOBUFS, __VA_ARGS__)
#define getsockopt(...) GIVES_MINUS_1(getsockopt, ENOMEM, __VA_ARGS__)
#define ioctl(...) GIVES_MINUS_1(ioctl, ENOMEM, __VA_ARGS__)
#define listen(...) GIVES_MINUS_1(listen, ENOBUFS, __VA_ARGS__)
#define poll(...) GIVES_MINUS_1(poll, ENOMEM, __VA_ARGS__)
#define process_vm_readv(...) GIVES_MINUS_1(process_vm_readv, EPERM, __VA_ARGS__)
#define recv(...) GIVES_MINUS_1(recv, ENOMEM, __VA_ARGS__)
#define recvmsg(...) GIVES_MINUS_1(recvmsg, ENOMEM, __VA_ARGS__)
#define send(...) GIVES_MINUS_1(send, ENOBUFS, __VA_ARGS__)
#define sendmsg(...) GIVES_MINUS_1(sendmsg, ENOBUFS, __VA_ARGS__)
#define sendto(...) GIVES_MINUS_1(sendto, ENOBUFS, __VA_ARGS__)
#define setsockopt(...) GIVES_MINUS_1(setsockopt, ENOBUFS, __VA_ARGS__)
#define socket(...) GIVES_MINUS_1(socket, EMFILE, __VA_ARGS__)

/* ---- libfabric, beside the three calls of sabotage_stand_in ---- */

#define FABRIC_CALL(name, ...) GIVES_CODE(name, -FI_ENOMEM, __VA_ARGS__)

#define fi_av_insert(...) FABRIC_CALL(fi_av_insert, __VA_ARGS__)
#define fi_av_open(...) FABRIC_CALL(fi_av_open, __VA_ARGS__)
#define fi_cq_open(...) FABRIC_CALL(fi_cq_open, __VA_ARGS__)
#define fi_cq_read(...) FABRIC_CALL(fi_cq_read, __VA_ARGS__)
#define fi_domain(...) FABRIC_CALL(fi_domain, __VA_ARGS__)
#define fi_enable(...) FABRIC_CALL(fi_enable, __VA_ARGS__)
#define fi_endpoint(...) FABRIC_CALL(fi_endpoint, __VA_ARGS__)
#define fi_ep_bind(...) FABRIC_CALL(fi_ep_bind, __VA_ARGS__)
#define fi_getname(...) FABRIC_CALL(fi_getname, __VA_ARGS__)
#define fi_inject(...) FABRIC_CALL(fi_inject, __VA_ARGS__)
#define fi_mr_reg(...) FABRIC_CALL(fi_mr_reg, __VA_ARGS__)
#define fi_read(...) FABRIC_CALL(fi_read, __VA_ARGS__)
#define fi_recv(...) FABRIC_CALL(fi_recv, __VA_ARGS__)
#define fi_trecv(...) FABRIC_CALL(fi_trecv, __VA_ARGS__)
#define fi_sendmsg(...) FABRIC_CALL(fi_sendmsg, __VA_ARGS__)
#define fi_tsendmsg(...) FABRIC_CALL(fi_tsendmsg, __VA_ARGS__)

#endif
