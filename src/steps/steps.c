#include "steps/steps.h"

#include "steps/cycle.h"

#include <stdlib.h>
#include <string.h>

#define SLOT_BITS 17 /* twice as many slots as kernels */
/* Kernels beyond the table's room share one number, and each counts as new. */
#define OTHER_KERNEL (CYCLE_MAX_KERNELS - 1)

/* Weight initialisation loops over up to 6 kinds of kernel; training a framework's model, more. */
#define RICH_COVERAGE 8
#define MIN_COVERAGE 4
#define KINDS_FOR_EACH_STRAGGLER 8
/* Poorer cycles count once they outlast a loop over any model's layers, or over its tensors. */
#define MORE_THAN_LAYERS 150
#define MORE_THAN_TENSORS 3000
/* More than one pass takes through a recurrent model's time steps. */
#define MORE_THAN_ONE_PASS 50000

/* Peaks are noted at each rise of 0.1%, so these reach back over the 1% that counts as growth. */
#define PEAK_NOTES 16

struct step_finder {
    struct {
        uint64_t identity, launches, first_at;
    } kernels[CYCLE_MAX_KERNELS];
    bool is_graph[CYCLE_MAX_KERNELS];
    size_t kernel_count;
    uint32_t slots[1 << SLOT_BITS]; /* a kernel's number plus one */

    /* Twice the longest window, so that the window is in one piece and is seldom moved. */
    kernel_id history[2 * CYCLE_MAX_LAUNCHES];
    size_t history_length;

    /* Positions count the launches fed so far. */
    uint64_t position, newest_kernel_at, looked_at, marker_at;
    struct {
        uint64_t position, bytes;
    } peaks[PEAK_NOTES]; /* newest first */

    struct cycle cycle;     /* the last one found */
    bool current;           /* it was found at the last look */
    bool was_steady;        /* at some time, with this marker */
    uint64_t cycle_from;    /* the start of the window in which it was */
    uint64_t marker_excess; /* its launches before that which cannot have been passes */
    uint64_t lost_launches; /* since a cycle was first found */
    struct cycle_space space;
};

struct step_finder *step_finder_new(void)
{
    return calloc(1, sizeof(struct step_finder));
}

void step_finder_free(struct step_finder *finder)
{
    free(finder);
}

static kernel_id number_of(struct step_finder *finder, uint64_t identity)
{
    size_t slot = identity * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS);
    for (; finder->slots[slot]; slot = (slot + 1) % (1 << SLOT_BITS))
        if (finder->kernels[finder->slots[slot] - 1].identity == identity)
            return (kernel_id)(finder->slots[slot] - 1);

    finder->newest_kernel_at = finder->position;
    if (finder->kernel_count >= OTHER_KERNEL) {
        finder->kernel_count = CYCLE_MAX_KERNELS;
        return OTHER_KERNEL;
    }
    kernel_id kernel = (kernel_id)finder->kernel_count++;
    finder->slots[slot] = kernel + 1U;
    finder->kernels[kernel].identity = identity;
    finder->kernels[kernel].first_at = finder->position;
    finder->is_graph[kernel] = identity & STEP_GRAPH_BIT;
    return kernel;
}

void step_finder_feed(struct step_finder *finder, const uint64_t *launches, size_t count,
                      uint64_t peak_bytes)
{
    for (size_t i = 0; i < count; i++) {
        if (finder->history_length == 2 * CYCLE_MAX_LAUNCHES) {
            memcpy(finder->history, finder->history + CYCLE_MAX_LAUNCHES,
                   sizeof finder->history / 2);
            finder->history_length = CYCLE_MAX_LAUNCHES;
        }
        finder->position++;
        kernel_id kernel = number_of(finder, launches[i]);
        finder->history[finder->history_length++] = kernel;
        finder->kernels[kernel].launches++;
        if (kernel == finder->cycle.marker)
            finder->marker_at = finder->position;
    }
    if (peak_bytes > finder->peaks[0].bytes + finder->peaks[0].bytes / 1000) {
        memmove(finder->peaks + 1, finder->peaks, (PEAK_NOTES - 1) * sizeof *finder->peaks);
        finder->peaks[0].position = finder->position;
        finder->peaks[0].bytes = peak_bytes;
    }
}

void step_finder_lose(struct step_finder *finder, uint64_t count)
{
    /* Before there is a cycle they may be initialisation, and too few passes is the safe error. */
    if (finder->current)
        finder->lost_launches += count;
}

/* From where on the peak has been within 1% of what it is now. */
static uint64_t peak_reached_at(const struct step_finder *finder)
{
    size_t note = 0;
    while (note + 1 < PEAK_NOTES && finder->peaks[note + 1].bytes &&
           1.01 * (double)finder->peaks[note + 1].bytes > (double)finder->peaks[0].bytes)
        note++;
    return finder->peaks[note].position;
}

static bool is_training(struct cycle cycle, bool ended)
{
    if (cycle.has_graph || cycle.coverage >= RICH_COVERAGE)
        return true;
    if (cycle.coverage < MIN_COVERAGE)
        return false;
    /* Hand-written trainers have few kernels, but launch most of them once for each layer. */
    bool layered = 2 * cycle.gap >= 3 * cycle.coverage;
    return cycle.launches >= (!layered ? MORE_THAN_TENSORS : ended ? 0 : MORE_THAN_LAYERS);
}

static bool look_from(struct step_finder *finder, uint64_t from, bool ended)
{
    size_t length = finder->position - from;
    length = length < CYCLE_MAX_LAUNCHES ? length : CYCLE_MAX_LAUNCHES;
    struct window window = {finder->history + finder->history_length - length, length,
                            finder->is_graph, finder->kernel_count};
    struct cycle cycle = cycle_find(&finder->space, window);
    if (!cycle.found || cycle.marker == OTHER_KERNEL || !is_training(cycle, ended))
        return false;

    finder->was_steady &= cycle.marker == finder->cycle.marker;
    finder->cycle = cycle;
    finder->cycle_from = finder->position - length;
    uint64_t before = finder->kernels[cycle.marker].launches - cycle.launches;
    /* Generous, as passes differ in length; it is there to discount loops of initialisation. */
    uint64_t room = 2 * finder->cycle_from / cycle.gap + 1;
    finder->marker_excess = before > room ? before - room : 0;
    while (window.launches[length - 1] != cycle.marker)
        length--;
    finder->marker_at = finder->cycle_from + length;
    return true;
}

static void look(struct step_finder *finder, bool ended)
{
    uint64_t quarter = finder->position / 4;
    finder->looked_at = finder->position;
    /* The second window leaves out a long initialisation, or the warm-up before a graph. */
    finder->current =
        look_from(finder, quarter, ended) ||
        (finder->newest_kernel_at > quarter && look_from(finder, finder->newest_kernel_at, ended));
}

/* Whether this many launches are too many to be a loop inside one pass. */
static bool outlasts_a_pass(struct cycle cycle, uint64_t launches)
{
    uint64_t passes = launches / cycle.gap;
    return passes >= MORE_THAN_TENSORS ||
           (passes >= MORE_THAN_LAYERS && (cycle.has_graph || launches >= MORE_THAN_ONE_PASS));
}

/*
 * Where the program last began something new. With variable lengths, a rare variant of some kernel
 * can turn up at any time, whereas a new phase brings many kernels: so the newest few are excused.
 */
static uint64_t novelty_at(const struct step_finder *finder)
{
    if (finder->kernel_count == CYCLE_MAX_KERNELS)
        return finder->newest_kernel_at;
    size_t excused = finder->cycle.coverage / KINDS_FOR_EACH_STRAGGLER;
    return finder->kernels[finder->kernel_count - 1 - excused].first_at;
}

static bool is_steady(const struct step_finder *finder)
{
    struct cycle cycle = finder->cycle;
    if (!finder->current || finder->position - finder->marker_at > 2 * (uint64_t)cycle.gap)
        return false;
    uint64_t quarter = finder->looked_at / 4, novelty = novelty_at(finder);
    if (novelty <= quarter && peak_reached_at(finder) <= quarter)
        return true;
    /* A leak never stops growing, and a long initialisation takes too long to dwarf. */
    if (novelty < finder->looked_at && outlasts_a_pass(cycle, finder->looked_at - novelty))
        return true;
    /* Some programs never stop making kernels. */
    return outlasts_a_pass(cycle, (uint64_t)cycle.launches * cycle.gap / 8);
}

static struct step_finding finding(struct step_finder *finder, bool ended)
{
    struct cycle cycle = finder->cycle;
    bool steady = is_steady(finder);
    finder->was_steady |= steady;
    /* Until the run settles, a cycle that lacks many of the kernels may be a loop over layers. */
    bool plausible = cycle.has_graph || 3 * (size_t)cycle.coverage >= 2 * finder->kernel_count;
    if (!finder->was_steady && !(finder->current && plausible))
        return (struct step_finding){0};
    uint64_t begun = finder->kernels[cycle.marker].launches - finder->marker_excess +
                     finder->lost_launches / cycle.gap;
    return (struct step_finding){.marker = finder->kernels[cycle.marker].identity,
                                 .passes = ended ? begun : begun - 1,
                                 .launches_per_pass = cycle.gap,
                                 .steady = steady};
}

struct step_finding step_finder_look(struct step_finder *finder)
{
    /* A look costs a window's length, so looks spaced by a share of it cost linear time in all. */
    uint64_t length = finder->position < CYCLE_MAX_LAUNCHES ? finder->position : CYCLE_MAX_LAUNCHES;
    if (finder->position - finder->looked_at > length / (length < CYCLE_MAX_LAUNCHES ? 12 : 3))
        look(finder, false);
    return finding(finder, false);
}

struct step_finding step_finder_finish(struct step_finder *finder)
{
    look(finder, true);
    return finding(finder, true);
}
