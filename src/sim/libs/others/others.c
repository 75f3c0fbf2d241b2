/* Refuses the libraries that have no stand-in, at the call that every use of them starts with.
 * The genuine ones still load, but would only report that they could not initialise. */
#include "sim/base/notes.h"

#define REFUSE(name, status)                \
    int name(void)                          \
    {                                       \
        note_once(NOTE_UNSUPPORTED, #name); \
        return status;                      \
    }

enum {
    CUFFT_NOT_SUPPORTED = 16,
    CUPTI_NOT_SUPPORTED = 27,
    CURAND_INITIALIZATION_FAILED = 203,
    CUSOLVER_NOT_SUPPORTED = 9,
    CUSPARSE_NOT_SUPPORTED = 10,
};

REFUSE(cufftCreate, CUFFT_NOT_SUPPORTED)
REFUSE(cufftPlan1d, CUFFT_NOT_SUPPORTED)
REFUSE(cufftPlan2d, CUFFT_NOT_SUPPORTED)
REFUSE(cufftPlan3d, CUFFT_NOT_SUPPORTED)
REFUSE(cufftPlanMany, CUFFT_NOT_SUPPORTED)
REFUSE(curandCreateGenerator, CURAND_INITIALIZATION_FAILED)
REFUSE(cusolverDnCreate, CUSOLVER_NOT_SUPPORTED)
REFUSE(cusolverSpCreate, CUSOLVER_NOT_SUPPORTED)
REFUSE(cusparseCreate, CUSPARSE_NOT_SUPPORTED)
REFUSE(cusparseLtInit, CUSPARSE_NOT_SUPPORTED)

/* CUPTI has no single first call, and the genuine one crashes on this driver. */
#define REFUSE_CUPTI(name) REFUSE(cupti##name, CUPTI_NOT_SUPPORTED)
REFUSE_CUPTI(GetVersion)
REFUSE_CUPTI(Subscribe)
REFUSE_CUPTI(EnableCallback)
REFUSE_CUPTI(EnableDomain)
REFUSE_CUPTI(Finalize)
REFUSE_CUPTI(ActivityEnable)
REFUSE_CUPTI(ActivityDisable)
REFUSE_CUPTI(ActivityEnableDriverApi)
REFUSE_CUPTI(ActivityEnableRuntimeApi)
REFUSE_CUPTI(ActivityEnableCudaEventDeviceTimestamps)
REFUSE_CUPTI(ActivityFlushAll)
REFUSE_CUPTI(ActivityRegisterCallbacks)
REFUSE_CUPTI(ActivityRegisterTimestampCallback)
REFUSE_CUPTI(ActivitySetAttribute)
REFUSE_CUPTI(ActivityPushExternalCorrelationId)
REFUSE_CUPTI(ActivityPopExternalCorrelationId)
