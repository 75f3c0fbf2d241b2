/* The loader's functions, as the shim itself uses them. */
#pragma once

#include <dlfcn.h>

#if defined(__x86_64__)
#define DL_VERSION "GLIBC_2.2.5"
#else
#define DL_VERSION "GLIBC_2.17"
#endif

/* The oldest versions, so that a shim built on a new system loads on an old one. */
__asm__(".symver dlopen, dlopen@" DL_VERSION);
__asm__(".symver dlvsym, dlvsym@" DL_VERSION);
__asm__(".symver dlerror, dlerror@" DL_VERSION);

typedef void *dlsym_function(void *handle, const char *name);

/* The dlsym beneath the one that we export. Once it is found, so is glibc's own. */
dlsym_function *dl_next_dlsym(void);
extern _Atomic(dlsym_function *) dl_glibc_dlsym;
