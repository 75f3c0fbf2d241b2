#include "cli/finder/crew.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <string.h>

/* One search may disagree with itself by chance, at its very edge. */
#define GONE_COLD_FOR_GOOD 2

#define EACH_LOOP(name, crew)             \
    struct loop *name = (crew)->loops;    \
    name < (crew)->loops + (crew)->count; \
    name++

struct crew *crew_open(const struct search *first, struct jobs jobs, const char *folder)
{
    struct crew *crew = xcalloc(1, sizeof *crew);
    crew->rig.jobs = jobs;
    warmth_begin(first, &crew->rig.warm, folder);
    return crew;
}

/* False while one search needs the machine to itself. */
static bool fill(struct crew *crew, bool guesses)
{
    for (EACH_LOOP(loop, crew)) {
        if (loop_wants_quiet(loop)) {
            loop_fill(loop, false);
            return false;
        }
    }
    for (EACH_LOOP(loop, crew))
        loop_fill(loop, false);
    for (EACH_LOOP(loop, crew))
        loop_fill(loop, guesses);
    return true;
}

bool crew_has_room(struct crew *crew)
{
    struct rig *rig = &crew->rig;
    for (EACH_LOOP(loop, crew))
        if (loop_is_over(loop))
            return false; /* the next search may start from its answer */
    return !crew->count || (crew->count < rig->jobs.most && fill(crew, false) &&
                            jobs_have_room(crew->loops->search, &rig->jobs, rig->slots.pool.count));
}

void crew_add(struct crew *crew, struct search *search)
{
    loop_open(&crew->loops[crew->count++], search, &crew->rig);
}

static struct search *take_out(struct crew *crew, struct loop *loop)
{
    struct search *search = loop->search;
    loop_close(loop);
    crew->gone_cold = *search->store.state.why_cold.message ? crew->gone_cold + 1 : 0;
    crew->rig.is_cold |= crew->gone_cold >= GONE_COLD_FOR_GOOD;
    crew->count--;
    memmove(loop, loop + 1, (size_t)(crew->loops + crew->count - loop) * sizeof *loop);
    return search;
}

struct search *crew_turn(struct crew *crew, bool is_last)
{
    struct rig *rig = &crew->rig;
    fill(crew, is_last);
    for (EACH_LOOP(loop, crew))
        if (loop_is_over(loop))
            return take_out(crew, loop);
    struct slot *over = NULL;
    while (!over && rig->slots.pool.count) {
        over = slots_turn(&rig->slots, &rig->jobs);
        warm_poll(&rig->warm);
    }
    for (EACH_LOOP(loop, crew))
        if (over && loop->search == over->search)
            loop_take_in(loop, over);
    if (over)
        slots_free(over);
    /* With no search to follow, the parent would only take up memory. */
    bool is_unwanted =
        is_last && crew->count == 1 && *crew->loops->search->store.state.why_cold.message;
    if (!rig->slots.pool.count && (rig->is_cold || is_unwanted))
        warm_close(&rig->warm);
    return NULL;
}

void crew_close(struct crew *crew)
{
    warm_close(&crew->rig.warm);
    free(crew->rig.jobs.cards);
    free(crew);
}
