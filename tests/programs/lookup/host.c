/* Each way of reaching the driver, on the null driver. Run it under the shim with
 * BSGUARD_LIMIT=64M and BSGUARD_OVERHEAD=0. It is not linked to any driver. */
#include "../expect.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#define MIB ((uint64_t)1 << 20)

typedef int alloc_type(uint64_t *, uint64_t);
typedef int lookup_type(const char *, void **, int, uint64_t, int *);

static const char *own_folder;

static void *load(const char *name, int flags)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", own_folder, name);
    void *library = dlopen(path, RTLD_NOW | flags);
    if (!library)
        puts(dlerror());
    EXPECT(library);
    return library;
}

static void *load_driver(void)
{
    return load("libcuda.so.1", RTLD_LOCAL);
}

/* Exactly the limit is granted, which also shows that nothing is charged twice. */
static void expect_guarded(alloc_type *allocate)
{
    uint64_t address;
    EXPECT(allocate);
    EXPECT(allocate(&address, 66 * MIB) == 2);
    EXPECT(allocate(&address, 64 * MIB) == 0);
    EXPECT(allocate(&address, 1) == 2);
}

static void *look_up(lookup_type *lookup, const char *name, int version)
{
    void *function = NULL;
    EXPECT(lookup && lookup(name, &function, version, 0, NULL) == 0);
    return function;
}

static int is_in_driver(void *function)
{
    Dl_info info;
    return dladdr(function, &info) && strstr(info.dli_fname, "libcuda.so");
}

static void by_dlsym(void)
{
    expect_guarded(dlsym(load_driver(), "cuMemAlloc_v2"));
}

static void by_default_handle(void)
{
    load("libcuda.so.1", RTLD_GLOBAL);
    expect_guarded(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
}

static void by_linking_in_a_private_plugin(void)
{
    expect_guarded(dlsym(load("plugin.so", RTLD_LOCAL), "plugin_allocate"));
}

static void by_proc_address(void)
{
    expect_guarded(look_up(dlsym(load_driver(), "cuGetProcAddress_v2"), "cuMemAlloc", 12000));
}

static void by_old_proc_address(void)
{
    expect_guarded(look_up(dlsym(load_driver(), "cuGetProcAddress"), "cuMemAlloc", 11030));
}

static void by_proc_address_of_itself(void)
{
    lookup_type *first = dlsym(load_driver(), "cuGetProcAddress_v2");
    lookup_type *old =
        look_up(look_up(first, "cuGetProcAddress", 13000), "cuGetProcAddress", 11030);
    expect_guarded(look_up(old, "cuMemAlloc", 11080));
}

static void through_a_forwarding_driver(void)
{
    expect_guarded(dlsym(load("front/libcuda.so.1", RTLD_LOCAL), "cuMemAlloc_v2"));
}

static void after_the_driver_is_reloaded(void)
{
    void *driver = load_driver();
    EXPECT(((int (*)(unsigned))dlsym(driver, "cuInit"))(0) == 0);
    dlclose(driver);
    EXPECT(dlopen("libm.so.6", RTLD_NOW)); /* may take its place */
    by_dlsym();
}

static void launches_get_the_drivers_own_pointer(void)
{
    void *driver = load("libcuda.so.1", RTLD_GLOBAL);
    EXPECT(is_in_driver(dlsym(driver, "cuLaunchKernel")));
    EXPECT(is_in_driver(dlsym(RTLD_DEFAULT, "cuLaunchKernel")));
    EXPECT(is_in_driver(look_up(dlsym(driver, "cuGetProcAddress_v2"), "cuLaunchKernel", 12000)));
}

static void a_variant_from_the_future_is_not_wrapped(void)
{
    lookup_type *lookup = dlsym(load_driver(), "cuGetProcAddress_v2");
    EXPECT(((int (*)(void))look_up(lookup, "cuMemGetInfo", 99000))() == 77);
    expect_guarded(look_up(lookup, "cuMemAlloc", 99000));
}

static void other_names_are_untouched(void)
{
    void *plugin = load("plugin.so", RTLD_LOCAL);
    EXPECT(((int (*)(void))dlsym(plugin, "cudnnCreate"))() == 9);
    EXPECT(!dlsym(plugin, "cuMemPoolCreate")); /* hooked, but this driver lacks it */
    EXPECT(strstr(dlerror(), "cuMemPoolCreate"));
}

static void next_is_resolved_from_the_callers_place(void)
{
    void *plugin = load("plugin.so", RTLD_LOCAL);
    EXPECT(((int (*)(void))dlsym(plugin, "plugin_finds_next_and_default"))());
}

static void no_driver_is_invented(void)
{
    EXPECT(!dlsym(RTLD_DEFAULT, "cuInit") && dlerror());
    EXPECT(!dlsym(dlopen(NULL, RTLD_NOW), "nvmlDeviceGetMemoryInfo") && dlerror());
    EXPECT(!dlsym(RTLD_DEFAULT, "cudaMalloc"));
    /* A linked call, which RTLD_NEXT reaches, fails cleanly. */
    EXPECT(((int (*)(unsigned))dlsym(RTLD_NEXT, "cuInit"))(0) != 0);
}

static void errno_and_dlerror_are_kept(void)
{
    alloc_type *allocate = dlsym(load_driver(), "cuMemAlloc_v2");
    EXPECT(!dlerror());
    EXPECT(!dlopen("/no/such/library.so", RTLD_NOW));
    errno = EDOM;
    expect_guarded(allocate);
    EXPECT(errno == EDOM);
    const char *message = dlerror();
    EXPECT(message && strstr(message, "/no/such/library.so"));
}

static atomic_bool done;

static void *keep_looking_up(void *driver)
{
    while (!done) {
        uint64_t address;
        EXPECT(((alloc_type *)dlsym(driver, "cuMemAlloc_v2"))(&address, 128 * MIB) == 2);
    }
    return NULL;
}

static void a_constructor_allocates_during_lookups(void)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, keep_looking_up, load_driver()) == 0);
    for (int i = 0; i < 200; i++) {
        void *plugin = load("plugin.so", RTLD_LOCAL);
        EXPECT(*(int *)dlsym(plugin, "plugin_result") == 0);
        dlclose(plugin);
    }
    done = 1;
    pthread_join(thread, NULL);
}

/* It passes with no interposer; with one preloaded after the shim, that one must be called too. */
static void beside_a_later_interposer(void)
{
    by_linking_in_a_private_plugin();
    const int *calls = dlsym(RTLD_DEFAULT, "interposer_calls");
    EXPECT(!calls == !strstr(getenv("LD_PRELOAD") ?: "", "interposer"));
    EXPECT(!calls || *calls == 2);
}

int main(int argc, char **argv)
{

    static const struct test_case cases[] = {
        CASE(by_dlsym),
        CASE(by_default_handle),
        CASE(by_linking_in_a_private_plugin),
        CASE(by_proc_address),
        CASE(by_old_proc_address),
        CASE(by_proc_address_of_itself),
        CASE(through_a_forwarding_driver),
        CASE(after_the_driver_is_reloaded),
        CASE(launches_get_the_drivers_own_pointer),
        CASE(a_variant_from_the_future_is_not_wrapped),
        CASE(other_names_are_untouched),
        CASE(next_is_resolved_from_the_callers_place),
        CASE(no_driver_is_invented),
        CASE(errno_and_dlerror_are_kept),
        CASE(a_constructor_allocates_during_lookups),
        CASE(beside_a_later_interposer),
        {0},
    };
    own_folder = dirname(argv[0]);
    return run_named_case(cases, argc, argv);
}
