#include "torch/sight.h"

#include "common/torch_ring.h"
#include "torch/real.h"
#include "torch/symbols.h"

#define EXISTS(symbol) real_exists(SYMBOL_TEXT(symbol))
#define OR_EXISTS(symbol) || EXISTS(symbol)

static atomic_bool has_python_messages;

uint32_t sight_survey(void)
{
    atomic_store(&has_python_messages, false PYTHON_MESSAGE_SYMBOLS(OR_EXISTS));
    uint32_t sees = EXISTS(SYMBOL_REPORT_OOM) ? TORCH_SEES_OOMS : 0;
    if (!EXISTS(SYMBOL_GRAPH_TASK_ID))
        return sees;
    if (EXISTS(SYMBOL_BACKWARD_WITH_FLAG) || EXISTS(SYMBOL_BACKWARD))
        sees |= TORCH_SEES_PASSES;
    if (EXISTS(SYMBOL_RANGE_END) && (false RANGE_BEGIN_SYMBOLS(OR_EXISTS)))
        sees |= TORCH_SEES_STEPS;
    return sees;
}

bool sight_has_python_messages(void)
{
    return atomic_load(&has_python_messages);
}
