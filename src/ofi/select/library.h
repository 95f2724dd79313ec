/* libfabric's few exported functions; the rest of its interface is inline. */
#ifndef OFI_SELECT_LIBRARY_H
#define OFI_SELECT_LIBRARY_H

#include <rdma/fabric.h>
#include <strata.h>

struct library {
    uint32_t version; /* the newest interface that both the library and our headers know */
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    /* NULL before 1.13. */
    int (*open_service)(uint32_t version, const char *name, void *attr, size_t attr_bytes,
                        uint64_t flags, struct fid **fid, void *context);
};

/* Filled in by library_load, and never unloaded. */
extern struct library libfabric;

/* Takes the libfabric that the process already has, or else loads one. */
strata_status library_load(void);

#endif
