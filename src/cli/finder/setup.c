#include "cli/finder/setup.h"

#include "cli/base/output.h"
#include "cli/finder/runner.h"
#include "cli/process/interrupt.h"

#include <unistd.h>

void setup_give_up(const struct find_options *options, const char *folder, int code,
                   const struct error *error)
{
    if (folder && !options->output_dir && !options->resume)
        rmdir(folder);
    if (interrupt_signal())
        interrupt_exit();
    output_fail(code, "%s", error->message);
}

int setup_cards(struct search *search, struct error *error)
{
    const struct guard_options *guard = &search->options.guard;
    const struct limit *limit = &guard->settings.limit;
    search->launcher = launcher_of(search->options.launcher);
    int result = runner_probe(search, error);
    if (result == CARDS_NO_DRIVER && limit->others.bytes && !limit->entry_count && !guard->sim &&
        !interrupt_signal()) {
        /* The program may still find a driver that we cannot, as through its own RPATH. */
        output_warn("cannot see a GPU: %s; with no GPU here, add --sim", error->message);
        search->cards.count = 0;
        cards_add(&search->cards, &(struct card){.total_bytes = limit->others.bytes});
    } else if (result == CARDS_NO_DRIVER) {
        struct error cause = *error;
        error_set(error, "cannot see a GPU: %.600s%s", cause.message,
                  guard->sim ? "" : "; to search without one, add --sim, as in --sim a100-40g");
        return EXIT_OWN_ERROR;
    } else if (result) {
        return result > 0 ? result : EXIT_OWN_ERROR;
    }
    /* An inherited limit has already shaped what the probe saw. */
    static const struct limit none;
    bool probed = !result;
    cards_choose_limits(&search->cards, guard->flagged[SETTING_LIMIT] || !probed ? limit : &none);
    return cards_keep_back(&search->cards, search->options.headroom, error) ? EXIT_OWN_ERROR : 0;
}

int setup_resume(struct search *search, struct error *error)
{
    if (store_resume(&search->store, &search->options, &search->cards, &search->history, error))
        return error_prefix(error, "--resume");
    /* Whoever resumes a search that ended in an error has mended its cause. */
    struct plan_options options = search_plan_options(search);
    search->history.count = plan_trials_to_keep(&options, history_trials(&search->history));
    if (search->options.start == START_COLD)
        history_forget_warm(&search->history);
    search_note(search, "resuming after %zu saved trials", search->history.count);
    return 0;
}

void setup_check_limit(const struct search *search, const struct card *card)
{
    const struct guard_options *guard = &search->options.guard;
    uint64_t asked_bytes = guard->flagged[SETTING_LIMIT] ? guard->settings.limit.others.bytes : 0;
    if (asked_bytes > card->total_bytes)
        output_warn("--limit is %s, but the device offers only %s, so the answer is for that; "
                    "--sim can stand in for a larger card",
                    size_text(asked_bytes).text, size_text(card->total_bytes).text);
    if (*card->uuid && card->free_bytes < card->trial_bytes)
        output_warn("only %s is free on the device, which is less than the limit",
                    size_text(card->free_bytes).text);
}

void setup_announce(const struct search *search, const struct jobs *jobs, const char *folder)
{
    const struct card *card = jobs->cards ? jobs->cards->card : search_card(search);
    setup_check_limit(search, card);
    output_note("%s%slimit %s, less %s of headroom; logs are in %s", card->name,
                *card->name ? ": " : "", size_text(card->limit_bytes).text,
                size_text(amount_of(search->options.headroom, card->limit_bytes)).text, folder);
    if (jobs->cards)
        output_note(
            "each trial sees one card, as --jobs asks; a program that needs several must be "
            "searched without it");
}
