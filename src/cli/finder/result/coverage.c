#include "cli/finder/result/coverage.h"

#include "cli/finder/shortening.h"
#include "cli/trial/verdict.h"

#include <inttypes.h>
#include <stdlib.h>

const char *const coverage_names[COVERED_KINDS] = {
    [COVERED_LARGEST_SAMPLE] = "largest-sample",
    [COVERED_EVALUATION] = "evaluation",
    [COVERED_SAVING] = "saving",
    [COVERED_ALL_EPOCHS] = "all-epochs",
    [COVERED_RESUME] = "resume",
    [COVERED_END] = "end",
};

static struct phrase work_text(const struct observation *seen)
{
    const struct torch_seen *torch = &seen->torch;
    if (torch->backward_passes || torch->optimizer_steps)
        return text_phrase("%s%s", verdict_training_text(torch).text,
                           seen->detected && seen->steps > torch->backward_passes
                               ? ", and replays of a CUDA graph, in which neither can be seen"
                               : "");
    if (!seen->steps)
        return text_phrase("as long as its memory took to settle");
    return text_phrase("%" PRIu64 " steps%s", seen->steps,
                       !seen->detected ? ""
                       : torch->is_seen
                           ? ", counted from kernel launches"
                           : ", counted from kernel launches since no PyTorch was seen");
}

static void tell_what_ran(FILE *out, const struct result *result, const struct trial *trial)
{
    const struct observation *seen = &trial->seen;
    bool is_confirmed =
        trial->order.steps > result->evidence->options->steps && !result->risk_count;
    if (!seen->exited)
        fprintf(out, "it %s %s", is_confirmed ? "was confirmed over" : "ran for",
                work_text(seen).text);
    else if (seen->steps || seen->torch.backward_passes)
        fprintf(out, "it ran to the program's end%s, over %s",
                shortening_ran_whole(seen) ? "" : " in miniature", work_text(seen).text);
    else
        fputs("it ran to the program's end", out);
}

/* As "a, b and c". Some may be NULL. */
static void tell_list(FILE *out, const char *before, const char *const *words, size_t count)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        left += words[i] != NULL;
    for (size_t i = 0; i < count; i++) {
        if (words[i]) {
            fprintf(out, "%s%s", before, words[i]);
            before = --left > 1 ? ", " : " and ";
        }
    }
}

static void tell_of_edge(FILE *out, const struct evidence *evidence)
{
    const struct plan *plan = &evidence->plan;
    const char *const reasons[] = {
        plan->has_margin ? "memory that is only estimated" : NULL,
        plan->has_safe_size ? "rarer steps" : NULL,
        plan->avoids_retries ? "a cache that needs no steady retries" : NULL,
    };
    if (plan->edge_batch > plan->batch) {
        tell_list(out, ". It leaves room for ", reasons, sizeof reasons / sizeof *reasons);
        fprintf(out, ": the edge is %" PRIu64, plan->edge_batch);
    }
    if (plan->bound && !plan->fastest)
        fprintf(out, ", and %" PRIu64 " %s", plan->bound->batch,
                plan->bound->verdict == VERDICT_OOM ? "did not fit" : "failed");
    if (plan->is_rough)
        fputs(plan->is_in_noise ? " (not an exact edge: between those, fitting is a matter of luck)"
              : evidence->options->has_within
                  ? " (not an exact edge: --within left the sizes between open)"
                  : " (not an exact edge: --within 0 tries the sizes between)",
              out);
}

static void close_with_answer(struct result *result, const struct trial *trial)
{
    const bool *covered = result->covered;
    const char *const parts[] = {
        covered[COVERED_LARGEST_SAMPLE] ? "the largest samples" : NULL,
        covered[COVERED_ALL_EPOCHS] ? "every epoch" : NULL,
        covered[COVERED_EVALUATION] ? "evaluation" : NULL,
        covered[COVERED_SAVING] ? "saving" : NULL,
        covered[COVERED_RESUME] ? "resuming" : NULL,
    };
    struct xtext text;
    FILE *out = xtext_open(&text);
    fprintf(out, "Use %s%s%s", options_name(result->evidence->options, result->batch).text,
            *result->card->name ? " on " : "", result->card->name);
    if (result->risk_count)
        fprintf(out, ", though it may not last (risk%s: %s)", result->risk_count > 1 ? "s" : "",
                result_risks_text(result).text);
    fputs(": ", out);
    tell_what_ran(out, result, trial);
    tell_list(out, ", with ", parts, sizeof parts / sizeof *parts);
    tell_of_edge(out, result->evidence);
    fputs(covered[COVERED_END] ? "."
          : covered[COVERED_EVALUATION] || covered[COVERED_SAVING]
              ? ". What comes later in the run is not covered."
              : ". Later evaluation or saving is not covered.",
          out);
    error_set(&result->closing, "%s", xtext_close(&text));
    free(text.text);
}

void coverage_collect(const struct evidence *evidence, struct result *result)
{
    const struct trial *trial = evidence_trial(evidence, evidence->plan.sample);
    const struct observation *seen = &trial->seen;
    const struct miniature_seen *miniature = &seen->miniature;
    bool *covered = result->covered;
    covered[COVERED_LARGEST_SAMPLE] =
        miniature->samples_are_alike ? !seen->memory.uneven.most_bytes : miniature->has_met_largest;
    covered[COVERED_EVALUATION] = miniature->has_evaluated;
    /* One with no loader shows only by running out. */
    for (EACH_TRIAL(other, evidence))
        covered[COVERED_EVALUATION] |=
            seen->exited && strcmp(other->seen.miniature.failed_in, "evaluation") == 0;
    covered[COVERED_SAVING] = miniature->saved_at;
    covered[COVERED_ALL_EPOCHS] = seen->exited && miniature->run_steps;
    covered[COVERED_RESUME] = miniature->has_resumed;
    covered[COVERED_END] = seen->exited;
    if (evidence->options->searched)
        close_with_answer(result, trial);
}
