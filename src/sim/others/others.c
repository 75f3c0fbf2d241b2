/* Refuses the libraries that have no stand-in, at the call that every use of them starts with.
 * The genuine ones still load, but would only report that they could not initialise. */
#include "sim/common/notes.h"

#define REFUSE(name, status)                \
    int name(void)                          \
    {                                       \
        note_once(NOTE_UNSUPPORTED, #name); \
        return status;                      \
    }

enum {
    CUFFT_NOT_SUPPORTED = 16,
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
