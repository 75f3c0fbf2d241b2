/* When a search's trials start warm, and how cold runs check what those showed. */
#pragma once

#include "cli/finder/search.h"
#include "cli/trial/warm.h"

/* Opens `warm` if this search may use it. Its log goes into `folder`. */
void warmth_begin(const struct search *search, struct warm *warm, const char *folder);

/* Whether the imports that warm trials save outweigh the cold run that they add. */
bool warmth_pays(const struct search *search);

/* How long a warm trial may do nothing before it is taken for hung, as a fork can be. `longest_ns`
 * is that of other searches' trials. */
uint64_t warmth_patience_ns(const struct search *search, uint64_t longest_ns);

/* How a cold run's peaks rose, around the point at which the same size was stopped when warm. */
struct comparison {
    bool has_twin, is_past;
    enum verdict verdict; /* the twin's, like the next two */
    bool exited;
    uint64_t work;
    struct peaks {
        uint64_t bytes, live_bytes;
    } twin, before, after;
};

struct comparison warmth_compare_with(const struct search *search, const struct order *order);
void warmth_follow(struct comparison *comparison, const struct observation *seen);

enum agreement {
    AGREES,
    TAKES_LESS, /* by a little, as a model does once it is in the compiler's cache */
    /* One passed, and the other ran out with no more in tensors. Threads that load a
     * model leave PyTorch's cache in another shape each time, warm or cold. */
    DIFFERS_IN_CACHE,
    DISAGREES,
};

/* Whether a finished cold run bears out its warm twin, if it has one; and if not, how. */
enum agreement warmth_agreement(const struct search *search, struct comparison *comparison,
                                const struct record *cold, struct error *how);

/* With the plan at its end: a warm failure on which it rests, and which no cold run has borne out.
 */
const struct record *warmth_unchecked(const struct search *search);

/* Forgets the trials from the first warm one on, so that the search goes as a cold one would. */
void warmth_give_up(struct search *search, const char *why);
