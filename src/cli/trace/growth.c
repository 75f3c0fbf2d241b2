#include "cli/trace/growth.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LONGEST_GAP_STEPS = 8, /* a GAN's loop has several optimizer steps to each turn */
    FEWEST_RISES = 3,
    /* Batches of uneven size rise by chance, though with no more tensors, and not for long. */
    FEWEST_RISES_IN_SIZE = 6,
    RISES_BEYOND_CHANCE = 12,
};

struct line_record {
    struct site *site;
    struct held now, at_step;
    bool has_changed;
    struct line_record *next_changed;
    /* The latest series of rises, with no fall and no long gap among them. */
    struct rises {
        uint64_t count, first_step, last_step, first_bytes, longest_gap;
        bool only_in_size;
    } rises;
};

static void note_change(struct growth *growth, struct line_record *line)
{
    if (!line->has_changed) {
        line->has_changed = true;
        line->next_changed = growth->changed;
        growth->changed = line;
    }
}

void growth_change(struct growth *growth, struct site *site, struct held change)
{
    struct map_entry *entry = map_get(&growth->lines, site_line_key(site), 0);
    struct line_record *line = entry->pointer = entry->pointer ?: xcalloc(1, sizeof *line);
    line->site = site;
    line->now.bytes += change.bytes;
    line->now.count += change.count;
    note_change(growth, line);
}

static void note_rise(struct line_record *line, uint64_t step)
{
    struct rises *rises = &line->rises;
    if (!rises->count || step - rises->last_step > LONGEST_GAP_STEPS) {
        *rises = (struct rises){1, step, step, line->now.bytes, 1, false};
        return;
    }
    rises->count++;
    rises->longest_gap = MAX(rises->longest_gap, step - rises->last_step);
    rises->last_step = step;
    rises->only_in_size |= line->now.count <= line->at_step.count;
}

void growth_end_step(struct growth *growth, enum step_end end)
{
    if (end < growth->step_end)
        return;
    if (end > growth->step_end) {
        for (struct map_entry *entry = NULL; (entry = map_next(&growth->lines, entry));) {
            struct line_record *line = entry->pointer;
            line->rises.count = 0;
            line->at_step = (struct held){0};
            note_change(growth, line);
        }
        growth->step_end = end;
        growth->steps = 0;
    }
    growth->steps++;
    for (struct line_record *line = growth->changed; line; line = line->next_changed) {
        if (line->now.bytes > line->at_step.bytes)
            note_rise(line, growth->steps);
        else if (line->now.bytes < line->at_step.bytes)
            line->rises.count = 0;
        line->at_step = line->now;
        line->has_changed = false;
    }
    growth->changed = NULL;
}

static bool is_growing(const struct rises *rises, uint64_t steps)
{
    return rises->count >= (rises->only_in_size ? FEWEST_RISES_IN_SIZE : FEWEST_RISES) &&
           steps - rises->last_step <= rises->longest_gap &&
           (rises->count >= RISES_BEYOND_CHANCE || 2 * rises->first_step <= steps);
}

static int quickest_first(const void *left, const void *right)
{
    const struct growing_line *a = left, *b = right;
    if (a->step_bytes != b->step_bytes)
        return a->step_bytes > b->step_bytes ? -1 : 1;
    return (a->site->index > b->site->index) - (a->site->index < b->site->index);
}

struct growing_line *growth_lines(const struct growth *growth)
{
    struct growing_line *lines = xcalloc(growth->lines.count + 1, sizeof *lines);
    size_t count = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&growth->lines, entry));) {
        const struct line_record *line = entry->pointer;
        uint64_t span = line->rises.last_step - line->rises.first_step;
        if (span && is_growing(&line->rises, growth->steps))
            lines[count++] = (struct growing_line){
                line->site, line->at_step.bytes,
                (line->at_step.bytes - line->rises.first_bytes) / span, span + 1};
    }
    qsort(lines, count, sizeof *lines, quickest_first);
    return lines;
}

void growth_free(struct growth *growth)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&growth->lines, entry));)
        free(entry->pointer);
    map_free(&growth->lines);
}
