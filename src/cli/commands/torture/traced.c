#include "cli/commands/torture/traced.h"

void traced_begin(struct traced_run *run, const struct reader *reader)
{
    *run = (struct traced_run){.start_unix_ns = reader->processes->stream.header.start_unix_ns};
    holdings_init(&run->holdings, reader);
}

/* What Python frees as it shuts down differs between a cold start and a warm one, so a process is
 * taken to end with its script, but for its bad frees. */
struct process_lives *traced_apply(struct traced_run *run, const struct reader_item *item)
{
    struct process_lives *process = lives_apply(&run->lives, item);
    struct map_entry *ended = map_get(&run->ended, item->process->index, 0);
    if (!process->has_ended || item->type == TRACE_BAD_FREE) {
        holdings_apply(&run->holdings, item);
    } else if (!ended->value++) {
        run->has_script |= item->type == TRACE_MARK;
        holdings_apply(&run->holdings, &(struct reader_item){READER_PROCESS_END, item->time_ns,
                                                             .process = item->process});
    }
    return process;
}

void traced_finish(struct traced_run *run, const struct reader *reader)
{
    for (size_t i = 0; i < reader->process_count; i++) {
        const struct reader_process *process = &reader->processes[i];
        run->process_count += run->holdings.processes[i].peak_bytes > 0;
        run->abrupt_ends += process->event_count && !process->stream.header.exit_ns;
    }
}

void traced_free(struct traced_run *run)
{
    holdings_free(&run->holdings);
    lives_free(&run->lives);
    map_free(&run->ended);
}
