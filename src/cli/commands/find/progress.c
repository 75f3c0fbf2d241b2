#include "cli/commands/find/progress.h"

#include "cli/base/output.h"
#include "common/size.h"
#include "common/sys.h"

#include <inttypes.h>

#define REDRAW_NS (200 * MS_NS)
#define PLAIN_NS (30 * SECOND_NS)

static struct {
    char label[64];
    uint64_t start_ns, shown_ns;
    bool drawn;
} progress;

void progress_begin(const struct order *order)
{
    snprintf(progress.label, sizeof progress.label, "batch %" PRIu64 "%s", order->batch,
             order->confirming ? " (confirming)" : "");
    progress.start_ns = progress.shown_ns = sys_now_ns();
}

void progress_show(const struct observation *seen)
{
    uint64_t now_ns = sys_now_ns();
    if (now_ns - progress.shown_ns < REDRAW_NS)
        return;
    bool fancy = output_is_fancy();
    if (!fancy && now_ns - progress.shown_ns < PLAIN_NS)
        return;
    progress.shown_ns = now_ns;
    progress.drawn = fancy;
    fprintf(stderr, "%sbsguard: %s: running for %s, %" PRIu64 " steps, %s%s", fancy ? "\r" : "",
            progress.label, duration_text(now_ns - progress.start_ns).text, seen->steps,
            size_text(seen->peak_bytes).text, fancy ? "\033[K" : "\n");
}

void progress_clear(void)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    progress.drawn = false;
}

void progress_end(const struct record *record)
{
    const char *why = record->why.message;
    output_note("%s: %s, peak %s, %" PRIu64 " steps, %s%s%s%s", progress.label,
                verdict_name(record->verdict), size_text(record->seen.peak_bytes).text,
                record->seen.steps, duration_text(sys_now_ns() - progress.start_ns).text,
                *why ? " (" : "", why, *why ? ")" : "");
}
