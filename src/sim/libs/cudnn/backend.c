/* cuDNN's graph interface, for convolutions and attention: one engine, which needs no workspace. */
#include "sim/libs/cudnn/handle.h"

#include <stdint.h>
#include <stdio.h>

enum attribute {
    ENGINEHEUR_RESULTS = 202,
    ENGINECFG_ENGINE = 300,
    ENGINECFG_KNOB_CHOICES = 302,
    ENGINECFG_WORKSPACE_SIZE = 303,
    ENGINECFG_SHARED_MEMORY_USED = 304,
    EXECUTION_PLAN_ENGINE_CONFIG = 401,
    EXECUTION_PLAN_WORKSPACE_SIZE = 402,
    OPERATIONGRAPH_ENGINE_GLOBAL_COUNT = 802,
    ENGINE_GLOBAL_INDEX = 1301,
    ENGINE_KNOB_INFO = 1302,
    ENGINE_NUMERICAL_NOTE = 1303,
    ENGINE_BEHAVIOR_NOTE = 1305,
};

/* Descriptors in an answer are the caller's own and need no filling in, so they take no bytes. */
static const struct answer {
    enum attribute attribute;
    int count, bytes, value;
} answers[] = {
    {ENGINEHEUR_RESULTS, .count = 1},
    {ENGINECFG_ENGINE, .count = 1},
    {EXECUTION_PLAN_ENGINE_CONFIG, .count = 1},
    {ENGINECFG_KNOB_CHOICES, .count = 0},
    {ENGINE_KNOB_INFO, .count = 0},
    {ENGINE_NUMERICAL_NOTE, .count = 0},
    {ENGINE_BEHAVIOR_NOTE, .count = 0},
    {ENGINECFG_WORKSPACE_SIZE, .count = 1, .bytes = 8, .value = 0},
    {EXECUTION_PLAN_WORKSPACE_SIZE, .count = 1, .bytes = 8, .value = 0},
    {ENGINECFG_SHARED_MEMORY_USED, .count = 1, .bytes = 4, .value = 0},
    {OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, .count = 1, .bytes = 8, .value = 1},
    {ENGINE_GLOBAL_INDEX, .count = 1, .bytes = 8, .value = 0},
};

enum cudnn_status cudnnBackendGetAttribute(void *descriptor, enum attribute attribute, int type,
                                           int64_t capacity, int64_t *count, void *elements)
{
    (void)type;
    if (!descriptor)
        return CUDNN_BAD_PARAM;
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        const struct answer *answer = &answers[i];
        if (answer->attribute != attribute)
            continue;
        if (count)
            *count = answer->count;
        if (capacity && elements && answer->bytes == sizeof(int64_t))
            *(int64_t *)elements = answer->value;
        if (capacity && elements && answer->bytes == sizeof(int32_t))
            *(int32_t *)elements = answer->value;
        return CUDNN_SUCCESS;
    }
    char name[64];
    snprintf(name, sizeof name, "%s(%d)", __func__, attribute);
    return library_refuse(name);
}

enum cudnn_status cudnnBackendCreateDescriptor(int type, void **descriptor)
{
    return type < 0 ? CUDNN_BAD_PARAM : handle_create_descriptor(descriptor);
}

enum cudnn_status cudnnBackendDestroyDescriptor(void *descriptor)
{
    return handle_destroy_descriptor(descriptor);
}

enum cudnn_status cudnnBackendExecute(struct cudnn_handle *handle, void *plan, void *variant_pack)
{
    return plan && variant_pack ? handle_launch(handle, __func__) : CUDNN_BAD_PARAM;
}
