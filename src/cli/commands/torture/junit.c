/* Torture's results in the XML that CI servers read. */
#include "cli/base/memory.h"
#include "cli/commands/torture/cases.h"
#include "cli/commands/torture/show.h"
#include "cli/render/html.h"

#include <inttypes.h>
#include <stdlib.h>

/* Frees `text`. */
static void write_text(FILE *out, char *text)
{
    html_text(out, text);
    free(text);
}

static void write_details(FILE *out, const struct torture *torture, const struct torture_case *one)
{
    struct xtext details;
    show_case(xtext_open(&details), torture, one);
    write_text(out, xtext_close(&details));
}

static bool is_skipped(const struct torture *torture, const struct torture_case *one)
{
    return !one->done || (one->verdict == CASE_NOT_REACHED && !cases_is_failure(torture, one));
}

static void write_case(FILE *out, const struct torture *torture, const struct torture_case *one)
{
    fputs("  <testcase classname=\"bsguard.torture\" name=\"", out);
    write_text(out, site_title(one->site));
    fprintf(out, " site=%s request %" PRIu64 " %s\" time=\"%.3f\">\n", one->site->id_text, one->nth,
            torture_mode_names[one->mode], (double)one->elapsed_ns / 1e9);
    if (is_skipped(torture, one))
        fprintf(out, "    <skipped message=\"%s\"/>\n", one->done ? "not-reached" : "interrupted");
    if (one->done && cases_is_failure(torture, one)) {
        const char *verdict = cases_verdict_name(one->verdict);
        fprintf(out, "    <failure type=\"%s\" message=\"%s: the program ", verdict, verdict);
        write_text(out, show_ending(one));
        fprintf(out, "%s%s%s\">",
                one->handler.held.total ? ", with a failed attempt still held" : "",
                one->leaks.total ? ", with a leak" : "",
                one->bad_frees.total ? ", with a bad free" : "");
        write_details(out, torture, one);
        fputs("</failure>\n", out);
    } else if (one->done) {
        fputs("    <system-out>", out);
        write_details(out, torture, one);
        fputs("</system-out>\n", out);
    }
    fputs("  </testcase>\n", out);
}

void show_junit(FILE *out, const struct torture *torture)
{
    size_t failures = 0, skipped = 0;
    uint64_t elapsed_ns = 0;
    for (size_t i = 0; i < torture->case_count; i++) {
        failures += cases_is_failure(torture, &torture->cases[i]);
        skipped += is_skipped(torture, &torture->cases[i]);
        elapsed_ns += torture->cases[i].elapsed_ns;
    }
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "<testsuite name=\"bsguard torture\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"%zu\" time=\"%.3f\">\n",
            torture->case_count, failures, skipped, (double)elapsed_ns / 1e9);
    for (size_t i = 0; i < torture->case_count; i++)
        write_case(out, torture, &torture->cases[i]);
    fputs("</testsuite>\n</testsuites>\n", out);
}
