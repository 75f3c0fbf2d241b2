#include "cli/commands/find/results/view.h"

#include "cli/base/memory.h"
#include "cli/job/sim_cards.h"

#include <math.h>
#include <stdlib.h>

const char view_estimated_text[] =
    "Speeds are estimates: steps were detected from kernel launches, one to a pass.";
const char view_simulated_text[] = "Simulated GPU: kernels did not run, so there are no speeds.";

static int compare_rows(const void *a, const void *b)
{
    const struct trial *left = ((const struct row *)a)->trial;
    const struct trial *right = ((const struct row *)b)->trial;
    if (left->batch != right->batch)
        return left->batch < right->batch ? -1 : 1;
    return (left > right) - (left < right);
}

static struct row row_of(const struct results *results, size_t index, size_t trusted_from)
{
    const struct trial *trial = &results->trials.items[index];
    bool passed = verdict_passed(trial->verdict), set_aside = passed && index < trusted_from;
    bool latest = trials_latest(results->trials, trial->batch) == trial;
    struct row row = {
        .trial = trial,
        .is_answer =
            results->plan.state == PLAN_FOUND && latest && trial->batch == results->plan.batch,
        .stands = latest && !set_aside,
        .samples_per_second = passed && !results->simulated ? trial->samples_per_second : 0,
        .detail = results->details && results->details[index] ? results->details[index] : "",
    };
    row.remark = row.is_answer ? "the answer"
                 : !latest     ? "repeated below"
                 : set_aside   ? "set aside"
                               : "";
    return row;
}

/* The user's top size does not apply: it would read as what the card can hold. */
static uint64_t round_down(const struct batch_set *allowed, uint64_t batch)
{
    uint64_t rank = batch_rank(allowed, batch);
    if (rank == allowed->count)
        return allowed->stride ? batch - batch % allowed->stride : batch;
    return rank ? batch_at(allowed, rank) : 0;
}

static void predict(struct view *view, const struct results *results)
{
    view->predictions = xcalloc(card_count, sizeof *view->predictions);
    for (size_t i = 0; i < card_count; i++) {
        uint64_t memory_bytes = cards[i].memory_mib * MIB;
        uint64_t headroom_bytes = amount_of(results->headroom, memory_bytes);
        uint64_t usable_bytes = memory_bytes > headroom_bytes ? memory_bytes - headroom_bytes : 0;
        uint64_t batch = round_down(results->allowed, cost_batch_within(view->cost, usable_bytes));
        if ((double)batch > view->cost.reach_batch)
            continue;
        view->predictions[view->prediction_count++] =
            (struct prediction){cards[i].name, memory_bytes, batch};
    }
}

void view_init(struct view *view, const struct results *results)
{
    *view = (struct view){
        .rows = xcalloc(results->trials.count + 1, sizeof *view->rows),
        .row_count = results->trials.count,
        .usable_bytes = results->limit_bytes - amount_of(results->headroom, results->limit_bytes),
    };
    size_t trusted_from = trials_trusted_from(results->trials);
    for (size_t i = 0; i < view->row_count; i++) {
        struct row row = view->rows[i] = row_of(results, i, trusted_from);
        view->timed |= row.samples_per_second > 0;
        view->speed_estimated |= row.samples_per_second > 0 && row.trial->launches_per_step > 0;
    }
    qsort(view->rows, view->row_count, sizeof *view->rows, compare_rows);

    /* A search that ended badly must not leave numbers that look like answers. */
    if (results->plan.state == PLAN_FOUND && !results->plan.flat_from)
        view->cost = cost_fit(results->trials);
    if (view->cost.known)
        predict(view, results);
}

void view_free(struct view *view)
{
    free(view->rows);
    free(view->predictions);
}

struct short_text view_speed_text(const struct row *row)
{
    struct short_text text = {"-"};
    double speed = row->samples_per_second;
    if (speed > 0)
        snprintf(text.text, sizeof text.text, "%.*f",
                 speed >= 1000 ? 0
                 : speed >= 10 ? 1
                               : 3,
                 speed);
    return text;
}

struct short_text view_spread_text(const struct row *row)
{
    struct short_text text = {"-"};
    if (row->samples_per_second > 0 && row->trial->step_spread > 0)
        snprintf(text.text, sizeof text.text, "%.1f%%", 100 * row->trial->step_spread);
    return text;
}

struct sentence view_cost_text(const struct view *view)
{
    struct cost cost = view->cost;
    char miss[64] = "";
    if (cost.sizes > 2 && cost.worst_miss_bytes >= 1)
        snprintf(miss, sizeof miss, ", within %s", size_text((uint64_t)cost.worst_miss_bytes).text);
    struct sentence sentence;
    snprintf(sentence.text, sizeof sentence.text,
             "Memory is about %s fixed + %s a sample (fitted to %u sizes%s).",
             size_text((uint64_t)llround(cost.fixed_bytes)).text,
             size_text((uint64_t)llround(cost.sample_bytes)).text, cost.sizes, miss);
    return sentence;
}

struct sentence view_prediction_text(const struct view *view, const struct results *results)
{
    struct sentence sentence = {"The sizes are too close together to predict other cards from"};
    if (!view->prediction_count)
        return sentence;
    snprintf(sentence.text, sizeof sentence.text,
             "Predicted from that line%s, not run; another card may use other kernels",
             amount_is_set(results->headroom) ? " with the same headroom" : "");
    return sentence;
}
