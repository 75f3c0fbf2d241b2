#include "cli/trial/watch.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/trial/rings.h"
#include "steps/trend.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define SAMPLES_MAX (1 << 20)
/* The step in which a refusal came proves nothing; the one after it does. */
#define STEPS_PAST_REFUSAL 2
#define ROUNDS_SURVIVED 3

struct watch {
    struct job job;
    struct ledger_file shared; /* see `has_job_peak` */
    struct printed_steps printed;
    struct rings rings;
    struct memory_wait memory;

    uint64_t most_living;
    uint64_t refusals, first_refusal_step, last_refusal_step, refusal_rounds;
    struct memory_sample *samples;
    size_t sample_count, sample_capacity;
};

static int open_shared(struct watch *watch, const struct settings *settings, struct error *error)
{
    struct place place;
    return place_init(&place, PLACE_JOB, settings->text[SETTING_JOB], settings->text[SETTING_DIR],
                      error) ||
           ledger_open(&watch->shared, &place, LEDGER_CREATE, 0, error);
}

static int prepare_for_steps(struct trial_run *run, struct error *error)
{
    struct watch *watch = run->state;
    const struct request *request = watch->rings.request = &run->request;
    struct env *env = &watch->job.env;
    if (!env_get(env, "WANDB_MODE"))
        env_set(env, "WANDB_MODE", "disabled");
    if (request->guard.sim)
        env_set(env, "BSSIM_READ_BYTE", "%" PRIu64, request->read_byte);
    if (request->step_regex) {
        if (printed_open(&watch->printed, request->step_regex, request->skip_steps, error))
            return -1;
        run->transcript.printed = &watch->printed;
    }
    return (watch->rings.folder = job_watch_launches(&watch->job, error)) ? 0 : -1;
}

static void release(struct trial_run *run)
{
    struct watch *watch = run->state;
    if (run->transcript.printed)
        printed_close(&watch->printed);
    run->transcript.printed = NULL;
    if (watch->shared.ledger)
        ledger_close(&watch->shared);
    rings_close(&watch->rings);
    if (watch->job.file.ledger)
        job_close(&watch->job);
    free(watch->samples);
}

static int start(struct trial_run *run, struct error *error)
{
    struct watch *watch = run->state = xcalloc(1, sizeof *watch);
    const struct request *request = &run->request;
    bool failed = job_open_with(&watch->job, &request->guard, request->env, error) ||
                  (request->counts_steps && prepare_for_steps(run, error)) ||
                  (request->has_job_peak && open_shared(watch, &request->guard.settings, error));
    struct child_spec spec = {
        request->argv,     watch->job.env.entries,
        request->grace_ns, request->counts_steps ? transcript_take : transcript_keep,
        &run->transcript,  job_remove_leftovers,
        &watch->job};
    int code = failed ? EXIT_OWN_ERROR : child_start(&run->child, &spec, error);
    if (code) {
        release(run);
        free(watch);
    }
    return code;
}

static void read_ledger(struct watch *watch, struct usage *usage, struct observation *seen)
{
    struct usage shared;
    usage_read(&watch->job.file, usage);
    seen->attached = usage->processes;
    seen->allocations = usage->allocations;
    seen->refusals = usage->refusals + usage->driver_refusals + usage->injected;
    seen->driver_refusals = usage->driver_refusals;
    seen->left_refused = usage->left_refused;

    if (watch->shared.ledger)
        usage_read(&watch->shared, &shared);
    const struct device_usage *busiest = usage_busiest(watch->shared.ledger ? &shared : usage);
    if (busiest) {
        seen->peak_bytes = busiest->peak_bytes;
        snprintf(seen->device, sizeof seen->device, "%s", uuid_text(&busiest->uuid).text);
    }

    const struct ledger *ledger = watch->job.file.ledger;
    uint64_t living = 0, living_refused = 0;
    for (uint32_t i = 0; i < ledger_slots_used(ledger); i++) {
        const struct ledger_slot *slot = &ledger->slots[i];
        if (slot->pid && !(slot->flags & SLOT_NVML_ONLY)) {
            living++;
            living_refused += slot->refusals > 0;
        }
    }
    seen->died_refused = seen->attached > living && seen->left_refused > living_refused;
    watch->most_living = MAX(watch->most_living, living);
}

static void read_printed(const struct printed_steps *printed, const struct request *request,
                         struct observation *seen)
{
    seen->slow_lines = printed->pattern.slow_lines;
    seen->steps = printed->steps;
    seen->activity += printed->steps;
    seen->reached = request->steps && printed->steps >= request->skip_steps + request->steps &&
                    (!request->timed || printed->timed_steps >= request->timed_steps);
    if (request->timed && (seen->reached || seen->exited || printed->interval_count < 1024)) {
        struct timing timing = timing_of(printed->intervals, printed->interval_count);
        seen->step_seconds = timing.step_seconds;
        seen->step_spread = timing.spread;
        seen->speed_error = timing.error;
    }
}

/* A program takes a while to die of a refusal. Stopped meanwhile, it would seem to have recovered.
 */
static bool refusal_is_unsettled(struct watch *watch, const struct observation *seen)
{
    if (seen->refusals != watch->refusals) {
        if (!watch->refusals)
            watch->first_refusal_step = seen->steps;
        watch->refusal_rounds += !watch->refusals || seen->steps != watch->last_refusal_step;
        watch->last_refusal_step = seen->steps;
        watch->refusals = seen->refusals;
    }
    if (!seen->refusals || seen->died_refused || *seen->messages.any_oom)
        return false;
    if (seen->steps < watch->first_refusal_step + STEPS_PAST_REFUSAL)
        return true;
    /* Among several processes, the steps may be another's. */
    return seen->left_refused && watch->refusal_rounds < ROUNDS_SURVIVED &&
           (watch->most_living > 1 || seen->steps < watch->last_refusal_step + STEPS_PAST_REFUSAL);
}

static void sample_memory(struct watch *watch, const struct observation *seen)
{
    uint64_t last_step = watch->sample_count ? watch->samples[watch->sample_count - 1].step : 0;
    if (seen->steps < last_step) /* the steps are now counted by another marker or process */
        watch->sample_count = 0;
    if (!seen->steps || seen->steps == last_step || watch->sample_count == SAMPLES_MAX)
        return;
    watch->samples =
        xgrow(watch->samples, watch->sample_count, &watch->sample_capacity, sizeof *watch->samples);
    watch->samples[watch->sample_count++] = (struct memory_sample){seen->steps, seen->peak_bytes};
}

static void read_everything(struct trial_run *run)
{
    struct watch *watch = run->state;
    struct observation *seen = &run->seen;
    *seen = (struct observation){
        .exited = run->child.exited,
        .status = (uint64_t)run->child.status,
        .messages = run->transcript.messages,
    };
    read_ledger(watch, &run->usage, seen);
    run->transcript.processes = watch->most_living;
    if (run->request.counts_steps)
        rings_read(&watch->rings, watch->job.file.ledger, seen);
    if (run->transcript.printed)
        read_printed(&watch->printed, &run->request, seen);
    if (!seen->workers || seen->workers > watch->most_living)
        seen->workers = watch->most_living;
}

static void poll(struct trial_run *run)
{
    struct watch *watch = run->state;
    struct observation *seen = &run->seen;
    struct child *child = &run->child;
    if (!child->exited && run->request.counts_steps) {
        read_everything(run);
        /* Steps printed before a refusal must not pass for steps that followed it. */
        if (seen->refusals != watch->refusals)
            child_wait(&child, 1, 0);
    }
    if (child->gone)
        transcript_end(&run->transcript);
    if (child->gone || (!child->exited && seen->refusals != watch->refusals))
        read_everything(run);
    /* Nothing is concluded about one that is leaving, either. */
    seen->holding = !seen->exited && (refusal_is_unsettled(watch, seen) || child->exited);
    sample_memory(watch, seen);
}

void watch_complete(struct trial_run *run)
{
    const struct watch *watch = run->state;
    struct trend trend = trend_of(watch->samples, watch->sample_count, run->seen.peak_bytes);
    run->seen.rise_bytes_per_step = trend.rising ? trend.bytes_per_step : 0;
    sim_notes_read(watch->job.sim_state, &run->seen.notes);
}

static void stop(struct trial_run *run)
{
    watch_complete(run);
    child_stop(&run->child);
}

static bool finish(struct trial_run *run)
{
    struct watch *watch = run->state;
    const struct request *request = &run->request;
    if (!run->child.gone)
        return false;
    if (watch->job.file.ledger) {
        transcript_end(&run->transcript);
        usage_read(&watch->job.file, &run->usage);
        release(run);
    }
    if (!cards_poll_memory(&watch->memory, &request->cards, &run->usage, &request->guard,
                           request->env))
        return false;
    run->seen.survivors = run->child.survivors;
    run->seen.memory_missing = watch->memory.is_missing;
    run->seen.cleaned_up = true;
    free(watch);
    return true;
}

const struct executor watch_executor = {start, poll, stop, finish};
