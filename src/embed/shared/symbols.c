#include "shared/symbols.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>

/* ISO C has no cast between the two. */
union symbol {
    void *address;
    any_function *function;
};

static any_function *as_function(void *address) { return (union symbol){address}.function; }

static void *as_address(any_function *function)
{
    return (union symbol){.function = function}.address;
}

bool symbols_share_library(any_function *one, any_function *other)
{
    Dl_info first, second;
    return dladdr(as_address(one), &first) && dladdr(as_address(other), &second) &&
           first.dli_fbase == second.dli_fbase;
}

/* A failed look-up must not leave its message for the program's next dlerror. */
static void *look_up(void *scope, const char *name)
{
    void *address = dlsym(scope, name);
    if (!address)
        dlerror();
    return address;
}

static void *in_library(const char *path, const char *name)
{
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library) {
        dlerror();
        return NULL;
    }
    void *address = look_up(library, name);
    dlclose(library);
    return symbols_share_library(as_function(address), (any_function *)in_library) ? NULL : address;
}

struct nth_library {
    int skip;
    char path[PATH_MAX];
};

static int name_library(struct dl_phdr_info *library, size_t size, void *context)
{
    struct nth_library *nth = context;
    (void)size;
    return nth->skip-- == 0 && snprintf(nth->path, sizeof nth->path, "%s", library->dlpi_name) >= 0;
}

/* Libraries loaded with RTLD_LOCAL are in no scope of ours. Calling dlopen from inside
 * dl_iterate_phdr would take the loader's locks in the wrong order, so each walk names one. */
static void *in_any_library(const char *name)
{
    struct nth_library nth;
    void *address = NULL;
    for (int i = 0; !address && (nth.skip = i, dl_iterate_phdr(name_library, &nth)); i++)
        address = in_library(nth.path, name);
    return address;
}

/* No tool has cause to define the function that marks the library. It is kept open. */
static void *host_library(void)
{
    static void *_Atomic library;
    static const char mark[] = "PMPI_Get_library_version";
    if (library)
        return library;
    Dl_info info;
    void *address = look_up(RTLD_DEFAULT, mark);
    if (dladdr(address ? address : in_any_library(mark), &info))
        library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return library;
}

static void *in_host(const char *name)
{
    void *library = host_library();
    return library ? look_up(library, name) : NULL;
}

any_function *symbol_of_host(const char *name) { return as_function(in_host(name)); }

void *symbol_of_variable(const char *name)
{
    void *own = in_host(name), *global = own ? look_up(RTLD_DEFAULT, name) : NULL;
    return global ? global : own;
}

/* The serial stand-ins for MPI that some programs use do not count as a host. */
any_function *symbol_after_us(const char *name)
{
    void *address = look_up(RTLD_NEXT, name);
    if (!address)
        address = host_library() ? in_host(name) : in_any_library(name);
    return as_function(address);
}

any_function *symbol_near(const void *address, const char *name)
{
    Dl_info info;
    return dladdr(address, &info) ? as_function(in_library(info.dli_fname, name)) : NULL;
}

any_function *symbol_beside(any_function *function, const char *name)
{
    return symbol_near(as_address(function), name);
}
