#include "torch/sight.h"

#include "common/torch_ring.h"
#include "torch/real.h"
#include "torch/symbols.h"

#define EXISTS(symbol) real_exists(SYMBOL_TEXT(symbol))
#define OR_EXISTS(symbol) || EXISTS(symbol)

uint32_t sight_survey(void)
{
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
    return false PYTHON_MESSAGE_SYMBOLS(OR_EXISTS);
}
