#include "cli/commands/top/table.h"

#include "cli/base/memory.h"
#include "cli/base/text.h"
#include "common/size.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum {
    FIGURE_COLUMNS = 3 * 12 + 8,
    LEAST_LABEL_COLUMNS = 28,
    MOST_LABEL_COLUMNS = 64,
    UUID_COLUMNS = 12,
    BAR_MARGIN_COLUMNS = 2 + UUID_COLUMNS + 2 + 1 + 5, /* "  GPU-12345678 [", "]", " 100%" */
};

struct table {
    FILE *out;
    int label_columns;
    bool colour, cut_names;
};

static void paint(const struct table *table, const char *code)
{
    if (table->colour)
        fprintf(table->out, "\033[%sm", code);
}

/* A name too long for its column goes on a line of its own in a file, where nothing is cut. */
static void write_label(const struct table *table, char *label)
{
    if (table->cut_names || text_write_visible(NULL, label, INT_MAX) <= table->label_columns) {
        text_write_padded(table->out, label, table->label_columns);
    } else {
        text_write_visible(table->out, label, INT_MAX);
        fprintf(table->out, "\n%*s", table->label_columns, "");
    }
    free(label);
}

/* Rounded up, so that any use shows. */
static int cells_for(uint64_t bytes, uint64_t whole_bytes, int cells)
{
    if (bytes >= whole_bytes)
        return cells;
    return (int)(((unsigned __int128)bytes * (unsigned)cells + whole_bytes - 1) / whole_bytes);
}

static void write_device(const struct table *table, const struct snapshot_entry *entry, unsigned i)
{
    const struct device_usage *device = &entry->usage.devices[i];
    uint64_t whole_bytes = device->limit_bytes ? device->limit_bytes : device->total_bytes;
    int cells = table->label_columns - BAR_MARGIN_COLUMNS;
    int used = cells_for(device->used_bytes, whole_bytes, cells);
    int reserved = cells_for(device->used_bytes + entry->reserved_bytes[i], whole_bytes, cells);
    int peak = cells_for(device->peak_bytes, whole_bytes, cells);
    double percent = 100.0 * (double)device->used_bytes / (double)whole_bytes;

    fprintf(table->out, "  %.*s [", UUID_COLUMNS, uuid_text(&device->uuid).text);
    paint(table, percent >= 90 ? "31" : percent >= 75 ? "33" : "32");
    for (int cell = 1; cell <= cells; cell++) {
        fputc(cell <= used ? '#' : cell == peak ? '|' : cell <= reserved ? '=' : '.', table->out);
        if (cell == used)
            paint(table, "0");
    }
    paint(table, "0");
    fprintf(table->out, "] %3d%%%12s%12s%12s\n", percent > 999 ? 999 : (int)percent,
            size_text(device->used_bytes).text,
            device->limit_bytes ? size_text(device->limit_bytes).text : "none",
            size_text(device->peak_bytes).text);
}

static void write_member(const struct table *table, const struct snapshot_entry *entry,
                         const struct member *member)
{
    bool name_job = entry->place.kind == PLACE_GROUP && member->job[0];
    write_label(table,
                xasprintf("    %u%s %s %s%s%s", member->pid, member->other_namespace ? "*" : "",
                          snapshot_user_name(member->uid), member->command, name_job ? " in " : "",
                          name_job ? member->job : ""));
    fprintf(table->out, "%12s%12s%12s%8" PRIu64 "\n", size_text(member->used_bytes).text, "",
            size_text(member->peak_bytes).text, member->refusals);
}

/* Returns whether a process is in another PID namespace. */
static bool write_entry(const struct table *table, const struct snapshot_entry *entry)
{
    paint(table, "1");
    write_label(table, xasprintf("%s %s", place_kind_name(entry->place.kind), entry->place.name));
    paint(table, "0");
    fprintf(table->out, "%12s%12s%12s%8" PRIu64 "\n", "",
            entry->quota_bytes && !entry->usage.device_count ? size_text(entry->quota_bytes).text
                                                             : "",
            "", entry->usage.refusals);
    bool foreign = false;
    const struct member *member = entry->members, *end = member + entry->member_count;
    for (unsigned i = 0; i < entry->usage.device_count; i++) {
        write_device(table, entry, i);
        for (; member < end && member->device == i; member++) {
            write_member(table, entry, member);
            foreign |= member->other_namespace;
        }
    }
    return foreign;
}

void table_write(FILE *out, const struct snapshot *snapshot, int columns, bool colour)
{
    int label_columns = columns ? columns - FIGURE_COLUMNS : MOST_LABEL_COLUMNS;
    if (label_columns < LEAST_LABEL_COLUMNS)
        label_columns = LEAST_LABEL_COLUMNS;
    if (label_columns > MOST_LABEL_COLUMNS)
        label_columns = MOST_LABEL_COLUMNS;
    struct table table = {out, label_columns, colour, .cut_names = columns > 0};

    paint(&table, "7");
    fprintf(out, "%-*s%12s%12s%12s%8s", label_columns, "NAME", "USED", "LIMIT", "PEAK", "REFUSED");
    paint(&table, "0");
    fputc('\n', out);
    bool foreign = false;
    for (size_t i = 0; i < snapshot->entry_count; i++)
        foreign |= write_entry(&table, &snapshot->entries[i]);
    if (!snapshot->entry_count)
        fputs("No jobs or groups. Start one with 'bsguard run', or look elsewhere with --dir.\n",
              out);
    if (foreign)
        fputs("* a PID in another namespace, such as a container's\n", out);
}
