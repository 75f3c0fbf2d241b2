#include "cli/commands/find/progress.h"

#include "cli/base/output.h"
#include "cli/trial/verdict.h"
#include "common/size.h"
#include "common/sys.h"

#include <inttypes.h>

#define REDRAW_NS (200 * MS_NS)
#define PLAIN_NS (30 * SECOND_NS)

static struct {
    char label[64];
    uint64_t start_ns, shown_ns;
    bool drawn, may_hint, has_hinted;
} progress;

void progress_begin(const struct order *order, bool is_first_look)
{
    progress.may_hint = is_first_look;
    snprintf(progress.label, sizeof progress.label, "batch %" PRIu64 "%s", order->batch,
             order->confirming ? " (confirming)" : "");
    progress.start_ns = progress.shown_ns = sys_now_ns();
}

/* "103 steps", or for PyTorch its passes and optimizer steps. */
static struct error work_text(const struct observation *seen)
{
    struct error text;
    if (seen->torch.backward_passes)
        error_set(&text, "%s", verdict_training_text(&seen->torch).text);
    else
        error_set(&text, "%" PRIu64 " steps%s", seen->steps,
                  observation_sees_passes(&seen->torch) ? ", no backward pass" : "");
    return text;
}

void progress_show(const struct observation *seen)
{
    uint64_t now_ns = sys_now_ns();
    if (now_ns - progress.shown_ns < REDRAW_NS)
        return;
    if (seen->ran_enough && seen->torch.is_seen && !seen->torch.backward_passes &&
        now_ns - progress.start_ns > PLAIN_NS && !progress.has_hinted && progress.may_hint) {
        progress.has_hinted = true;
        progress_clear();
        output_note("waiting for the program to train, until it ends or --timeout; if it never "
                    "does, --expect inference saves the wait");
    }
    bool fancy = output_is_fancy();
    if (!fancy && now_ns - progress.shown_ns < PLAIN_NS)
        return;
    progress.shown_ns = now_ns;
    progress.drawn = fancy;
    fprintf(stderr, "%sbsguard: %s: running for %s, %s, %s%s", fancy ? "\r" : "", progress.label,
            duration_text(now_ns - progress.start_ns).text, work_text(seen).message,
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
    output_note("%s: %s, peak %s, %s, %s%s%s%s", progress.label, verdict_name(record->verdict),
                size_text(record->seen.peak_bytes).text, work_text(&record->seen).message,
                duration_text(sys_now_ns() - progress.start_ns).text, *why ? " (" : "", why,
                *why ? ")" : "");
}
