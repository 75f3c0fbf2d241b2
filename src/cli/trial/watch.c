#include "cli/trial/watch.h"

#include "cli/base/alias.h"
#include "cli/base/command.h"
#include "cli/base/files.h"
#include "cli/base/memory.h"
#include "cli/base/scratch.h"
#include "cli/job/cpu_only.h"
#include "cli/job/private.h"
#include "cli/job/sim.h"
#include "cli/process/awake.h"
#include "cli/trial/going_on.h"
#include "cli/trial/rings/rings.h"
#include "common/sys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#define STEPS_AT_A_LOOK 64
#define DISK_LOOK_NS (200 * MS_NS)
/* A program that catches this many errors and never gets through a step is not going to. */
#define OOMS_WITHOUT_HOPE 50

struct watch {
    struct job job;
    struct ledger_file shared; /* see `has_job_peak` */
    struct printed_steps printed;
    struct rings rings;
    struct memory_wait memory;
    struct miniature_notes miniature;
    struct going_on going_on;

    struct layer_weight early_writes;
    bool has_weighed, is_full;
    uint64_t next_disk_look_ns;
    struct error why_full;

    uint64_t most_living, pauses;
    uint64_t refusals, first_refusal_step, last_refusal_step, refusal_rounds;
    struct series peaks; /* at each step, less PyTorch's cache */
};

static int open_shared(struct watch *watch, const struct settings *settings, struct error *error)
{
    struct place place;
    return place_init(&place, PLACE_JOB, settings->text[SETTING_JOB], settings->text[SETTING_DIR],
                      error) ||
           ledger_open(&watch->shared, &place, LEDGER_CREATE, NULL, error);
}

static int prepare_for_steps(struct trial_run *run, struct error *error)
{
    struct watch *watch = run->state;
    const struct request *request = watch->rings.request = &run->request;
    struct env *env = &watch->job.env;
    if (request->guard.sim)
        env_set(env, "BSSIM_READ_BYTE", "%" PRIu64, request->read_byte);
    env_unset(env, "BSSIM_WORK");
    if (request->work && !sim_spec_of(request->guard.sim).is_bare_size &&
        !mkdir(request->work, 0700))
        env_set(env, "BSSIM_WORK", "%d:%s",
                request->steps == request->timed_steps ? PREDICT_FEW_PASSES : PREDICT_PASSES,
                request->work);
    miniature_pass_on(&request->miniature, env);
    run->transcript.totals = &watch->job.file.ledger->totals;
    run->transcript.work = (struct work_source){rings_work, &watch->rings};
    if (request->step_regex) {
        if (printed_open(&watch->printed, request->step_regex, request->skip_steps, error))
            return -1;
        watch->printed.work = run->transcript.work;
        run->transcript.printed = &watch->printed;
    }
    watch->rings.folder = job_make_trial(&watch->job, error);
    return watch->rings.folder ? 0 : -1;
}

static int watch_handlers(struct env *env, struct error *error)
{
    char *site = alias_startup_site(error);
    if (site)
        env_prepend(env, "PYTHONPATH", site);
    env_set(env, setting_table[SETTING_HANDLERS].variable, "1");
    free(site);
    return site ? 0 : -1;
}

static void release(struct trial_run *run)
{
    struct watch *watch = run->state;
    if (run->transcript.printed)
        printed_close(&watch->printed);
    run->transcript.printed = NULL;
    run->transcript.totals = NULL;
    if (watch->shared.ledger)
        ledger_close(&watch->shared);
    rings_close(&watch->rings);
    miniature_close(&watch->miniature);
    if (watch->job.file.ledger)
        job_close(&watch->job);
    series_free(&watch->peaks);
}

static void remove_leftovers(const void *context)
{
    const struct trial_run *run = context;
    job_remove_leftovers(&((const struct watch *)run->state)->job);
    scratch_remove(run->request.scratch);
    scratch_remove(run->warm ? run->warm->folder : NULL);
}

static int start(struct trial_run *run, struct error *error)
{
    struct watch *watch = run->state = xcalloc(1, sizeof *watch);
    const struct request *request = &run->request;
    struct private_places own = {request->tmp, run->warm ? run->warm->folder : NULL,
                                 request->miniature.folder, request->work};
    bool failed = job_open_with(&watch->job, &request->guard, request->env, error) ||
                  (request->counts_steps ? prepare_for_steps(run, error)
                                         : run->warm && !job_make_trial(&watch->job, error)) ||
                  (request->watches_handlers && watch_handlers(&watch->job.env, error)) ||
                  (request->has_job_peak && open_shared(watch, &request->guard.settings, error)) ||
                  private_apply(&watch->job, *request->argv, &request->guard.writes, request->layer,
                                own, error);
    if (run->warm && !failed)
        warm_join(run->warm, &watch->job.env);
    struct child_spec spec = {
        .argv = request->argv,
        .env = watch->job.env.entries,
        .grace_ns = request->grace_ns,
        .on_output = request->counts_steps ? transcript_take : transcript_keep,
        .context = &run->transcript,
        .on_orphaned = remove_leftovers,
        .orphan_context = run,
        .fence = watch->job.fence,
        .adopts_in = run->warm ? watch->job.rings : NULL,
        .is_weighed = run->is_weighed,
    };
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

static struct told_steps told_by(const struct printed_steps *printed, const struct request *request,
                                 bool has_exited)
{
    return (struct told_steps){has_exited ? printed_final_steps(printed) : printed->steps,
                               printed->timed_steps >= request->timed_steps};
}

static void read_printed(const struct printed_steps *printed, const struct request *request,
                         struct observation *seen)
{
    seen->slow_lines = printed->pattern.slow_lines;
    seen->steps = told_by(printed, request, seen->exited).steps;
    seen->idle_steps = printed->all_steps - seen->steps;
    seen->activity += printed->all_steps;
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
    uint64_t steps = MAX(seen->steps, seen->torch.backward_passes);
    if (seen->refusals != watch->refusals) {
        if (!watch->refusals)
            watch->first_refusal_step = steps;
        watch->refusal_rounds += !watch->refusals || steps != watch->last_refusal_step;
        watch->last_refusal_step = steps;
        watch->refusals = seen->refusals;
    }
    if (seen->torch.ooms)
        return !seen->refusal.is_long_past && seen->refusal.unmet_rounds < ROUNDS_SURVIVED;
    if (!seen->refusals || seen->died_refused)
        return false;
    if (!steps) /* PyTorch's tensors alone have shown that it settled */
        return !seen->refusal.is_long_past;
    if (steps < watch->first_refusal_step + STEPS_PAST_REFUSAL)
        return true;
    /* Among several processes, the steps may be another's. */
    return seen->left_refused && watch->refusal_rounds < ROUNDS_SURVIVED &&
           (watch->most_living > 1 || steps < watch->last_refusal_step + STEPS_PAST_REFUSAL);
}

/* PyTorch's cache grows by fits and starts with no leak, and its tensors are watched apart. */
static void sample_memory(struct watch *watch, const struct observation *seen)
{
    struct series *peaks = &watch->peaks;
    uint64_t last_step = peaks->count ? peaks->items[peaks->count - 1].step : 0;
    if (seen->steps < last_step) /* the steps are now counted by another marker or process */
        peaks->count = last_step = 0;
    uint64_t bytes = excess(seen->peak_bytes, rings_cached_bytes(&watch->rings));
    for (uint64_t step = MAX(last_step, excess(seen->steps, STEPS_AT_A_LOOK)); step < seen->steps;)
        series_add(peaks, (struct stretch){++step, bytes, bytes});
}

static void read_steps(struct trial_run *run)
{
    struct watch *watch = run->state;
    struct observation *seen = &run->seen;
    struct printed_steps *printed = run->transcript.printed;
    if (run->pauses != watch->pauses) {
        watch->pauses = run->pauses;
        rings_time_anew(&watch->rings);
        printed_time_anew(&watch->printed, awake_now_ns());
    }
    struct told_steps told = told_by(&watch->printed, &run->request, seen->exited);
    rings_read(&watch->rings, watch->job.file.ledger, printed ? &told : NULL, seen);
    if (printed)
        read_printed(printed, &run->request, seen);
    if (run->request.miniature.folder)
        miniature_read(&watch->miniature, watch->rings.folder);
    seen->miniature = watch->miniature.seen;
    going_on_decide(&watch->going_on, &run->request, awake_now_ns() - run->deadline.start_ns, seen);
    seen->reached |= seen->torch.ooms >= OOMS_WITHOUT_HOPE;
    /* Among several processes, the work may be another's. */
    if (watch->most_living <= 1 && seen->activity - (printed ? printed->all_steps : 0) >
                                       run->transcript.gpu_oom_launches + LAUNCHES_WITHIN_A_RETRY)
        *seen->messages.gpu_oom = '\0';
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
        read_steps(run);
    if (!seen->workers || seen->workers > watch->most_living)
        seen->workers = watch->most_living;
}

/* A trial with no room to write says nothing of its size, however it ends. */
static void look_at_writes(struct trial_run *run)
{
    struct watch *watch = run->state;
    const struct observation *seen = &run->seen;
    const char *layer = run->request.layer;
    bool has_begun = run->request.counts_steps ? seen->launches || seen->steps
                                               : watch->job.file.ledger->totals.processes;
    if (!layer)
        return;
    if (has_begun && !watch->has_weighed && !run->request.is_second_run)
        watch->early_writes = layer_weigh(layer);
    watch->has_weighed |= has_begun;
    if (awake_now_ns() < watch->next_disk_look_ns && !seen->exited && !seen->reached)
        return;
    watch->next_disk_look_ns = awake_now_ns() + DISK_LOOK_NS;
    watch->is_full = watch->is_full || layer_is_full(layer, &watch->why_full);
    run->must_stop |= watch->is_full;
}

static void poll(struct trial_run *run)
{
    struct watch *watch = run->state;
    struct observation *seen = &run->seen;
    struct child *child = &run->child;
    if (!child->exited && run->request.counts_steps) {
        read_everything(run);
        /* The ledger is read before the steps, so it may not yet have shown what they took. */
        if (seen->reached)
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
    look_at_writes(run);
}

void watch_complete(struct trial_run *run)
{
    struct watch *watch = run->state;
    struct observation *seen = &run->seen;
    rings_describe(&watch->rings, seen);
    /* A peak that rises in steps far apart leaves no mark on the floors. Uneven steps raise it too.
     */
    if (!seen->rise_bytes_per_step && !seen->memory.uneven.most_bytes &&
        (!seen->torch.sees_tensors || seen->workers == 1) &&
        (seen->rise_bytes_per_step = shape_climb(series_after(&watch->peaks, 0))) > 0) {
        seen->memory.reserved_bytes = 0; /* it is not in PyTorch's cache */
    }
    /* Trials that are given their worst batch repeat themselves, however the others vary. */
    if (seen->miniature.has_met_largest)
        seen->memory.uneven = (struct unevenness){0};
    sim_notes_read(watch->job.sim_state, &run->seen.notes);
    seen->early_writes = watch->early_writes;
    struct error why = watch->why_full;
    bool kept_off_gpu = (seen->exited || seen->timed_out) && !seen->attached;
    if (watch->is_full || (kept_off_gpu && cpu_only_check(&watch->job, &why))) {
        seen->start_code = EXIT_OWN_ERROR;
        snprintf(seen->start_error, sizeof seen->start_error, "%s", why.message);
    }
}

static void stop(struct trial_run *run)
{
    watch_complete(run);
    if (run->request.layer && !run->request.is_launched)
        layer_note_stop(run->request.layer);
    if (run->warm)
        files_touch(((struct watch *)run->state)->job.rings, WARM_STOP_FILE);
    child_stop(&run->child);
}

static struct predicted predict(const struct trial_run *run)
{
    struct sim_spec spec = sim_spec_of(run->request.guard.sim);
    struct predicted found = predict_from(run->request.work, spec.row);
    unsigned cards = 0;
    for (unsigned i = 0; i < run->usage.device_count; i++)
        cards += run->usage.devices[i].peak_bytes > run->usage.devices[i].overhead_bytes;
    if (spec.is_bare_size)
        return predict_nothing("--sim gives a size, and names no card");
    return cards > 1 ? predict_nothing("what its cards send each other is not modelled") : found;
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
        if (request->work)
            run->seen.predicted = predict(run);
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
