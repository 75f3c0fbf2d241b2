#include "cli/commands/find/closing.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/finder/result/forms.h"
#include "cli/trial/transcript.h"

#include <inttypes.h>
#include <sys/param.h>

/* After the trials, with an empty one first, and the batch and the closing line last. */
#define MOST_LINES 15
#define FIXED_LINES 3
#define LEAST_TAIL_LINES 5

/* Warnings come before notes, and those before the table. The JSON has them all. */
static void tell_the_rest(const struct result *result)
{
    char *const *notes = result->notes;
    size_t room = MOST_LINES - FIXED_LINES - words_count(result->need.lines);
    size_t kept = result->failed_log ? LEAST_TAIL_LINES : 0;
    size_t warning_count = words_count(result->warnings), warned = MIN(warning_count, room - kept);
    size_t noted = MIN(words_count(notes), room - kept - warned);
    fputc('\n', stderr);
    if (result->failed_log)
        transcript_show_tail(result->failed_log, room - warned - noted);
    else if (result->batch)
        result_write_table(stderr, result, room - warned - noted);
    for (size_t i = 0; i < noted; i++)
        output_note("%s", notes[i]);
    for (size_t i = 0; i < warning_count; i++)
        (i < warned ? output_warn : output_keep_warning)("%s", result->warnings[i]);
    for (char *const *line = result->need.lines; *line; line++)
        output_note("%s", *line);
}

int closing_report(const struct result *result)
{
    const struct find_options *options = result->evidence->options;
    bool written = !result->row_count || output_report(options->csv, result_write_csv, result);
    written &= !result->row_count || output_report(options->html, result_write_html, result);
    tell_the_rest(result);
    if (result->batch && output_wants_text())
        printf("%" PRIu64 "\n", result->batch);
    output_json(result_json(result));
    fflush(stdout);
    output_note("%s", result->code ? result->failure.message : result->closing.message);
    return result->code || written ? result->code : EXIT_OWN_ERROR;
}
