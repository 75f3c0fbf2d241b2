#include "cli/commands/report/timeline.h"

#include "cli/base/memory.h"
#include "cli/render/plot.h"
#include "common/size.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static void merge(struct timeline_slice *slice, const struct timeline_slice *other)
{
    if (other->requested_bytes > slice->requested_bytes)
        slice->requested_bytes = other->requested_bytes;
    if (other->footprint_bytes > slice->footprint_bytes)
        slice->footprint_bytes = other->footprint_bytes;
    slice->refusals += other->refusals;
    if (other->sample.level.tensor_bytes >= slice->sample.level.tensor_bytes)
        slice->sample = other->sample;
}

static void halve(struct timeline *timeline)
{
    for (size_t i = 0; i <= timeline->last; i++) {
        if (i % 2)
            merge(&timeline->slices[i / 2], &timeline->slices[i]);
        else
            timeline->slices[i / 2] = timeline->slices[i];
    }
    timeline->last /= 2;
    timeline->shift++;
}

static void add_tensor(void *observer, const struct allocation *block, enum role role)
{
    struct timeline *timeline = observer;
    for (size_t i = timeline->last + 1; i-- && timeline->slices[i].sample.item >= block->born;)
        timeline->slices[i].sample.roles.bytes[role] += block->bytes;
}

void timeline_init(struct timeline *timeline, struct uses *uses)
{
    uses->on_tensor_end = add_tensor;
    uses->observer = timeline;
}

void timeline_apply(struct timeline *timeline, struct uses *uses, const struct reader_item *item)
{
    const struct holdings *holdings = uses->holdings;
    while (item->time_ns >> timeline->shift >= TIMELINE_SLICES)
        halve(timeline);
    while (timeline->last < item->time_ns >> timeline->shift)
        timeline->slices[++timeline->last] = timeline->now;
    uses_apply(uses, item);
    timeline->now.requested_bytes = holdings->now.bytes;
    timeline->now.footprint_bytes = holdings->footprint_bytes;
    timeline->now.sample.item = holdings->items;
    timeline->now.sample.level = uses->level;
    merge(&timeline->slices[timeline->last], &timeline->now);
    timeline->slices[timeline->last].refusals += holdings_is_refusal(item->type);
    if (item->site || item->label)
        timeline->last_request_ns = item->time_ns;
    if (item->label && strcmp(item->label, TRACE_STEP_LABEL) != 0 &&
        timeline->label_count < TIMELINE_LABELS)
        timeline->labels[timeline->label_count++] =
            (struct timeline_label){item->time_ns, xstrdup(item->label)};
}

void timeline_free(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->label_count; i++)
        free(timeline->labels[i].text);
}

static void write_area(const struct plot *plot, const struct timeline *timeline, double unit_bytes,
                       bool footprint)
{
    double heights[TIMELINE_SLICES];
    for (size_t i = 0; i <= timeline->last; i++) {
        const struct timeline_slice *slice = &timeline->slices[i];
        heights[i] =
            (double)(footprint ? slice->footprint_bytes : slice->requested_bytes) / unit_bytes;
    }
    plot_area(plot, footprint ? "footprint" : "requested", heights, timeline->last + 1);
}

/* Python can take longer to shut down than a short run took, and nothing is learnt from that. */
static size_t slices_shown(const struct timeline *timeline, const struct uses *uses)
{
    size_t busy = (size_t)(timeline->last_request_ns >> timeline->shift) + 1;
    return uses->has_tensors ? MIN(busy + busy / 32, timeline->last + 1) : timeline->last + 1;
}

/* What changes least is at the bottom. Each area is drawn from the axis, over those above it. */
static void write_stack(const struct plot *plot, const struct timeline *timeline, double unit_bytes,
                        const struct uses *all)
{
    size_t count = slices_shown(timeline, all);
    static const enum use top_down[USE_COUNT] = {USE_CACHED,    USE_TEMPORARIES, USE_ACTIVATIONS,
                                                 USE_GRADIENTS, USE_OPTIMIZER,   USE_WEIGHTS,
                                                 USE_OUTSIDE,   USE_OVERHEAD};
    for (size_t layer = 0; layer < USE_COUNT; layer++) {
        double heights[TIMELINE_SLICES] = {0};
        for (size_t i = 0; i < count; i++) {
            const struct timeline_sample *sample = &timeline->slices[i].sample;
            struct breakdown uses = breakdown_of(sample->level, &sample->roles, all->has_trained);
            for (size_t below = layer; below < USE_COUNT; below++)
                heights[i] += (double)uses.bytes[top_down[below]] / unit_bytes;
        }
        plot_area(plot, use_names[top_down[layer]], heights, count);
    }
}

static void write_key(FILE *out, const struct uses *uses)
{
    fputs("<p class=\"key\">", out);
    for (enum use use = 0; uses->has_tensors && use < USE_COUNT; use++)
        fprintf(out, "<b class=\"%s\">&#9632;</b> %s ", use_names[use], use_names[use]);
    if (!uses->has_tensors)
        fputs("<b class=\"requested\">&#9632;</b> requested "
              "<b class=\"footprint\">&#9632;</b> footprint <b>&#9679;</b> peak ",
              out);
    fputs("<b class=\"failed\">|</b> refusal <b class=\"label\">&#9660;</b> logged label", out);
    if (uses->rank_count > 1)
        fputs("\nAll processes and devices are added up.", out);
    fputs("</p>\n", out);
}

void timeline_write_svg(FILE *out, const struct timeline *timeline, const struct uses *uses,
                        uint64_t limit_bytes)
{
    const struct holdings *holdings = uses->holdings;
    const struct moment_holdings *peak = &holdings->at[MOMENT_PEAK];
    double highest = fmax((double)holdings->peak_footprint_bytes, (double)peak->held.bytes);
    /* A far limit would flatten the curve, and matters only if something met it. */
    if ((double)limit_bytes > 2 * highest && !holdings->refusals)
        limit_bytes = 0;
    highest = fmax(highest, (double)limit_bytes);
    double slice_ns = ldexp(1, (int)timeline->shift),
           end_ns = (double)slices_shown(timeline, uses) * slice_ns;
    bool seconds = end_ns >= 1e9, gibibytes = highest >= 2 * GIB;
    double unit_ns = seconds ? 1e9 : 1e6, unit_bytes = (double)(gibibytes ? GIB : MIB);

    struct plot plot = {out, end_ns / unit_ns, highest / unit_bytes, .is_timeline = true};
    plot_begin(&plot, "Memory over time", seconds ? "seconds" : "milliseconds",
               gibibytes ? "memory (GiB)" : "memory (MiB)");
    if (uses->has_tensors) {
        write_stack(&plot, timeline, unit_bytes, uses);
    } else {
        write_area(&plot, timeline, unit_bytes, true);
        write_area(&plot, timeline, unit_bytes, false);
    }
    char text[64];
    snprintf(text, sizeof text, "limit %s", size_text(limit_bytes).text);
    if (limit_bytes)
        plot_level(&plot, (double)limit_bytes / unit_bytes, text);
    for (size_t i = 0; i <= timeline->last; i++) {
        snprintf(text, sizeof text, "%" PRIu64 " refused", timeline->slices[i].refusals);
        if (timeline->slices[i].refusals)
            plot_mark(&plot, MARK_TICK, "failed", (double)i * slice_ns / unit_ns, 0, text);
    }
    for (size_t i = 0; i < timeline->label_count; i++)
        plot_mark(&plot, MARK_POINTER, "label", (double)timeline->labels[i].time_ns / unit_ns,
                  plot.y_most, timeline->labels[i].text);
    snprintf(text, sizeof text, "peak: %s", size_text(peak->held.bytes).text);
    if (peak->happened && !uses->has_tensors)
        plot_mark(&plot, MARK_DOT, "peak", (double)peak->time_ns / unit_ns,
                  (double)peak->held.bytes / unit_bytes, text);
    plot_end(&plot);
    write_key(out, uses);
}
