/* A trace that has been read, and the forms in which `bsguard report` shows it. */
#pragma once

#include "cli/commands/report/timeline.h"
#include "cli/render/explanation.h"
#include "common/size.h"

struct report {
    uint64_t top_sites, frames; /* how much the text shows; no `top_sites` is the default */
    enum moment folded_moment;
    bool by_device; /* then only one device's events count: */
    int ordinal;    /* -1 if it is named by UUID */
    struct uuid uuid;
    unsigned uuid_digits;

    struct sites sites;
    struct reader reader;
    struct holdings holdings;
    struct uses uses;
    struct explanation explanation;
    struct timeline timeline;
    const struct reader_device *device; /* the only one whose events counted, or NULL */
};

/* "peak", "refusal" and "exit", ending with NULL. */
extern const char *const report_moment_names[];

/* Reads the open trace to its end. `perfetto` may be NULL. */
void report_read(struct report *report, FILE *perfetto);
void report_free(struct report *report);

/* Whether there are tensors or Python lines, so that the explanation comes first. */
bool report_explains(const struct report *report);

/* The sites of the driver's requests at a moment, as census_sites gives them. */
struct share *report_requests(const struct report *report, enum moment moment);

/* These sentences have no newline, and the caller frees them. */
char *report_overview(const struct report *report);
char *report_heading(const struct report *report, enum moment moment);
char *report_refusal(const struct report *report);

/* "exited", or what is known of a process that ran no exit handlers. */
const char *report_ending(const struct reader_process *process);

void report_write_text(FILE *out, const struct report *report);
void report_write_folded(FILE *out, const struct report *report);
void report_write_html(FILE *out, const struct report *report);
json_t *report_json(const struct report *report);
