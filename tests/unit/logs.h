/* Writes a search's log by hand. Its program holds 500 MiB and 10 MiB a sample. */
#pragma once

#include "unit.h"

#include "cli/finder/judge.h"
#include "cli/finder/review.h"

#include <sys/wait.h>

static struct terms terms;
static struct trial_log written;
static struct evidence evidence;

static inline void review_anew(void)
{
    review_free(&evidence);
    evidence = review(&terms, &written);
}

static inline void allow(struct batch_rules rules)
{
    ck_assert_int_eq(sizes_init(&terms.options.allowed, rules, &(struct error){0}), 0);
}

/* The edge is at 50. */
static inline void begin_log(void)
{
    static struct card card = {"GPU-1", "Card", .limit_bytes = 1000 * MIB,
                               .trial_bytes = 1000 * MIB};
    static char *command[] = {"python", "<script>it's</script>", "{batch}", NULL};
    terms = (struct terms){
        {command, "batch", .steps = 10, .skip_steps = 3, .confirm_steps = 100, .timeout_ns = 600},
        .cards = {&card, 1}};
    written.count = 0;
    allow((struct batch_rules){0});
    review_anew();
}

static inline struct trial passing(uint64_t batch, uint64_t steps)
{
    uint64_t peak_bytes = (500 + 10 * batch) * MIB;
    return (struct trial){{batch, steps, .confirming = steps > 10, .goes_on = steps > 10},
                          .seen = {.reached = true,
                                   .attached = 1,
                                   .allocations = 1,
                                   .peak_bytes = peak_bytes,
                                   .steps = steps + 3,
                                   .launches = 100,
                                   .memory.floor_bytes = 500 * MIB}};
}

static inline struct trial running_out(uint64_t batch, uint64_t steps)
{
    return (struct trial){{batch, steps, .confirming = steps > 10, .goes_on = steps > 10},
                          .seen = {true, W_EXITCODE(1, 0), .attached = 1, .allocations = 1,
                                   .refusals = 1, .left_refused = 1, .peak_bytes = 990 * MIB}};
}

static inline struct trial failing(uint64_t batch, const char *words)
{
    struct trial trial = {{batch, .steps = 10}, .seen = {true, .status = W_EXITCODE(1, 0)}};
    snprintf(trial.seen.messages.error, sizeof trial.seen.messages.error, "%s", words);
    return trial;
}

/* As the scheduler does with a trial that has ended. */
static inline void append(struct trial trial)
{
    trial.session = terms.session;
    trial.revision = terms.revision;
    trial.timeout_ns = terms.options.timeout_ns;
    judge(&evidence, &trial);
    log_append(&written, &trial);
    review_anew();
}

static inline void resume(void)
{
    terms.session++;
    review_anew();
}
