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

enum {
    KEY_FIRST_FORM = 0x100,
    KEY_AT = KEY_FIRST_FORM + FORM_COUNT,
    KEY_TOP,
    KEY_FRAMES,
    KEY_DEVICE,
};

struct options {
    struct report report;
    const char *files[FORM_COUNT];
    const char *device;
};

static void choose_device(struct report *report, const char *text)
{
    uint64_t ordinal;
    report->by_device = true;
    report->ordinal =
        span_to_u64(span_of(text), &ordinal) && ordinal <= INT_MAX ? (int)ordinal : -1;
    if (report->ordinal < 0 && !(report->uuid_digits = uuid_parse(span_of(text), &report->uuid)))
        output_fail(EXIT_OWN_ERROR, "--device: '%.80s' is neither an ordinal nor GPU-<uuid>", text);
}

static error_t parse_flag(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    struct report *report = &options->report;
    switch (key) {
    case KEY_FIRST_FORM ... KEY_AT - 1:
        options->files[key - KEY_FIRST_FORM] = argument;
        return 0;
    case KEY_AT:
        report->folded_moment = flags_choice("--at", argument, report_moment_names);
        return 0;
    case KEY_TOP:
        report->top_sites = flags_number("--top", argument, 1, UINT32_MAX);
        return 0;
    case KEY_FRAMES:
        report->frames = flags_number("--frames", argument, 1, UINT32_MAX);
        return 0;
    case KEY_DEVICE:
        choose_device(report, options->device = argument);
        return 0;
    case ARGP_KEY_ARG:
        if (report->path)
            output_fail(EXIT_OWN_ERROR, "name one trace: the folder, for all of its processes");
        report->path = argument;
        return 0;
    case ARGP_KEY_NO_ARGS:
        output_fail(EXIT_OWN_ERROR, "no trace to read; name the folder that was given to --trace");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option flags[] = {
    {"html", KEY_FIRST_FORM + FORM_HTML, "FILE", 0,
     "Write a self-contained page with a timeline and flame graphs", 0},
    {"perfetto", KEY_FIRST_FORM + FORM_PERFETTO, "FILE", 0,
     "Write every event as JSON for Perfetto", 0},
    {"folded", KEY_FIRST_FORM + FORM_FOLDED, "FILE", 0,
     "Write folded stacks with their bytes, for flame graph tools", 0},
    {"at", KEY_AT, "MOMENT", 0, "What --folded shows: peak (the default), refusal or exit", 0},
    {"top", KEY_TOP, "N", 0, "Sites to print for each moment (default 10)", 0},
    {"frames", KEY_FRAMES, "N", 0, "Functions to print for each site (default 4)", 0},
    {"device", KEY_DEVICE, "DEVICE", 0,
     "Count only this device: each process's CUDA ordinal, or GPU-<uuid>", 0},
    {0},
};

static const struct argp_child children[] = {{.argp = &output_argp}, {0}};

static const struct argp report_argp = {
    .options = flags,
    .parser = parse_flag,
    .args_doc = "TRACE",
    .doc = "Show which call sites held GPU memory at the peak, at the first refusal and at exit. "
           "TRACE is the folder that was given to --trace, or one file in it.\vExamples:\n"
           "  bsguard run --trace t -- python train.py; bsguard report t\n"
           "  bsguard report t --html memory.html --perfetto memory.json\n"
           "  bsguard report t --at exit --folded - | sort",
    .children = children,
};

static void warn_of_gaps(const struct options *options)
{
    const struct reader *reader = &options->report.reader;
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
    if (options->device && !options->report.holdings.grants &&
        !options->report.holdings.at[MOMENT_REFUSAL].happened)
        output_warn("nothing was requested on device %s", options->device);
}

static int report_main(int argc, char **argv)
{
    static struct options options = {.report = {.top_sites = 10, .frames = 4}};
    flags_parse(&report_argp, argc, argv, &options);
    struct report *report = &options.report;
    struct error error;
    if (reader_open(&report->reader, report->path, &report->sites, &error))
        output_fail(EXIT_OWN_ERROR, "%s", error.message);

    struct out_file files[FORM_COUNT];
    bool stdout_is_free = output_wants_text();
    for (enum form form = 0; form < FORM_COUNT; form++) {
        files[form] = flags_create_file(form_flags[form], options.files[form]);
        if (files[form].stream == stdout && !stdout_is_free)
            output_fail(EXIT_OWN_ERROR, "only one file can be standard output");
        stdout_is_free &= files[form].stream != stdout;
    }
    report_read(report, files[FORM_PERFETTO].stream);
    warn_of_gaps(&options);
    if (files[FORM_HTML].stream)
        report_write_html(files[FORM_HTML].stream, report);
    if (files[FORM_FOLDED].stream)
        report_write_folded(files[FORM_FOLDED].stream, report);
    for (enum form form = 0; form < FORM_COUNT; form++)
        flags_finish_file(form_flags[form], &files[form]);
    if (stdout_is_free)
        report_write_text(stdout, report);
    if (output_wants_json())
        output_json(report_json(report));
    report_free(report);
    return output_finish(0);
}

const struct command report_command = {"report", "Show who held the memory in a trace",
                                       &report_argp, report_main};
