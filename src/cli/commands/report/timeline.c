#include "cli/commands/report/timeline.h"

#include "cli/base/memory.h"
#include "cli/render/axis.h"
#include "cli/render/html.h"
#include "common/size.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    WIDTH = 1100,
    HEIGHT = 290,
    LEFT = 76,
    RIGHT = WIDTH - 30,
    TOP = 22,
    BOTTOM = HEIGHT - 28,
    SIZE_TICKS = 6,
    TIME_TICKS = 10,
};

static void merge(struct timeline_slice *slice, struct timeline_slice other)
{
    if (other.requested_bytes > slice->requested_bytes)
        slice->requested_bytes = other.requested_bytes;
    if (other.footprint_bytes > slice->footprint_bytes)
        slice->footprint_bytes = other.footprint_bytes;
    slice->refusals += other.refusals;
}

static void halve(struct timeline *timeline)
{
    for (size_t i = 0; i <= timeline->last; i++) {
        if (i % 2)
            merge(&timeline->slices[i / 2], timeline->slices[i]);
        else
            timeline->slices[i / 2] = timeline->slices[i];
    }
    timeline->last /= 2;
    timeline->shift++;
}

void timeline_add(struct timeline *timeline, const struct holdings *holdings,
                  const struct reader_item *item)
{
    while (item->time_ns >> timeline->shift >= TIMELINE_SLICES)
        halve(timeline);
    while (timeline->last < item->time_ns >> timeline->shift)
        timeline->slices[++timeline->last] = timeline->now;
    timeline->now = (struct timeline_slice){holdings->now.bytes, holdings->footprint_bytes, 0};
    merge(&timeline->slices[timeline->last], timeline->now);
    timeline->slices[timeline->last].refusals += holdings_is_refusal(item->type);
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

struct axes {
    FILE *out;
    double slice_ns, end_ns, top_bytes;
};

static double x_at(const struct axes *axes, double time_ns)
{
    return LEFT + time_ns / axes->end_ns * (RIGHT - LEFT);
}

static double y_at(const struct axes *axes, uint64_t bytes)
{
    return BOTTOM - (double)bytes / axes->top_bytes * (BOTTOM - TOP);
}

static void write_level(const struct axes *axes, const char *class, uint64_t bytes)
{
    fprintf(axes->out, "<path class=\"%s\" d=\"M%d %.1fH%d\"/>\n", class, LEFT, y_at(axes, bytes),
            RIGHT);
}

static void write_axes(const struct axes *axes)
{
    uint64_t step_bytes = 1;
    while ((double)step_bytes * SIZE_TICKS < axes->top_bytes)
        step_bytes *= 2;
    for (uint64_t i = 0; (double)i * (double)step_bytes <= axes->top_bytes; i++) {
        write_level(axes, "grid", i * step_bytes);
        fprintf(axes->out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n", LEFT - 8,
                y_at(axes, i * step_bytes) + 4, size_text(i * step_bytes).text);
    }
    double step_ns = axis_step(axes->end_ns, TIME_TICKS);
    bool seconds = axes->end_ns >= 1e9;
    for (int i = 0; i * step_ns <= axes->end_ns; i++)
        fprintf(axes->out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g %s</text>\n",
                x_at(axes, i * step_ns), BOTTOM + 19, i * step_ns / (seconds ? 1e9 : 1e6),
                seconds ? "s" : "ms");
}

static void write_area(const struct axes *axes, const struct timeline *timeline, bool footprint)
{
    fprintf(axes->out, "<path class=\"%s\" d=\"M%d %d", footprint ? "footprint" : "requested", LEFT,
            BOTTOM);
    uint64_t level = 0;
    for (size_t i = 0; i <= timeline->last; i++) {
        const struct timeline_slice *slice = &timeline->slices[i];
        uint64_t bytes = footprint ? slice->footprint_bytes : slice->requested_bytes;
        if (bytes != level)
            fprintf(axes->out, "H%.1fV%.1f", x_at(axes, (double)i * axes->slice_ns),
                    y_at(axes, level = bytes));
    }
    fprintf(axes->out, "H%dV%dZ\"/>\n", RIGHT, BOTTOM);
}

static void write_moments(const struct axes *axes, const struct timeline *timeline,
                          const struct snapshot *peak)
{
    FILE *out = axes->out;
    for (size_t i = 0; i <= timeline->last; i++)
        if (timeline->slices[i].refusals)
            fprintf(out,
                    "<path class=\"refusal\" d=\"M%.1f %dv-14\"><title>%" PRIu64
                    " refused</title></path>\n",
                    x_at(axes, (double)i * axes->slice_ns), BOTTOM + 4,
                    timeline->slices[i].refusals);
    for (size_t i = 0; i < timeline->label_count; i++) {
        fprintf(out, "<path class=\"label\" d=\"M%.1f %dl-5-9h10z\"><title>",
                x_at(axes, (double)timeline->labels[i].time_ns), TOP - 6);
        html_text(out, timeline->labels[i].text);
        fputs("</title></path>\n", out);
    }
    if (peak->happened)
        fprintf(out,
                "<circle class=\"peak\" cx=\"%.1f\" cy=\"%.1f\" r=\"4\"><title>peak: "
                "%s</title></circle>\n",
                x_at(axes, (double)peak->time_ns), y_at(axes, peak->held.bytes),
                size_text(peak->held.bytes).text);
}

void timeline_write_svg(FILE *out, const struct timeline *timeline, const struct holdings *holdings,
                        uint64_t limit_bytes)
{
    const struct snapshot *peak = &holdings->at[MOMENT_PEAK];
    double highest = fmax((double)holdings->peak_footprint_bytes, (double)peak->held.bytes);
    /* A far limit would flatten the curve, and matters only if something met it. */
    if ((double)limit_bytes > 2 * highest && !holdings->refusals)
        limit_bytes = 0;
    struct axes axes = {.out = out, .slice_ns = ldexp(1, (int)timeline->shift)};
    axes.end_ns = (double)(timeline->last + 1) * axes.slice_ns;
    axes.top_bytes = 1.05 * fmax(fmax(highest, (double)limit_bytes), (double)KIB);

    fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Memory over time\">\n",
            WIDTH, HEIGHT);
    write_axes(&axes);
    write_area(&axes, timeline, true);
    write_area(&axes, timeline, false);
    if (limit_bytes) {
        write_level(&axes, "limit", limit_bytes);
        fprintf(out, "<text x=\"%d\" y=\"%.1f\">limit %s</text>\n", LEFT + 6,
                y_at(&axes, limit_bytes) - 5, size_text(limit_bytes).text);
    }
    write_moments(&axes, timeline, peak);
    fputs("</svg>\n", out);
}
