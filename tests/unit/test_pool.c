#include "unit.h"

#include "../programs/pacing/pacing.h"
#include "cli/base/command.h"
#include "cli/trial/pool.h"
#include "common/sys.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* An executor of plain shell scripts. */
static int start(struct trial_run *run, struct error *error)
{
    struct child_spec spec = {run->request.argv, environ, run->request.grace_ns, transcript_take,
                              .context = &run->transcript};
    return child_start(&run->child, &spec, error);
}

static void poll(struct trial_run *run)
{
    run->seen.exited = run->child.gone;
}

static void stop(struct trial_run *run)
{
    child_stop(&run->child);
}

static bool finish(struct trial_run *run)
{
    return run->child.gone;
}

static const struct executor executor = {start, poll, stop, finish};
static struct trial_run first, second;
static struct pool pool;

/* Returns once the script has printed something. */
static void start_script(struct trial_run *run, char *script, uint64_t timeout_ns)
{
    *run = (struct trial_run){.executor = &executor,
                              .request = {(char *[]){"sh", "-c", script, NULL},
                                          .timeout_ns = timeout_ns, .grace_ns = 600 * SECOND_NS}};
    ck_assert_int_eq(pool_start(&pool, run), 0);
    while (!run->transcript.total_bytes)
        child_wait(&(struct child *){&run->child}, 1, SECOND_NS);
}

static struct trial_run *next_over(void)
{
    struct trial_run *over;
    while (!(over = pool_turn(&pool)))
        continue;
    return over;
}

/* The number that the script printed first. */
static pid_t printed_process(const struct trial_run *run)
{
    char *output = transcript_last_bytes(&run->transcript, 32);
    pid_t pid = (pid_t)strtol(output, NULL, 10);
    free(output);
    ck_assert_int_gt(pid, 1);
    return pid;
}

static void kill_printed_process(const struct trial_run *run)
{
    ck_assert_int_eq(kill(printed_process(run), SIGKILL), 0);
}

START_TEST(a_trial_that_will_not_end_holds_up_no_other)
{
    start_script(&first, "trap '' TERM; echo $$; exec sleep 600", 600 * SECOND_NS);
    first.must_stop = true;
    start_script(&second, "echo; exec sleep 600", 50 * MS_NS);
    ck_assert_ptr_eq(next_over(), &second);
    ck_assert(second.seen.timed_out && second.elapsed_ns >= 50 * MS_NS);
    ck_assert_int_eq(first.phase, RUN_STOPPING);
    kill_printed_process(&first);
    ck_assert_ptr_eq(next_over(), &first);
    ck_assert(!first.seen.timed_out && !pool.count);
}

START_TEST(a_program_that_exited_does_not_time_out_while_its_children_end)
{
    start_script(&first, "trap '' TERM; sleep 600 & echo $!; exit 3", 1);
    while (!first.child.exited)
        child_wait(&(struct child *){&first.child}, 1, SECOND_NS);
    ck_assert_ptr_null(pool_turn(&pool));
    kill_printed_process(&first);
    ck_assert_ptr_eq(next_over(), &first);
    ck_assert(first.seen.exited && !first.seen.timed_out);
    ck_assert_int_eq(WEXITSTATUS(first.child.status), 3);
}

START_TEST(a_held_trial_outlasts_its_program_until_it_is_stopped)
{
    start_script(&first, "echo", 1);
    first.is_held = true;
    while (!first.seen.exited)
        ck_assert_ptr_null(pool_turn(&pool));
    ck_assert_ptr_null(pool_turn(&pool));
    first.must_stop = true;
    ck_assert_ptr_eq(pool_turn(&pool), &first);
}

START_TEST(a_trial_that_cannot_start_says_why_and_takes_no_place)
{
    first = (struct trial_run){.executor = &executor,
                               .request.argv = (char *[]){"no-such-program", NULL}};
    ck_assert_int_eq(pool_start(&pool, &first), EXIT_NOT_FOUND);
    ck_assert_ptr_nonnull(strstr(first.seen.start_error, "no-such-program"));
    ck_assert_uint_eq(pool.count, 0);
}

static bool is_in_state(pid_t pid, char state)
{
    char path[32], text[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    sys_read_text(path, text, sizeof text);
    const char *name_end = strrchr(text, ')');
    return name_end && name_end[2] == state;
}

static void stop_process(pid_t pid)
{
    kill(pid, SIGSTOP);
    while (!is_in_state(pid, 'T'))
        usleep(1000);
}

/* Returns after this process has been stopped for as long as `meanwhile` takes. */
static void suspend_for(void (*meanwhile)(void))
{
    pid_t self = getpid(), waker = fork();
    ck_assert_int_ge(waker, 0);
    if (!waker) {
        stop_process(self);
        meanwhile();
        _exit(kill(self, SIGCONT));
    }
    ck_assert_int_eq(waitpid(waker, NULL, 0), waker);
}

static void a_quarter_second(void)
{
    usleep(250000);
}

START_TEST(time_spent_suspended_is_not_the_trials)
{
    uint64_t start_ns = sys_now_ns();
    start_script(&first, "echo; exec sleep 600", 600 * SECOND_NS);
    for (uint64_t pauses = 1; pauses <= 2; pauses++) {
        suspend_for(a_quarter_second);
        ck_assert_ptr_null(pool_turn(&pool));
        ck_assert_uint_ge(first.pauses, pauses);
    }
    first.must_stop = true;
    next_over();
    ck_assert_uint_le(first.elapsed_ns, sys_now_ns() - start_ns - 500 * MS_NS);
    start_script(&second, "echo", 600 * SECOND_NS);
    ck_assert_uint_eq(next_over()->pauses, 0);
}

/* Before the reaper starts, so that it has the same one. */
static void take_the_clock(void)
{
    pacing_clock =
        mmap(NULL, sizeof *pacing_clock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(pacing_clock, MAP_FAILED);
    sys_now_ns();
}

/* While nobody else reads the clock, the reaper has been once round its loop by then. */
static void await_the_reaper(void)
{
    for (uint64_t enough = pacing_clock->readings + 3; pacing_clock->readings < enough;)
        usleep(1000);
}

static pid_t script_pid;

static void the_script_runs_for_six_seconds_and_ends(void)
{
    for (int i = 0; i < 2; i++) {
        await_the_reaper();
        pacing_clock->skipped_ns += 3 * SECOND_NS;
    }
    await_the_reaper();
    kill(script_pid, SIGKILL);
    while (kill(script_pid, 0) == 0)
        usleep(1000);
}

START_TEST(a_program_that_ran_while_we_were_suspended_keeps_its_time)
{
    take_the_clock();
    start_script(&first, "echo $$; exec sleep 600", 600 * SECOND_NS);
    script_pid = printed_process(&first);
    suspend_for(the_script_runs_for_six_seconds_and_ends);
    while (!first.child.exited)
        child_wait(&(struct child *){&first.child}, 1, SECOND_NS);
    ck_assert_uint_ge(next_over()->elapsed_ns, 6 * SECOND_NS);
}

START_TEST(the_grace_before_sigkill_leaves_out_a_suspension)
{
    take_the_clock();
    start_script(&first, "trap '' TERM; trap 'exit 3' USR1; echo $$; while :; do sleep 0.01; done",
                 600 * SECOND_NS);
    child_stop(&first.child);
    await_the_reaper();
    stop_process(first.child.reaper);
    pacing_clock->skipped_ns += 2 * first.request.grace_ns;
    kill(first.child.reaper, SIGCONT);
    await_the_reaper();
    kill(printed_process(&first), SIGUSR1);
    next_over();
    ck_assert(WIFEXITED(first.child.status) && WEXITSTATUS(first.child.status) == 3);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, a_trial_that_will_not_end_holds_up_no_other);
    tcase_add_test(tests, a_program_that_exited_does_not_time_out_while_its_children_end);
    tcase_add_test(tests, a_held_trial_outlasts_its_program_until_it_is_stopped);
    tcase_add_test(tests, a_trial_that_cannot_start_says_why_and_takes_no_place);
    tcase_add_test(tests, time_spent_suspended_is_not_the_trials);
    tcase_add_test(tests, a_program_that_ran_while_we_were_suspended_keeps_its_time);
    tcase_add_test(tests, the_grace_before_sigkill_leaves_out_a_suspension);
    return "pool";
}
