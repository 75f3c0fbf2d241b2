#include "cli/commands/torture/cases.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/torture/leaks.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

const char *const torture_each_names[] = {"site", "allocation", NULL};
const char *const torture_mode_names[] = {"once", "persistent", "squeeze", "both", "all", NULL};

/* A shell reports the signal that killed its command as 128 plus the number. */
static bool is_crash(int status)
{
    int number = WEXITSTATUS(status) - 128;
    return WIFSIGNALED(status) || number == SIGSEGV || number == SIGABRT || number == SIGBUS ||
           number == SIGILL || number == SIGFPE;
}

static enum case_verdict verdict_of(const struct torture_case *one)
{
    if (one->timed_out || one->is_out_of_step)
        return CASE_HANG;
    if (is_crash(one->status))
        return CASE_CRASH;
    if (one->status)
        return one->handler.is_fatal ? CASE_HANDLER_FAILED : CASE_CLEAN_EXIT;
    return one->is_absorbed ? CASE_ABSORBED : CASE_SURVIVED;
}

/* Gloo and the simulator's NCCL end the wait for a rank that has gone, where NCCL on real cards
 * goes on waiting. So the sign is that every process that met a fault ended well, and another rank
 * did not. */
static bool has_left_others_waiting(const struct reader *reader, const struct lives *lives)
{
    bool has_victim = false;
    for (size_t i = 0; i < reader->process_count; i++) {
        const struct reader_process *process = &reader->processes[i];
        bool ended_well = process->stream.header.exit_status == 1;
        if (lives->processes[i].was_faulted && !ended_well)
            return false;
        has_victim |= !ended_well && (process->rank >= 0 || lives->processes[i].has_tensors);
    }
    return has_victim;
}

/* A launcher ends the other ranks once one has exited with an error. */
static bool is_launchers_doing(const struct reader *reader, const struct lives *lives)
{
    for (size_t i = 0; i < reader->process_count; i++)
        if (lives->processes[i].was_faulted && reader->processes[i].stream.header.exit_status > 1)
            return true;
    return false;
}

/* PyTorch tells a program of a fault only at the second in a row. An error that follows a real
 * refusal is the program's own. */
static void read_trace(struct torture *torture, struct torture_case *one, struct reader *reader,
                       struct traced_run *run)
{
    bool is_only_in_cache = true;
    bool *last_was_injected = xcalloc(reader->process_count, sizeof(bool));
    traced_begin(run, reader);
    for (const struct reader_item *item; (item = reader_next(reader));) {
        handlers_apply(&one->handler, &torture->clean.lives, traced_apply(run, item), item);
        bool *was_injected = &last_was_injected[item->process->index];
        if (holdings_is_refusal(item->type))
            *was_injected = item->type == TRACE_INJECTED;
        one->errors +=
            item->type == TRACE_PHASE && item->phase == TRACE_OOM_RAISED && *was_injected;
        if (item->type != TRACE_INJECTED)
            continue;
        one->last_fault = item->site;
        is_only_in_cache &= origins_of(&torture->origins, item->site).is_allocator;
    }
    traced_finish(run, reader);
    free(last_was_injected);
    one->is_absorbed = one->last_fault && is_only_in_cache && !reader->problem_count &&
                       (run->lives.has_tensors ? !one->errors : one->injected == 1);
    one->is_out_of_step |=
        one->status && one->last_fault && has_left_others_waiting(reader, &run->lives);
}

void cases_judge(struct torture *torture, struct torture_case *one, const char *trace, bool reached)
{
    one->verdict = reached ? verdict_of(one) : CASE_NOT_REACHED;
    one->done = true;
    if (!reached && (one->timed_out || one->status))
        output_warn("the program failed or timed out in a case that never reached its fault: it "
                    "is unreliable by itself, or --timeout is too short");
    struct reader reader;
    struct error error;
    if (!reached)
        return;
    if (reader_open(&reader, trace, &torture->sites, &error)) {
        output_warn("a case was not checked for leaks: %s", error.message);
        return;
    }
    struct traced_run run;
    read_trace(torture, one, &reader, &run);
    one->verdict = verdict_of(one);
    leaks_find_bad_frees(&torture->clean.holdings, &run.holdings, &one->bad_frees);
    bool exited = one->verdict != CASE_CRASH && one->verdict != CASE_HANG;
    one->abrupt = exited && run.abrupt_ends > torture->clean.abrupt_ends &&
                  !(one->status && is_launchers_doing(&reader, &run.lives));
    /* A Python that gives up frees nothing first, and has no need to. */
    if (reader.problem_count)
        output_warn("a case was not checked for leaks: %s", reader.problems[0]);
    else if (exited && !(one->status && (run.lives.has_tensors || run.has_script)))
        leaks_find(torture, &run, &one->leaks);
    traced_free(&run);
    reader_close(&reader);
}

bool cases_has_flaw(const struct torture_case *one)
{
    return one->leaks.total || one->bad_frees.total || one->handler.held.total;
}

bool cases_is_failure(const struct torture *torture, const struct torture_case *one)
{
    return one->verdict == CASE_CRASH || one->verdict == CASE_HANG ||
           one->verdict == CASE_HANDLER_FAILED ||
           (torture->strict && (one->verdict == CASE_NOT_REACHED || cases_has_flaw(one)));
}

struct case_counts cases_count(const struct torture *torture)
{
    struct case_counts counts = {0};
    for (const EACH_CASE(one, torture)) {
        counts.cases += one->done;
        counts.verdicts[one->verdict] += one->done;
        counts.leaks += one->leaks.total > 0;
        counts.bad_frees += one->bad_frees.total > 0;
        counts.held += one->handler.held.total > 0;
        counts.raised += one->errors > 0;
        counts.recovered += one->errors && one->verdict == CASE_SURVIVED;
    }
    return counts;
}

const char *cases_verdict_name(enum case_verdict verdict)
{
#define VERDICT_NAME(id, name) name,
    static const char *const names[] = {TORTURE_VERDICTS(VERDICT_NAME)};
    return names[verdict];
}

void cases_free(struct torture *torture)
{
    for (size_t i = 0; i < torture->case_count; i++) {
        free(torture->cases[i].leaks.items);
        free(torture->cases[i].bad_frees.items);
        free(torture->cases[i].handler.held.items);
        free(torture->cases[i].output);
    }
    free(torture->cases);
    traced_free(&torture->clean);
    origins_free(&torture->origins);
    sites_free(&torture->sites);
}
