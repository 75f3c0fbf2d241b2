#include "cli/commands/torture/plan.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"

/* A case names its request by site and count, and not by its place among all requests: that holds
 * when threads take turns differently. Rules count in each process, so ranks share their cases. */
struct planner {
    struct torture *torture;
    struct map counts, device_counts; /* by site, and process */
    struct map planned;               /* by site and count: the index of the last of its cases */
};

static bool has_mode(const struct torture *torture, enum torture_mode mode)
{
    return torture->mode == mode || torture->mode == MODE_ALL ||
           (torture->mode == MODE_BOTH && mode != MODE_SQUEEZE);
}

static void add_cases(struct torture *torture, const struct reader_item *item, uint64_t nth)
{
    for (enum torture_mode mode = MODE_ONCE; mode <= MODE_SQUEEZE; mode++) {
        if (!has_mode(torture, mode))
            continue;
        torture->cases = xgrow(torture->cases, torture->case_count, &torture->case_capacity,
                               sizeof *torture->cases);
        torture->cases[torture->case_count++] = (struct torture_case){
            item->site, nth, item->event.bytes, mode, FAULT_ANY, .device = FAULT_ANY};
    }
}

/* A handler has most to free, and a smaller attempt its best chance, where most is held. The other
 * ranks keep their memory, since a real shortage seldom meets them all. Ties go to the last rank,
 * whichever came first. */
static void aim_squeeze(struct planner *planner, struct torture_case *one,
                        const struct reader_item *item, uint64_t nth, uint64_t nth_on_device)
{
    const struct traced_run *clean = &planner->torture->clean;
    uint64_t bytes = clean->holdings.processes[item->process->index].requested_bytes;
    int rank = item->process->rank, device = item->seat.ordinal;
    bool is_later = rank != one->rank ? rank > one->rank : device > one->device;
    if (bytes < one->level_bytes || (bytes == one->level_bytes && !is_later))
        return;
    *one = (struct torture_case){item->site,
                                 nth,
                                 item->event.bytes,
                                 MODE_SQUEEZE,
                                 rank,
                                 device,
                                 bytes,
                                 .nth_on_device = nth_on_device};
}

static void plan_request(struct planner *planner, const struct reader_item *item)
{
    struct torture *torture = planner->torture;
    uint64_t site = item->site->id, process = item->process->index;
    uint64_t nth = ++map_get(&planner->counts, site, (uint32_t)process)->value;
    uint64_t nth_on_device =
        ++map_get(&planner->device_counts, hash_add(site, process), (uint32_t)item->seat.ordinal)
              ->value;
    struct map_entry *planned =
        map_get(&planner->planned, site, torture->each == EACH_SITE ? 1 : (uint32_t)nth);
    if (!planned->value) {
        torture->site_count += nth == 1;
        add_cases(torture, item, nth);
        planned->value = torture->case_count;
    }
    if (has_mode(torture, MODE_SQUEEZE) && item->type == TRACE_GRANTED)
        aim_squeeze(planner, &torture->cases[planned->value - 1], item, nth, nth_on_device);
}

static bool ranks_differ(const struct reader *reader)
{
    int rank = FAULT_ANY;
    for (size_t i = 0; i < reader->process_count; i++) {
        int next = reader->processes[i].rank;
        if (next >= 0 && rank >= 0 && next != rank)
            return true;
        rank = next >= 0 ? next : rank;
    }
    return false;
}

/* A rule names no more than it needs to pick one process: its rank, or else its device. */
static void choose_filters(struct torture *torture, const struct reader *reader)
{
    bool has_ranks = ranks_differ(reader);
    for (EACH_CASE(one, torture)) {
        if (!has_ranks)
            one->rank = FAULT_ANY;
        if (one->rank != FAULT_ANY || torture->clean.process_count < 2)
            one->device = FAULT_ANY;
        if (one->device != FAULT_ANY)
            one->nth = one->nth_on_device;
    }
}

int plan_cases(struct torture *torture, const char *trace, struct error *error)
{
    struct reader reader;
    if (reader_open(&reader, trace, &torture->sites, error))
        return error_prefix(error, "the clean run left no trace");
    traced_begin(&torture->clean, &reader);
    struct planner planner = {.torture = torture};
    const struct reader_item *item;
    while (torture->case_count <= TORTURE_MAX_CASES && (item = reader_next(&reader))) {
        traced_apply(&torture->clean, item);
        if (item->type != TRACE_GRANTED && !holdings_is_refusal(item->type))
            continue;
        if (item->site->id)
            plan_request(&planner, item);
        else
            output_warn("some requests have no call stack, and are left out");
    }
    traced_finish(&torture->clean, &reader);
    choose_filters(torture, &reader);
    int result = 0;
    if (reader.problem_count)
        result = error_set(error, "the clean run's trace is incomplete: %s", reader.problems[0]);
    else if (torture->case_count > TORTURE_MAX_CASES)
        result =
            error_set(error, "that would be more than %d cases; use --each site, or a shorter run",
                      TORTURE_MAX_CASES);
    else if (!torture->case_count)
        result = error_set(error, "the program asked for no GPU memory, so there is nothing to "
                                  "fail");
    map_free(&planner.counts);
    map_free(&planner.device_counts);
    map_free(&planner.planned);
    reader_close(&reader);
    return result;
}
