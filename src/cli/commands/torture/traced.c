#include "cli/commands/torture/traced.h"

void traced_begin(struct traced_run *run, const struct reader *reader)
{
    *run = (struct traced_run){.start_unix_ns = reader->processes->stream.header.start_unix_ns};
    holdings_init(&run->holdings, reader);
}

struct process_lives *traced_apply(struct traced_run *run, const struct reader_item *item)
{
    holdings_apply(&run->holdings, item);
    return lives_apply(&run->lives, item);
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
}
