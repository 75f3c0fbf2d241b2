/* Preloaded before the simulator's cuDNN, offers two engines for each convolution, and makes the
 * next `greedy_plans` plans ask for more workspace than any card has. */
#include <dlfcn.h>
#include <stdint.h>

enum {
    ENGINEHEUR_RESULTS = 202,
    EXECUTION_PLAN_WORKSPACE_SIZE = 402,
};

int greedy_plans;

int cudnnBackendGetAttribute(void *descriptor, int attribute, int type, int64_t capacity,
                             int64_t *count, void *elements)
{
    __typeof__(&cudnnBackendGetAttribute) beneath =
        dlsym(dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD), __func__);
    int status = beneath(descriptor, attribute, type, capacity, count, elements);
    if (attribute == ENGINEHEUR_RESULTS && count && capacity != 1)
        *count = 2;
    if (attribute == EXECUTION_PLAN_WORKSPACE_SIZE && elements && greedy_plans) {
        *(int64_t *)elements = INT64_C(1) << 40;
        greedy_plans--;
    }
    return status;
}
