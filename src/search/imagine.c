#include "search/imagine.h"

#include "search/line.h"
#include "search/predict.h"
#include "search/tensors.h"

#include <math.h>
#include <sys/param.h>

static double expected_peak_bytes(const struct bracket *bracket, struct line line, struct live live,
                                  uint64_t batch, double limit_bytes)
{
    const struct trial *passed = bracket->passed;
    double load = bracket_load(bracket, batch);
    if (line.known)
        return limit_bytes - (line.edge - load) * line.sample_bytes;
    if (live.is_tensors)
        return (double)(passed->peak_bytes - passed->live.peak_bytes) + (double)live.peak_bytes;
    /* Half of the peak is taken to be a fixed cost. */
    return (double)passed->peak_bytes * (1 + load / bracket_load(bracket, passed->batch)) / 2;
}

static struct live expected_requests(const struct bracket *bracket, struct line line,
                                     uint64_t batch)
{
    const struct trial *clean = bracket_clean_up_to(bracket, INFINITY);
    double further = bracket_load(bracket, batch) - bracket_load(bracket, clean->batch);
    return (struct live){
        .peak_bytes =
            (uint64_t)fmax(1, (double)clean->live.peak_bytes + further * line.sample_bytes),
        .largest_bytes = line.stair > 0 ? clean->live.largest_bytes / clean->batch * batch : 0,
    };
}

static struct trial expected_pass(const struct bracket *bracket, uint64_t limit_bytes,
                                  uint64_t batch)
{
    if (!bracket->passed)
        return (struct trial){batch, VERDICT_FITS, .peak_bytes = limit_bytes / 2};
    struct line line = line_of(bracket, (double)limit_bytes);
    struct live live = line.is_of_requests ? expected_requests(bracket, line, batch)
                                           : tensors_expect(bracket, batch);
    double peak_bytes = fmax((double)live.peak_bytes,
                             expected_peak_bytes(bracket, line, live, batch, (double)limit_bytes));
    live.peak_bytes = MIN(live.peak_bytes, limit_bytes);
    live.pass_bytes = MIN(live.pass_bytes, limit_bytes);
    bool is_refused = peak_bytes > (double)limit_bytes && !line.is_of_requests;
    return (struct trial){batch, is_refused ? VERDICT_RECOVERED : VERDICT_FITS,
                          .peak_bytes = (uint64_t)fmax(1, fmin(peak_bytes, (double)limit_bytes)),
                          .live = live};
}

struct trial plan_imagine(const struct plan_options *options, struct trials trials, uint64_t batch,
                          bool passes)
{
    if (!passes)
        return (struct trial){batch, VERDICT_OOM, .peak_bytes = options->limit_bytes};
    struct bracket bracket = bracket_of(options, trials);
    return expected_pass(&bracket, options->limit_bytes, batch);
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
