#include "cli/commands/torture/cases.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/base/redact.h"
#include "cli/render/quote.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

const char *const torture_each_names[] = {"site", "allocation", NULL};
const char *const torture_mode_names[] = {"once", "persistent", "both", NULL};

static void add_cases(struct torture *torture, const struct reader_item *item, uint64_t nth)
{
    for (enum torture_mode mode = MODE_ONCE; mode < MODE_BOTH; mode++) {
        if (torture->mode != MODE_BOTH && torture->mode != mode)
            continue;
        torture->cases = xgrow(torture->cases, torture->case_count, &torture->case_capacity,
                               sizeof *torture->cases);
        torture->cases[torture->case_count++] = (struct torture_case){
            .site = item->site, .nth = nth, .bytes = item->event.bytes, .mode = mode};
    }
}

/* A case names its request by site and count, and not by its place among all requests: that holds
 * when threads take turns differently. Rules count in each process, so ranks share their cases. */
static void plan_request(struct torture *torture, struct map *counts,
                         const struct reader_item *item)
{
    uint64_t nth = ++map_get(counts, item->site->id, item->process->index + 1)->value;
    struct map_entry *planned = map_get(counts, item->site->id, 0);
    if (nth <= planned->value || (nth > 1 && torture->each == EACH_SITE))
        return;
    planned->value = nth;
    torture->site_count += nth == 1;
    add_cases(torture, item, nth);
}

static size_t count_abrupt_ends(const struct reader *reader)
{
    size_t count = 0;
    for (size_t i = 0; i < reader->process_count; i++)
        count += reader->processes[i].event_count && !reader->processes[i].stream.header.exit_ns;
    return count;
}

int cases_plan(struct torture *torture, const char *trace, struct error *error)
{
    struct reader reader;
    if (reader_open(&reader, trace, &torture->sites, error))
        return error_prefix(error, "the clean run left no trace");
    holdings_init(&torture->clean, &reader);
    torture->clean_abrupt_ends = count_abrupt_ends(&reader);
    struct map counts = {0};
    const struct reader_item *item;
    while (torture->case_count <= TORTURE_MAX_CASES && (item = reader_next(&reader))) {
        holdings_apply(&torture->clean, item);
        if (item->type != TRACE_GRANTED && !holdings_is_refusal(item->type))
            continue;
        if (item->site->id)
            plan_request(torture, &counts, item);
        else
            output_warn("some requests have no call stack, and are left out");
    }
    int result = 0;
    if (reader.problem_count)
        result = error_set(error, "the clean run's trace is incomplete: %s", reader.problems[0]);
    else if (torture->case_count > TORTURE_MAX_CASES)
        result =
            error_set(error, "that would be more than %d cases; use --each site, or a shorter run",
                      TORTURE_MAX_CASES);
    else if (!torture->case_count)
        result = error_set(error, "the program asked for no GPU memory, so there is nothing to "
                                  "fail");
    map_free(&counts);
    reader_close(&reader);
    return result;
}

static void add_amount(struct site_amounts *amounts, struct site *site, uint64_t amount)
{
    amounts->items =
        xgrow(amounts->items, amounts->count, &amounts->capacity, sizeof *amounts->items);
    amounts->items[amounts->count++] = (struct site_amount){site, amount};
}

/* Totals alone would hide a leak behind memory that the clean run takes later and keeps. Sites
 * alone would blame a retry, which takes the same memory from another line. So a leak is a greater
 * total, or memory from a site whose every allocation the clean run freed. */
static void find_leaks(const struct holdings *clean, const struct holdings *run,
                       struct site_amounts *leaks)
{
    uint64_t clean_bytes = clean->at[MOMENT_EXIT].held.bytes;
    uint64_t run_bytes = run->at[MOMENT_EXIT].held.bytes;
    const struct site_holdings **ranked = holdings_ranked(run, MOMENT_EXIT);
    for (size_t i = 0; ranked[i]; i++) {
        struct site_holdings before = holdings_of(clean, ranked[i]->site);
        uint64_t bytes = ranked[i]->at[MOMENT_EXIT].bytes, usual = before.at[MOMENT_EXIT].bytes;
        bool always_freed = before.grants && !usual;
        if (always_freed || (run_bytes > clean_bytes && bytes > usual))
            add_amount(leaks, ranked[i]->site, bytes - usual);
        leaks->total += always_freed ? bytes : 0;
    }
    if (run_bytes > clean_bytes + leaks->total)
        leaks->total = run_bytes - clean_bytes;
    free(ranked);
}

static void find_bad_frees(const struct holdings *clean, const struct holdings *run,
                           struct site_amounts *bad_frees)
{
    for (size_t i = 0; i < run->site_count; i++) {
        const struct site_holdings *site = &run->sites[i];
        uint64_t usual = site->site ? holdings_of(clean, site->site).bad_frees : 0;
        if (site->bad_frees > usual) {
            add_amount(bad_frees, site->site, site->bad_frees - usual);
            bad_frees->total += site->bad_frees - usual;
        }
    }
}

/* A shell reports the signal that killed its command as 128 plus the number. */
static bool is_crash(int status)
{
    int number = WEXITSTATUS(status) - 128;
    return WIFSIGNALED(status) || number == SIGSEGV || number == SIGABRT || number == SIGBUS ||
           number == SIGILL || number == SIGFPE;
}

static enum case_verdict verdict_of(const struct torture_case *one, bool reached)
{
    if (!reached)
        return CASE_NOT_REACHED;
    if (one->timed_out)
        return CASE_HANG;
    return is_crash(one->status) ? CASE_CRASH : one->status ? CASE_CLEAN_EXIT : CASE_SURVIVED;
}

void cases_judge(struct torture *torture, struct torture_case *one, const char *trace, bool reached)
{
    one->verdict = verdict_of(one, reached);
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
    struct holdings run;
    holdings_init(&run, &reader);
    for (const struct reader_item *item; (item = reader_next(&reader));) {
        holdings_apply(&run, item);
        if (item->type == TRACE_INJECTED)
            one->last_fault = item->site;
    }
    find_bad_frees(&torture->clean, &run, &one->bad_frees);
    bool exited = one->verdict == CASE_SURVIVED || one->verdict == CASE_CLEAN_EXIT;
    one->abrupt = exited && count_abrupt_ends(&reader) > torture->clean_abrupt_ends;
    if (reader.problem_count)
        output_warn("a case was not checked for leaks: %s", reader.problems[0]);
    else if (exited)
        find_leaks(&torture->clean, &run, &one->leaks);
    holdings_free(&run);
    reader_close(&reader);
}

char *cases_rules(const struct torture *torture, const struct torture_case *one)
{
    struct span own = torture->guard.settings.text[SETTING_INJECT];
    return xasprintf("site=%s,nth=%" PRIu64 "%s%s%.*s", one->site->id_text, one->nth,
                     one->mode == MODE_PERSISTENT ? ",then=all" : "", own.length ? ";" : "",
                     (int)own.length, own.length ? own.start : "");
}

/* Frees `word`. */
static void put_word(FILE *out, const char *before, char *word)
{
    char *quoted = quote_word(word);
    fprintf(out, "%s%s", before, quoted);
    free(quoted);
    free(word);
}

/* Settings that came from the environment become flags, so that the line works in another shell. */
static void put_settings(FILE *out, const struct guard_options *guard)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        const struct setting_info *info = &setting_table[id];
        struct span text = guard->settings.text[id];
        bool is_ours = id == SETTING_INJECT || id == SETTING_TRACE;
        if (!info->flag || !text.length || is_ours || (id == SETTING_JOB && !guard->flagged[id]) ||
            (id == SETTING_RESERVE && !guard->settings.reserve))
            continue;
        fprintf(out, " --%s", info->flag);
        if (info->argument)
            put_word(out, " ", xasprintf("%.*s", (int)text.length, text.start));
    }
}

char *cases_replay(const struct torture *torture, const struct torture_case *one)
{
    struct xtext line;
    FILE *out = xtext_open(&line);
    struct error error;
    put_word(out, "", paths_own(OWN_COMMAND, &error) ?: xstrdup("bsguard"));
    fputs(" run", out);
    if (torture->guard.sim)
        put_word(out, " --sim ", xstrdup(torture->guard.sim));
    put_settings(out, &torture->guard);
    put_word(out, " --inject ", cases_rules(torture, one));
    fputs(" --", out);
    char **shown = redact_words(torture->program);
    for (char **word = shown; *word; word++)
        put_word(out, " ", *word);
    free(shown);
    return xtext_close(&line);
}

bool cases_is_failure(const struct torture *torture, const struct torture_case *one)
{
    return one->verdict == CASE_CRASH || one->verdict == CASE_HANG ||
           (torture->strict &&
            (one->verdict == CASE_NOT_REACHED || one->leaks.total || one->bad_frees.total));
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
        free(torture->cases[i].output);
    }
    free(torture->cases);
    holdings_free(&torture->clean);
    sites_free(&torture->sites);
}
