#include "sim/model/module.h"

#include "sim/model/fatbin.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Serves as a CUlibrary too, which belongs to no context. */
struct CUmod_st {
    struct object object;
    struct tree_node *functions; /* by a hash of the name */
    struct code *loaded;
    int architecture; /* that its code was compiled for, by which CUB picks its kernels */
};

/* A module's code in one context. It goes with either. */
struct code {
    struct object object;
    CUcontext context;
    CUmodule module;
    struct code *next;
};

static void finish_code(struct object *object)
{
    struct code *code = (struct code *)object, **link = &code->module->loaded;
    while (*link != code)
        link = &(*link)->next;
    *link = code->next;
    device_give(code->context->device, VRAM_OVERHEAD, settings_get()->module_bytes);
}

static void finish_module(struct object *object)
{
    CUmodule module = (CUmodule)object;
    while (module->loaded)
        object_destroy(module->loaded);
}

static void finish_function(struct object *object)
{
    free(((CUfunction)object)->name);
}

static const struct object_type code_type = {sizeof(struct code), finish_code, true};
static const struct object_type module_type = {sizeof(struct CUmod_st), finish_module, false};
static const struct object_type function_type = {sizeof(struct CUfunc_st), finish_function, false};

static CUresult load_code(CUmodule module, CUcontext context)
{
    for (struct code *code = module->loaded; code; code = code->next)
        if (code->context == context)
            return CUDA_SUCCESS;
    TRY(device_take(context->device, VRAM_OVERHEAD, settings_get()->module_bytes));
    struct code *code = object_new(&code_type, context);
    code->context = context;
    code->module = module;
    code->next = module->loaded;
    module->loaded = code;
    return CUDA_SUCCESS;
}

static int capability(void)
{
    return settings_get()->major * 10 + settings_get()->minor;
}

static CUmodule new_module(const void *image, CUcontext owner)
{
    CUmodule module = object_new(&module_type, owner);
    module->architecture = fatbin_architecture(image, capability());
    return module;
}

CUresult module_check_function(CUfunction function)
{
    return object_find(&function_type, function) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult module_load_function(CUfunction function, CUcontext context)
{
    TRY(module_check_function(function));
    TRY(context_check(context));
    return load_code(function->module, context);
}

CUresult sim_cuModuleLoadData(CUmodule *module, const void *image)
{
    REQUIRE(module && image);
    CUmodule loaded = new_module(image, context_current());
    CUresult result = load_code(loaded, context_current());
    if (result)
        object_destroy(loaded);
    else
        *module = loaded;
    return result;
}

CUresult sim_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                                CUjit_option *options, void **optionValues)
{
    REQUIRE(!numOptions || (options && optionValues));
    return sim_cuModuleLoadData(module, image);
}

CUresult sim_cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin)
{
    return sim_cuModuleLoadData(module, fatCubin);
}

static CUresult check_file(const char *path)
{
    REQUIRE(path);
    return access(path, R_OK) ? CUDA_ERROR_FILE_NOT_FOUND : CUDA_SUCCESS;
}

CUresult sim_cuModuleLoad(CUmodule *module, const char *fname)
{
    TRY(check_file(fname));
    return sim_cuModuleLoadData(module, fname);
}

CUresult sim_cuModuleUnload(CUmodule hmod)
{
    return object_destroy_checked(&module_type, hmod, CUDA_ERROR_INVALID_HANDLE);
}

CUresult sim_cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    return PUT(mode, CU_MODULE_LAZY_LOADING);
}

CUresult sim_cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    REQUIRE(hfunc && name);
    if (!object_find(&module_type, hmod))
        return CUDA_ERROR_INVALID_HANDLE;
    uint64_t key = 0;
    for (const char *c = name; *c; c++)
        key = (key ^ (unsigned char)*c) * 0x100000001b3;
    for (struct tree_node *node; (node = tree_find(hmod->functions, key)); key++)
        if (!strcmp(CONTAINER(node, struct CUfunc_st, by_name)->name, name))
            return PUT(hfunc, CONTAINER(node, struct CUfunc_st, by_name));

    CUfunction function = object_new(&function_type, hmod);
    size_t name_bytes = strlen(name) + 1;
    function->module = hmod;
    function->name = memcpy(object_calloc(name_bytes, 1), name, name_bytes);
    function->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024;
    function->attributes[CU_FUNC_ATTRIBUTE_NUM_REGS] = 32;
    function->attributes[CU_FUNC_ATTRIBUTE_PTX_VERSION] = hmod->architecture;
    function->attributes[CU_FUNC_ATTRIBUTE_BINARY_VERSION] = hmod->architecture;
    function->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 48 * 1024;
    function->attributes[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = -1;
    tree_insert(&hmod->functions, &function->by_name, key);
    return PUT(hfunc, function);
}

CUresult sim_cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                               void **jitOptionsValues, unsigned numJitOptions,
                               CUlibraryOption *libraryOptions, void **libraryOptionValues,
                               unsigned numLibraryOptions)
{
    REQUIRE(library && code && (!numJitOptions || (jitOptions && jitOptionsValues)));
    REQUIRE(!numLibraryOptions || (libraryOptions && libraryOptionValues));
    return PUT(library, (CUlibrary)new_module(code, NULL));
}

CUresult sim_cuLibraryLoadFromFile(CUlibrary *library, const char *fileName,
                                   CUjit_option *jitOptions, void **jitOptionsValues,
                                   unsigned numJitOptions, CUlibraryOption *libraryOptions,
                                   void **libraryOptionValues, unsigned numLibraryOptions)
{
    TRY(check_file(fileName));
    return sim_cuLibraryLoadData(library, fileName, jitOptions, jitOptionsValues, numJitOptions,
                                 libraryOptions, libraryOptionValues, numLibraryOptions);
}

CUresult sim_cuLibraryUnload(CUlibrary library)
{
    return sim_cuModuleUnload((CUmodule)library);
}

CUresult sim_cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    return sim_cuModuleGetFunction((CUfunction *)pKernel, (CUmodule)library, name);
}

CUresult sim_cuLibraryGetModule(CUmodule *pMod, CUlibrary library)
{
    if (!object_find(&module_type, library))
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(load_code((CUmodule)library, context_current()));
    return PUT(pMod, (CUmodule)library);
}

CUresult sim_cuFuncLoad(CUfunction function)
{
    return module_load_function(function, context_current());
}

CUresult sim_cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    TRY(sim_cuFuncLoad((CUfunction)kernel));
    return PUT(pFunc, (CUfunction)kernel);
}

CUresult sim_cuFuncGetModule(CUmodule *hmod, CUfunction hfunc)
{
    TRY(module_check_function(hfunc));
    return PUT(hmod, hfunc->module);
}

CUresult sim_cuKernelGetLibrary(CUlibrary *pLib, CUkernel kernel)
{
    return sim_cuFuncGetModule((CUmodule *)pLib, (CUfunction)kernel);
}

CUresult sim_cuFuncGetName(const char **name, CUfunction hfunc)
{
    TRY(module_check_function(hfunc));
    return PUT(name, hfunc->name);
}

CUresult sim_cuKernelGetName(const char **name, CUkernel hfunc)
{
    return sim_cuFuncGetName(name, (CUfunction)hfunc);
}
