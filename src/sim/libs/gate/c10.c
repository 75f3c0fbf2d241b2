#include "sim/libs/gate/c10.h"

#include <dlfcn.h>
#include <stddef.h>

/* A mangled name spells its parameters, so a release that changes them is not called. Those of
 * aoti are PyTorch's stable C interface, whose handle of a tensor is a value's address. */
#define FUNCTIONS(X)                                                                             \
    X(void *, dispatcher, (void), "_ZN3c1010Dispatcher13realSingletonEv")                        \
    X(struct c10_operator, find, (void *, const char *, const char *),                           \
      "_ZN3c1010Dispatcher17findSchemaOrThrowEPKcS2_")                                           \
    X(struct c10_kernel *, kernel, (void *, void *, uint16_t),                                   \
      "_ZNK3c104impl13OperatorEntry25computeDispatchTableEntryERKNS_10DispatcherENS_"            \
      "11DispatchKeyE")                                                                          \
    X(void, refresh, (void *, void *, uint16_t),                                                 \
      "_ZN3c104impl13OperatorEntry25updateDispatchTableEntry_ERKNS_10DispatcherENS_"             \
      "11DispatchKeyE")                                                                          \
    X(int32_t, device_type, (const struct c10_value *, int32_t *), "aoti_torch_get_device_type") \
    X(int32_t, dtype, (const struct c10_value *, int32_t *), "aoti_torch_get_dtype")             \
    X(int32_t, numel, (const struct c10_value *, int64_t *), "aoti_torch_get_numel")             \
    X(int, personality, (PERSONALITY_PARAMETERS), "__gcc_personality_v0")                        \
    X(void, resume, (void *), "_Unwind_Resume")

/* In plain types, since libunwind's <unwind.h>, which may come first, differs from GCC's. */
#define PERSONALITY_PARAMETERS \
    int version, int actions, uint64_t kind, void *exception, void *context

/* As c10::DeviceType and c10::ScalarType, whose numbers saved models depend on. */
enum {
    DEVICE_CUDA = 1
};
enum {
    TYPE_HALF = 5,
    TYPE_FLOAT = 6,
    TYPE_DOUBLE = 7,
    TYPE_BFLOAT16 = 15
};

#define DECLARE(result, name, parameters, symbol) __typeof__(result parameters) *(name);
static struct {
    FUNCTIONS(DECLARE)
    uint16_t cuda_key;
} torch;

/* The gate cleans up as an exception passes. For that it borrows the unwinder that PyTorch has
 * loaded, and so links glibc alone. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __gcc_personality_v0(PERSONALITY_PARAMETERS);
void _Unwind_Resume(void *exception);

int __gcc_personality_v0(PERSONALITY_PARAMETERS)
{
    return torch.personality(version, actions, kind, exception, context);
}

void _Unwind_Resume(void *exception)
{
    torch.resume(exception);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

bool c10_open(void *library, uint16_t cuda_key, const struct c10_tensor *sample,
              const void *storage)
{
    bool has_all = true;
#define FIND(result, name, parameters, symbol) \
    has_all &= (torch.name = dlsym(library, symbol)) != NULL;
    FUNCTIONS(FIND)
    torch.cuda_key = cuda_key;
    return has_all && sample->storage == storage;
}

void *c10_find_entry(const char *name, const char *overload)
{
    return torch.find(torch.dispatcher(), name, overload).entry;
}

struct c10_kernel *c10_kernel_of(void *entry)
{
    return torch.kernel(entry, torch.dispatcher(), torch.cuda_key);
}

void c10_refresh(void *entry)
{
    torch.refresh(entry, torch.dispatcher(), torch.cuda_key);
}

bool c10_is_on_card(const struct c10_value *value)
{
    int32_t type;
    return !torch.device_type(value, &type) && type == DEVICE_CUDA;
}

bool c10_has_floats(const struct c10_value *value)
{
    int32_t type;
    int64_t count;
    return !torch.dtype(value, &type) &&
           (type == TYPE_HALF || type == TYPE_FLOAT || type == TYPE_DOUBLE ||
            type == TYPE_BFLOAT16) &&
           !torch.numel(value, &count) && count > 0;
}
