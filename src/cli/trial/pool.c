#include "cli/trial/pool.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define TURN_NS (10 * MS_NS)
#define MANY_EARLY_BYTES (16 * MIB)

int pool_start(struct pool *pool, struct trial_run *run)
{
    struct error error;
    int code = run->executor->start(run, &error);
    if (code) {
        run->phase = RUN_OVER;
        run->seen =
            (struct observation){.exited = true, .start_code = (uint64_t)code, .cleaned_up = true};
        snprintf(run->seen.start_error, sizeof run->seen.start_error, "%s", error.message);
        return code;
    }
    run->deadline = (struct deadline){run->request.timeout_ns, .start_ns = awake_now_ns()};
    run->pauses_before = awake_pauses();
    pool->runs = xreallocarray(pool->runs, pool->count + 1, sizeof(void *));
    pool->runs[pool->count++] = run;
    for (size_t i = 0; i < pool->count; i++)
        pool->runs[i]->had_company |= pool->count > 1;
    return 0;
}

static bool is_stalled_on_guesses(const struct trial_run *run)
{
    const struct request *request = &run->request;
    const struct torch_seen *torch = &run->seen.torch;
    return request->most_untrained_launches &&
           run->seen.launches > request->most_untrained_launches &&
           !(request->awaited == AWAIT_UPDATES ? torch->updates : torch->backward_passes);
}

static void look_at(struct trial_run *run)
{
    run->pauses = awake_pauses() - run->pauses_before;
    run->executor->poll(run);
    uint64_t now_ns = awake_now_ns();
    if (is_stalled_on_guesses(run))
        run->deadline.timeout_ns = 0;
    /* A program that has exited is not judged until what it left has ended and said its last. */
    bool is_leaving = run->child.exited && !run->seen.exited;
    bool stops = !is_leaving &&
                 (run->must_stop ||
                  (!run->is_held && (interrupt_signal() ||
                                     observation_is_final(&run->seen, &run->deadline, now_ns))));
    /* If we alone were suspended, the program may have run on meanwhile. */
    if (!run->elapsed_ns && (is_leaving || stops))
        run->elapsed_ns = MAX(now_ns - run->deadline.start_ns, run->pauses ? run->child.ran_ns : 0);
    if (stops) {
        run->phase = RUN_STOPPING;
        run->executor->stop(run);
    }
}

/* Once a second trial has done it too. */
static void tell_of_early_writes(const struct layer_weight *written)
{
    static unsigned times;
    if (written->bytes >= MANY_EARLY_BYTES && ++times == 2)
        output_warn("each trial writes %s%s%s before it uses the GPU, and that is dropped with the "
                    "trial; if it is a download or a cache, share it with --write-through %s",
                    size_text(written->bytes).text, *written->path ? " to " : "", written->path,
                    *written->path ? written->path : "PATH");
}

static struct trial_run *take_one_over(struct pool *pool)
{
    for (size_t i = 0; i < pool->count; i++) {
        struct trial_run *run = pool->runs[i];
        if (run->phase != RUN_OVER)
            continue;
        memmove(pool->runs + i, pool->runs + i + 1, (--pool->count - i) * sizeof(void *));
        if (!pool->count) {
            free(pool->runs);
            pool->runs = NULL;
        }
        return run;
    }
    return NULL;
}

struct trial_run *pool_turn(struct pool *pool)
{
    struct trial_run *over = take_one_over(pool);
    if (over)
        return over;
    struct child **children = xcalloc(pool->count, sizeof(void *));
    for (size_t i = 0; i < pool->count; i++)
        children[i] = &pool->runs[i]->child;
    child_wait(children, pool->count, TURN_NS);
    free(children);
    for (size_t i = 0; i < pool->count; i++) {
        struct trial_run *run = pool->runs[i];
        if (run->phase == RUN_GOING)
            look_at(run);
        if (run->phase == RUN_STOPPING && run->executor->finish(run)) {
            run->phase = RUN_OVER;
            tell_of_early_writes(&run->seen.early_writes);
        }
    }
    return take_one_over(pool);
}
