/* Loading modules and libraries, and finding their functions. */
#include "sim/model/module.h"
#include "sim/api/entry.h"

#include <unistd.h>

CUresult sim_cuModuleLoadData(CUmodule *module, const void *image)
{
    REQUIRE(module && image);
    CUmodule loaded = module_new(image, context_current());
    CUresult result = module_load(loaded, context_current());
    if (result)
        object_destroy(loaded);
    else
        *module = loaded;
    return result;
}
SAME_AS(cuModuleLoadFatBinary, cuModuleLoadData);

CUresult sim_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                                CUjit_option *options, void **optionValues)
{
    REQUIRE(!numOptions || (options && optionValues));
    return sim_cuModuleLoadData(module, image);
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
    return PUT(hfunc, module_function(hmod, name));
}

CUresult sim_cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                               void **jitOptionsValues, unsigned numJitOptions,
                               CUlibraryOption *libraryOptions, void **libraryOptionValues,
                               unsigned numLibraryOptions)
{
    REQUIRE(library && code && (!numJitOptions || (jitOptions && jitOptionsValues)));
    REQUIRE(!numLibraryOptions || (libraryOptions && libraryOptionValues));
    return PUT(library, (CUlibrary)module_new(code, NULL));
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
    TRY(module_load((CUmodule)library, context_current()));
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
