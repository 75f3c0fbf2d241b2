#include "cli/trial/verdict.h"

#include "cli/base/command.h"
#include "cli/process/child.h"
#include "common/hash.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#define BECAUSE(verdict, ...) (error_set(why, __VA_ARGS__), (verdict))

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

struct phrase verdict_training_text(const struct torch_seen *torch)
{
    return text_phrase("%" PRIu64 " backward pass%s and %" PRIu64 " optimizer step%s",
                       torch->backward_passes, torch->backward_passes == 1 ? "" : "es",
                       torch->optimizer_steps, plural(torch->optimizer_steps));
}

static const char *unless_harmless(const char *line, struct verdict_rules rules)
{
    return *line && strcmp(line, rules.harmless_line ?: "") != 0 ? line : NULL;
}

/* What it said of running out, after it had been refused; or NULL. */
static const char *complaint(const struct observation *seen, struct verdict_rules rules)
{
    return seen->refusals ? unless_harmless(seen->messages.any_oom, rules) : NULL;
}

bool verdict_went_without(const struct observation *seen)
{
    bool has_failed = seen->exited && seen->status;
    /* One that is stopped with no work since may only have been on its way out. */
    bool goes_on = seen->refusal.work_followed || !seen->launches ||
                   (!seen->exited && seen->refusal.unmet_rounds >= ROUNDS_SURVIVED);
    return seen->refusal.unmet && !has_failed && !seen->died_refused && goes_on &&
           (!seen->timed_out || seen->was_stepping);
}

static enum verdict judge_work(const struct observation *seen, struct verdict_rules rules,
                               struct error *why)
{
    const struct torch_seen *torch = &seen->torch;
    if (seen->exited && torch->updates < rules.least_updates &&
        (rules.expects_training || observation_sees_passes(torch)))
        return BECAUSE(VERDICT_EMPTY, "exited with code 0 after %s",
                       verdict_training_text(torch).text);
    bool only_prints = seen->idle_steps && !seen->launches && !rules.expects_launches;
    if (seen->exited && !seen->steps && !only_prints && rules.expects_steps)
        return BECAUSE(VERDICT_EMPTY, "exited with code 0, and no step was seen");
    if (seen->refusals || seen->refusal.unmet) {
        uint64_t count = seen->refusals ?: seen->refusal.unmet;
        return BECAUSE(VERDICT_RECOVERED, "carried on after %" PRIu64 " refusal%s", count,
                       plural(count));
    }
    return VERDICT_FITS;
}

static enum verdict judge_completed(const struct observation *seen, struct verdict_rules rules,
                                    struct error *why)
{
    const struct refusal_seen *refusal = &seen->refusal;
    if (seen->died_refused)
        return BECAUSE(VERDICT_OOM, "a process ended after a refusal");
    if (rules.unmet_is_routine)
        return judge_work(seen, rules, why);
    if (refusal->unmet && !verdict_went_without(seen))
        return BECAUSE(VERDICT_OOM, "a process ended after running out of memory");
    if (complaint(seen, rules))
        return BECAUSE(VERDICT_OOM, "refused, and carried on after: %s", complaint(seen, rules));
    if (seen->torch.ooms)
        return BECAUSE(VERDICT_OOM, "caught an out-of-memory error, and carried on");
    if (refusal->unmet)
        return BECAUSE(VERDICT_OOM, "was refused %s, and carried on without it",
                       refusal->first_unmet_bytes ? size_text(refusal->first_unmet_bytes).text
                                                  : "a context");
    /* A framework that keeps to a pool of its own runs out with no refusal. */
    if (seen->exited && rules.expects_no_message && unless_harmless(seen->messages.gpu_oom, rules))
        return BECAUSE(VERDICT_OOM, "ended after: %s", seen->messages.gpu_oom);
    return judge_work(seen, rules, why);
}

/* The first trial runs until it times out, to see whether the program ever trains. */
static bool has_shown_enough(const struct observation *seen, struct verdict_rules rules)
{
    const struct torch_seen *torch = &seen->torch;
    if (!seen->was_stepping ||
        (observation_sees_passes(torch) && (rules.awaited == AWAIT_UPDATES || torch->updates) &&
         rules.awaited != AWAIT_INFERENCE && torch->updates < 2))
        return false;
    if (rules.awaited == AWAIT_ANYTHING && torch->is_seen && !torch->updates && seen->ran_enough)
        return true;
    return rules.enough_steps && (seen->ran_enough || seen->steps >= rules.enough_steps);
}

static enum verdict judge_timed_out(const struct observation *seen, struct verdict_rules rules,
                                    struct error *why)
{
    const struct torch_seen *torch = &seen->torch;
    bool went_without = seen->refusal.unmet && !rules.unmet_is_routine;
    if (has_shown_enough(seen, rules) || (seen->was_stepping && went_without))
        return judge_completed(seen, rules, why);
    if (seen->left_refused || went_without || complaint(seen, rules))
        return BECAUSE(VERDICT_OOM, "hung after a refusal");
    const char *state = seen->was_stepping ? "still running" : "stuck";
    if (torch->backward_passes || (torch->is_seen && seen->ran_enough))
        return BECAUSE(VERDICT_TIMEOUT, "timed out after %s, %s", verdict_training_text(torch).text,
                       state);
    if (!seen->steps)
        return BECAUSE(VERDICT_TIMEOUT, "timed out, and no step was seen");
    return BECAUSE(VERDICT_TIMEOUT, "timed out after %" PRIu64 " steps, %s", seen->steps, state);
}

/* How the kernel ends a process that has used up the host's memory or /dev/shm. */
static bool host_killed_it(const struct observation *seen)
{
    int status = (int)seen->status;
    const char *line = seen->messages.killed;
    return (WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128) == SIGKILL ||
           strstr(line, "Killed") || strstr(line, "SIGKILL") || strstr(line, "Bus error");
}

bool verdict_may_be_rejection(const struct observation *seen)
{
    int status = (int)seen->status;
    return WIFEXITED(status) &&
           (WEXITSTATUS(status) < EXIT_CANNOT_RUN || WEXITSTATUS(status) == 255) &&
           !host_killed_it(seen);
}

uint64_t verdict_error_id(const struct observation *seen, uint64_t size)
{
    uint64_t hash = hash_add(0, seen->status);
    for (char *at = (char *)seen->messages.error; *at;) {
        if (!isdigit((unsigned char)*at))
            hash = hash_add(hash, (unsigned char)*at++);
        else if (strtoull(at, &at, 10) == size)
            return 0;
    }
    return hash;
}

/* Transformers fetches kernels for the models that it loads, and its error names no way round. We
 * cannot turn that off for the user, since those kernels change the memory of the real run. */
static const char *remedy_for(const char *error)
{
    return strstr(error, "'kernels-community/")
               ? " (Transformers could not fetch its kernels: set USE_HUB_KERNELS=NO, for the real "
                 "run too)"
               : "";
}

static enum verdict judge_failed(const struct observation *seen, struct verdict_rules rules,
                                 struct error *why)
{
    const struct refusal_seen *refusal = &seen->refusal;
    struct status_text ending = child_status_text((int)seen->status);
    bool was_refused = seen->refusals || refusal->unmet;
    bool is_recent = was_refused && !refusal->is_long_past && !refusal->only_backed_off;
    const char *words = unless_harmless(seen->messages.gpu_oom, rules);
    bool blames_gpu =
        seen->left_refused || words || (is_recent && (refusal->unmet || complaint(seen, rules)));
    if (!blames_gpu && host_killed_it(seen))
        return BECAUSE(VERDICT_ERROR, "%s, perhaps for lack of host memory%s%s", ending.text,
                       *seen->messages.killed ? ": " : "", seen->messages.killed);
    if (seen->refusals && (seen->left_refused || is_recent))
        return BECAUSE(VERDICT_OOM, "%s after a refusal", ending.text);
    if (words)
        return BECAUSE(VERDICT_OOM, "%s: %s", ending.text, words);
    if (is_recent)
        return BECAUSE(VERDICT_OOM, "%s after an out-of-memory error", ending.text);
    const char *said = *seen->messages.killed ? seen->messages.killed : seen->messages.error;
    return BECAUSE(VERDICT_ERROR, "%s%s%s%s%s%s", ending.text,
                   was_refused ? ", well after a refusal that it survived" : "", *said ? ": " : "",
                   said, remedy_for(said), sim_notes_excuse(&seen->notes));
}

enum verdict verdict_of(const struct observation *seen, struct verdict_rules rules,
                        struct error *why)
{
    *why->message = '\0';
    if (*seen->notes.framework)
        return BECAUSE(VERDICT_UNSUPPORTED, "uses %s", seen->notes.framework);
    if (seen->notes.static_runtime)
        return BECAUSE(VERDICT_UNSUPPORTED, "uses a statically linked CUDA runtime");
    if (*seen->notes.unsupported)
        return BECAUSE(VERDICT_UNSUPPORTED, "called %s", seen->notes.unsupported);
    if (seen->timed_out)
        return judge_timed_out(seen, rules, why);
    if (seen->exited && seen->status)
        return judge_failed(seen, rules, why);
    return judge_completed(seen, rules, why);
}
