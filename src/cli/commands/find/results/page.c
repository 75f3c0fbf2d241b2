/* The results as one HTML page that needs no other file and runs no script. */
#include "cli/base/memory.h"
#include "cli/commands/find/results/charts.h"
#include "cli/render/html.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1c2330;--soft:#5b6575;--rule:#dde1e8;--paper:#fff;"
    "--panel:#f4f6f9;--fits:#1a6fc4;--recovered:#a86400;--failed:#c4302b}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ef;--soft:#9aa5b5;--rule:#333b48;"
    "--paper:#14181f;--panel:#1e242e;--fits:#66adf5;--recovered:#eab04d;--failed:#f47d78}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:1000px;margin:2rem auto;padding:0 1rem}\n"
    "h1{font-size:1.7rem;margin:0}h2{font-size:1.05rem;margin:1.8rem 0 .4rem}\n"
    "p{margin:.4rem 0}.soft{color:var(--soft)}\n"
    "pre,.warning{background:var(--panel);padding:.6rem .8rem;border-radius:4px}\n"
    "pre,p,td.text{white-space:pre-wrap;overflow-wrap:anywhere}\n"
    ".warning{border-left:4px solid var(--recovered)}\n"
    ".plots{display:grid;grid-template-columns:repeat(auto-fit,minmax(300px,1fr));gap:0 2rem}\n"
    ".wide{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.25rem .8rem;text-align:right;border-bottom:1px solid var(--rule);"
    "white-space:nowrap;vertical-align:top}\n"
    ".word,.text{text-align:left}td.text{min-width:9rem}\n"
    "tr.answer{font-weight:600;background:var(--panel)}\n"
    ".fits{color:var(--fits)}.recovered{color:var(--recovered)}.failed{color:var(--failed)}\n"
    "svg{width:100%}svg text{font-size:12px;fill:var(--soft)}\n"
    ".grid{stroke:var(--rule)}.level{stroke:var(--failed)}.join{stroke:var(--soft)}\n"
    ".fit{stroke:var(--soft);stroke-dasharray:5 4}.spread{stroke:var(--fits);stroke-width:2}\n"
    ".mark{fill:currentColor;stroke:currentColor;stroke-width:1.6}\n";

static const char *headline(const struct results *results, char *buffer, size_t size)
{
    switch (results->plan.state) {
    case PLAN_FOUND:
        snprintf(buffer, size, "Batch size %" PRIu64, results->plan.batch);
        return buffer;
    case PLAN_NOTHING_FITS:
        return "No batch size fits";
    case PLAN_RUN:
        return "The search is unfinished";
    default:
        return "The search ended with no answer";
    }
}

/* Quoted as a shell needs it, so that it can be copied and run. */
static void write_word(FILE *out, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=./:@%{}";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    char *copy = xstrdup(word);
    for (char *rest = copy; rest;) {
        html_text(out, strsep(&rest, "'"));
        fputs(rest ? "'\\''" : "'", out);
    }
    free(copy);
}

static void write_paragraphs(FILE *out, const char *class, const char *const *texts)
{
    for (; texts && *texts; texts++) {
        fprintf(out, "<p class=\"%s\">", class);
        html_text(out, *texts);
        fputs("</p>\n", out);
    }
}

static void write_summary(FILE *out, const struct view *view, const struct results *results)
{
    fprintf(out, "<p class=\"soft\">A search for the %s batch on %s",
            results->goal == GOAL_FASTEST ? "fastest" : "largest", results->device ? "" : "the ");
    html_text(out, results->device ?: "GPU");
    if (results->simulated && !strstr(results->device ?: "", "simulated"))
        fputs(" (simulated)", out);
    fprintf(out, ", with a limit of %s", size_text(results->limit_bytes).text);
    if (view->usable_bytes < results->limit_bytes)
        fprintf(out, " of which %s was kept back",
                size_text(results->limit_bytes - view->usable_bytes).text);
    fputs(".</p>\n<pre>", out);
    for (char *const *word = results->command; word && *word; word++) {
        fputs(word == results->command ? "" : " ", out);
        write_word(out, *word);
    }
    fputs("</pre>\n", out);
    write_paragraphs(out, "warning", results->warnings);
    write_paragraphs(out, "note", results->notes);
}

static void write_plots(FILE *out, const struct view *view, const struct results *results)
{
    fputs("<div class=\"plots\">\n<section>\n<h2>Memory</h2>\n", out);
    charts_write_memory(out, view);
    fprintf(out,
            "<p class=\"soft\"><span class=\"fits\">&#9679;</span> fits &ensp;"
            "<span class=\"recovered\">&#9679;</span> recovered &ensp;"
            "<span class=\"failed\">&#215;</span> failed%s</p>\n"
            "</section>\n<section>\n<h2>Speed</h2>\n",
            view->cost.known ? " &ensp;- - fitted line" : "");
    if (view->timed) {
        charts_write_speed(out, view);
        fprintf(out,
                "<p class=\"soft\">Bars show one standard deviation of the step time. %s</p>\n",
                view->speed_estimated ? view_estimated_text : "");
    } else {
        fprintf(out, "<p class=\"soft\">%s</p>\n",
                results->simulated ? view_simulated_text
                                   : "No steps were timed. Try <code>--step-regex</code>.");
    }
    fputs("</section>\n</div>\n", out);
}

static void write_trials(FILE *out, const struct view *view)
{
    fprintf(out,
            "<h2>Trials</h2>\n<div class=\"wide\"><table>\n<tr><th>Batch</th>"
            "<th class=\"word\">Verdict</th><th>Peak memory</th><th>Steps</th>%s"
            "<th class=\"text\">Remark</th></tr>\n",
            view->timed ? "<th>Samples/s</th><th>Spread</th>" : "");
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        const struct trial *trial = row->trial;
        fprintf(out,
                "<tr%s><td>%" PRIu64 "</td><td class=\"word %s\">%s</td><td>%s</td><td>%" PRIu64
                "</td>",
                row->is_answer ? " class=\"answer\""
                : row->stands  ? ""
                               : " class=\"soft\"",
                trial->batch, charts_class(trial->verdict), verdict_name(trial->verdict),
                size_text(trial->peak_bytes).text, trial->steps);
        if (view->timed)
            fprintf(out, "<td>%s</td><td>%s</td>", view_speed_text(row).text,
                    view_spread_text(row).text);
        fprintf(out, "<td class=\"text\">%s%s", row->remark,
                *row->remark && *row->detail ? ": " : "");
        html_text(out, row->detail);
        fputs("</td></tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void write_predictions(FILE *out, const struct view *view, const struct results *results)
{
    fprintf(out,
            "<h2>Other cards (predicted)</h2>\n<p>%s</p>\n<p class=\"soft\">%s.</p>\n<table>\n"
            "<tr><th class=\"word\">Card</th><th>Memory</th><th>Predicted batch</th></tr>\n",
            view_cost_text(view).text, view_prediction_text(view, results).text);
    for (size_t i = 0; i < view->prediction_count; i++) {
        const struct prediction *prediction = &view->predictions[i];
        fprintf(out, "<tr><td class=\"word\">%s</td><td>%s</td>", prediction->card,
                size_text(prediction->memory_bytes).text);
        if (prediction->batch)
            fprintf(out, "<td>~%" PRIu64 "</td></tr>\n", prediction->batch);
        else
            fputs("<td>none</td></tr>\n", out);
    }
    fputs("</table>\n", out);
}

void results_write_html(FILE *out, const struct results *results)
{
    struct view view;
    view_init(&view, results);
    char buffer[64], title[96];
    const char *heading = headline(results, buffer, sizeof buffer);
    snprintf(title, sizeof title, "bsguard find: %s", heading);
    html_begin(out, title, style);
    fprintf(out, "<h1>%s</h1>\n", heading);
    write_summary(out, &view, results);
    if (view.row_count) {
        write_plots(out, &view, results);
        write_trials(out, &view);
    }
    if (view.cost.known)
        write_predictions(out, &view, results);
    html_end(out);
    view_free(&view);
}
