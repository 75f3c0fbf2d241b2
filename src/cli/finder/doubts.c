#include "cli/finder/doubts.h"

#include "cli/base/memory.h"

struct doubt {
    struct order order;
    bool was_disturbed; /* by another program; a second time, that is a risk */
    /* Of the two, company is blamed first. If it was innocent, the doubt comes back without it. */
    enum blame suspect;
    enum verdict outcome;
};

static struct doubt *doubt_about(const struct doubts *doubts, const struct order *order)
{
    for (size_t i = 0; i < doubts->count; i++)
        if (confirm_is_same_point(&doubts->items[i].order, order))
            return &doubts->items[i];
    return NULL;
}

/* Other trials may have taken the processors that it needed to get further, even if it passed. */
static enum verdict outcome_of(const struct record *record, enum blame suspect)
{
    bool was_slowed = suspect == BLAME_COMPANY && record->seen.timed_out;
    return was_slowed && record->verdict != VERDICT_OOM ? VERDICT_TIMEOUT : record->verdict;
}

bool doubts_raise(struct doubts *doubts, const struct search *search, const struct record *record,
                  bool had_company, struct error *note)
{
    struct doubt *doubt = doubt_about(doubts, &record->order);
    if (!doubt) {
        doubts->items = xgrow(doubts->items, doubts->count, &doubts->capacity, sizeof *doubt);
        doubt = &doubts->items[doubts->count++];
        *doubt = (struct doubt){.order = record->order};
    }
    if (!doubt->was_disturbed && history_was_disturbed(record, search->options.guard.sim)) {
        const char *neighbour = record->seen.refusal.neighbour;
        error_set(note, "%s; trying %s once more",
                  *neighbour ? neighbour : "the driver refused memory below the limit",
                  search_name(search, record->order.batch).text);
        return doubt->was_disturbed = true;
    }
    /* A pass and a lack of memory are believed until the confirming run has had its say. */
    enum blame suspect = had_company       ? BLAME_COMPANY
                         : record->is_warm ? BLAME_WARMTH
                                           : BLAME_NOTHING;
    enum verdict outcome = outcome_of(record, suspect);
    if (!suspect || verdict_passed(outcome) || outcome == VERDICT_OOM)
        return false;
    doubt->suspect = suspect;
    doubt->outcome = outcome;
    error_set(note, "that counts only if %s does the same %s",
              search_name(search, record->order.batch).text, had_company ? "alone" : "cold");
    return true;
}

bool doubts_want_plain_run(const struct doubts *doubts, const struct order *order)
{
    const struct doubt *doubt = doubt_about(doubts, order);
    return doubt && doubt->suspect;
}

enum blame doubts_settle(struct doubts *doubts, const struct search *search,
                         const struct record *record, struct error *how)
{
    struct doubt *place = doubt_about(doubts, &record->order);
    if (!place)
        return BLAME_NOTHING;
    struct doubt doubt = *place;
    *place = doubts->items[--doubts->count];
    if (!doubt.suspect || outcome_of(record, doubt.suspect) == doubt.outcome)
        return BLAME_NOTHING;
    bool is_company = doubt.suspect == BLAME_COMPANY;
    error_set(how, "%s gave '%s' %s and '%s' %s", search_name(search, record->order.batch).text,
              verdict_name(doubt.outcome), is_company ? "beside others" : "warm",
              verdict_name(record->verdict), is_company ? "alone" : "cold");
    return doubt.suspect;
}
