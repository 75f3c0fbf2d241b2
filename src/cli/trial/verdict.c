#include "cli/trial/verdict.h"

#include "cli/process/child.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define BECAUSE(verdict, ...) (error_set(why, __VA_ARGS__), (verdict))

static enum verdict judge_completed(const struct observation *seen, struct verdict_rules rules,
                                    struct error *why)
{
    if (seen->refusals && *seen->messages.any_oom)
        return BECAUSE(VERDICT_OOM, "refused, and carried on after: %s", seen->messages.any_oom);
    if (seen->died_refused && !seen->exited)
        return BECAUSE(VERDICT_OOM, "a process ended after a refusal");
    if (seen->exited && !seen->steps && rules.expects_steps)
        return BECAUSE(VERDICT_EMPTY, "exited with code 0, and no step was seen");
    if (seen->refusals)
        return BECAUSE(VERDICT_RECOVERED, "carried on after %" PRIu64 " refusal%s", seen->refusals,
                       seen->refusals == 1 ? "" : "s");
    return VERDICT_FITS;
}

static enum verdict judge_timed_out(const struct observation *seen, struct verdict_rules rules,
                                    struct error *why)
{
    if (seen->left_refused || (seen->refusals && *seen->messages.any_oom))
        return BECAUSE(VERDICT_OOM, "hung after a refusal");
    if (rules.enough_steps && seen->was_stepping && seen->steps >= rules.enough_steps)
        return judge_completed(seen, rules, why);
    if (!seen->steps)
        return BECAUSE(VERDICT_TIMEOUT, "timed out, and no step was seen");
    return BECAUSE(VERDICT_TIMEOUT, "timed out after %" PRIu64 " steps, %s", seen->steps,
                   seen->was_stepping ? "still running" : "stuck");
}

/* How the kernel ends a process that has used up the host's memory or /dev/shm. */
static bool host_killed_it(const struct observation *seen)
{
    int status = (int)seen->status;
    const char *line = seen->messages.killed;
    return (WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128) == SIGKILL ||
           strstr(line, "Killed") || strstr(line, "SIGKILL") || strstr(line, "Bus error");
}

static enum verdict judge_failed(const struct observation *seen, struct error *why)
{
    struct status_text ending = child_status_text((int)seen->status);
    bool blames_gpu = seen->left_refused || (seen->refusals && *seen->messages.any_oom) ||
                      *seen->messages.gpu_oom;
    if (!blames_gpu && host_killed_it(seen))
        return BECAUSE(VERDICT_ERROR, "%s, perhaps for lack of host memory%s%s", ending.text,
                       *seen->messages.killed ? ": " : "", seen->messages.killed);
    if (seen->refusals)
        return BECAUSE(VERDICT_OOM, "%s after a refusal", ending.text);
    if (*seen->messages.gpu_oom)
        return BECAUSE(VERDICT_OOM, "%s: %s", ending.text, seen->messages.gpu_oom);
    return BECAUSE(VERDICT_ERROR, "%s%s%s", ending.text, *seen->messages.killed ? ": " : "",
                   seen->messages.killed);
}

enum verdict verdict_of(const struct observation *seen, struct verdict_rules rules,
                        struct error *why)
{
    *why->message = '\0';
    if (seen->notes.static_runtime)
        return BECAUSE(VERDICT_UNSUPPORTED, "uses a statically linked CUDA runtime");
    if (*seen->notes.unsupported)
        return BECAUSE(VERDICT_UNSUPPORTED, "called %s", seen->notes.unsupported);
    if (seen->timed_out)
        return judge_timed_out(seen, rules, why);
    if (seen->exited && seen->status)
        return judge_failed(seen, why);
    return judge_completed(seen, rules, why);
}
