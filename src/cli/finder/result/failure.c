#include "cli/finder/result/failure.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/text.h"
#include "cli/finder/result/need.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Smaller requests are often the same by chance, being an allocator's usual block. */
#define LARGE_SHARE 0.05

static const char *noun_of(const struct evidence *evidence)
{
    return options_search_batch(evidence->options) ? "the batch" : evidence->options->searched ?: "a size";
}

struct error failure_of_flatness(const struct evidence *evidence)
{
    struct error text;
    const char *name = evidence->options->searched;
    error_set(&text,
              "check that {%s} reaches the program; that %s; and that the framework does not take "
              "its memory at the start (JAX: XLA_PYTHON_CLIENT_PREALLOCATE=false; TensorFlow: "
              "TF_FORCE_GPU_ALLOW_GROWTH=true)",
              name,
              options_search_batch(evidence->options)
                  ? "the data set is larger than the batch (else set --max-batch)"
                  : "the data is not too short, since a size that only truncates changes nothing "
                    "past the longest sample (pack or pad the samples)");
    return text;
}

static void name_crowd(FILE *out, const struct card *card, const struct holders_seen *holders)
{
    text_clause(out,
                "GPU %" PRIu64 " is the one that binds: %" PRIu64
                " of the program's processes hold "
                "memory on it, the largest and %" PRIu64 " other%s (PID",
                card->ordinal, holders->count, holders->count - 1, holders->count == 2 ? "" : "s");
    for (size_t i = 0; i < MIN(holders->count, HOLDERS_NAMED); i++)
        fprintf(out, "%s %" PRIu64 ": %s", i ? "," : "", holders->items[i].pid,
                size_text(holders->items[i].peak_bytes).text);
    fputs("), while another card has fewer, so have each rank choose its device before it first "
          "uses CUDA or loads a checkpoint",
          out);
}

static bool caps_itself(const struct trial *trial, const struct card *card)
{
    const struct observation *seen = &trial->seen;
    bool has_only_words = !seen->refusal.unmet && *seen->messages.gpu_oom && !seen->left_refused &&
                          (!seen->refusals || seen->refusal.only_backed_off);
    return (seen->refusal.is_self_imposed || has_only_words) &&
           seen->peak_bytes + (has_only_words ? 0 : seen->refusal.bytes) < card->trial_bytes;
}

char *failure_beside_the_batch(const struct evidence *evidence)
{
    const struct trial *trial = evidence_deciding(evidence);
    const struct card *card = evidence_binding_card(evidence);
    struct xtext text;
    FILE *out = xtext_open(&text);
    if (!trial || trial->verdict != VERDICT_OOM)
        return xtext_close(&text);
    const struct observation *seen = &trial->seen;
    if (seen->holders.is_crowded)
        name_crowd(out, card, &seen->holders);
    if (seen->refusal.is_managed || seen->memory.managed_bytes)
        text_clause(
            out,
            "the program asked for %s of managed memory, which counts against the limit although "
            "the driver can page it out; if it is meant to exceed the card, give --managed ignore",
            size_text(seen->refusal.is_managed ? seen->refusal.bytes : seen->memory.managed_bytes)
                .text);
    if (caps_itself(trial, card))
        text_clause(
            out,
            "%s ran out with only %s of %s in use, so the program caps itself, as "
            "with torch.cuda.set_per_process_memory_fraction or XLA_PYTHON_CLIENT_MEM_FRACTION",
            options_name(evidence->options, trial->order.batch).text,
            size_text(seen->peak_bytes).text, size_text(card->trial_bytes).text);
    return xtext_close(&text);
}

static void name_neighbours(FILE *out, const struct evidence *evidence,
                            const struct observation *seen)
{
    const struct card *card = evidence_binding_card(evidence);
    bool is_mostly_taken = card->free_bytes < card->total_bytes / 2;
    if (seen->refusal.is_context)
        text_clause(out, "GPU %" PRIu64 " had no room for the context that the program made there",
                    card->ordinal);
    if (*seen->refusal.neighbour)
        text_clause(out, "%s", seen->refusal.neighbour);
    else if (*card->neighbours || is_mostly_taken)
        text_clause(out, "a neighbour holds GPU %" PRIu64 ": %s left %s of its %s free",
                    card->ordinal, *card->neighbours ? card->neighbours : "other programs",
                    size_text(card->free_bytes).text, size_text(card->total_bytes).text);
    else
        return;
    if (evidence->cards->count > 1)
        text_clause(out, "CUDA_VISIBLE_DEVICES keeps a program off a card");
}

/* Gradients that fill the card layer by layer look like a leak, until there is room to finish. */
static bool has_settled_with_room(const struct evidence *evidence)
{
    const struct observation *seen = need_bytes(evidence) ? &evidence->need->seen : NULL;
    return seen && !(seen->rise_bytes_per_step > 0) && (!seen->exited || seen->torch.updates);
}

bool failure_is_of_rising(const struct evidence *evidence)
{
    const struct observation *last = &evidence_trial(evidence, evidence->plan.sample)->seen;
    bool all_rose = !last->memory.is_climbing;
    /* A size that died sooner may have had too few steps to show a rise. */
    for (EACH_TRIAL(trial, evidence))
        all_rose &= trial->verdict != VERDICT_OOM || trial->seen.rise_bytes_per_step > 0 ||
                    trial->seen.steps < last->steps;
    double limit_bytes = (double)evidence_binding_card(evidence)->trial_bytes;
    bool rose_far = last->rise_bytes_per_step * (double)MAX(last->steps, 1) >=
                    MAX((double)last->refusal.bytes, LARGE_SHARE * limit_bytes);
    return all_rose && rose_far && !has_settled_with_room(evidence);
}

/* With room to go on, a program shows what it was about to do. */
static const char *phase_of_failure(const struct evidence *evidence, const struct observation *seen)
{
    uint64_t passes = seen->torch.backward_passes;
    bool was_to_save =
        evidence->need && passes && evidence->need->seen.miniature.saved_at == passes;
    return *seen->miniature.failed_in ? seen->miniature.failed_in : was_to_save ? "saving" : NULL;
}

/* What every size that ran out did alike. */
static void name_pattern(FILE *out, const struct evidence *evidence, const struct observation *last)
{
    uint64_t sizes = 0, least_steps = UINT64_MAX, bytes = last->refusal.bytes;
    bool all_asked_the_same = true;
    for (EACH_TRIAL(trial, evidence)) {
        if (trial->verdict != VERDICT_OOM)
            continue;
        sizes++;
        least_steps = MIN(least_steps, trial->seen.steps);
        all_asked_the_same &= trial->seen.refusal.bytes == bytes;
    }
    double limit_bytes = (double)evidence_binding_card(evidence)->trial_bytes;
    bool is_fixed =
        (sizes > 1 && (double)bytes >= LARGE_SHARE * limit_bytes) || (double)bytes > limit_bytes;
    bool is_rising = failure_is_of_rising(evidence);
    const char *phase = phase_of_failure(evidence, last);
    if (is_rising && last->steps)
        text_clause(
            out,
            "memory rose with every step, by %s, until it reached the limit at step %" PRIu64
            ", so %s is not the cause: something is kept on the GPU, such as every step's "
            "results",
            size_text((uint64_t)last->rise_bytes_per_step).text, last->steps, noun_of(evidence));
    else if (is_rising)
        text_clause(
            out, "memory rose steadily to the limit before any step was seen, so either one step "
                 "needs that much, or something is kept on the GPU, such as every step's results");
    else if (phase)
        text_clause(out, "it trains, but %s does not fit at any size",
                    strcmp(phase, "saving") ? phase
                                            : "saving (what it gathers on the GPU to save)");
    else if (all_asked_the_same && is_fixed && least_steps > 1)
        text_clause(out,
                    "every size ran %" PRIu64
                    " steps and then failed on the same request for %s, so "
                    "%s is not the cause: look at what the program does then, such as evaluation",
                    least_steps, size_text(bytes).text, noun_of(evidence));
    else if (all_asked_the_same && is_fixed && sizes > 1)
        text_clause(out, "every size failed on the same request for %s, so %s is not the cause",
                    size_text(bytes).text, noun_of(evidence));
    else if (last->miniature.changed[CHANGE_RUN])
        text_clause(out,
                    "it ran %" PRIu64 " steps first: look at what the program does then, such "
                    "as evaluation or saving",
                    last->steps);
}

static int explain_nothing_fits(const struct evidence *evidence, const struct trial *trial,
                                struct error *message)
{
    const struct card *card = evidence_binding_card(evidence);
    struct xtext text;
    FILE *out = xtext_open(&text);
    if (evidence->options->searched)
        fprintf(out, "nothing fits: even the smallest %s, %" PRIu64 ",",
                evidence->options->searched, trial->order.batch);
    else
        fputs("it does not fit: it", out);
    fprintf(out, " ran out of memory in %s%s", size_text(card->trial_bytes).text,
            card->trial_bytes < card->limit_bytes ? " (the limit less --headroom)" : "");
    if (evidence->cards->count > 1)
        fprintf(out, " on GPU %" PRIu64, card->ordinal);
    uint64_t needed_bytes = need_bytes(evidence);
    if (needed_bytes)
        fprintf(out, ", and needs %s", size_text(needed_bytes).text);
    if (trial->adaptation)
        text_clause(out, "it %s", trial->why.message);
    char *beside = failure_beside_the_batch(evidence);
    if (*beside)
        text_clause(out, "%s", beside);
    else
        name_pattern(out, evidence, &trial->seen);
    name_neighbours(out, evidence, &trial->seen);
    error_set(message, "%s", xtext_close(&text));
    free(text.text);
    free(beside);
    return 1;
}

static const char *remedy_for(const struct evidence *evidence, const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    if (!seen->attached)
        return "; it never used the GPU";
    bool is_torch = observation_sees_passes(&seen->torch);
    if (is_torch && seen->exited && evidence->options->expect == EXPECT_TRAINING)
        return "; --expect training needs two steps of a torch.optim optimizer, so let it run "
               "longer, or drop the flag if it does not train or its update is hand-written";
    if (is_torch && seen->was_stepping && seen->ran_enough)
        return "; a trial needs two optimizer steps, so raise --timeout";
    if (seen->memory.is_growing && seen->timed_out)
        return "; its memory was still growing, so raise --timeout";
    if (seen->idle_steps && !seen->steps)
        return "; the GPU did no work in the steps that it printed, so they do not count; let it "
               "end by itself, or raise --timeout";
    if (seen->steps)
        return seen->was_stepping ? "; raise --timeout" : "";
    if (evidence->options->step_regex)
        return "; check that --step-regex matches its output";
    return "; no steps were found in its kernel launches, so give --step-regex, let it end by "
           "itself, or raise --timeout";
}

/* An error of the program's own comes last, where it is read. */
static void explain_failed(const struct evidence *evidence, const struct trial *trial,
                           struct error *message)
{
    const struct sample *alike = evidence->plan.alike;
    const char *start = evidence->options->searched ? "no size has passed: " : "";
    struct phrase name = options_name(evidence->options, trial->order.batch);
    char other[48] = "";
    if (alike)
        snprintf(other, sizeof other, " and at %" PRIu64 " alike", alike->batch);
    if (trial->verdict == VERDICT_ERROR)
        error_set(message, "%sat %s%s, and not for lack of GPU memory, the program %.600s", start,
                  name.text, other, trial->why.message);
    else
        error_set(message, "%sat %s the program %.400s (%s)%s", start, name.text,
                  trial->why.message, verdict_name(trial->verdict), remedy_for(evidence, trial));
}

int failure_explain(const struct evidence *evidence, struct error *message)
{
    const struct plan *plan = &evidence->plan;
    const struct trial *trial = evidence_trial(evidence, plan->sample);
    const struct observation *seen = &trial->seen;
    uint64_t batch = plan->sample->batch;
    struct phrase name = options_name(evidence->options, batch);
    switch (plan->state) {
    case PLAN_NOTHING_FITS:
        return explain_nothing_fits(evidence, trial, message);
    case PLAN_UNSUPPORTED:
        error_set(message, "the simulator cannot run this program: it %s; %s", trial->why.message,
                  *seen->notes.framework ? "bsguard guards that on a real card, so leave out --sim"
                  : seen->notes.static_runtime ? "link it with -cudart shared, or use a real GPU"
                                               : "that is not modelled, so use a real GPU");
        break;
    case PLAN_NO_MEMORY:
        error_set(message, "the program allocated no GPU memory at %s; %s", name.text,
                  seen->attached ? "it started CUDA, so check that the model is moved to the GPU"
                                 : "it never used CUDA under bsguard, so check that it does not "
                                   "run on the CPU, in a container, or without LD_PRELOAD");
        break;
    case PLAN_FLAT:
        error_set(message,
                  "memory does not grow with %s: the peak was %s from %s to %" PRIu64 "; %.500s",
                  noun_of(evidence), size_text(plan->sample->peak_bytes).text,
                  options_name(evidence->options, plan->flat_from->batch).text, batch,
                  failure_of_flatness(evidence).message);
        break;
    case PLAN_UNTIMED:
        error_set(message,
                  "--goal fastest needs timed steps, and batch %" PRIu64 " showed too "
                  "few; let the program run longer, or give --step-regex",
                  batch);
        break;
    default:
        explain_failed(evidence, trial, message);
    }
    return EXIT_OWN_ERROR;
}
