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
    uint64_t start_ns, shown_ns;
    bool drawn, has_hinted;
} progress;

void progress_announce(const struct search *search, const struct jobs *jobs, const char *folder)
{
    const struct find_options *options = &search->terms.options;
    const struct guard_options *guard = &options->guard;
    const struct card *card = jobs->has_cards ? cards_find(&search->terms.cards, jobs->cards->uuid)
                                              : evidence_card(&search->evidence);
    uint64_t asked_bytes = guard->flagged[SETTING_LIMIT] ? guard->settings.limit.others.bytes : 0;
    if (asked_bytes > card->total_bytes)
        output_warn("--limit is %s, but the device offers only %s, so the answer is for that; "
                    "--sim can stand in for a larger card",
                    size_text(asked_bytes).text, size_text(card->total_bytes).text);
    if (*card->uuid && card->free_bytes < card->trial_bytes)
        output_warn("only %s is free on the device, which is less than the limit",
                    size_text(card->free_bytes).text);
    if (!folder)
        return;
    progress.start_ns = progress.shown_ns = awake_now_ns();
    search_note(search, "%s%slimit %s, less %s of headroom; logs are in %s", card->name,
                *card->name ? ": " : "", size_text(card->limit_bytes).text,
                size_text(amount_of(options->headroom, card->limit_bytes)).text, folder);
    if (jobs->has_cards)
        output_note("each trial sees one card, as --jobs asks; a program that needs several must "
                    "be searched without it");
}

static struct phrase label_of(const struct running *running)
{
    const struct trial *trial = &running->trial;
    return text_phrase("%s%s%s", running->search->label,
                       options_name(&running->search->terms.options, trial->order.batch).text,
                       trial->order.is_on_larger_card ? " (on a larger card)"
                       : trial->order.confirming      ? " (confirming)"
                       : trial->is_warm               ? " (warm)"
                                                      : "");
}

/* "103 steps", or for PyTorch its passes and optimizer steps. */
static struct phrase work_text(const struct observation *seen)
{
    if (seen->torch.backward_passes)
        return text_phrase("%s", verdict_training_text(&seen->torch).text);
    return text_phrase("%" PRIu64 " steps%s", seen->steps,
                       observation_sees_passes(&seen->torch) ? ", no backward pass" : "");
}

static void hint_if_waiting(const struct trial *trial, const struct trial_run *run)
{
    const struct observation *seen = &run->seen;
    if (progress.has_hinted || run->request.awaited != AWAIT_ANYTHING || !trial->order.steps ||
        !seen->ran_enough || !seen->torch.is_seen || seen->torch.backward_passes ||
        trial->elapsed_ns <= PLAIN_NS)
        return;
    progress.has_hinted = true;
    progress_clear();
    output_note("waiting for the program to train, until it ends or --timeout; if it never "
                "does, --expect inference saves the wait");
}

void progress_show(const struct running *running, size_t others)
{
    const struct trial *trial = &running->trial;
    const struct trial_run *run = &running->run;
    uint64_t now_ns = awake_now_ns();
    if (now_ns - progress.shown_ns < REDRAW_NS)
        return;
    hint_if_waiting(trial, run);
    bool fancy = output_is_fancy();
    if (!fancy && now_ns - progress.shown_ns < PLAIN_NS)
        return;
    progress.shown_ns = now_ns;
    progress.drawn = fancy;
    struct phrase line =
        text_phrase("bsguard: %s spent; %s%s: running for %s, %s, %s",
                    duration_text(now_ns - progress.start_ns).text, label_of(running).text,
                    others ? text_phrase(" and %zu more", others).text : "",
                    duration_text(trial->elapsed_ns).text, work_text(&run->seen).text,
                    size_text(run->seen.peak_bytes).text);
    /* A line that wraps cannot be drawn over. */
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    if (fancy)
        fprintf(stderr, "\r%.*s\033[K", size.ws_col - 1, line.text);
    else
        fprintf(stderr, "%s\n", line.text);
}

void progress_clear(void)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    progress.drawn = false;
}

void progress_end(const struct running *running)
{
    const struct trial *trial = &running->trial;
    const char *why = trial->why.message, *doubt = running->search->evidence.why_set_aside.message;
    progress.shown_ns = awake_now_ns();
    if (running->why_dropped) {
        output_note("%s: stopped after %s, since %s", label_of(running).text,
                    duration_text(trial->elapsed_ns).text, running->why_dropped);
        return;
    }
    output_note("%s: %s, peak %s, %s, %s%s%s%s; %s spent", label_of(running).text,
                verdict_name(trial->verdict), size_text(trial->seen.peak_bytes).text,
                work_text(&trial->seen).text, duration_text(trial->elapsed_ns).text,
                *why ? " (" : "", why, *why ? ")" : "",
                duration_text(progress.shown_ns - progress.start_ns).text);
    if (*doubt)
        search_note(running->search, "%s", doubt);
}
