#include "cli/commands/torture/show.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/commands/torture/cases.h"
#include "cli/process/child.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    FRAMES_SHOWN = 6,
    SITES_SHOWN = 3,
    OUTPUT_LINES = 6,
    OUTPUT_COLUMNS = 200,
};

void show_progress(const struct torture *torture, const struct torture_case *one)
{
    char *title = site_title(one->site);
    output_note("case %td of %zu: %-11s %s, request %" PRIu64 ", %s%s%s", one - torture->cases + 1,
                torture->case_count, cases_verdict_name(one->verdict), title, one->nth,
                torture_mode_names[one->mode], one->leaks.total ? "; leak" : "",
                one->bad_frees.total ? "; bad free" : "");
    free(title);
}

void show_output(FILE *out, const char *output, const char *prefix)
{
    char *copy = xstrdup(output), *lines[OUTPUT_LINES], *state;
    size_t count = 0;
    for (char *line = strtok_r(copy, "\r\n", &state); line; line = strtok_r(NULL, "\r\n", &state))
        lines[count++ % OUTPUT_LINES] = line;
    for (size_t i = count > OUTPUT_LINES ? count - OUTPUT_LINES : 0; i < count; i++) {
        fputs(prefix, out);
        text_write_visible(out, lines[i % OUTPUT_LINES], OUTPUT_COLUMNS);
        fputc('\n', out);
    }
    free(copy);
}

char *show_ending(const struct torture_case *one)
{
    return one->timed_out
               ? xasprintf("was still running after %s", duration_text(one->elapsed_ns).text)
               : xstrdup(child_status_text(one->status).text);
}

static void show_sites(FILE *out, const struct site_amounts *amounts, bool are_bytes)
{
    for (size_t i = 0; i < amounts->count && i < SITES_SHOWN; i++) {
        const struct site_amount *item = &amounts->items[i];
        if (are_bytes)
            fprintf(out, "    %s from %s\n", size_text(item->amount).text, item->site->api);
        else
            fprintf(out, "    %" PRIu64 " x %s\n", item->amount, item->site->api);
        site_print_stack(out, item->site, "      ", FRAMES_SHOWN / 2);
    }
    if (amounts->count > SITES_SHOWN)
        fprintf(out, "    and %zu more sites\n", amounts->count - SITES_SHOWN);
}

void show_case(FILE *out, const struct torture *torture, const struct torture_case *one)
{
    char *ending = show_ending(one), *replay = cases_replay(torture, one);
    fprintf(out, "%s: the program %s (case %td)\n", cases_verdict_name(one->verdict), ending,
            one - torture->cases + 1);
    fprintf(out, "  %s %s of %s%s\n", one->verdict == CASE_NOT_REACHED ? "never came to" : "failed",
            one->site->api, size_text(one->bytes).text,
            one->mode == MODE_PERSISTENT ? ", and every request after it" : ", once");
    site_print_stack(out, one->site, "    ", FRAMES_SHOWN);
    if (one->last_fault && one->last_fault != one->site) {
        fprintf(out, "  the last of the %" PRIu64 " failed requests was\n", one->injected);
        site_print_stack(out, one->last_fault, "    ", FRAMES_SHOWN / 2);
    }
    if (one->leaks.total)
        fprintf(out, "  leak: %s left unfreed beyond the clean run's\n",
                size_text(one->leaks.total).text);
    show_sites(out, &one->leaks, true);
    if (one->bad_frees.total)
        fputs("  bad free: the driver rejected a free, as it does a double free\n", out);
    show_sites(out, &one->bad_frees, false);
    if (one->abrupt)
        fputs("  abrupt end: a process crashed, was killed or called _exit\n", out);
    if (one->verdict == CASE_CRASH || one->verdict == CASE_HANG || one->abrupt)
        show_output(out, one->output, "  | ");
    fprintf(out, "  replay: %s\n", replay);
    free(replay);
    free(ending);
}

static bool is_finding(const struct torture *torture, const struct torture_case *one)
{
    return cases_is_failure(torture, one) || one->leaks.total || one->bad_frees.total ||
           one->abrupt;
}

/* Cases that end the same way after the same last fault are one bug. */
static struct map_entry *finding_of(struct map *findings, const struct torture_case *one)
{
    uint64_t key = hash_add((one->last_fault ?: one->site)->id, (uint64_t)one->status);
    return map_get(findings, key,
                   one->verdict << 3 | one->abrupt << 2 | (one->leaks.total > 0) << 1 |
                       (one->bad_frees.total > 0));
}

static void show_findings(FILE *out, const struct torture *torture)
{
    struct map findings = {0};
    const struct torture_case *end = torture->cases + torture->case_count;
    for (struct torture_case *one = torture->cases; one != end; one++) {
        if (!one->done || !is_finding(torture, one))
            continue;
        struct map_entry *finding = finding_of(&findings, one);
        const struct torture_case *shown = finding->pointer;
        finding->value++;
        if (!shown || one->injected < shown->injected)
            finding->pointer = one;
    }
    for (const struct torture_case *one = torture->cases; one != end; one++) {
        const struct map_entry *finding = one->done ? finding_of(&findings, one) : NULL;
        if (!finding || finding->pointer != one)
            continue;
        show_case(out, torture, one);
        if (finding->value > 1)
            fprintf(out, "  %" PRIu64 " more %s the same way\n", finding->value - 1,
                    finding->value == 2 ? "case ends" : "cases end");
        fputc('\n', out);
    }
    map_free(&findings);
}

struct counts {
    size_t cases, verdicts[CASE_VERDICTS], leaks, bad_frees;
};

static struct counts count_cases(const struct torture *torture)
{
    struct counts counts = {0};
    for (size_t i = 0; i < torture->case_count; i++) {
        const struct torture_case *one = &torture->cases[i];
        counts.cases += one->done;
        counts.verdicts[one->verdict] += one->done;
        counts.leaks += one->leaks.total > 0;
        counts.bad_frees += one->bad_frees.total > 0;
    }
    return counts;
}

void show_summary(FILE *out, const struct torture *torture)
{
    show_findings(out, torture);
    struct counts counts = count_cases(torture);
    if (counts.cases < torture->case_count)
        fprintf(out, "%zu of ", counts.cases);
    fprintf(out, "%zu case%s at %zu site%s", torture->case_count,
            torture->case_count == 1 ? "" : "s", torture->site_count,
            torture->site_count == 1 ? "" : "s");
    for (enum case_verdict verdict = 0; verdict < CASE_VERDICTS; verdict++)
        fprintf(out, "%s %zu %s", verdict ? "," : ":", counts.verdicts[verdict],
                cases_verdict_name(verdict));
    fprintf(out, "; %zu with a leak, %zu with a bad free\n", counts.leaks, counts.bad_frees);
}

static json_t *amounts_json(const struct site_amounts *amounts, const char *key)
{
    json_t *list = json_array();
    for (size_t i = 0; i < amounts->count; i++) {
        json_t *item = site_json(amounts->items[i].site);
        json_object_del(item, "stack");
        json_object_set_new(item, key, json_integer((json_int_t)amounts->items[i].amount));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *owned_string(char *text)
{
    json_t *string = text_json(text);
    free(text);
    return string;
}

static json_t *case_json(const struct torture *torture, const struct torture_case *one)
{
    bool exited = !one->timed_out && WIFEXITED(one->status);
    bool signalled = !one->timed_out && WIFSIGNALED(one->status);
    json_t *fields = json_pack("{ss sb ss sI sI}", "verdict", cases_verdict_name(one->verdict),
                               "abrupt_end", one->abrupt, "mode", torture_mode_names[one->mode],
                               "nth", (json_int_t)one->nth, "bytes", text_json_number(one->bytes));
    json_object_update_new(fields, site_json(one->site));
    json_object_update_new(
        fields,
        json_pack("{so so so so sf sI so sI so so so}", "rule",
                  owned_string(cases_rules(torture, one)), "replay",
                  owned_string(cases_replay(torture, one)), "exit_code",
                  exited ? json_integer(WEXITSTATUS(one->status)) : json_null(), "signal",
                  signalled ? json_integer(WTERMSIG(one->status)) : json_null(), "seconds",
                  (double)one->elapsed_ns / 1e9, "injected", (json_int_t)one->injected,
                  "last_fault_function",
                  one->last_fault ? text_json(site_place(one->last_fault)->function) : json_null(),
                  "leaked_bytes", (json_int_t)one->leaks.total, "leaks",
                  amounts_json(&one->leaks, "bytes"), "bad_frees",
                  amounts_json(&one->bad_frees, "count"), "output", text_json(one->output)));
    return fields;
}

json_t *show_json(const struct torture *torture)
{
    json_t *cases = json_array(), *verdicts = json_object();
    for (size_t i = 0; i < torture->case_count; i++)
        if (torture->cases[i].done)
            json_array_append_new(cases, case_json(torture, &torture->cases[i]));
    struct counts counts = count_cases(torture);
    for (enum case_verdict verdict = 0; verdict < CASE_VERDICTS; verdict++)
        json_object_set_new(verdicts, cases_verdict_name(verdict),
                            json_integer((json_int_t)counts.verdicts[verdict]));
    return json_pack("{sb sb sI so so}", "simulated", torture->guard.sim != NULL, "complete",
                     counts.cases && counts.cases == torture->case_count, "sites",
                     (json_int_t)torture->site_count, "verdicts", verdicts, "cases", cases);
}
