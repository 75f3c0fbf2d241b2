#include "cli/finder/runner.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/finder/judge.h"
#include "cli/finder/shortening.h"
#include "cli/job/sim.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "cli/trial/verdict.h"
#include "cli/trial/watch.h"
#include "common/sys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

/* What every trial of the search is asked, with its placeholders still in it. */
static struct request request_of(const struct search *search)
{
    const struct find_options *options = &search->terms.options;
    return (struct request){
        .argv = options->command,
        .env = options->env.entries,
        .guard = options->guard,
        .cards = search->terms.cards,
        .timeout_ns = options->timeout_ns,
        .counts_steps = true,
        .step_regex = options->step_regex,
        .skip_steps = options->skip_steps,
        .timed_steps = options->steps,
        .timed = !options->guard.sim,
    };
}

static void prepare(const struct search *search, const struct workspace *space,
                    struct trial_run *run)
{
    run->executor = search->terms.options.launcher ? &search->launcher.executor : &watch_executor;
    run->folder = space->folder;
    run->transcript.log = space->log;
    run->request = request_of(search);
}

static int probe_nodes(struct search *search, struct error *error)
{
    struct workspace space = {0};
    struct trial_run *run = xcalloc(1, sizeof *run);
    search->launcher = launcher_of(search->terms.options.launcher);
    int result = workspace_open(&space, search->folder, "probe", error);
    if (!result) {
        prepare(search, &space, run);
        run->request.argv = (char *[]){NULL};
        run->request.env = search->terms.options.fixed_env.entries;
        result = launcher_probe(&search->launcher, run, &search->terms.cards, error);
        if (result == -1 && !interrupt_signal() && !fflush(space.log))
            transcript_show_tail(space.log_path, TRANSCRIPT_SHOWN_LINES);
    }
    workspace_close(&space);
    free(run);
    return result;
}

bool runner_probe(struct search *search)
{
    const struct find_options *options = &search->terms.options;
    const struct guard_options *guard = &options->guard;
    const struct limit *limit = &guard->settings.limit;
    struct cards *cards = &search->terms.cards;
    struct error *error = &search->result.failure;
    int result = options->launcher ? probe_nodes(search, error)
                                   : cards_probe(cards, guard, options->fixed_env.entries, error);
    /* The program may still find a driver that we cannot, as through its own RPATH. */
    bool is_blind = result == CARDS_NO_DRIVER && limit->others.bytes && !limit->entry_count &&
                    !guard->sim && !interrupt_signal();
    struct error cause = *error;
    if (is_blind) {
        output_warn("cannot see a GPU: %s; with no GPU here, add --sim", cause.message);
        *error = (struct error){0};
        cards->count = 0;
        cards_add(cards, &(struct card){.total_bytes = limit->others.bytes});
    } else if (result == CARDS_NO_DRIVER) {
        error_set(error, "cannot see a GPU: %.600s%s", cause.message,
                  guard->sim ? "" : "; to search without one, add --sim, as in --sim a100-40g");
    }
    /* An inherited limit has already shaped what the probe saw. */
    static const struct limit none;
    cards_choose_limits(cards, guard->flagged[SETTING_LIMIT] || is_blind ? limit : &none);
    if (!result || is_blind)
        result = cards_keep_back(cards, options->headroom, error);
    search->result.code = result < 0 ? EXIT_OWN_ERROR : result;
    return !result;
}

struct warm *runner_open_warm(const struct search *search, const char *folder)
{
    const struct find_options *options = &search->terms.options;
    struct request request = {.env = options->fixed_env.entries, .guard = options->guard};
    return options->start == START_COLD || options->launcher ? NULL : warm_open(&request, folder);
}

static void choose_limit(struct running *running)
{
    const struct terms *terms = &running->search->terms;
    struct request *request = &running->run.request;
    if (running->trial.order.is_on_larger_card) {
        struct sim_spec spec = sim_spec_of(request->guard.sim);
        uint64_t bytes = options_larger_card_bytes(&terms->options);
        request->guard.sim = running->larger_card =
            xasprintf("%s@%" PRIu64 ":%u", spec.card, bytes, spec.count);
        running->limit = xasprintf("%" PRIu64, bytes);
        guard_set(&request->guard, SETTING_RESERVE, "0");
    } else if (running->card) {
        /* A program may name another card for itself. It gets no room there, even for a context. */
        const struct card *card = cards_find(&terms->cards, running->card->uuid);
        running->limit = xasprintf("%" PRIu64 ",%s=%" PRIu64, MIB, card->uuid, card->trial_bytes);
        env_init(&running->env, request->env);
        env_set(&running->env, "CUDA_VISIBLE_DEVICES", "%s", running->card->visible);
        request->env = running->env.entries;
    } else {
        running->limit = cards_limit_text(&terms->cards);
    }
    guard_set(&request->guard, SETTING_LIMIT, running->limit);
}

/* Another size than the batch may change the samples. */
static void choose_miniature(struct running *running)
{
    const struct search *search = running->search;
    const struct order *order = &running->trial.order;
    if (!order->steps)
        return;
    char *all = xasprintf("%s/" SEARCH_MEASURES, search->folder);
    running->measures =
        xasprintf("%s/%" PRIu64, all, search->evidence.rules.is_curved ? order->batch : 0);
    mkdir(all, 0700);
    mkdir(running->measures, 0700);
    free(all);
    running->run.request.miniature = shortening_request(&search->evidence, order);
    running->run.request.miniature.folder = running->measures;
}

static int start_at(struct point point, const char *label, struct running *running,
                    struct pool *pool, struct error *error)
{
    const struct search *search = running->search;
    const struct find_options *options = &search->terms.options;
    const struct order *order = &running->trial.order;
    struct request *request = &running->run.request;
    if (workspace_open(&running->space, search->folder, label, error))
        return EXIT_OWN_ERROR;
    prepare(search, &running->space, &running->run);
    request->steps = order->steps;
    request->read_byte = order->read_byte;
    judge_prepare(&search->evidence, order, request);
    choose_limit(running);
    choose_miniature(running);
    if (workspace_fill(&running->space, point, &options->config, request, options->launcher, error))
        return EXIT_OWN_ERROR;
    /* With no trace, the need is still measured. Other nodes could not see its folder. */
    running->is_traced = order->is_on_larger_card && !options->launcher &&
                         !follower_open(&running->follower, &request->guard, &(struct error){0});
    int code = pool_start(pool, &running->run);
    if (code)
        error_set(error, "%s", running->run.seen.start_error);
    return code;
}

static void release(struct running *running)
{
    if (running->is_traced)
        follower_close(&running->follower);
    workspace_close(&running->space);
    env_free(&running->env);
    free(running->limit);
    free(running->larger_card);
    free(running->measures);
}

bool runner_start(struct running *running, struct pool *pool)
{
    struct search *search = running->search;
    const struct terms *terms = &search->terms;
    const struct find_options *options = &terms->options;
    const struct order order = running->trial.order;
    running->trial = (struct trial){order, terms->session, terms->revision, terms->has_own_cards,
                                    .timeout_ns = options->timeout_ns};
    running->run.owner = running;
    running->start_ns = awake_now_ns();

    char batch[24];
    snprintf(batch, sizeof batch, "%" PRIu64, order.batch);
    struct point_value *values = xcalloc(options->values.count + 1, sizeof *values);
    struct point point = {values, 0};
    /* The first value of a name is the one filled in. */
    if (options->searched || !sizes_allow(&options->allowed, order.batch))
        values[point.count++] = (struct point_value){options->searched ?: POINT_BATCH, batch};
    struct point_label label = point.count ? point_label(point) : (struct point_label){"run"};
    for (size_t i = 0; i < options->values.count; i++)
        values[point.count++] = options->values.values[i];
    search->result.code = start_at(point, order.is_on_larger_card ? "larger-card" : label.text,
                                   running, pool, &search->result.failure);
    free(values);
    if (search->result.code)
        release(running);
    return !search->result.code;
}

void runner_follow(struct running *running)
{
    running->trial.elapsed_ns = awake_now_ns() - running->start_ns;
    running->trial.had_company |= running->run.had_company;
    running->trial.is_warm = running->run.child.has_adopted;
    if (running->is_traced && sys_now_ns() >= running->next_read_ns)
        running->next_read_ns = follower_read(&running->follower);
}

/* The fullest process's uses, brought up to the card's peak. */
static struct breakdown uses_of(struct follower *follower, uint64_t peak_bytes)
{
    struct explanation explanation = follower_explain(follower);
    const struct rank *rank = explanation.focus;
    struct breakdown uses = {0};
    if (rank && rank->has_tensors) {
        uses = census_breakdown(&rank->peak);
        uint64_t then_bytes = rank->peak.level.footprint_bytes;
        uint64_t own_bytes = MIN(rank->peak_footprint_bytes, peak_bytes);
        uses.bytes[USE_CACHED] += excess(own_bytes, then_bytes);
        uses.bytes[USE_OUTSIDE] += excess(peak_bytes, MAX(own_bytes, then_bytes));
    }
    explanation_free(&explanation);
    return uses;
}

bool runner_resume(struct running *running, struct pool *pool)
{
    const struct evidence *evidence = &running->search->evidence;
    struct trial_run *run = &running->run;
    struct trial *trial = &running->trial;
    if (running->is_resuming || running->why_dropped || interrupt_signal() || run->seen.start_code)
        return false;
    trial->seen = run->seen;
    judge(evidence, trial);
    if (!verdict_passed(trial->verdict) || !shortening_tries_resuming(evidence, trial))
        return false;
    running->is_resuming = true;
    trial->had_company |= run->had_company;
    fputs("\nbsguard: starting it again, on the files that it has left\n", running->space.log);
    struct request request = run->request;
    request.is_second_run = true;
    request.work = NULL;
    request.steps = request.timed_steps;
    request.timed = request.miniature.may_change[CHANGE_RUN] = false;
    miniature_add_loaders(request.miniature.loaders, trial->seen.miniature.loaders);
    *run = (struct trial_run){run->executor,
                              request,
                              .transcript.log = running->space.log,
                              .folder = run->folder,
                              .owner = running,
                              .warm = run->warm,
                              .is_weighed = run->is_weighed};
    return !pool_start(pool, run);
}

/* Only a lack of memory counts: a program may refuse a folder in use, or have nothing left to do.
 */
static struct observation with_resumed(struct observation first, struct observation second)
{
    bool has_run_out =
        verdict_of(&second, (struct verdict_rules){0}, &(struct error){0}) == VERDICT_OOM &&
        !first.refusal.unmet;
    bool has_loaded = second.miniature.loads > first.miniature.loads;
    first.miniature.was_run_again = true;
    first.miniature.has_resumed = has_run_out || (has_loaded && second.torch.updates);
    if (!has_run_out) {
        first.peak_bytes = MAX(first.peak_bytes, second.peak_bytes);
        return first;
    }
    second.miniature = first.miniature;
    strcpy(second.miniature.failed_in, "resuming");
    return second;
}

bool runner_finish(struct running *running)
{
    struct trial *trial = &running->trial;
    struct result *result = &running->search->result;
    runner_follow(running);
    trial->seen =
        running->is_resuming ? with_resumed(trial->seen, running->run.seen) : running->run.seen;
    snprintf(trial->folder, sizeof trial->folder, "%s", basename(running->space.folder));
    if (running->is_traced)
        trial->uses = uses_of(&running->follower, trial->seen.peak_bytes);
    release(running);
    if (trial->seen.start_code) {
        result->code = (int)trial->seen.start_code;
        error_set(&result->failure, "%s", trial->seen.start_error);
    }
    return !trial->seen.start_code;
}
