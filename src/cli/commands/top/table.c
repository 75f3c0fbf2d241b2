#include "cli/commands/top/table.h"

#include "cli/base/text.h"
#include "cli/commands/top/grid.h"
#include "cli/job/job.h"
#include "common/size.h"
#include "common/sys.h"

#include <inttypes.h>
#include <string.h>

static void add_size(struct grid *grid, bool is_known, uint64_t bytes)
{
    grid_add(grid, "%s", is_known ? size_text(bytes).text : "-");
}

static void add_ordinal(struct grid *grid, const struct overview_card *card)
{
    if (card->index >= 0)
        grid_add(grid, "%d", card->index);
    else
        grid_add(grid, "%.12s", uuid_text(&card->uuid).text);
}

static struct grid cards_grid(const struct overview *overview)
{
    static const struct grid_column columns[] = {
        {"GPU", GRID_FIGURE},  {"NAME", GRID_TEXT},   {"MEMORY", GRID_BAR},
        {"USED", GRID_FIGURE}, {"FREE", GRID_FIGURE}, {"CLAIMED", GRID_FIGURE},
        {"BUSY", GRID_EXTRA},  {"TOTAL", GRID_EXTRA}, {0},
    };
    struct grid grid = {.columns = columns};
    for (size_t i = 0; i < overview->card_count; i++) {
        const struct overview_card *card = &overview->cards[i];
        add_ordinal(&grid, card);
        grid_add(&grid, "%s",
                 *card->name ? card->name + (strncmp(card->name, "NVIDIA ", 7) ? 0 : 7)
                 : uuid_is_simulated(&card->uuid) ? "simulated"
                                                  : "-");
        grid_add_bar(
            &grid, (struct grid_bar){card->used_bytes, card->claimed_bytes, 0, card->total_bytes});
        add_size(&grid, true, card->used_bytes);
        add_size(&grid, card->is_known, card->total_bytes - card->used_bytes);
        add_size(&grid, card->claimed_bytes, card->claimed_bytes);
        grid_add(&grid, "%s",
                 card->busy_percent < 0 ? "-" : text_phrase("%d%%", card->busy_percent).text);
        add_size(&grid, card->total_bytes, card->total_bytes);
    }
    return grid;
}

/* `run` names a job after itself, which tells the reader nothing. */
static bool is_named(const char *job)
{
    return *job && !job_is_named_by_run(job);
}

static struct phrase guard_of(const struct overview_process *process)
{
    if (process->guarded != GUARDED_YES)
        return text_phrase("unguarded%s", process->guarded == GUARDED_UNKNOWN ? "?" : "");
    if (is_named(process->job))
        return text_phrase("%s%s%s", process->job, *process->group ? " in " : "", process->group);
    return text_phrase("%s", *process->group ? process->group
                             : *process->job ? "run"
                                             : "preloaded");
}

static void add_process(struct grid *grid, const struct overview_card *card,
                        const struct overview_process *process)
{
    add_ordinal(grid, card);
    grid_add(grid, "%s%s", process->pid ? text_phrase("%u", process->pid).text : "-",
             process->other_namespace ? "*" : "");
    grid_add(grid, "%s", process->has_user ? snapshot_user_name(process->uid) : "-");
    grid_add(grid, "%s", *process->command ? process->command : process->pid ? "-" : "(others)");
    grid_add(grid, "%s", guard_of(process).text);
    add_size(grid, true, process->used_bytes);
    add_size(grid, process->limit_bytes, process->limit_bytes);
    grid_add(grid, "%s",
             process->is_member ? text_phrase("%" PRIu64, process->refusals).text : "-");
    add_size(grid, process->is_member, process->peak_bytes);
}

static struct grid processes_grid(const struct overview *overview)
{
    static const struct grid_column columns[] = {
        {"GPU", GRID_FIGURE},   {"PID", GRID_FIGURE},
        {"USER", GRID_TEXT},    {"COMMAND", GRID_TEXT},
        {"GUARD", GRID_TEXT},   {"USED", GRID_FIGURE},
        {"LIMIT", GRID_FIGURE}, {"REFUSED", GRID_EXTRA},
        {"PEAK", GRID_EXTRA},   {0},
    };
    struct grid grid = {.columns = columns};
    for (size_t i = 0; i < overview->card_count; i++)
        for (size_t j = 0; j < overview->cards[i].process_count; j++)
            add_process(&grid, &overview->cards[i], &overview->cards[i].processes[j]);
    return grid;
}

static struct grid queue_grid(const struct queue *queue)
{
    static const struct grid_column columns[] = {
        {"QUEUE", GRID_FIGURE},  {"PID", GRID_FIGURE},  {"USER", GRID_TEXT},
        {"COMMAND", GRID_TEXT},  {"NEED", GRID_FIGURE}, {"GPUS", GRID_FIGURE},
        {"WAITED", GRID_FIGURE}, {"FOR", GRID_TEXT},    {0},
    };
    struct grid grid = {.columns = columns};
    unsigned place = 0;
    for (const struct queued *item = queue->items; item < queue->items + queue->count; item++) {
        const struct ticket *ticket = &item->ticket;
        if (ticket->is_holding)
            continue;
        grid_add(&grid, "%u", ++place);
        grid_add(&grid, "%u%s", ticket->pid,
                 ticket->pid_namespace == sys_pid_namespace() ? "" : "*");
        grid_add(&grid, "%s", snapshot_user_name(item->uid));
        grid_add(&grid, "%s", ticket->command);
        add_size(&grid, true, ticket->need_bytes);
        grid_add(&grid, "%u", ticket->gpu_count);
        grid_add(&grid, "%s", duration_text(excess(ticket_now_ns(), ticket->arrived_ns)).text);
        grid_add(&grid, "%s", queue_waiting_state(queue, ticket));
    }
    return grid;
}

static double share(uint64_t used_bytes, uint64_t whole_bytes)
{
    return whole_bytes ? (double)used_bytes / (double)whole_bytes : 0;
}

/* Its fullest card, and in the bar its total if that is nearer. */
static void add_entry(struct grid *grid, const struct snapshot_entry *entry)
{
    struct grid_bar bar = {0};
    uint64_t limit_bytes = entry->quota.each.bytes, held_bytes = 0;
    for (unsigned i = 0; i < entry->usage.device_count; i++) {
        const struct device_usage *device = &entry->usage.devices[i];
        struct grid_bar next = {device->used_bytes, entry->reserved_bytes[i], device->peak_bytes,
                                device->limit_bytes ?: device->total_bytes};
        held_bytes += next.held_bytes;
        if (!i || share(next.used_bytes, next.whole_bytes) > share(bar.used_bytes, bar.whole_bytes))
            bar = next, limit_bytes = device->limit_bytes;
    }
    struct grid_bar all = {snapshot_total_used_bytes(entry), held_bytes, 0,
                           entry->quota.total_bytes};
    bar.whole_bytes = bar.whole_bytes ?: limit_bytes;
    grid_add(grid, "%s %s", place_kind_name(entry->place.kind), entry->place.name);
    grid_add_bar(grid,
                 share(all.used_bytes, all.whole_bytes) > share(bar.used_bytes, bar.whole_bytes)
                     ? all
                     : bar);
    add_size(grid, true, bar.used_bytes);
    if (limit_bytes || !entry->quota.each.millionths)
        add_size(grid, limit_bytes, limit_bytes);
    else
        grid_add(grid, "%s", amount_text(entry->quota.each).text);
    add_size(grid, true, all.used_bytes);
    add_size(grid, all.whole_bytes, all.whole_bytes);
    grid_add(grid, "%" PRIu64, entry->usage.refusals);
    add_size(grid, true, bar.peak_bytes);
}

static struct grid entries_grid(const struct snapshot *snapshot)
{
    static const struct grid_column columns[] = {
        {"SHARED BY", GRID_TEXT}, {"MEMORY", GRID_BAR},    {"ON A CARD", GRID_FIGURE},
        {"LIMIT", GRID_FIGURE},   {"IN ALL", GRID_FIGURE}, {"TOTAL", GRID_FIGURE},
        {"REFUSED", GRID_EXTRA},  {"PEAK", GRID_EXTRA},    {0},
    };
    struct grid grid = {.columns = columns};
    for (size_t i = 0; i < snapshot->entry_count; i++) {
        const struct snapshot_entry *entry = &snapshot->entries[i];
        if (entry->place.kind == PLACE_GROUP || is_named(entry->place.name) ||
            entry->process_count > 1)
            add_entry(&grid, entry);
    }
    return grid;
}

void table_write(FILE *out, const struct overview *overview, const struct snapshot *snapshot,
                 int columns, bool colour)
{
    size_t processes = 0;
    bool foreign = false, unknown = false;
    for (size_t i = 0; i < overview->card_count; i++) {
        for (size_t j = 0; j < overview->cards[i].process_count; j++, processes++) {
            foreign |= overview->cards[i].processes[j].other_namespace;
            unknown |= overview->cards[i].processes[j].guarded == GUARDED_UNKNOWN;
        }
    }
    fprintf(out, "%zu card%s, %zu process%s, %zu waiting\n", overview->card_count,
            overview->card_count == 1 ? "" : "s", processes, processes == 1 ? "" : "es",
            overview_waiting_count(overview));
    struct grid grids[] = {cards_grid(overview), processes_grid(overview),
                           queue_grid(overview->queue), entries_grid(snapshot)};
    for (size_t i = 0; i < sizeof grids / sizeof *grids; i++)
        grid_write(out, &grids[i], columns, colour);
    bool is_empty = !snapshot->entry_count && !overview->queue->count;
    if (is_empty || foreign || unknown || !overview->has_nvml)
        fputc('\n', out);
    if (is_empty)
        fputs("No jobs or groups. Start one with 'bsguard run', or look elsewhere with --dir.\n",
              out);
    if (foreign)
        fputs("* a PID in another namespace, such as a container's\n", out);
    if (unknown)
        fputs("? in no ledger that you can read, and not yours to look into\n", out);
    if (!overview->has_nvml)
        fputs("NVML does not answer, so only guarded processes and their cards are shown.\n", out);
}
