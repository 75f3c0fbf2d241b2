/* The functions of PyTorch's that we stand in for, listed once for the exports and the lookups.
 *
 * A mangled name spells its parameters, so a release that changes them is simply not hooked. */
#pragma once

#define SYMBOL_REPORT_TENSOR _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
#define SYMBOL_REPORT_OOM _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE
#define SYMBOL_GET_ALLOCATOR _ZN2at4cuda22getCUDADeviceAllocatorEv
#define SYMBOL_ERROR_WHAT _ZNK3c105Error4whatEv
#define SYMBOL_RANGE_END _ZN2at14RecordFunction3endEv

/* Engine::execute, which gained a last flag. */
#define SYMBOL_BACKWARD \
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_
#define SYMBOL_BACKWARD_WITH_FLAG \
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_b

/* Only called. */
#define SYMBOL_GRAPH_TASK_ID _ZN5torch8autograd25get_current_graph_task_idEv
#define SYMBOL_GRAD_IS_ENABLED _ZN3c108GradMode10is_enabledEv

/* record_function_enter_new, with either std::string, and with std::optional or c10's own. */
#define RANGE_BEGIN_SYMBOLS(X)                                                                                                             \
    X(_ZN5torch8autograd8profiler25record_function_enter_newERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKSt8optionalIS7_E)     \
    X(_ZN5torch8autograd8profiler25record_function_enter_newERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKN3c108optionalIS7_EE) \
    X(_ZN5torch8autograd8profiler25record_function_enter_newERKSsRKSt8optionalISsE)                                                        \
    X(_ZN5torch8autograd8profiler25record_function_enter_newERKSsRKN3c108optionalISsEE)

/* processErrorMsg, with either std::string. */
#define PYTHON_MESSAGE_SYMBOLS(X)                                                      \
    X(_ZN5torch15processErrorMsgENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE) \
    X(_ZN5torch15processErrorMsgESs)

/* get_cuda_error_help. */
#define ERROR_HELP_SYMBOLS(X) X(_ZN3c104cuda19get_cuda_error_helpB5cxx11E9cudaError)

/* clang-format off */
#define HOOKED_SYMBOLS(X)                                                                     \
    X(SYMBOL_REPORT_TENSOR) X(SYMBOL_REPORT_OOM) X(SYMBOL_GET_ALLOCATOR) X(SYMBOL_ERROR_WHAT) \
    X(SYMBOL_RANGE_END) X(SYMBOL_BACKWARD) X(SYMBOL_BACKWARD_WITH_FLAG)                       \
    RANGE_BEGIN_SYMBOLS(X) PYTHON_MESSAGE_SYMBOLS(X) ERROR_HELP_SYMBOLS(X)
/* clang-format on */

#define SYMBOL_TEXT(symbol) SYMBOL_QUOTED(symbol)
#define SYMBOL_QUOTED(symbol) #symbol
