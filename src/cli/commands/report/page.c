/* The report as one HTML page, which runs no script and loads nothing. */
#include "cli/commands/report/flame.h"
#include "cli/commands/report/report.h"
#include "cli/render/html.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SITES_SHOWN = 50,
    PROCESSES_SHOWN = 256,
};

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1c2128;--dim:#5b6570;--rule:#d9dee4;--paper:#fff}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e3e7ec;--dim:#9aa4af;--rule:#39414a;"
    "--paper:#14181d}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1100px;margin:2em auto;padding:0 1em;overflow-wrap:anywhere}\n"
    "h1{font-size:1.5em;margin-bottom:.2em}h2{font-size:1.1em;margin:2em 0 .6em}\n"
    "p{margin:.4em 0}.warning{border-left:4px solid #d98a00;padding-left:.6em}\n"
    "svg{width:100%}svg text{font-size:12px;fill:var(--dim)}.grid{stroke:var(--rule)}\n"
    ".footprint{fill:#a9c7e8;color:#a9c7e8}.requested{fill:#3574b8;color:#3574b8}\n"
    ".limit{stroke:#cf3a30;stroke-dasharray:6 4}.refusal{stroke:#cf3a30;stroke-width:3;"
    "color:#cf3a30}\n"
    ".peak{fill:var(--ink);stroke:var(--paper)}.label{fill:#d98a00;color:#d98a00}\n"
    ".key{color:var(--dim);font-size:13px;text-align:center}.key b{margin-left:1.2em}\n"
    ".flame{position:relative;margin:.8em 0}\n"
    ".flame div{position:absolute;box-sizing:border-box;height:19px;font-size:12px;"
    "line-height:19px;text-indent:4px;white-space:nowrap;overflow:hidden;text-overflow:ellipsis;"
    "color:#1c2128;box-shadow:inset -1px 0 var(--paper)}\n"
    ".flame div:hover{filter:brightness(.88)}\n"
    ".c0{background:#f6c177}.c1{background:#f3ad7a}.c2{background:#f8d68a}.c3{background:#eeb99a}\n"
    "table{border-collapse:collapse;width:100%;font-size:14px}\n"
    "th,td{text-align:left;vertical-align:top;padding:.3em .6em;"
    "border-bottom:1px solid var(--rule)}\n"
    "th{color:var(--dim);font-weight:500}.n{text-align:right;width:1%}.n,.id{white-space:nowrap}\n"
    ".id,details{font:13px/1.55 ui-monospace,monospace}.id{width:1%;color:var(--dim)}\n"
    "summary{cursor:pointer}details div{padding-left:2em;color:var(--dim)}\n";

/* Frees `text`. */
static void write_element(FILE *out, const char *tag, char *text)
{
    fprintf(out, "<%s>", tag);
    html_text(out, text);
    fprintf(out, "</%s>\n", tag);
    free(text);
}

static void write_stack(FILE *out, struct site *site)
{
    struct site_stack stack = site_stack(site);
    fputs("<details>", out);
    write_element(out, "summary", site_title(site));
    for (size_t i = 0; i < stack.count; i++)
        write_element(out, "div", site_place_text(stack.places[i]));
    fputs("</details>", out);
}

static void write_sites(FILE *out, const struct holdings *holdings, enum moment moment)
{
    const struct site_holdings **ranked = holdings_ranked(holdings, moment);
    fputs("<table>\n<tr><th class=\"n\">Held<th class=\"n\">Share<th class=\"n\">Count"
          "<th>Requested in<th>Call<th>Site\n",
          out);
    size_t count = 0;
    for (; ranked[count]; count++) {
        if (count >= SITES_SHOWN)
            continue;
        struct held held = ranked[count]->at[moment];
        fprintf(out, "<tr><td class=\"n\">%s<td class=\"n\">%.1f%%<td class=\"n\">%" PRIu64 "<td>",
                size_text(held.bytes).text,
                100 * (double)held.bytes / (double)holdings->at[moment].held.bytes, held.count);
        write_stack(out, ranked[count]->site);
        fputs("<td class=\"id\">", out);
        html_text(out, ranked[count]->site->api);
        fprintf(out, "<td class=\"id\">%s\n", ranked[count]->site->id_text);
    }
    fputs("</table>\n", out);
    if (count > SITES_SHOWN)
        fprintf(out, "<p>These are the largest %d of %zu sites.</p>\n", SITES_SHOWN, count);
    free(ranked);
}

static void write_processes(FILE *out, const struct report *report)
{
    fputs("<h2>Processes</h2>\n<table>\n<tr><th class=\"n\">PID<th class=\"n\">Peak"
          "<th class=\"n\">At exit<th>End<th>Host<th>Command\n",
          out);
    size_t count = report->reader.process_count;
    for (size_t i = 0; i < count && i < PROCESSES_SHOWN; i++) {
        const struct reader_process *process = &report->reader.processes[i];
        fprintf(
            out, "<tr><td class=\"n\">%" PRIu32 "<td class=\"n\">%s<td class=\"n\">%s<td>%s<td>",
            process->stream.header.pid, size_text(report->holdings.processes[i].peak_bytes).text,
            size_text(report->holdings.processes[i].exit_bytes).text, report_ending(process));
        html_text(out, process->stream.header.host);
        fputs("<td>", out);
        html_text(out, process->stream.header.command);
        fputc('\n', out);
    }
    fputs("</table>\n", out);
    if (count > PROCESSES_SHOWN)
        fprintf(out, "<p>These are the first %d of %zu processes.</p>\n", PROCESSES_SHOWN, count);
}

/* A line means something only if one limit covers all that is drawn. */
static uint64_t shared_limit(const struct report *report)
{
    const struct reader_process *processes = report->reader.processes;
    for (size_t i = 1; i < report->reader.process_count; i++)
        if (!*processes[i].stream.header.job ||
            strcmp(processes[i].stream.header.job, processes[0].stream.header.job) != 0)
            return 0;
    return report->device ? report->device->limit_bytes : 0;
}

void report_write_html(FILE *out, const struct report *report)
{
    const struct holdings *holdings = &report->holdings;
    html_begin(out, "bsguard: who held the memory", style);
    fputs("<h1>Who held the memory</h1>\n", out);
    write_element(out, "p", report_overview(report));
    for (size_t i = 0; i < report->reader.problem_count; i++) {
        fputs("<p class=\"warning\">", out);
        html_text(out, report->reader.problems[i]);
        fputs("</p>\n", out);
    }
    timeline_write_svg(out, &report->timeline, holdings, shared_limit(report));
    fputs("<p class=\"key\"><b class=\"requested\">&#9632;</b> requested "
          "<b class=\"footprint\">&#9632;</b> footprint <b>&#9679;</b> peak "
          "<b class=\"refusal\">|</b> refusal <b class=\"label\">&#9660;</b> logged label</p>\n",
          out);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++) {
        write_element(out, "h2", report_heading(report, moment));
        if (moment == MOMENT_REFUSAL && holdings->at[moment].happened) {
            write_element(out, "p", report_refusal(report));
            write_stack(out, holdings->refusal.site);
        }
        if (holdings->at[moment].held.bytes) {
            flame_write(out, holdings, moment);
            write_sites(out, holdings, moment);
        }
    }
    write_processes(out, report);
    html_end(out);
}
