#include "cli/finder/progress.h"

#include "cli/base/output.h"
#include "cli/process/awake.h"
#include "cli/trial/verdict.h"
#include "common/size.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#define REDRAW_NS (200 * MS_NS)
#define PLAIN_NS (30 * SECOND_NS)

static struct {
    uint64_t start_ns, end_ns, beyond_ns, shown_ns;
    bool drawn, has_hinted;
} progress;

struct phrase {
    char text[128];
};

void progress_begin(void)
{
    progress.start_ns = awake_now_ns();
}

void progress_expect(uint64_t left_ns)
{
    progress.shown_ns = awake_now_ns();
    progress.end_ns = progress.shown_ns + left_ns;
}

void progress_expect_beyond(uint64_t beyond_ns)
{
    progress.beyond_ns = beyond_ns;
}

static struct phrase label_of(const struct search *search, const struct attempt *attempt)
{
    const struct record *record = &attempt->record;
    struct phrase label;
    snprintf(label.text, sizeof label.text, "%s%s%s", search->label,
             search_name(search, record->order.batch).text,
             attempt->is_on_larger_card ? " (on a larger card)"
             : record->order.confirming ? " (confirming)"
             : record->is_warm          ? " (warm)"
                                        : "");
    return label;
}

/* "103 steps", or for PyTorch its passes and optimizer steps. */
static struct phrase work_text(const struct observation *seen)
{
    struct phrase work;
    if (seen->torch.backward_passes)
        snprintf(work.text, sizeof work.text, "%s", verdict_training_text(&seen->torch).text);
    else
        snprintf(work.text, sizeof work.text, "%" PRIu64 " steps%s", seen->steps,
                 observation_sees_passes(&seen->torch) ? ", no backward pass" : "");
    return work;
}

/* An estimate that has run out says nothing, until the next trial's end renews it. */
static struct phrase time_text(void)
{
    struct phrase time;
    uint64_t now_ns = awake_now_ns(),
             left_ns = progress.beyond_ns == UINT64_MAX
                           ? 0
                           : excess(progress.end_ns, now_ns) + progress.beyond_ns;
    int length = snprintf(time.text, sizeof time.text, "%s spent",
                          duration_text(now_ns - progress.start_ns).text);
    if (left_ns)
        snprintf(time.text + length, sizeof time.text - (size_t)length, ", about %s left",
                 duration_text((left_ns + SECOND_NS - 1) / SECOND_NS * SECOND_NS).text);
    return time;
}

static void hint_if_waiting(const struct record *record, const struct trial_run *run)
{
    const struct observation *seen = &run->seen;
    if (progress.has_hinted || run->request.awaited != AWAIT_ANYTHING || !record->order.steps ||
        !seen->ran_enough || !seen->torch.is_seen || seen->torch.backward_passes ||
        record->elapsed_ns <= PLAIN_NS)
        return;
    progress.has_hinted = true;
    progress_clear();
    output_note("waiting for the program to train, until it ends or --timeout; if it never "
                "does, --expect inference saves the wait");
}

void progress_show(const struct search *search, const struct attempt *attempt, size_t others)
{
    const struct record *record = &attempt->record;
    const struct trial_run *run = &attempt->run;
    uint64_t now_ns = awake_now_ns();
    if (now_ns - progress.shown_ns < REDRAW_NS)
        return;
    hint_if_waiting(record, run);
    bool fancy = output_is_fancy();
    if (!fancy && now_ns - progress.shown_ns < PLAIN_NS)
        return;
    progress.shown_ns = now_ns;
    progress.drawn = fancy;
    char line[512], beside[32] = "";
    if (others)
        snprintf(beside, sizeof beside, " and %zu more", others);
    snprintf(line, sizeof line, "bsguard: %s; %s%s: running for %s, %s, %s", time_text().text,
             label_of(search, attempt).text, beside, duration_text(record->elapsed_ns).text,
             work_text(&run->seen).text, size_text(run->seen.peak_bytes).text);
    /* A line that wraps cannot be drawn over. */
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    if (fancy)
        fprintf(stderr, "\r%.*s\033[K", size.ws_col - 1, line);
    else
        fprintf(stderr, "%s\n", line);
}

void progress_clear(void)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    progress.drawn = false;
}

void progress_end(const struct search *search, const struct attempt *attempt)
{
    const struct record *record = &attempt->record;
    const char *why = record->why.message;
    output_note("%s: %s, peak %s, %s, %s%s%s%s; %s", label_of(search, attempt).text,
                verdict_name(record->verdict), size_text(record->seen.peak_bytes).text,
                work_text(&record->seen).text, duration_text(record->elapsed_ns).text,
                *why ? " (" : "", why, *why ? ")" : "", time_text().text);
}

void progress_drop(const struct search *search, const struct attempt *attempt, const char *why)
{
    output_note("%s: stopped after %s, since %s", label_of(search, attempt).text,
                duration_text(attempt->record.elapsed_ns).text, why);
}
