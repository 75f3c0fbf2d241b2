/* bsguard report: who held the memory in a trace. */
#include "cli/base/flags.h"
#include "cli/base/output.h"
#include "cli/commands/report/report.h"

#include <limits.h>

enum form {
    FORM_HTML,
    FORM_PERFETTO,
    FORM_FOLDED,
    FORM_COUNT
};

static const char *const form_flags[FORM_COUNT] = {"--html", "--perfetto", "--folded"};

static struct report report = {.frames = 4};
static const char *paths[FORM_COUNT], *device;

static int read_device(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    uint64_t ordinal;
    report.by_device = true;
    report.ordinal = span_to_u64(span_of(text), &ordinal) && ordinal <= INT_MAX ? (int)ordinal : -1;
    if (report.ordinal < 0 && !(report.uuid_digits = uuid_parse(span_of(text), &report.uuid)))
        return error_set(error, "'%.80s' is neither an ordinal nor GPU-<uuid>", text);
    return 0;
}

static const struct flag flags[] = {
    {"html", "FILE", "Write a self-contained page with a timeline and flame graphs",
     .text = &paths[FORM_HTML]},
    {"perfetto", "FILE", "Write every event as JSON for Perfetto", .text = &paths[FORM_PERFETTO]},
    {"folded", "FILE", "Write folded stacks with their bytes, for flame graph tools",
     .text = &paths[FORM_FOLDED]},
    {"at", "MOMENT", "What --folded shows: peak (the default), refusal or exit",
     .choice = &report.folded_moment, report_moment_names},
    {"top", "N", "Lines, and sites for each moment, to print (default 10)",
     .number = &report.top_sites, 1, UINT32_MAX},
    {"frames", "N", "Functions to print for each site (default 4)", .number = &report.frames, 1,
     UINT32_MAX},
    {"device", "DEVICE", "Count only this device: each process's CUDA ordinal, or GPU-<uuid>",
     .text = &device, .read = read_device},
    {.more = output_flags},
    {0},
};

static void warn_of_gaps(void)
{
    const struct reader *reader = &report.reader;
    for (size_t i = 0; i < reader->problem_count; i++)
        output_warn("%s", reader->problems[i]);
    const struct trace_header *first = &reader->processes[0].stream.header;
    for (size_t i = 1; i < reader->process_count; i++) {
        const struct trace_header *other = &reader->processes[i].stream.header;
        if (other->boot == first->boot && strcmp(other->job, first->job) != 0) {
            output_warn("the folder holds more than one run, and the figures cover them all; "
                        "give each run a folder of its own");
            break;
        }
    }
    if (device && !report.holdings.grants && !report.holdings.at[MOMENT_REFUSAL].happened)
        output_warn("nothing was requested on device %s", device);
}

static int report_main(char **words)
{
    if (!*words)
        output_die("no trace to read; name the folder that was given to --trace");
    if (words[1])
        output_die("name one trace: the folder, for all of its processes");
    struct error error;
    output_check(reader_open(&report.reader, *words, &report.sites, &error), &error);

    struct out_file files[FORM_COUNT];
    bool stdout_is_free = output_wants_text();
    for (enum form form = 0; form < FORM_COUNT; form++) {
        files[form] = flags_create_file(form_flags[form], paths[form]);
        if (files[form].stream == stdout && !stdout_is_free)
            output_die("only one file can be standard output");
        stdout_is_free &= files[form].stream != stdout;
    }
    report_read(&report, files[FORM_PERFETTO].stream);
    warn_of_gaps();
    if (files[FORM_HTML].stream)
        report_write_html(files[FORM_HTML].stream, &report);
    if (files[FORM_FOLDED].stream)
        report_write_folded(files[FORM_FOLDED].stream, &report);
    for (enum form form = 0; form < FORM_COUNT; form++)
        flags_finish_file(form_flags[form], &files[form]);
    if (stdout_is_free)
        report_write_text(stdout, &report);
    if (output_wants_json())
        output_json(report_json(&report));
    report_free(&report);
    return output_finish(0);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show who held the memory in a trace",
    .forms = "TRACE",
    .doc = "Show what GPU memory was for, and which lines and call sites held it at the peak, at "
           "the first refusal and at exit. "
           "TRACE is the folder that was given to --trace, or one file in it.\vExamples:\n"
           "  bsguard run --trace t -- python train.py; bsguard report t\n"
           "  bsguard report t --html memory.html --perfetto memory.json\n"
           "  bsguard report t --at exit --folded - | sort",
    .flags = flags,
    .main = report_main,
};
