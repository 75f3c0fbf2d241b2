/* Trace files, through the reader and every form of the report. */
#include "fuzz.h"

#include "cli/commands/report/report.h"

#include <unistd.h>

static char folder[] = "/tmp/bsguard-fuzz-XXXXXX";
static char paths[2][sizeof folder + 16];

/* The real one keeps every warning until the process ends. */
void __wrap_output_warn(const char *format, ...);
void __wrap_output_warn(const char *format, ...)
{
    (void)format;
}

static void remove_folder(void)
{
    unlink(paths[0]);
    unlink(paths[1]);
    rmdir(folder);
}

static FILE *prepare(void)
{
    MUST(mkdtemp(folder));
    for (int i = 0; i < 2; i++)
        snprintf(paths[i], sizeof paths[i], "%s/%d" TRACE_SUFFIX, folder, i);
    atexit(remove_folder);
    return fopen("/dev/null", "we");
}

/* Mutation almost never keeps a checksum right, so they are mended, except for those that are zero.
 * Paths stop being absolute, so that the input cannot choose a file for us to open. */
static void mend(char *bytes, size_t size)
{
    for (size_t at = sizeof(struct trace_header); at + sizeof(struct trace_record) <= size;) {
        struct trace_record *record = (void *)(bytes + at);
        if (!record->size_bytes || record->size_bytes % 8 || record->size_bytes > size - at)
            return;
        for (size_t i = sizeof(struct trace_module); i < record->size_bytes; i++)
            if (record->type == TRACE_MODULE && bytes[at + i] == '/')
                bytes[at + i] = '_';
        if (record->type == TRACE_LINE && record->size_bytes > sizeof(struct trace_line)) {
            char *names = bytes + at + sizeof(struct trace_line);
            char *end = memchr(names, '\0', record->size_bytes - sizeof(struct trace_line) - 1);
            if (end && end[1] == '/')
                end[1] = '_';
        }
        if (record->check)
            record->check = trace_check(record);
        at += record->size_bytes;
    }
}

static void write_file(const char *path, const char *bytes, size_t size)
{
    unlink(path); /* ext4 flushes a file that is written over */
    FILE *file = fopen(path, "we");
    MUST(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void check_sums(const struct holdings *holdings)
{
    MUST(!holdings->now.bytes && !holdings->now.count && !holdings->footprint_bytes);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
        uint64_t bytes = 0;
        for (size_t i = 0; i < holdings->site_count; i++)
            bytes += holdings->sites[i].at[moment].bytes;
        MUST(bytes == holdings->at[moment].held.bytes);
    }
    MUST(holdings->at[MOMENT_REFUSAL].held.bytes <= holdings->at[MOMENT_PEAK].held.bytes);
}

static void check_uses(const struct uses *uses)
{
    MUST(!uses->level.tensor_bytes && !uses->level.cache_bytes && !uses->level.requested_bytes);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
        const struct census *census = &uses->at[moment];
        uint64_t bytes = 0;
        for (enum role role = 0; role < ROLE_OUTSIDE; role++)
            bytes += census->roles.bytes[role];
        MUST(bytes == census->level.tensor_bytes);
        MUST(census->level.footprint_bytes == uses->holdings->at[moment].footprint_bytes);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *sink;
    sink = sink ?: prepare();
    char *bytes = calloc(size + 1, 1);
    MUST(sink && bytes);
    memcpy(bytes, data, size);
    mend(bytes, size);
    /* A second process, whose file is cut short, gives the merge something to do. */
    write_file(paths[0], bytes, size);
    write_file(paths[1], bytes, size - size / 4);
    free(bytes);

    struct report report = {.top_sites = 2, .frames = 3};
    struct error error = {""};
    if (reader_open(&report.reader, folder, &report.sites, &error)) {
        MUST(error.message[0]);
        return 0;
    }
    report_read(&report, sink);
    check_sums(&report.holdings);
    check_uses(&report.uses);
    report_write_text(sink, &report);
    report_write_folded(sink, &report);
    report_write_html(sink, &report);
    json_t *document = report_json(&report);
    MUST(document);
    json_decref(document);
    report_free(&report);
    return 0;
}
