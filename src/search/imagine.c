#include "search/imagine.h"

#include "search/predict.h"

struct trial plan_imagine(const struct plan_options *options, struct trials trials, uint64_t batch,
                          bool passes)
{
    if (!passes)
        return (struct trial){batch, VERDICT_OOM, .peak_bytes = options->limit_bytes};
    struct bracket bracket = bracket_of(options, trials);
    return predict_pass(&bracket, options->limit_bytes, batch);
}

double plan_chance(const struct plan_options *options, struct trials trials, uint64_t batch)
{
    struct bracket bracket = bracket_of(options, trials);
    if (bracket.failed && batch >= bracket.failed->batch)
        return 0;
    if (!bracket.passed || batch <= bracket.passed->batch)
        return 1;
    return predict_chance(&bracket, options->limit_bytes, batch);
}
