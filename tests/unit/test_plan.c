#include "../../bench/search/play.h"
#include "unit.h"

#include "common/size.h"
#include "search/budget.h"
#include "search/confirm.h"
#include "search/plateau.h"
#include "search/probe.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static struct sizes allowed;
static struct play play;

static struct plan_options options_for(struct batch_rules rules, uint64_t limit_bytes)
{
    struct error error;
    ck_assert_int_eq(sizes_init(&allowed, rules, &error), 0);
    return (struct plan_options){
        .allowed = &allowed, .limit_bytes = limit_bytes, .wants_edge = true};
}

static struct plan search(struct plan_options options, program_fn *run, const void *program)
{
    play = (struct play){0};
    play_search(&play, &options, run, program);
    return play.plan;
}

static const struct peaks *line(uint64_t fixed_bytes, uint64_t sample_bytes, uint64_t limit_bytes)
{
    static struct peaks curve;
    curve.limit_bytes = limit_bytes;
    curve.fixed_bytes = fixed_bytes;
    curve.sample_bytes = sample_bytes;
    return &curve;
}

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15 + 1;
    value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
    return value ^ value >> 32;
}

START_TEST(allowed_sizes_obey_every_rule)
{
    for (uint64_t seed = 0; seed < 600; seed++) {
        struct batch_rules rules = {mix(seed) % 20, mix(seed + 1000) % 150 + 1,
                                    mix(seed + 2000) % 6, seed % 2 ? mix(seed + 3000) % 150 : 0};
        struct error error;
        int status = sizes_init(&allowed, rules, &error);
        uint64_t rank = 0;
        for (uint64_t batch = 1; batch <= 200; batch++) {
            bool obeys = batch >= rules.min && batch <= rules.max &&
                         batch % (rules.multiple_of ?: 1) == 0 && rules.divides % batch == 0;
            if (sizes_allow(&allowed, batch) != obeys ||
                (obeys && sizes_at(&allowed, ++rank) != batch))
                ck_abort_msg("seed %d, batch %d", (int)seed, (int)batch);
        }
        ck_assert_int_eq(status, rank ? 0 : -1);
    }
}

START_TEST(impossible_rules_name_their_flags)
{
    struct error error;
    ck_assert(sizes_init(&allowed, (struct batch_rules){.multiple_of = 8, .divides = 12}, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "--multiple-of 8 --divides 12"));
    ck_assert(sizes_init(&allowed, (struct batch_rules){.max = BATCH_MAX + 1}, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "--max-batch 1073741825 is too large"));
    options_for((struct batch_rules){.divides = 735134400}, GIB);
    ck_assert_uint_eq(allowed.count, BATCH_MAX_DIVISORS);
}

START_TEST(verdict_names_round_trip)
{
    enum verdict read;
    for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        ck_assert(verdict_from_name(verdict_name(verdict), &read) && read == verdict);
    ck_assert(!verdict_from_name("passed", &read));
}

/* Fits up to `edge`, with peaks and live bytes that mislead in one of several ways. */
struct liar {
    uint64_t edge, seed;
};

static struct live live_of_liar(const struct liar *liar, uint64_t batch, uint64_t peak_bytes)
{
    uint64_t noise = mix(liar->seed ^ batch << 24);
    const uint64_t lives[] = {
        0,
        peak_bytes,
        noise % (2 * peak_bytes),                     /* random, and even above the peak */
        peak_bytes / 2,                               /* promises more room than the peak */
        peak_bytes / batch,                           /* falls */
        MIB / 2 + batch,                              /* hardly rises */
        peak_bytes - peak_bytes / (1 + batch * batch) /* rises steeply, and then no more */
    };
    uint64_t bytes = lives[liar->seed % 7];
    return (struct live){.is_tensors = mix(liar->seed + 8) % 3,
                         .largest_bytes = noise % 2 ? mix(noise) % GIB : batch << liar->seed % 30,
                         .peak_bytes = bytes,
                         .pass_bytes = lives[mix(liar->seed + 9) % 7],
                         .floor_bytes = bytes * (mix(liar->seed + 10) % 5) / 3,
                         .wanted_bytes = 15 * GIB + mix(noise + 1) % (GIB << liar->seed % 8)};
}

static struct sample run_liar(const void *program, uint64_t batch)
{
    const struct liar *liar = program;
    uint64_t noise = mix(liar->seed ^ batch << 20);
    const uint64_t peaks[] = {
        GIB / 2 + batch * 4 * MIB % GIB,                    /* wraps around */
        MIB + noise % (16 * GIB),                           /* random */
        16 * GIB - 1 - noise % (8 * GIB) / (batch * batch), /* always nearly full */
        MIB + batch * 4096, /* promises far more room than there is */
    };
    enum verdict pass = liar->seed % 3 || noise % 2 ? VERDICT_FITS : VERDICT_RECOVERED;
    uint64_t peak_bytes = peaks[liar->seed % 4];
    return (struct sample){batch, batch <= liar->edge ? pass : VERDICT_OOM,
                           .peak_bytes = peak_bytes, .live = live_of_liar(liar, batch, peak_bytes)};
}

#define PERCENT 10000

/* The answer passed, and its bound failed and is the next allowed size or within the share. */
static bool rests_on_trials(struct plan plan, uint32_t within_millionths)
{
    struct samples samples = {play.samples, play.count};
    if (plan.sample != samples_latest(samples, plan.batch) || !verdict_passed(plan.sample->verdict))
        return false;
    uint64_t next = sizes_multiple_above(&allowed, plan.batch, 1);
    if (!plan.bound)
        return !next && !plan.is_rough;
    return plan.bound == samples_latest(samples, plan.bound->batch) &&
           !verdict_passed(plan.bound->verdict) && plan.is_rough == (plan.bound->batch != next) &&
           (!plan.is_rough ||
            (plan.bound->batch - plan.batch) * 100 * PERCENT <= plan.batch * within_millionths);
}

static bool ran_only_new_allowed_sizes(void)
{
    for (size_t i = 0; i < play.count; i++)
        if (!sizes_allow(&allowed, play.samples[i].batch) ||
            samples_latest((struct samples){play.samples, i}, play.samples[i].batch))
            return false;
    return true;
}

static struct batch_rules random_rules(uint64_t seed)
{
    const struct batch_rules rules[] = {
        {0},
        {.max = mix(seed + 1) % 3000 + 1},
        {.min = mix(seed + 2) % 50, .multiple_of = mix(seed + 3) % 16},
        {.divides = mix(seed + 4) % 2 ? 5040 : 4096},
        {.max = (uint64_t)1 << mix(seed + 5) % 12},
    };
    return rules[seed % 5];
}

static struct liar random_liar(uint64_t seed)
{
    return (struct liar){mix(seed + 6) % ((uint64_t)2 << mix(seed + 7) % 20), seed};
}

/* False if it ended as flat, which a liar may well seem. */
static bool check_search_of_liar(struct plan_options options, struct liar liar, unsigned extra_runs)
{
    struct plan plan = search(options, run_liar, &liar);
    unsigned baseline = play_baseline(&allowed, run_liar, &liar);
    ck_assert_msg(play.count <= baseline + extra_runs, "seed %d: %zu runs against %u",
                  (int)liar.seed, play.count, baseline);
    ck_assert_msg(ran_only_new_allowed_sizes(), "seed %d", (int)liar.seed);
    if (plan.state == PLAN_FLAT)
        return false;
    uint64_t rank = sizes_rank(&allowed, liar.edge);
    ck_assert_int_eq(plan.state, rank ? PLAN_FOUND : PLAN_NOTHING_FITS);
    ck_assert_msg(!rank || rests_on_trials(plan, options.within_millionths), "seed %d",
                  (int)liar.seed);
    if (!options.within_millionths)
        ck_assert_uint_eq(plan.batch, rank ? sizes_at(&allowed, rank) : 0);
    return true;
}

START_TEST(never_takes_more_than_bisection_plus_two)
{
    static const uint32_t shares[] = {0, 1, 5 * PERCENT, 100 * PERCENT};
    unsigned found = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct plan_options options = options_for(random_rules(seed), 16 * GIB);
        options.within_millionths = shares[_i];
        found += check_search_of_liar(options, random_liar(seed), BUDGET_EXTRA_RUNS);
    }
    ck_assert_uint_gt(found, 2800);
}

START_TEST(a_straight_line_takes_at_most_five_runs)
{
    static const uint64_t fixed_mib[] = {0, 64, 500, 4000, 20000};
    for (uint64_t sample_mib = 2; sample_mib < 4000; sample_mib += 2 + sample_mib / 16 * 2) {
        const struct peaks *curve = line(fixed_mib[_i] * MIB, sample_mib * MIB, 24 * GIB);
        struct plan plan = search(options_for((struct batch_rules){0}, 24 * GIB), peaks_run, curve);
        ck_assert_uint_eq(plan.batch, (24 * GIB - curve->fixed_bytes) / curve->sample_bytes);
        ck_assert_msg(play.count <= 5, "%zu runs at %d MiB", play.count, (int)sample_mib);
    }
}

static struct sample run_ragged(const void *program, uint64_t batch)
{
    bool fits = batch < 150 || (batch < 230 && mix(batch ^ *(const uint64_t *)program << 16) % 2);
    return (struct sample){batch, fits ? VERDICT_FITS : VERDICT_OOM, .peak_bytes = batch * 5 * MIB};
}

START_TEST(on_a_ragged_edge_the_answer_passed_and_the_next_size_failed)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct plan plan = search(options_for((struct batch_rules){0}, GIB), run_ragged, &seed);
        struct samples samples = {play.samples, play.count};
        ck_assert_ptr_eq(plan.sample, samples_latest(samples, plan.batch));
        ck_assert_ptr_eq(plan.bound, samples_latest(samples, plan.batch + 1));
        ck_assert(plan.sample->verdict == VERDICT_FITS && plan.bound->verdict == VERDICT_OOM);
    }
}

START_TEST(clean_batch_is_the_largest_size_never_refused)
{
    static struct peaks curve = {.limit_bytes = 100 * MIB, .row_count = 120};
    for (size_t i = 0; i < curve.row_count; i++) {
        curve.rows[i].verdict = i < 100 ? VERDICT_FITS : VERDICT_RECOVERED;
        curve.rows[i].peak_bytes = (i < 100 ? i + 1 : i - 19) * MIB;
    }
    struct plan plan = search(options_for((struct batch_rules){0}, 100 * MIB), peaks_run, &curve);
    ck_assert_uint_eq(plan.batch, 120);
    ck_assert_int_eq(plan.sample->verdict, VERDICT_RECOVERED);
    ck_assert_uint_eq(plan.clean_batch, 100);
}

/* The optimizer's peak hides the activations until they outgrow it. */
static struct sample run_hidden(const void *program, uint64_t batch)
{
    uint64_t flat_bytes = 40 * GIB + batch * *(const uint64_t *)program;
    uint64_t steep_bytes = 20 * GIB + batch * 500 * MIB;
    uint64_t peak_bytes = steep_bytes > flat_bytes ? steep_bytes : flat_bytes;
    return (struct sample){batch, peak_bytes <= 80 * GIB ? VERDICT_FITS : VERDICT_OOM,
                           .peak_bytes = peak_bytes};
}

START_TEST(a_flat_start_does_not_send_a_probe_absurdly_high)
{
    uint64_t creep_bytes = (uint64_t)_i * MIB / 2;
    struct plan plan =
        search(options_for((struct batch_rules){0}, 80 * GIB), run_hidden, &creep_bytes);
    ck_assert_uint_eq(plan.batch, 122);
    ck_assert_uint_le(play.largest_batch, 20 * plan.batch);
}

static struct sample run_small_data_set(const void *program, uint64_t batch)
{
    uint64_t samples = *(const uint64_t *)program;
    return (struct sample){batch, .peak_bytes = GIB + (batch < samples ? batch : samples) * MIB};
}

START_TEST(a_peak_that_stops_growing_ends_the_search)
{
    uint64_t samples = (uint64_t)_i * 700;
    struct plan_options options = options_for((struct batch_rules){0}, 8 * GIB);
    struct plan plan = search(options, run_small_data_set, &samples);
    ck_assert_int_eq(plan.state, PLAN_FLAT);
    ck_assert_uint_eq(plan.sample->batch, plan.flat_from->batch * PLAN_FLAT_RANGE);
    ck_assert_uint_le(play.count, 7);
}

START_TEST(a_flat_peak_up_to_the_users_maximum_is_flagged)
{
    uint64_t samples = 0;
    struct plan_options options = options_for((struct batch_rules){.max = 256}, 8 * GIB);
    struct plan plan = search(options, run_small_data_set, &samples);
    ck_assert(plan.state == PLAN_FOUND && plan.batch == 256 && plan.flat_from && !plan.bound);
}

struct breaker {
    uint64_t from;
    enum verdict verdict;
};

static struct sample run_breaker(const void *program, uint64_t batch)
{
    const struct breaker *breaker = program;
    return (struct sample){batch, batch < breaker->from ? VERDICT_FITS : breaker->verdict,
                           .peak_bytes = batch * 2 * MIB};
}

START_TEST(other_failures_bound_the_search_or_end_it)
{
    static const enum verdict verdicts[] = {VERDICT_EMPTY, VERDICT_ERROR, VERDICT_TIMEOUT};
    struct plan_options options = options_for((struct batch_rules){0}, GIB);
    struct plan plan = search(options, run_breaker, &(struct breaker){78, verdicts[_i]});
    ck_assert_uint_eq(plan.batch, 77);
    ck_assert_int_eq(plan.bound->verdict, verdicts[_i]);
    plan = search(options, run_breaker, &(struct breaker){1, verdicts[_i]});
    ck_assert(plan.state == PLAN_FAILED && play.count == 1);
}

START_TEST(an_unsupported_call_or_no_allocation_gives_no_answer)
{
    struct plan_options options = options_for((struct batch_rules){0}, GIB);
    struct plan plan = search(options, run_breaker, &(struct breaker){78, VERDICT_UNSUPPORTED});
    ck_assert(plan.state == PLAN_UNSUPPORTED && !plan.batch);
    plan = search(options, peaks_run, line(0, 0, GIB));
    ck_assert(plan.state == PLAN_NO_MEMORY && !plan.batch);
}

START_TEST(a_preferred_size_is_kept_or_lowered)
{
    struct plan_options options = options_for((struct batch_rules){0}, GIB);
    const struct peaks *curve = line(24 * MIB, 10 * MIB, GIB);
    options.prefer = 64;
    ck_assert_uint_eq(search(options, peaks_run, curve).batch, 64);
    ck_assert_uint_eq(play.count, 1);
    options.prefer = 128;
    ck_assert_uint_eq(search(options, peaks_run, curve).batch, 100);
    ck_assert(play.samples[0].batch == 128 && play.largest_batch == 128);
}

START_TEST(a_failed_confirmation_sets_the_short_trials_aside)
{
    struct plan_options options = options_for((struct batch_rules){0}, GIB);
    ck_assert_uint_eq(search(options, peaks_run, line(24 * MIB, 10 * MIB, GIB)).batch, 100);
    const struct peaks *with_optimizer = line(924 * MIB, 10 * MIB, GIB);
    size_t confirmation = play.count++;
    play.samples[confirmation] = peaks_run(with_optimizer, 100);
    play_search(&play, &options, peaks_run, with_optimizer);
    ck_assert_uint_eq(samples_trusted_from((struct samples){play.samples, play.count}),
                      confirmation);
    ck_assert(play.plan.batch == 10 && play.plan.clean_batch == 10);
    ck_assert_uint_le(play.count - confirmation, 6);
}

START_TEST(a_program_that_always_breaks_late_is_not_bisected_to_the_bottom)
{
    struct plan_options options = options_for((struct batch_rules){0}, GIB);
    search(options, peaks_run, line(24 * MIB, 10 * MIB, GIB));
    struct breaker breaker = {1, VERDICT_ERROR};
    size_t confirmation = play.count++;
    play.samples[confirmation] = run_breaker(&breaker, 100);
    play_search(&play, &options, run_breaker, &breaker);
    ck_assert(play.plan.state == PLAN_FAILED && play.count == confirmation + 2);
}

/* Memory ends at `edge`. Zero means that it has no such rule. */
struct picky {
    uint64_t edge, factor, least, most;
    uint64_t samples;     /* a last batch of one is rejected */
    uint64_t seed;        /* a third of all sizes are, at random */
    bool allocates_first; /* so that a size too large runs out of memory, whatever the rules */
};

static struct sample run_picky(const void *program, uint64_t batch)
{
    const struct picky *picky = program;
    bool rejected = batch % (picky->factor ?: 1) || batch < picky->least ||
                    batch > (picky->most ?: BATCH_MAX) ||
                    (picky->samples && (picky->samples - 1) % batch == 0) ||
                    (picky->seed && mix(picky->seed << 32 ^ batch) % 3 == 0);
    if (rejected && (batch <= picky->edge || !picky->allocates_first))
        return (struct sample){batch, VERDICT_ERROR, .rejected = true};
    return (struct sample){batch, batch <= picky->edge ? VERDICT_FITS : VERDICT_OOM,
                           .peak_bytes = GIB + 15 * GIB * batch / picky->edge,
                           .samples_per_second = (double)(batch < 100 ? batch : 100)};
}

static struct plan search_picky(struct picky picky, struct batch_rules rules, uint64_t prefer)
{
    struct plan_options options = options_for(rules, 16 * GIB);
    options.prefer = prefer;
    struct plan plan = search(options, run_picky, &picky);
    for (size_t i = 0; i < play.count; i++) {
        uint64_t batch = play.samples[i].batch;
        if (!sizes_allow(&allowed, batch) || (prefer && batch > prefer) ||
            samples_latest((struct samples){play.samples, i}, batch))
            ck_abort_msg("batch %d is not allowed, or was run twice", (int)batch);
    }
    return plan;
}

static const struct batch_rules no_rules;

START_TEST(a_rule_on_multiples_is_found_exactly)
{
    for (uint64_t factor = 2; factor <= 64; factor *= 2) {
        for (uint64_t edge = factor; edge < 3000; edge += 1 + edge / 100) {
            struct picky picky = {edge, factor, .allocates_first = _i};
            struct plan plan = search_picky(picky, no_rules, 0);
            bool is_right = plan.batch == edge / factor * factor && play.count <= 22 &&
                            (plan.multiple_of == factor || (_i && !plan.multiple_of)) &&
                            plan.bound->verdict == VERDICT_OOM;
            /* With room for one size alone, or for none of the likely ones, less can be told. */
            if (!is_right && edge >= 64 + factor)
                ck_abort_msg("factor %d, edge %d: %d, a multiple of %d, in %zu runs", (int)factor,
                             (int)edge, (int)plan.batch, (int)plan.multiple_of, play.count);
            if (plan.state == PLAN_FOUND && plan.batch != edge / factor * factor)
                ck_abort_msg("factor %d, edge %d: %d", (int)factor, (int)edge, (int)plan.batch);
        }
    }
}

START_TEST(a_rule_on_multiples_is_found_within_the_users_rules)
{
    struct picky picky = {130, .factor = 8};
    ck_assert_uint_eq(search_picky(picky, (struct batch_rules){.multiple_of = 3}, 0).batch, 120);
    ck_assert_uint_eq(search_picky(picky, (struct batch_rules){.divides = 1000}, 0).batch, 40);
    ck_assert_uint_eq(search_picky(picky, (struct batch_rules){.min = 99}, 0).batch, 128);
    struct plan plan = search_picky(picky, (struct batch_rules){.max = 100}, 0);
    ck_assert(plan.batch == 96 && plan.multiple_of == 8 && !plan.bound);
    plan = search_picky(picky, no_rules, 100);
    ck_assert(plan.batch == 96 && plan.multiple_of == 8 && !plan.bound);
    picky.most = 100;
    plan = search_picky(picky, no_rules, 0);
    ck_assert(plan.batch == 96 && plan.bound->rejected);
    plan = search_picky((struct picky){110, 6, .allocates_first = true}, no_rules, 0);
    ck_assert(plan.batch == 108 && plan.multiple_of == 6);
}

START_TEST(a_minimum_size_is_passed)
{
    struct plan plan = search_picky((struct picky){13001, .least = 250}, no_rules, 0);
    ck_assert(plan.batch == 13001 && !plan.multiple_of && plan.bound->verdict == VERDICT_OOM);
    ck_assert_uint_le(play.count, 9);
    ck_assert_uint_eq(search_picky((struct picky){300, .least = 250}, no_rules, 0).batch, 300);
    ck_assert_uint_eq(search_picky((struct picky){7, .least = 3}, no_rules, 0).batch, 7);
    ck_assert(play.samples[2].batch == 8 && play.samples[3].batch == 4);
}

START_TEST(a_program_that_rejects_every_size_fails_soon)
{
    for (uint64_t edge = 2; edge < 1000; edge++) {
        struct picky picky = {edge, .least = BATCH_MAX, .allocates_first = _i};
        struct plan plan = search_picky(picky, no_rules, 0);
        ck_assert(plan.state == PLAN_FAILED && plan.sample == play.samples);
        ck_assert_uint_le(play.count, _i ? 8 : 4);
    }
}

START_TEST(likely_sizes_stay_below_what_is_too_large)
{
    struct picky picky = {40, .least = BATCH_MAX, .allocates_first = true};
    search_picky(picky, no_rules, 0);
    ck_assert_uint_eq(play.largest_batch, 64);
    struct plan plan = search_picky(picky, no_rules, 50);
    ck_assert(plan.state == PLAN_FAILED && plan.sample->batch == 2);
    ck_assert_int_eq(search_picky(picky, (struct batch_rules){.max = 5}, 0).state, PLAN_FAILED);
    picky.edge = 1;
    plan = search_picky(picky, no_rules, 0);
    ck_assert(plan.state == PLAN_FAILED && plan.sample->batch == 1 && play.count == 2);
}

START_TEST(a_crash_or_a_hang_ends_the_guessing)
{
    struct plan_options options = options_for(no_rules, GIB);
    struct sample samples[] = {{2, VERDICT_ERROR, .rejected = true},
                               {.batch = 8, .verdict = _i ? VERDICT_ERROR : VERDICT_TIMEOUT}};
    struct plan plan = plan_next(&options, (struct samples){samples, 2});
    ck_assert(plan.state == PLAN_FAILED && plan.sample == samples);
}

START_TEST(lone_rejected_sizes_do_not_cap_the_answer)
{
    for (uint64_t samples = 200; samples < 1500; samples++) {
        struct picky picky = {20 + mix(samples) % 300, .samples = samples};
        struct plan plan = search_picky(picky, no_rules, 0);
        uint64_t best = picky.edge;
        while (run_picky(&picky, best).rejected)
            best--;
        /* One that rejects every size that is tried cannot be told from a broken program. */
        if ((samples - 1) % 72 && (samples - 1) % 512 && (plan.batch != best || play.count > 20))
            ck_abort_msg("%d samples, edge %d: %d in %zu runs", (int)samples, (int)picky.edge,
                         (int)plan.batch, play.count);
    }
    struct plan plan = search_picky((struct picky){130, .samples = 321}, no_rules, 0);
    ck_assert(plan.batch == 130 && !plan.multiple_of);
}

static struct sample run_crashing(const void *program, uint64_t batch)
{
    struct sample sample = run_picky(program, batch);
    sample.rejected = false;
    return sample;
}

START_TEST(a_ceiling_costs_only_a_few_more_runs)
{
    size_t extra = 0, searches = 0;
    for (uint64_t most = 2; most < 900; most++, searches++) {
        struct picky picky = {1000, .most = most, .allocates_first = _i};
        search(options_for(no_rules, 16 * GIB), run_crashing, &picky);
        size_t plain = play.count;
        struct plan plan = search_picky(picky, no_rules, 0);
        if (plan.batch != most || plan.bound->batch != most + 1 || !plan.bound->rejected ||
            plan.multiple_of || play.count > plain + 7)
            ck_abort_msg("ceiling %d: %d in %zu runs against %zu", (int)most, (int)plan.batch,
                         play.count, plain);
        extra += play.count - plain;
    }
    ck_assert_uint_le(extra, 4 * searches);
}

START_TEST(a_rule_outlasts_a_failed_confirmation)
{
    struct plan_options options = options_for(no_rules, 16 * GIB);
    search(options, run_picky, &(struct picky){130, .factor = 8});
    struct picky harder = {50, .factor = 8};
    size_t confirmation = play.count++;
    play.samples[confirmation] = run_picky(&harder, 128);
    play_search(&play, &options, run_picky, &harder);
    ck_assert(play.plan.batch == 48 && play.plan.multiple_of == 8);
    ck_assert_uint_eq(play.samples[confirmation + 1].batch, 64);
}

START_TEST(the_fastest_size_obeys_the_programs_rule)
{
    struct plan_options options = options_for(no_rules, 16 * GIB);
    options.goal = GOAL_FASTEST;
    const struct picky programs[] = {
        {1000, .factor = 8}, {1000, .least = 50}, {1000, .samples = 65}};
    struct plan plan = search(options, run_picky, &programs[_i]);
    ck_assert(plan.state == PLAN_FOUND && plan.batch >= 98 && plan.batch <= 112);
    ck_assert_uint_le(play.count, 22);
}

START_TEST(any_pattern_of_rejections_ends_on_an_edge)
{
    for (uint64_t seed = 1; seed < 3000; seed++) {
        const struct batch_rules rules[] = {
            {0}, {.max = mix(seed) % 300 + 1}, {.min = 5, .multiple_of = 3}, {.divides = 5040}};
        struct picky picky = {1 + mix(seed + 1) % 2000, 1 + mix(seed + 2) % 4,
                              .most = mix(seed + 3) % 3000, .seed = seed % 3 ? seed : 0,
                              .allocates_first = seed % 5 < 2};
        struct plan plan = search_picky(picky, rules[seed % 4], 0);
        ck_assert_msg(plan.state != PLAN_RUN && play.count <= 80, "seed %d", (int)seed);
        if (plan.state != PLAN_FOUND)
            continue;
        uint64_t next = sizes_multiple_above(&allowed, plan.batch, 1);
        const struct sample *above =
            samples_latest((struct samples){play.samples, play.count}, next);
        ck_assert_msg(verdict_passed(plan.sample->verdict) &&
                          plan.batch % (plan.multiple_of ?: 1) == 0 &&
                          (!next || (above && !verdict_passed(above->verdict))),
                      "seed %d", (int)seed);
    }
}

START_TEST(a_resumed_search_forgets_rejections_only_if_nothing_passed)
{
    struct plan_options options = options_for(no_rules, 16 * GIB);
    search(options, run_picky, &(struct picky){130, .least = BATCH_MAX, .allocates_first = true});
    for (size_t count = 0; count <= play.count; count++)
        ck_assert_uint_eq(plan_samples_to_keep(&options, (struct samples){play.samples, count}), 0);
    search(options, run_picky, &(struct picky){130, .factor = 8});
    for (size_t count = 2; count <= play.count; count++)
        ck_assert_uint_eq(plan_samples_to_keep(&options, (struct samples){play.samples, count}),
                          count);
}

/* A caching allocator on a card of 16 GiB. It would hold half as much again as its tensors, but
 * fits until they take `usable` of the card. Its optimizer's step needs `update_mib`. */
struct cached {
    double sample_mib, square_mib, update_mib, usable;
    bool hides_tensors;
};

static struct sample run_cached(const void *program, uint64_t batch)
{
    const struct cached *cached = program;
    double size = (double)batch, limit = 16.0 * GIB, floor_bytes = 2.0 * GIB;
    double pass_bytes = floor_bytes + (cached->sample_mib + cached->square_mib * size) * size * MIB;
    double live_bytes = fmax(pass_bytes, floor_bytes + cached->update_mib * MIB);
    double peak_bytes = live_bytes + (live_bytes - floor_bytes) / 2;
    struct sample sample = {batch, peak_bytes <= limit ? VERDICT_FITS : VERDICT_RECOVERED,
                            .peak_bytes = (uint64_t)fmin(peak_bytes, limit)};
    if (live_bytes > cached->usable * limit)
        sample.verdict = VERDICT_OOM;
    else if (!cached->hides_tensors)
        sample.live = (struct live){true,
                                    (uint64_t)((pass_bytes - floor_bytes) / 16),
                                    (uint64_t)live_bytes,
                                    (uint64_t)pass_bytes,
                                    (uint64_t)floor_bytes,
                                    0};
    return sample;
}

/* The mean runs over programs with edges from tens to hundreds. */
static double runs_on_cached(struct cached cached, uint32_t within_millionths)
{
    size_t runs = 0, searches = 0;
    for (unsigned sample_mib = 40; sample_mib < 400; sample_mib += 7, searches++) {
        struct plan_options options = options_for(no_rules, 16 * GIB);
        options.within_millionths = within_millionths;
        cached.sample_mib = sample_mib;
        struct plan plan = search(options, run_cached, &cached);
        ck_assert(plan.state == PLAN_FOUND && rests_on_trials(plan, within_millionths));
        ck_assert_uint_le(play.count,
                          play_baseline(&allowed, run_cached, &cached) + BUDGET_EXTRA_RUNS);
        runs += play.count;
    }
    return (double)runs / (double)searches;
}

START_TEST(live_tensors_save_runs)
{
    struct cached cached = {.update_mib = _i ? 6000 : 0, .usable = 0.97};
    double with_tensors = runs_on_cached(cached, 0);
    ck_assert_double_le(runs_on_cached(cached, 5 * PERCENT), with_tensors - 1);
    cached.hides_tensors = true;
    ck_assert_double_le(with_tensors, runs_on_cached(cached, 0) - 2);
}

START_TEST(tensors_that_curve_or_waste_much_are_searched_within_the_budget)
{
    static const struct cached programs[] = {{.square_mib = 2, .usable = 0.97},
                                             {.square_mib = 40, .update_mib = 9000, .usable = 1},
                                             {.usable = 0.4}};
    runs_on_cached(programs[_i], 0);
    runs_on_cached(programs[_i], 5 * PERCENT);
}

START_TEST(what_a_failure_lacked_aims_the_next_probe)
{
    struct plan_options options = options_for(no_rules, 16 * GIB);
    struct cached cached = {.sample_mib = 14, .usable = 1};
    for (uint64_t edge = 850; edge < 950; edge += 20) {
        struct sample samples[] = {run_cached(&cached, 2),
                                   run_cached(&cached, 600),
                                   {980, VERDICT_OOM, .peak_bytes = 15 * GIB}};
        samples[2].live = (struct live){true, .wanted_bytes = 2 * GIB + 14 * GIB * 980 / edge};
        uint64_t next = plan_next(&options, (struct samples){samples, 3}).batch;
        ck_assert_msg(next + 15 >= edge && next <= edge + 5, "%d for %d", (int)next, (int)edge);
    }
}

START_TEST(a_failure_far_below_the_limit_lowers_the_ceiling)
{
    struct plan_options options = options_for(no_rules, 16 * GIB);
    struct cached cached = {.sample_mib = 14, .usable = 1};
    struct sample samples[] = {run_cached(&cached, 2),
                               run_cached(&cached, 200),
                               {980, VERDICT_OOM, .live = {true, .wanted_bytes = 8 * GIB}}};
    uint64_t next = plan_next(&options, (struct samples){samples, 3}).batch;
    ck_assert_msg(next > 300 && next <= 6 * 1024 / 14, "%d", (int)next);
}

START_TEST(a_clean_size_is_worth_using_whatever_the_probes_were)
{
    for (unsigned sample_mib = 40; sample_mib < 400; sample_mib += 7) {
        struct cached cached = {sample_mib, .update_mib = 3000, .usable = 0.97};
        struct plan_options options = options_for(no_rules, 16 * GIB);
        uint64_t clean = search(options, run_cached, &cached).clean_batch;
        uint64_t most = 14 * 1024 * 2 / 3 / sample_mib;
        ck_assert_msg(clean <= most && clean >= most * 8 / 10, "%d of %d", (int)clean, (int)most);
    }
}

START_TEST(buffers_that_take_their_pages_together_are_not_bisected)
{
    static struct peaks curve = {.limit_bytes = 16 * GIB, .page_bytes = 2 * MIB, .buffers = 16};
    curve.fixed_bytes = 512 * MIB;
    for (uint64_t width = 1000; width < 20000; width += 250) {
        curve.sample_bytes = curve.buffers * 4 * width;
        struct plan plan = search(options_for(no_rules, 16 * GIB), peaks_run, &curve);
        ck_assert(rests_on_trials(plan, 0));
        ck_assert_msg(play.count <= 8, "%zu runs at a width of %d", play.count, (int)width);
    }
}

static struct plan_options within_five(struct batch_rules rules, uint64_t limit_bytes)
{
    struct plan_options options = options_for(rules, limit_bytes);
    options.within_millionths = 5 * PERCENT;
    return options;
}

START_TEST(within_stops_exactly_at_its_share)
{
    struct plan_options options = within_five(no_rules, GIB);
    struct sample samples[] = {{200, .peak_bytes = GIB}, {210, VERDICT_OOM, .peak_bytes = GIB}};
    struct plan plan = plan_next(&options, (struct samples){samples, 2});
    ck_assert(plan.state == PLAN_FOUND && plan.is_rough && plan.bound == &samples[1]);
    samples[1].batch++;
    ck_assert_int_eq(plan_next(&options, (struct samples){samples, 2}).state, PLAN_RUN);
}

START_TEST(within_needs_a_failure)
{
    const struct peaks *curve = line(24 * MIB, MIB, GIB);
    for (uint64_t most = 960; most <= 1000; most++) {
        struct plan plan =
            search(within_five((struct batch_rules){.max = most}, GIB), peaks_run, curve);
        ck_assert(plan.batch == most && !plan.bound && !plan.is_rough);
    }
}

START_TEST(within_counts_a_preferred_size_that_failed)
{
    struct plan_options options = within_five(no_rules, GIB);
    options.prefer = 1024;
    struct sample samples[] = {{1024, VERDICT_OOM, .peak_bytes = GIB}, {980, .peak_bytes = GIB}};
    struct plan plan = plan_next(&options, (struct samples){samples, 2});
    ck_assert(plan.state == PLAN_FOUND && plan.is_rough && plan.bound == samples);
}

START_TEST(within_does_not_stop_at_a_rejected_size)
{
    for (uint64_t most = 100; most < 900; most += 7) {
        struct plan plan =
            search(within_five(no_rules, 16 * GIB), run_picky, &(struct picky){1000, .most = most});
        ck_assert(plan.batch == most && !plan.is_rough);
    }
    for (uint64_t edge = 400; edge < 3000; edge += 13) {
        struct plan plan =
            search(within_five(no_rules, 16 * GIB), run_picky, &(struct picky){edge, .factor = 8});
        ck_assert(plan.batch % 8 == 0 && plan.bound->verdict == VERDICT_OOM);
        ck_assert_uint_le(plan.bound->batch * 100, plan.batch * 105);
    }
}

START_TEST(within_goes_on_below_a_failed_confirmation)
{
    struct plan_options options = within_five(no_rules, GIB);
    uint64_t first = search(options, peaks_run, line(24 * MIB, MIB, GIB)).batch;
    const struct peaks *harder = line(424 * MIB, MIB, GIB);
    play.samples[play.count++] = peaks_run(harder, first);
    play_search(&play, &options, peaks_run, harder);
    ck_assert(play.plan.batch <= 600 && rests_on_trials(play.plan, 5 * PERCENT));
}

START_TEST(a_rough_search_can_be_taken_on_to_the_edge)
{
    struct cached cached = {.sample_mib = 10, .usable = 0.9};
    struct plan_options options = within_five(no_rules, 16 * GIB);
    ck_assert(search(options, run_cached, &cached).is_rough);
    options.within_millionths = 0;
    play_search(&play, &options, run_cached, &cached);
    ck_assert(play.plan.batch == 1269 && rests_on_trials(play.plan, 0));
}

/* How many confirming runs batch 100 gets after these trials. Each reads a flag, or none does. */
static unsigned confirmations_after(const struct sample *samples, size_t count, bool reads_flag)
{
    memcpy(play.samples, samples, count * sizeof *samples);
    struct plan plan = {PLAN_FOUND, .batch = 100};
    struct plan_options options = {.confirm = {.steps = 10, .confirm_steps = 100}};
    unsigned runs = 0;
    for (struct order order;
         runs < 9 &&
         confirm_next(&options, (struct samples){play.samples, count + runs}, &plan, &order);)
        play.samples[count + runs++] = (struct sample){
            100, .asked_steps = order.steps, .read_byte = order.read_byte, .byte_read = reads_flag};
    return runs;
}

START_TEST(only_an_answer_that_read_a_guessed_flag_is_confirmed_twice)
{
    struct sample samples[] = {{2, .asked_steps = 10, .byte_read = true},
                               {101, VERDICT_OOM, .asked_steps = 10, .byte_read = true},
                               {100, .asked_steps = 10}};
    ck_assert_uint_eq(confirmations_after(samples, 3, false), 1);
    ck_assert_uint_eq(confirmations_after(samples, 3, true), 2); /* it reads one only late */
    samples[2].byte_read = true;
    ck_assert_uint_eq(confirmations_after(samples, 3, true), 2);
    const struct sample set_aside[] = {{100, .asked_steps = 10, .byte_read = true},
                                       {120, .asked_steps = 10},
                                       {
                                           120,
                                           VERDICT_OOM,
                                           .asked_steps = 100,
                                       },
                                       {100, .asked_steps = 100}};
    ck_assert_uint_eq(confirmations_after(set_aside, 4, false), 0);
}

static struct plan_options curved(struct batch_rules rules)
{
    struct plan_options options = options_for(rules, 16 * GIB);
    options.is_curved = true;
    return options;
}

static struct power_curve power_curve(double power, double share, double edge)
{
    struct power_curve curve = {16 * GIB, 2.0 * GIB, .power = power, .update_bytes = GIB};
    power_curve_aim(&curve, edge, share);
    return curve;
}

START_TEST(a_curved_search_keeps_the_budget_and_never_leaps)
{
    unsigned found = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct plan_options options = curved(random_rules(seed));
        options.within_millionths = (uint32_t)_i * 5 * PERCENT;
        struct liar liar = random_liar(seed);
        found += check_search_of_liar(options, liar, BUDGET_EXTRA_RUNS);
        /* Divisors may lie so far apart that the budget calls for a longer step. */
        uint64_t most = MAX(64, PROBE_CURVED_LEAP * MAX(liar.edge, sizes_at(&allowed, 1)));
        ck_assert_msg(!allowed.stride || play.largest_batch <= most, "seed %d", (int)seed);
    }
    ck_assert_uint_gt(found, 2800);
}

START_TEST(a_curve_is_followed_in_few_runs_and_from_below)
{
    static const struct {
        double power, share;
    } shapes[] = {{2, 0}, {2, 0.3}, {2, 0.8}, {2, 1}, {3, 1}, {4, 1}};
    size_t runs = 0, searches = 0;
    for (uint64_t edge = 70; edge < 4000; edge += edge / 20, searches++) {
        struct power_curve curve =
            power_curve(shapes[_i].power, shapes[_i].share, (double)edge + 0.5);
        struct plan plan = search(curved(no_rules), power_curve_run, &curve);
        ck_assert(plan.batch == edge && !plan.flat_from && rests_on_trials(plan, 0));
        ck_assert_uint_le(play.largest_batch, (shapes[_i].power > 2 ? 4 : 2) * edge);
        runs += play.count;
    }
    ck_assert_double_le((double)runs / (double)searches, 7.5);
}

START_TEST(a_long_context_is_found_when_memory_grows)
{
    for (uint64_t edge = 100000; edge < 1500000; edge += edge / 7) {
        struct power_curve curve = power_curve(2, 0, (double)edge + 0.5);
        curve.hides_tensors = _i;
        struct plan plan = search(curved(no_rules), power_curve_run, &curve);
        ck_assert(plan.state == PLAN_FOUND && plan.batch == edge);
        ck_assert_uint_le(play.largest_batch, 2 * edge);
    }
}

START_TEST(growth_under_the_optimizers_step_is_not_a_plateau)
{
    for (uint64_t edge = 1000; edge < 100000; edge += edge / 7) {
        struct power_curve curve = power_curve(2, 0.5, (double)edge + 0.5);
        curve.update_bytes = 12.0 * GIB;
        curve.hides_tensors = _i;
        ck_assert_uint_eq(search(curved(no_rules), power_curve_run, &curve).batch, edge);
        ck_assert_uint_le(play.largest_batch, 5 * edge);
    }
}

START_TEST(data_that_is_too_short_ends_the_search_soon)
{
    for (uint64_t longest = 1; longest < 15000; longest += 1 + longest / 9) {
        struct power_curve curve = power_curve(2, _i % 2 * 0.5, 20000);
        curve.longest = longest;
        curve.hides_tensors = _i / 2;
        struct plan plan = search(curved(no_rules), power_curve_run, &curve);
        ck_assert_msg(plan.state == PLAN_FLAT && play.count <= 10, "%d: %zu runs", (int)longest,
                      play.count);
        ck_assert_uint_eq(plan.sample->batch, play.largest_batch);
        ck_assert_uint_le(play.largest_batch, PLATEAU_HORIZON);
        ck_assert_uint_le(4 * plan.flat_from->batch, plan.sample->batch);
        ck_assert_uint_le(plan.sample->peak_bytes - plan.flat_from->peak_bytes, 2 * MIB);
    }
}

static struct sample run_shuffled(const void *program, uint64_t batch)
{
    uint64_t noise_bytes = mix(*(const uint64_t *)program ^ batch << 20) % (64 * MIB);
    return (struct sample){batch, .peak_bytes = GIB + MIN(batch, 700) * MIB + noise_bytes};
}

START_TEST(a_plateau_that_wanders_ends_the_search_too)
{
    for (uint64_t seed = 0; seed < 500; seed++) {
        ck_assert_int_eq(search(curved(no_rules), run_shuffled, &seed).state, PLAN_FLAT);
        ck_assert_uint_le(play.largest_batch, PLATEAU_HORIZON);
    }
}

START_TEST(a_plateau_below_the_users_maximum_is_flagged)
{
    for (uint64_t longest = 1; longest < 6000; longest += 1 + longest / 9) {
        struct power_curve curve = power_curve(2, 0.5, 20000);
        curve.longest = longest;
        struct plan plan =
            search(curved((struct batch_rules){.max = 4096}), power_curve_run, &curve);
        ck_assert(plan.state == PLAN_FOUND && plan.batch == 4096 && !plan.bound);
        ck_assert_int_eq(plan.flat_from != NULL, longest <= 3072);
    }
}

START_TEST(a_batch_whose_tensors_rose_and_stopped_is_not_raised_for_ever)
{
    for (uint64_t samples = 100; samples < 3000; samples += samples / 9) {
        struct power_curve curve = power_curve(2, 0, _i ? 100000 : 5000);
        curve.longest = samples;
        struct plan plan = search(options_for(no_rules, 16 * GIB), power_curve_run, &curve);
        ck_assert_int_eq(plan.state, PLAN_FLAT);
        ck_assert_uint_le(play.largest_batch, MAX(PLATEAU_HORIZON, 16 * plan.flat_from->batch));
    }
}

START_TEST(a_curved_search_obeys_the_programs_rules)
{
    static const struct picky programs[] = {
        {1000, .factor = 14}, {1000, .factor = 16}, {1000, .factor = 32}, {1000, .least = 75},
        {1000, .least = 400}, {200, .least = 75},   {50, .least = 32},    {1000, .most = 40}};
    struct picky picky = programs[_i];
    struct plan plan = search(curved(no_rules), run_picky, &picky);
    uint64_t factor = picky.factor ?: 1;
    ck_assert_uint_eq(plan.batch, (picky.most ?: picky.edge) / factor * factor);
    ck_assert_uint_eq(plan.multiple_of, picky.factor);
    ck_assert(ran_only_new_allowed_sizes());
}

START_TEST(a_table_of_positions_bounds_the_search)
{
    for (uint64_t most = 128; most <= 32768; most *= 2) {
        struct plan plan = search(curved(no_rules), _i ? run_picky : run_crashing,
                                  &(struct picky){100000, .most = most});
        ck_assert(plan.batch == most && plan.bound->batch == most + 1 && !plan.multiple_of);
        ck_assert_int_eq(plan.bound->verdict, VERDICT_ERROR);
        ck_assert_msg(play.count <= (_i ? 14 : 9), "%zu runs for %d", play.count, (int)most);
    }
}

static struct play like;

/* `options`, after a search of another program under another limit. */
static struct plan_options after(struct plan_options options, program_fn *run, const void *program,
                                 uint64_t limit_bytes)
{
    struct plan_options its = options;
    its.limit_bytes = limit_bytes;
    like = (struct play){0};
    play_search(&like, &its, run, program);
    return play_seeded(options, &like, limit_bytes, true);
}

START_TEST(no_seed_changes_the_answer_or_costs_many_runs)
{
    unsigned found = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct plan_options options = options_for(random_rules(seed), 16 * GIB);
        options.is_curved = _i % 2;
        options.within_millionths = (uint32_t)_i / 2 * 5 * PERCENT;
        struct liar liar = random_liar(seed), other = random_liar(mix(seed));
        other.edge = seed % 7 ? other.edge : liar.edge;
        options = after(options, run_liar, &other, (8 + mix(seed + 20) % 3 * 8) * GIB);
        if (seed % 11 == 0) {
            options.seed.batch = mix(seed + 21) % 100000;
            options.seed.samples.count = seed % 2 ? options.seed.samples.count : 0;
        }
        found += check_search_of_liar(options, liar, BUDGET_EXTRA_RUNS);
    }
    ck_assert_uint_gt(found, 2800);
}

START_TEST(a_line_is_carried_to_another_card)
{
    static const uint64_t limits_gib[] = {8, 80};
    for (uint64_t sample_mib = 2; sample_mib < 1000; sample_mib += 2 + sample_mib / 16 * 2) {
        struct plan_options options = after(options_for(no_rules, limits_gib[_i] * GIB), peaks_run,
                                            line(3 * GIB, sample_mib * MIB, 24 * GIB), 24 * GIB);
        const struct peaks *curve = line(3 * GIB, sample_mib * MIB, options.limit_bytes);
        ck_assert_uint_eq(search(options, peaks_run, curve).batch,
                          (options.limit_bytes - 3 * GIB) / curve->sample_bytes);
        ck_assert_uint_le(play.count, 5);
        ck_assert_uint_ge(play.samples[1].batch + 1, play.plan.batch * 95 / 100);
    }
}

START_TEST(a_preferred_size_and_the_fastest_ignore_the_seed)
{
    struct plan_options options = options_for(no_rules, 16 * GIB);
    options.prefer = _i ? 0 : 512;
    options.goal = _i ? GOAL_FASTEST : GOAL_MAX;
    struct picky picky = {.edge = 300};
    options = after(options, run_picky, &picky, 16 * GIB);
    search(options, run_picky, &picky);
    ck_assert_uint_eq(play.count, like.count);
    for (size_t i = 0; i < play.count; i++)
        ck_assert_uint_eq(play.samples[i].batch, like.samples[i].batch);
}

START_TEST(a_curved_search_goes_on_below_a_failed_confirmation)
{
    for (uint64_t edge = 1; edge < 900; edge += 1 + edge / 4) {
        struct power_curve curve = power_curve(2, 0.5, 1000),
                           harder = power_curve(2, 0.5, (double)edge + 0.5);
        struct plan_options options = options_for(no_rules, 16 * GIB);
        options.is_curved = true;
        uint64_t first = search(options, power_curve_run, &curve).batch;
        play.samples[play.count++] = power_curve_run(&harder, first);
        play_search(&play, &options, power_curve_run, &harder);
        ck_assert(play.plan.batch == edge && rests_on_trials(play.plan, 0));
    }
}

START_TEST(the_seed_of_another_program_is_used_only_if_the_small_size_took_the_same)
{
    struct plan_options options =
        after(options_for(no_rules, 16 * GIB), peaks_run, line(GIB, 10 * MIB, 16 * GIB), 16 * GIB);
    options.seed.same_program = false;
    search(options, peaks_run, line(GIB, (_i ? 50 : 10) * MIB, 16 * GIB));
    ck_assert_int_eq(play.samples[1].batch == like.plan.batch, !_i);
}

/* Each run of a size has its own luck, by which the edge lies up to `spread` lower. */
struct lucky {
    uint64_t edge, seed;
    double spread;
    bool is_uneven;
};

static struct sample run_lucky(const struct lucky *lucky, struct order order)
{
    double luck = (double)(mix(lucky->seed << 20 ^ play.count) % 1000) / 1000;
    /* A longer run meets a larger sample. */
    double loss = lucky->is_uneven ? (luck + (order.steps > 10)) / 2 : luck;
    double need = (double)order.batch / ((double)lucky->edge * (1 - lucky->spread * loss));
    return (struct sample){order.batch,
                           need <= 1 ? VERDICT_FITS : VERDICT_OOM,
                           GIB + (uint64_t)(fmin(need, 1) * 15 * GIB),
                           .steps = need <= 1 ? order.steps : 1,
                           .spread = lucky->is_uneven ? lucky->spread : 0,
                           .asked_steps = order.steps};
}

START_TEST(a_size_that_passes_once_and_fails_once_is_stepped_below)
{
    unsigned flips = 0, runs = 0, searches = 300;
    for (uint64_t seed = 0; seed < searches; seed++) {
        struct lucky lucky = {100 + mix(seed) % 2000, seed, _i ? 0.2 : 0.03, _i};
        struct plan_options options = options_for(no_rules, 16 * GIB);
        options.confirm = (struct confirm_options){10, .confirm_steps = 100};
        struct order order;
        for (play.count = 0;; play.count++) {
            struct samples samples = {play.samples, play.count};
            play.plan = plan_next(&options, samples);
            if (!confirm_next(&options, samples, &play.plan, &order))
                break;
            play.samples[play.count] = run_lucky(&lucky, order);
        }
        size_t flip = samples_trusted_from((struct samples){play.samples, play.count});
        ck_assert(play.plan.state == PLAN_FOUND && play.plan.sample->asked_steps == 100);
        ck_assert_double_ge((double)play.plan.batch, (_i ? 0.7 : 0.93) * (double)lucky.edge);
        ck_assert_msg(!flip || (play.plan.is_in_noise && play.count - flip <= 5), "seed %d",
                      (int)seed);
        flips += flip > 0;
        runs += play.count;
    }
    /* Uneven steps are run at length from the start, so no short pass is there to be undone. */
    ck_assert(_i ? !flips : flips > searches / 10);
    ck_assert_uint_le(runs, 10 * searches);
}

START_TEST(the_same_error_at_two_sizes_ends_the_search)
{
    struct plan_options options = options_for(no_rules, GIB);
    struct sample samples[] = {{2, VERDICT_ERROR, .rejected = true, .error_id = 7},
                               {64, VERDICT_ERROR, .rejected = true, .error_id = 7}};
    ck_assert_uint_eq(plan_next(&options, (struct samples){samples, 1}).batch, 64);
    struct plan plan = plan_next(&options, (struct samples){samples, 2});
    ck_assert(plan.state == PLAN_FAILED && plan.sample == samples && plan.alike == samples + 1);
    samples[1].error_id = 8;
    ck_assert_int_eq(plan_next(&options, (struct samples){samples, 2}).state, PLAN_RUN);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, allowed_sizes_obey_every_rule);
    tcase_add_test(tests, impossible_rules_name_their_flags);
    tcase_add_test(tests, verdict_names_round_trip);
    tcase_add_loop_test(tests, never_takes_more_than_bisection_plus_two, 0, 4);
    tcase_add_loop_test(tests, a_straight_line_takes_at_most_five_runs, 0, 5);
    tcase_add_test(tests, on_a_ragged_edge_the_answer_passed_and_the_next_size_failed);
    tcase_add_test(tests, clean_batch_is_the_largest_size_never_refused);
    tcase_add_loop_test(tests, a_flat_start_does_not_send_a_probe_absurdly_high, 0, 3);
    tcase_add_loop_test(tests, a_peak_that_stops_growing_ends_the_search, 0, 2);
    tcase_add_test(tests, a_flat_peak_up_to_the_users_maximum_is_flagged);
    tcase_add_loop_test(tests, other_failures_bound_the_search_or_end_it, 0, 3);
    tcase_add_test(tests, an_unsupported_call_or_no_allocation_gives_no_answer);
    tcase_add_test(tests, a_preferred_size_is_kept_or_lowered);
    tcase_add_test(tests, a_failed_confirmation_sets_the_short_trials_aside);
    tcase_add_test(tests, a_program_that_always_breaks_late_is_not_bisected_to_the_bottom);
    tcase_add_loop_test(tests, a_rule_on_multiples_is_found_exactly, 0, 2);
    tcase_add_test(tests, a_rule_on_multiples_is_found_within_the_users_rules);
    tcase_add_test(tests, a_minimum_size_is_passed);
    tcase_add_loop_test(tests, a_program_that_rejects_every_size_fails_soon, 0, 2);
    tcase_add_test(tests, likely_sizes_stay_below_what_is_too_large);
    tcase_add_loop_test(tests, a_crash_or_a_hang_ends_the_guessing, 0, 2);
    tcase_add_test(tests, lone_rejected_sizes_do_not_cap_the_answer);
    tcase_add_loop_test(tests, a_ceiling_costs_only_a_few_more_runs, 0, 2);
    tcase_add_test(tests, a_rule_outlasts_a_failed_confirmation);
    tcase_add_loop_test(tests, the_fastest_size_obeys_the_programs_rule, 0, 3);
    tcase_add_test(tests, any_pattern_of_rejections_ends_on_an_edge);
    tcase_add_test(tests, a_resumed_search_forgets_rejections_only_if_nothing_passed);
    tcase_add_loop_test(tests, live_tensors_save_runs, 0, 2);
    tcase_add_loop_test(tests, tensors_that_curve_or_waste_much_are_searched_within_the_budget, 0,
                        3);
    tcase_add_test(tests, what_a_failure_lacked_aims_the_next_probe);
    tcase_add_test(tests, a_failure_far_below_the_limit_lowers_the_ceiling);
    tcase_add_test(tests, a_clean_size_is_worth_using_whatever_the_probes_were);
    tcase_add_test(tests, buffers_that_take_their_pages_together_are_not_bisected);
    tcase_add_test(tests, within_stops_exactly_at_its_share);
    tcase_add_test(tests, within_needs_a_failure);
    tcase_add_test(tests, within_counts_a_preferred_size_that_failed);
    tcase_add_test(tests, within_does_not_stop_at_a_rejected_size);
    tcase_add_test(tests, within_goes_on_below_a_failed_confirmation);
    tcase_add_test(tests, a_rough_search_can_be_taken_on_to_the_edge);
    tcase_add_test(tests, only_an_answer_that_read_a_guessed_flag_is_confirmed_twice);
    tcase_add_loop_test(tests, a_curved_search_keeps_the_budget_and_never_leaps, 0, 2);
    tcase_add_loop_test(tests, a_curve_is_followed_in_few_runs_and_from_below, 0, 6);
    tcase_add_loop_test(tests, a_long_context_is_found_when_memory_grows, 0, 2);
    tcase_add_loop_test(tests, growth_under_the_optimizers_step_is_not_a_plateau, 0, 2);
    tcase_add_loop_test(tests, data_that_is_too_short_ends_the_search_soon, 0, 4);
    tcase_add_test(tests, a_plateau_that_wanders_ends_the_search_too);
    tcase_add_test(tests, a_plateau_below_the_users_maximum_is_flagged);
    tcase_add_loop_test(tests, a_batch_whose_tensors_rose_and_stopped_is_not_raised_for_ever, 0, 2);
    tcase_add_loop_test(tests, a_curved_search_obeys_the_programs_rules, 0, 8);
    tcase_add_loop_test(tests, a_table_of_positions_bounds_the_search, 0, 2);
    tcase_add_loop_test(tests, no_seed_changes_the_answer_or_costs_many_runs, 0, 4);
    tcase_add_loop_test(tests, a_line_is_carried_to_another_card, 0, 2);
    tcase_add_loop_test(tests, a_preferred_size_and_the_fastest_ignore_the_seed, 0, 2);
    tcase_add_test(tests, a_curved_search_goes_on_below_a_failed_confirmation);
    tcase_add_loop_test(
        tests, the_seed_of_another_program_is_used_only_if_the_small_size_took_the_same, 0, 2);
    tcase_add_loop_test(tests, a_size_that_passes_once_and_fails_once_is_stepped_below, 0, 2);
    tcase_add_test(tests, the_same_error_at_two_sizes_ends_the_search);
    return "plan";
}
