#include "cli/commands/sweep/lending.h"

#include "cli/base/memory.h"
#include "cli/job/sim.h"
#include "cli/trial/verdict.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Of the limit. A few workspaces grow with the number of SMs. */
#define MOST_SHARE 0.98

static bool are_alike(const char *card, const char *other)
{
    struct sim_spec a = sim_spec_of(card), b = sim_spec_of(other);
    return a.count == 1 && b.count == 1 && !a.is_bare_size && !b.is_bare_size &&
           predict_shares_kernels(a.row, b.row);
}

/* The largest leads, since it is the likeliest to pass. */
bool lending_leads(const struct sweep *sweep, size_t card)
{
    char *const *cards = sweep->grid.cards.values;
    for (size_t i = 0; i < sweep->grid.cards.count && !sweep->options.searched; i++) {
        uint64_t own = sim_spec_of(cards[card]).memory_bytes,
                 its = sim_spec_of(cards[i]).memory_bytes;
        if (are_alike(cards[card], cards[i]) && (its > own || (its == own && i < card)))
            return false;
    }
    return true;
}

/* Or else the user has given one size for all. */
static bool has_its_cards_context(const struct find_options *options)
{
    return !options->guard.settings.overhead_fixed && !getenv("BSSIM_CONTEXT") &&
           !env_get(&options->env, "BSSIM_CONTEXT");
}

/* As it would have gone on the borrower's card, had there been room. False if that is not sure. */
static bool carry_over(const struct sweep_row *lender, const struct sweep_row *row,
                       struct trial *trial)
{
    struct sim_spec from = sim_spec_of(lender->card), to = sim_spec_of(row->card);
    struct observation *seen = &trial->seen;
    struct predicted *predicted = &seen->predicted;
    size_t place = (size_t)(to.row - sim_cards);
    bool is_same_anywhere = verdict_passed(trial->verdict) || trial->verdict == VERDICT_ERROR;
    if (!is_same_anywhere || seen->notes.card_read || seen->refusals || seen->holders.count > 1 ||
        !seen->torch.sees_tensors || place >= PREDICT_MOST_CARDS ||
        (predicted->step_seconds > 0 && predicted->step_seconds_on[place] <= 0))
        return false;
    if (has_its_cards_context(&row->search.terms.options)) {
        uint64_t *const with_context[] = {&seen->peak_bytes, &seen->memory.outside_bytes,
                                          &seen->holders.items->peak_bytes,
                                          &trial->uses.bytes[USE_OUTSIDE]};
        for (size_t i = 0; i < sizeof with_context / sizeof *with_context; i++)
            if (*with_context[i])
                *with_context[i] = excess(*with_context[i] + to.context_bytes, from.context_bytes);
    }
    predicted->step_seconds = predicted->step_seconds_on[place];
    trial->session = row->search.terms.session;
    trial->had_company = false;
    return true;
}

static void take(const struct sweep_row *lender, struct sweep_row *row, const struct trial *trial)
{
    char *logs = xasprintf("../%s/%s", basename(lender->search.folder), trial->folder);
    char *link = xasprintf("%s/%s", row->search.folder, trial->folder);
    if (!symlink(logs, link))
        log_append(&row->search.log, trial);
    free(link);
    free(logs);
}

static bool is_near(uint64_t bytes, uint64_t other_bytes)
{
    return (double)MIN(bytes, other_bytes) >= MOST_SHARE * (double)MAX(bytes, other_bytes);
}

/* Many programs ask what is free. It has made no difference if another size of card got the same.
 */
static bool ignores_room(const struct sweep *sweep, const struct sweep_row *lender,
                         const struct trial *trial)
{
    if (!trial->seen.memory.asked_free || trial->verdict == VERDICT_ERROR)
        return true;
    for (EACH_ROW(other, sweep)) {
        if (!grid_is_same_program(&sweep->grid, lender->index, other->index) || other->lender ||
            is_near(sim_spec_of(other->card).memory_bytes, sim_spec_of(lender->card).memory_bytes))
            continue;
        for (EACH_TRIAL(its, &other->search.evidence))
            if (verdict_passed(its->verdict) &&
                is_near(its->seen.torch.live_peak_bytes, trial->seen.torch.live_peak_bytes))
                return true;
    }
    return false;
}

static bool borrow_from(const struct sweep *sweep, const struct sweep_row *lender,
                        struct sweep_row *row)
{
    const struct evidence *evidence = &lender->search.evidence;
    bool had_room = lender->status != ROW_NOTHING_FITS, all_fit = true;
    const struct trial *first = had_room ? evidence->trials : evidence->need;
    size_t count = had_room ? evidence->count : lender->search.result.need.bytes > 0, fullest = 0;
    double room_bytes = MOST_SHARE * (double)evidence_card(&row->search.evidence)->trial_bytes;
    struct trial *trials = xcalloc(count + 1, sizeof *trials);
    bool is_sure = count > 0;
    for (size_t i = 0; i < count && is_sure; i++) {
        trials[i] = first[i];
        is_sure = ignores_room(sweep, lender, &trials[i]) && carry_over(lender, row, &trials[i]);
        all_fit &= (double)trials[i].seen.peak_bytes <= room_bytes;
        fullest = trials[i].seen.peak_bytes >= trials[fullest].seen.peak_bytes ? i : fullest;
    }
    /* A run in miniature that had to be changed says why, and the lent ones would not. */
    for (enum change change = 0; change < CHANGE_COUNT; change++)
        is_sure &= !evidence->given_up_for[change];
    for (size_t i = 0; i < count && is_sure; i++) {
        trials[i].order.is_on_larger_card = !all_fit;
        if (all_fit || i == fullest)
            take(lender, row, &trials[i]);
    }
    row->lender = is_sure && all_fit ? lender : NULL;
    free(trials);
    return is_sure;
}

void lending_borrow(const struct sweep *sweep, struct sweep_row *row)
{
    if (sweep->options.searched || sweep->options.launcher || row->search.log.count)
        return;
    for (EACH_ROW(lender, sweep)) {
        bool is_over = lender->status != ROW_WAITING && lender->status != ROW_UNFINISHED;
        if (is_over && !lender->lender &&
            grid_is_same_program(&sweep->grid, row->index, lender->index) &&
            are_alike(row->card, lender->card) && borrow_from(sweep, lender, row)) {
            search_review(&row->search);
            return;
        }
    }
}
