#include "cli/finder/results/results.h"

#include "cli/base/memory.h"
#include "cli/job/sim_cards.h"
#include "search/confirm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const char results_estimated_text[] =
    "Speeds are estimates: each pass that was detected is taken to be one batch.";
const char results_simulated_text[] = "Simulated GPU: kernels did not run, so there are no speeds.";

static int compare_rows(const void *a, const void *b)
{
    const struct trial *left = ((const struct row *)a)->trial;
    const struct trial *right = ((const struct row *)b)->trial;
    if (left->batch != right->batch)
        return left->batch < right->batch ? -1 : 1;
    return (left > right) - (left < right);
}

/* The latest trial of a size, unless the size passed both ways and the other way was worse. */
static const struct row *speaker_for(const struct results *results, uint64_t batch)
{
    const struct trial *latest = trials_latest(results->trials, batch);
    const struct trial *other = confirm_pass(results->trials, batch, !latest->read_byte);
    const struct row *row = &results->rows[latest - results->trials.items];
    bool is_lighter =
        latest->verdict != row->trial->verdict || latest->peak_bytes > row->trial->peak_bytes;
    return other && is_lighter ? &results->rows[other - results->trials.items] : row;
}

static void complete_row(const struct results *results, struct row *row, bool is_trusted)
{
    const struct trial *trial = row->trial;
    const struct row *speaker = speaker_for(results, trial->batch);
    bool passed = verdict_passed(trial->verdict), set_aside = passed && !is_trusted;
    row->is_answer =
        results->plan.state == PLAN_FOUND && row == speaker && trial->batch == results->plan.batch;
    row->stands = row == speaker && !set_aside;
    row->samples_per_second =
        passed && !results->simulated && !results->is_curved ? trial->samples_per_second : 0;
    row->remark = row->is_answer  ? "the answer"
                  : row < speaker ? "repeated below"
                  : row > speaker ? "the lighter way"
                  : set_aside     ? "set aside"
                                  : "";
}

/* The user's top size does not apply: it would read as what the card can hold. */
static uint64_t round_down(const struct batch_set *allowed, uint64_t batch)
{
    uint64_t rank = batch_rank(allowed, batch);
    if (rank == allowed->count)
        return allowed->stride ? batch - batch % allowed->stride : batch;
    return rank ? batch_at(allowed, rank) : 0;
}

static void predict(struct results *results)
{
    results->predictions = xcalloc(sim_card_count, sizeof *results->predictions);
    for (size_t i = 0; i < sim_card_count; i++) {
        uint64_t memory_bytes = sim_cards[i].memory_mib * MIB;
        uint64_t headroom_bytes = amount_of(results->headroom, memory_bytes);
        uint64_t usable_bytes = memory_bytes > headroom_bytes ? memory_bytes - headroom_bytes : 0;
        uint64_t batch =
            round_down(results->allowed, cost_batch_within(results->cost, usable_bytes));
        if ((double)batch > results->cost.reach_batch)
            continue;
        results->predictions[results->prediction_count++] =
            (struct prediction){sim_cards[i].name, memory_bytes, batch};
    }
}

void results_complete(struct results *results)
{
    size_t count = results->trials.count, trusted_from = trials_trusted_from(results->trials);
    results->usable_bytes =
        results->limit_bytes - amount_of(results->headroom, results->limit_bytes);
    results->by_size = xcalloc(count, sizeof *results->by_size);
    for (size_t i = 0; i < count; i++) {
        struct row *row = &results->rows[i];
        complete_row(results, row, i >= trusted_from);
        results->timed |= row->samples_per_second > 0;
        results->speed_estimated |= row->samples_per_second > 0 && row->speed_is_estimate;
        results->by_size[i] = *row;
    }
    qsort(results->by_size, count, sizeof *results->by_size, compare_rows);

    /* A search that ended badly must not leave numbers that look like answers. */
    if (results->plan.state == PLAN_FOUND && !results->plan.flat_from && !results->is_curved)
        results->cost = cost_fit(results->trials);
    if (results->cost.known)
        predict(results);
}

void results_free(struct results *results)
{
    free(results->by_size);
    free(results->predictions);
}

struct short_text results_rate_text(double speed)
{
    struct short_text text = {"-"};
    if (speed > 0)
        snprintf(text.text, sizeof text.text, "%.*f",
                 speed >= 1000 ? 0
                 : speed >= 10 ? 1
                               : 3,
                 speed);
    return text;
}

struct short_text results_spread_text(const struct row *row)
{
    struct short_text text = {"-"};
    if (row->samples_per_second > 0 && row->trial->step_spread > 0)
        snprintf(text.text, sizeof text.text, "%.1f%%", 100 * row->trial->step_spread);
    return text;
}

const char *results_failure_text(const struct row *row)
{
    return row->detail && !verdict_passed(row->trial->verdict) ? row->detail : "";
}

struct sentence results_cost_text(const struct results *results)
{
    struct cost cost = results->cost;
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

struct sentence results_prediction_text(const struct results *results)
{
    struct sentence sentence = {"The sizes are too close together to predict other cards from"};
    if (!results->prediction_count)
        return sentence;
    snprintf(sentence.text, sizeof sentence.text,
             "Predicted from that line%s, not run; another card may use other kernels",
             amount_is_set(results->headroom) ? " with the same headroom" : "");
    return sentence;
}
