#include "cli/commands/torture/lives.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

static struct site_lives *meet(struct lives *lives, const struct site *site)
{
    lives->sites = xreach(lives->sites, &lives->site_count, site->index, sizeof *lives->sites);
    return &lives->sites[site->index];
}

struct site_lives lives_of(const struct lives *lives, const struct site *site)
{
    return site->index < lives->site_count ? lives->sites[site->index] : (struct site_lives){0};
}

static void note_freed(struct lives *lives, struct process_lives *process,
                       const struct reader_item *item)
{
    struct map_entry *entry = map_find(&process->live, item->event.key, item->seat.device->index);
    if (!entry)
        return;
    struct life *life = entry->pointer;
    meet(lives, life->site)->is_saved |= process->is_in_pass && !life->is_from_backward;
    map_remove(&process->live, entry);
    free(life);
}

static void note_made(struct lives *lives, struct process_lives *process,
                      const struct reader_item *item)
{
    struct map_entry *entry = map_get(&process->live, item->event.key, item->seat.device->index);
    struct life *life = entry->pointer = entry->pointer ?: xcalloc(1, sizeof *life);
    *life = (struct life){item->site, item->event.bytes, process->errors, process->passes,
                          .is_from_backward = item->event.doing & TRACE_IN_BACKWARD};
    meet(lives, item->site)->has_made = true;
    process->is_in_pass |= life->is_from_backward;
    process->errors_before_work = process->errors;
}

static void note_survivors(struct lives *lives, const struct process_lives *process)
{
    struct map all = {0}, old = {0};
    for (EACH_LIFE(entry, process)) {
        const struct life *life = entry->pointer;
        struct site_lives *site = meet(lives, life->site);
        uint64_t bytes = map_get(&all, life->site->index, 0)->value += life->bytes;
        site->past_pass_bytes = MAX(site->past_pass_bytes, bytes);
        if (!process->has_ended && life->passes == process->passes)
            continue;
        bytes = map_get(&old, life->site->index, 0)->value += life->bytes;
        site->lasting_bytes = MAX(site->lasting_bytes, bytes);
    }
    map_free(&all);
    map_free(&old);
}

/* What the last error left is only a variable that had no time to be bound anew, unless the program
 * has worked on or has kept the exception. Gradients are bounded, and so no leak. */
static void note_end(struct lives *lives, struct process_lives *process, bool keeps_exception)
{
    uint64_t errors = keeps_exception ? process->errors : process->errors_before_work;
    process->has_ended = true;
    note_survivors(lives, process);
    for (EACH_LIFE(entry, process)) {
        const struct life *life = entry->pointer;
        struct site_lives *site = meet(lives, life->site);
        site->end_bytes += life->bytes;
        site->end_count++;
        site->suspect_bytes += life->errors < errors && !life->is_from_backward ? life->bytes : 0;
        lives->end_bytes += life->bytes;
    }
}

static void note_phase(struct lives *lives, struct process_lives *process,
                       enum trace_phase_kind phase)
{
    if (phase == TRACE_PASS_ENDED) {
        note_survivors(lives, process);
        process->passes++;
    } else if (phase == TRACE_OOM_RAISED && process->was_faulted && process->thrown.site) {
        process->raised_before = process->raised;
        process->raised = process->thrown;
        process->errors++;
    }
    process->is_in_pass &= phase != TRACE_PASS_ENDED && phase != TRACE_OOM_RAISED;
}

struct process_lives *lives_apply(struct lives *lives, const struct reader_item *item)
{
    lives->processes = xreach(lives->processes, &lives->process_count, item->process->index,
                              sizeof *lives->processes);
    struct process_lives *process = &lives->processes[item->process->index];
    bool is_tensor = trace_is_tensor(item->type) && item->seat.device;
    process->was_faulted |= item->type == TRACE_INJECTED;
    process->has_tensors |= is_tensor;
    lives->has_tensors |= is_tensor;
    /* Python frees much as it shuts down, leaks included, so its script's end is the one to take.
     */
    bool is_script_end = item->type == TRACE_MARK && !strncmp(item->label, TRACE_SCRIPT_END_LABEL,
                                                              strlen(TRACE_SCRIPT_END_LABEL));
    if (process->has_ended)
        return process;
    if (is_script_end || item->type == READER_PROCESS_END)
        note_end(lives, process, is_script_end && strstr(item->label, TRACE_ALIVE_WORD));
    else if (item->type == TRACE_PHASE)
        note_phase(lives, process, item->phase);
    else if (is_tensor && item->type == TRACE_TENSOR_MADE)
        note_made(lives, process, item);
    else if (is_tensor && item->type == TRACE_TENSOR_FREED)
        note_freed(lives, process, item);
    else if (is_tensor)
        process->thrown = (struct refused_tensor){item->site, item->event.bytes};
    return process;
}

void lives_free(struct lives *lives)
{
    for (size_t i = 0; i < lives->process_count; i++) {
        for (EACH_LIFE(entry, &lives->processes[i]))
            free(entry->pointer);
        map_free(&lives->processes[i].live);
    }
    free(lives->processes);
    free(lives->sites);
}
