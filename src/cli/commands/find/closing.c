#include "cli/commands/find/closing.h"

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/finder/outcome.h"
#include "cli/finder/results/forms.h"
#include "cli/trial/transcript.h"

#include <inttypes.h>
#include <stdlib.h>

static bool write_file(const char *path, void (*write)(FILE *, const struct results *),
                       const struct results *results)
{
    struct out_file file;
    if (!path || !output_begin_report(&file, path))
        return !path;
    write(file.stream, results);
    return output_end_report(&file);
}

static void tell_of_failure(const struct results *results)
{
    if (results->failed_log)
        transcript_show_tail(results->failed_log);
    output_note("%s", results->failure.message);
    struct need_lines lines = results_need_lines(&results->need);
    for (size_t i = 0; i < lines.count; i++) {
        output_note("%s", lines.text[i]);
        free(lines.text[i]);
    }
}

int closing_report(const struct search *search)
{
    static struct results results;
    int code = outcome_of(search, &results);
    bool written = true;
    if (search->history.count) {
        fputc('\n', stderr);
        results_write_table(stderr, &results);
        fputc('\n', stderr);
        written &= write_file(search->options.csv, results_write_csv, &results);
        written &= write_file(search->options.html, results_write_html, &results);
    }
    for (char **note = results.notes; *note; note++)
        output_note("%s", *note);
    for (char **warning = results.warnings; *warning; warning++)
        output_warn("%s", *warning);

    if (code)
        tell_of_failure(&results);
    else if (output_wants_text())
        printf("%" PRIu64 "\n", search->plan.batch);
    output_json(results_json(&results));
    results_free(&results);
    return code || written ? code : EXIT_OWN_ERROR;
}
