#include "cli/trial/going_on.h"

#include "common/sys.h"

#include <sys/param.h>

#define PLAIN_NS (20 * SECOND_NS)
#define MINIATURE_NS (60 * SECOND_NS)
/* An evaluation whose results pile up shows its peak only at its end. */
#define EVALUATING_NS (180 * SECOND_NS)
#define SHARE_OF_TIMEOUT 0.9

static bool is_spent(const struct going_on *state, const struct request *request,
                     uint64_t elapsed_ns, const struct observation *seen)
{
    const struct miniature_request *asked = &request->miniature;
    uint64_t spent_ns = elapsed_ns - state->since_ns;
    uint64_t steps = MAX(seen->steps, seen->torch.backward_passes);
    bool is_short = asked->may_change[CHANGE_EPOCHS] && seen->miniature.run_steps + *asked->loaders;
    if ((double)elapsed_ns >= SHARE_OF_TIMEOUT * (double)request->timeout_ns)
        return true;
    if (seen->miniature.evaluations_open)
        return spent_ns >= EVALUATING_NS;
    if (!state->has_run_its_steps)
        return false;
    if (!is_short && !asked->goes_on_plainly)
        return true;
    return steps >= asked->least_steps &&
           (steps >= asked->most_steps || spent_ns >= (is_short ? MINIATURE_NS : PLAIN_NS));
}

void going_on_decide(struct going_on *state, const struct request *request, uint64_t elapsed_ns,
                     struct observation *seen)
{
    struct miniature_seen *miniature = &seen->miniature;
    bool has_trained = seen->torch.updates >= 2;
    if (!request->miniature.may_change[CHANGE_RUN])
        return;
    /* A loader must give its short length from the start, so this run has to be made again. */
    miniature->has_only_learnt =
        request->miniature.may_only_learn && *miniature->loaders && !miniature->met_known_loader;
    if (miniature->has_only_learnt) {
        seen->reached |= has_trained && seen->steps >= request->skip_steps + request->timed_steps;
        return;
    }
    state->has_run_its_steps |= seen->reached;
    if (!state->since_ns && (seen->reached || (miniature->evaluations_open && has_trained)))
        state->since_ns = elapsed_ns;
    state->is_over |= state->since_ns && is_spent(state, request, elapsed_ns, seen);
    seen->reached = state->is_over;
    miniature->changed[CHANGE_RUN] = state->has_run_its_steps;
}
