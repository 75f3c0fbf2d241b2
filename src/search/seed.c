#include "search/seed.h"

#include "search/usage.h"

#include <math.h>

/* On another card the edge is a little off, and a pass tells more than a failure does. */
#define SHORT_SHARE 0.98

uint64_t seed_probe(const struct plan_options *options, const struct bracket *bracket)
{
    const struct seed *seed = &options->seed;
    const struct sample *own = bracket->passed;
    const struct sample *its = samples_latest(seed->samples, own->batch);
    if (bracket->all.count > 1 || !its || !verdict_passed(its->verdict) ||
        seed->batch <= own->batch || !(seed->same_program || usage_is_same(own, its)))
        return 0;
    /* What grows fills the room that the small size leaves, there as here. */
    double room_share = ((double)options->limit_bytes - usage_bytes(own)) /
                        fmax(1, (double)seed->limit_bytes - usage_bytes(its));
    if (!sample_bytes_agree((double)options->limit_bytes, (double)seed->limit_bytes))
        room_share *= SHORT_SHARE;
    struct curve curve = options->is_curved ? curve_fit(seed->samples) : (struct curve){0};
    double small = curve_linear_size(curve, (double)own->batch);
    double edge = (curve_linear_size(curve, (double)seed->batch) - small) * room_share + small;
    return sizes_rank_near(bracket->allowed, curve_size(curve, edge));
}
