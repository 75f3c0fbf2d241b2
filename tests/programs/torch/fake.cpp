/* A copy of PyTorch as libbsguard-torch.so meets it, which checks that each call arrives whole, and
 * in this copy. It uses no C++ library, so that it can be built for another architecture. */
#include "torch/symbols.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAMED(symbol) __asm__(SYMBOL_TEXT(symbol))
#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

/* Its destructor makes it a result that is built in place. It knows if it was moved. */
struct Object {
    const void *first;
    const Object *self = this;
    const void *last = nullptr;
    explicit Object(const void *word) : first(word)
    {
    }
    ~Object()
    {
        last = nullptr;
    }
};

struct Device {
    int8_t type, index;
};

void report_tensor(void *, int64_t, size_t, size_t, Device) NAMED(SYMBOL_REPORT_TENSOR);
void report_oom(int64_t, size_t, size_t, Device) NAMED(SYMBOL_REPORT_OOM);
void end_range(void *) NAMED(SYMBOL_RANGE_END);
int graph_task_id() NAMED(SYMBOL_GRAPH_TASK_ID);
Object execute(void *, void *, void *, bool, bool, bool, void *, bool)
    NAMED(SYMBOL_BACKWARD_WITH_FLAG);
Object begin_range(const Object &, void *)
    NAMED(_ZN5torch8autograd8profiler25record_function_enter_newERKSsRKN3c108optionalISsEE);
Object python_message(const Object &) NAMED(_ZN5torch15processErrorMsgESs);

static const Device cuda = {1, 0};
static char own[64];
static int calls;

void report_tensor(void *address, int64_t bytes, size_t live, size_t reserved, Device device)
{
    EXPECT(address == own && bytes == 512 && live == 1024 && reserved == 2048 && device.type == 1);
    calls++;
}

void report_oom(int64_t bytes, size_t live, size_t reserved, Device device)
{
    EXPECT(bytes == 4096 && live == 1024 && reserved == 2048 && device.type == 1);
    calls++;
}

void end_range(void *record)
{
    EXPECT(record == own + 16);
    calls++;
}

int graph_task_id()
{
    return -1;
}

Object execute(void *engine, void *roots, void *inputs, bool keeps, bool creates, bool accumulates,
               void *outputs, bool flag)
{
    EXPECT(engine == own && roots == own + 1 && inputs == own + 2 && outputs == own + 3);
    EXPECT(keeps && !creates && accumulates && flag);
    report_tensor(own, 512, 1024, 2048, cuda);
    return Object(own);
}

Object begin_range(const Object &, void *arguments)
{
    EXPECT(arguments == own);
    return Object(own);
}

#ifndef WITHOUT_PYTHON
Object python_message(const Object &message)
{
    return Object(message.first);
}
#endif

/* One pass, one step, and two errors, of which PyTorch catches the first. */
extern "C" void train()
{
    calls = 0;
    errno = EDOM;
    EXPECT(execute(own, own + 1, own + 2, true, false, true, own + 3, true).first == own);
    Object range = begin_range(Object("Optimizer.step#SGD.step"), own);
    EXPECT(range.first == own && range.self == &range);
    end_range(own + 16);
    report_oom(4096, 1024, 2048, cuda);
    report_oom(4096, 1024, 2048, cuda);
#ifndef WITHOUT_PYTHON
    Object message = python_message(Object("CUDA out of memory."));
    EXPECT(message.self == &message && strstr((const char *)message.first, "CUDA"));
#endif
    EXPECT(calls == 4 && errno == EDOM);
}
