#include "cli/commands/torture/show.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/commands/torture/cases.h"
#include "cli/commands/torture/replay.h"
#include "cli/process/child.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FRAMES_SHOWN = 6,
    SITES_SHOWN = 3,
    OUTPUT_LINES = 6,
    OUTPUT_COLUMNS = 200,
};

void show_progress(const struct torture *torture, const struct torture_case *one)
{
    char *title = site_title(one->site);
    output_note("case %td of %zu: %-14s %s, request %" PRIu64 ", %s%s%s%s",
                one - torture->cases + 1, torture->case_count, cases_verdict_name(one->verdict),
                title, one->nth, torture_mode_names[one->mode], one->leaks.total ? "; leak" : "",
                one->bad_frees.total ? "; bad free" : "", one->handler.held.total ? "; held" : "");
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
    if (one->is_out_of_step)
        return xstrdup("had ranks left waiting for one that had gone on without them");
    return one->timed_out
               ? xasprintf("was still running after %s", duration_text(one->elapsed_ns).text)
               : xstrdup(child_status_text(one->status).text);
}

static void show_sites(FILE *out, const struct site_amounts *amounts, bool are_bytes)
{
    for (size_t i = 0; i < amounts->count && i < SITES_SHOWN; i++) {
        const struct site_amount *item = &amounts->items[i];
        bool is_tensor = strcmp(item->site->api, TRACE_TENSOR_API) == 0;
        if (are_bytes)
            fprintf(out, "    %s %s%s\n", size_text(item->amount).text,
                    is_tensor ? "of tensors made" : "from ", is_tensor ? "" : item->site->api);
        else
            fprintf(out, "    %" PRIu64 " x %s\n", item->amount, item->site->api);
        site_print_stack(out, item->site, "      ", FRAMES_SHOWN / 2);
    }
    if (amounts->count > SITES_SHOWN)
        fprintf(out, "    and %zu more sites\n", amounts->count - SITES_SHOWN);
}

static void show_handler(FILE *out, const struct handler_fault *fault, uint64_t start_unix_ns)
{
    const struct place_in_code *place = fault->place;
    /* Its text names the file as other frames do, and ends with another line's number. */
    fprintf(out, "  the handler in %.*s:%d)", (int)(strrchr(place->text, ':') - place->text),
            place->text, fault->line);
    if (*fault->exception)
        fprintf(out, " raised %s\n", fault->exception);
    else if (fault->misses_error)
        fputs(" does not recognise the error: a torch.OutOfMemoryError, which says \"CUDA out of "
              "memory\"\n",
              out);
    else
        fprintf(out, " tried again, and was refused %s\n", size_text(fault->retry.bytes).text);
    struct script_frame frame = {.place = {.file = place->file, .line = fault->line}};
    char *source = script_source(&frame, start_unix_ns);
    if (source)
        fprintf(out, "    | %s\n", source);
    free(source);
    if (!fault->held.total)
        return;
    fprintf(
        out, "  held: %s of the failed attempt's tensors, %s\n", size_text(fault->held.total).text,
        fault->keeps_exception
            ? "while its exception was alive; try again after the except block, and do not keep "
              "the exception"
            : "though its exception had gone; let go of its loss and outputs before trying again");
    show_sites(out, &fault->held, true);
}

static void show_fault(FILE *out, const struct torture_case *one)
{
    static const char *const sequels[] = {
        [MODE_ONCE] = "once",
        [MODE_PERSISTENT] = "and every request after it",
        [MODE_SQUEEZE] = "and kept memory short",
    };
    fprintf(out, "  %s %s of %s", one->verdict == CASE_NOT_REACHED ? "never came to" : "failed",
            one->site->api, size_text(one->bytes).text);
    if (one->rank != FAULT_ANY)
        fprintf(out, " in rank %d", one->rank);
    if (one->device != FAULT_ANY)
        fprintf(out, " on device %d", one->device);
    fprintf(out, ", %s\n", sequels[one->mode]);
    site_print_stack(out, one->site, "    ", FRAMES_SHOWN);
}

void show_case(FILE *out, const struct torture *torture, const struct torture_case *one)
{
    char *ending = show_ending(one), *replay = replay_line(torture, one);
    fprintf(out, "%s: the program %s (case %td)\n", cases_verdict_name(one->verdict), ending,
            one - torture->cases + 1);
    show_fault(out, one);
    if (one->handler.place) {
        show_handler(out, &one->handler, torture->clean.start_unix_ns);
    } else if (one->last_fault && site_line_key(one->last_fault) != site_line_key(one->site)) {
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
    return cases_is_failure(torture, one) || cases_has_flaw(one) || one->abrupt;
}

/* Cases that end the same way in the same handler, or after the same last fault, are one bug. */
static struct map_entry *finding_of(struct map *findings, const struct torture_case *one)
{
    const struct handler_fault *handler = &one->handler;
    uint64_t key = handler->place
                       ? hash_text(hash_text((uint64_t)handler->except_line, handler->place->file),
                                   handler->exception)
                   : one->is_out_of_step ? 0
                                         : (one->last_fault ?: one->site)->id;
    key = hash_add(key, (uint64_t)one->status);
    return map_get(findings, key,
                   one->verdict << 3 | one->abrupt << 2 | (one->leaks.total > 0) << 1 |
                       (one->bad_frees.total > 0));
}

/* Only under a squeeze would a mended handler get through, so that is the one to replay. */
static bool is_plainer(const struct torture_case *one, const struct torture_case *other)
{
    if (one->handler.place && one->mode != other->mode)
        return one->mode == MODE_SQUEEZE;
    if (one->handler.held.total != other->handler.held.total)
        return one->handler.held.total > other->handler.held.total;
    return one->injected < other->injected;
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
        if (!shown || is_plainer(one, shown))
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

void show_summary(FILE *out, const struct torture *torture)
{
    show_findings(out, torture);
    struct case_counts counts = cases_count(torture);
    if (counts.raised && !counts.recovered)
        fprintf(out,
                "PyTorch's error reached the program in %zu case%s, and it recovered in none\n",
                counts.raised, counts.raised == 1 ? "" : "s");
    if (counts.cases < torture->case_count)
        fprintf(out, "%zu of ", counts.cases);
    fprintf(out, "%zu case%s at %zu site%s", torture->case_count,
            torture->case_count == 1 ? "" : "s", torture->site_count,
            torture->site_count == 1 ? "" : "s");
    bool is_pytorch = torture->clean.lives.has_tensors;
    for (enum case_verdict verdict = 0; verdict < CASE_VERDICTS; verdict++)
        if (is_pytorch || counts.verdicts[verdict] ||
            (verdict != CASE_ABSORBED && verdict != CASE_HANDLER_FAILED))
            fprintf(out, "%s %zu %s", verdict ? "," : ":", counts.verdicts[verdict],
                    cases_verdict_name(verdict));
    fprintf(out, "; %zu with a leak, %zu with a bad free", counts.leaks, counts.bad_frees);
    if (is_pytorch)
        fprintf(out, ", %zu with a failed attempt still held", counts.held);
    fputc('\n', out);
}
