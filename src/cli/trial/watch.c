#include "cli/trial/watch.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/job/sim.h"
#include "common/sys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define LOOK_NS (10 * MS_NS)
#define SAMPLES_MAX (1 << 20)
/* The step in which a refusal came proves nothing; the one after it does. */
#define STEPS_PAST_REFUSAL 2
#define ROUNDS_SURVIVED 3

static int open_shared(struct watch *watch, struct error *error)
{
    const struct settings *settings = &watch->request->guard.settings;
    struct place place;
    return place_init(&place, PLACE_JOB, settings->text[SETTING_JOB], settings->text[SETTING_DIR],
                      error) ||
           ledger_open(&watch->shared, &place, LEDGER_CREATE, 0, error);
}

static int start(struct watch *watch, bool job_peak, struct error *error)
{
    const struct request *request = watch->request;
    if (request->step_regex) {
        if (printed_open(&watch->printed, request->step_regex, request->skip_steps, error))
            return EXIT_OWN_ERROR;
        watch->transcript.printed = &watch->printed;
    }
    if (cards_open_job(&watch->job, &request->guard, request->env, error) ||
        !(watch->rings.folder = job_watch_launches(&watch->job, error)) ||
        (job_peak && open_shared(watch, error)))
        return EXIT_OWN_ERROR;

    struct env *env = &watch->job.env;
    if (!env_get(env, "WANDB_MODE"))
        env_set(env, "WANDB_MODE", "disabled");
    if (request->guard.sim)
        env_set(env, "BSSIM_READ_BYTE", "%" PRIu64, request->read_byte);
    struct child_spec spec = {request->argv,
                              env->entries,
                              .on_output = transcript_take,
                              .context = &watch->transcript,
                              .on_orphaned = job_remove_leftovers,
                              .orphan_context = &watch->job};
    return child_start(&watch->child, &spec, error);
}

static void release(struct watch *watch)
{
    if (watch->transcript.printed)
        printed_close(&watch->printed);
    if (watch->shared.ledger)
        ledger_close(&watch->shared);
    rings_close(&watch->rings);
    if (watch->job.file.ledger)
        job_close(&watch->job);
    free(watch->samples);
    free(watch);
}

struct watch *watch_start(const struct request *request, FILE *log, bool job_peak,
                          struct observation *seen)
{
    struct watch *watch = xcalloc(1, sizeof *watch);
    watch->request = watch->rings.request = request;
    watch->transcript.log = log;
    struct error error;
    *seen = (struct observation){.start_code = (uint64_t)start(watch, job_peak, &error)};
    if (!seen->start_code)
        return watch;
    seen->exited = seen->cleaned_up = true;
    snprintf(seen->start_error, sizeof seen->start_error, "%s", error.message);
    release(watch);
    return NULL;
}

static void read_ledger(struct watch *watch, struct observation *seen)
{
    struct usage *usage = &watch->usage, shared;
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
    watch->transcript.processes = watch->most_living = MAX(watch->most_living, living);
}

static void read_printed(const struct watch *watch, struct observation *seen)
{
    const struct request *request = watch->request;
    const struct printed_steps *printed = &watch->printed;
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

static void read_everything(struct watch *watch, struct observation *seen)
{
    *seen = (struct observation){
        .exited = watch->child.exited,
        .status = (uint64_t)watch->child.status,
        .messages = watch->transcript.messages,
    };
    read_ledger(watch, seen);
    rings_read(&watch->rings, watch->job.file.ledger, seen);
    if (watch->transcript.printed)
        read_printed(watch, seen);
    if (!seen->workers || seen->workers > watch->most_living)
        seen->workers = watch->most_living;
}

void watch_look(struct watch *watch, struct observation *seen)
{
    struct child *child = &watch->child;
    if (!child->gone) {
        child_wait(&child, 1, LOOK_NS);
        read_everything(watch, seen);
        /* Steps printed before a refusal must not pass for steps that followed it. */
        if (seen->refusals != watch->refusals)
            child_wait(&child, 1, 0);
        if (child->exited) {
            child_finish(child);
            transcript_end(&watch->transcript);
        }
    }
    if (child->gone || seen->refusals != watch->refusals)
        read_everything(watch, seen);
    seen->holding = !seen->exited && refusal_is_unsettled(watch, seen);
    sample_memory(watch, seen);
}

static void join_names(char *text, size_t size, const struct sim_names *names)
{
    size_t length = 0;
    for (size_t i = 0; i < names->count && length < size; i++)
        length +=
            (size_t)snprintf(text + length, size - length, "%s%s", i ? ", " : "", names->names[i]);
}

void watch_complete(const struct watch *watch, struct observation *seen)
{
    struct trend trend = trend_of(watch->samples, watch->sample_count, seen->peak_bytes);
    seen->rise_bytes_per_step = trend.rising ? trend.bytes_per_step : 0;
    if (!watch->job.sim_state)
        return;
    struct sim_notes notes;
    sim_notes_read(watch->job.sim_state, &notes);
    join_names(seen->unsupported, sizeof seen->unsupported, &notes.unsupported);
    join_names(seen->not_modelled, sizeof seen->not_modelled, &notes.not_modelled);
    join_names(seen->data_dependent, sizeof seen->data_dependent, &notes.data_dependent);
    seen->byte_read = notes.byte_read;
    seen->static_runtime = notes.static_runtime;
    sim_notes_free(&notes);
}

void watch_finish(struct watch *watch, struct observation *seen)
{
    if (!watch->child.gone) {
        child_finish(&watch->child);
        transcript_end(&watch->transcript);
    }
    const struct request *request = watch->request;
    struct usage used = watch->usage;
    seen->survivors = watch->child.survivors;
    release(watch);
    seen->memory_missing =
        !cards_wait_for_memory(&request->cards, &used, &request->guard, request->env);
    seen->cleaned_up = true;
}
