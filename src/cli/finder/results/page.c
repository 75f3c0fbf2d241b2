/* The results as one HTML page that needs no other file and runs no script. */
#include "cli/finder/results/charts.h"
#include "cli/finder/results/forms.h"
#include "cli/render/html.h"
#include "cli/render/quote.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *headline(const struct results *results, char *buffer, size_t size)
{
    switch (results->plan.state) {
    case PLAN_FOUND:
        snprintf(buffer, size, "%s %" PRIu64 "%s%s%s",
                 results->is_curved ? results->searched : "Batch size", results->plan.batch,
                 results->risk_count ? " (at risk: " : "", results_risks_text(results).text,
                 results->risk_count ? ")" : "");
        return buffer;
    case PLAN_NOTHING_FITS:
        snprintf(buffer, size, "No %s fits", results->is_curved ? results->searched : "batch size");
        return buffer;
    case PLAN_RUN:
        return "The search is unfinished";
    default:
        return "The search ended with no answer";
    }
}

void results_write_messages(FILE *out, const struct results *results)
{
    if (*results->failure.message)
        html_element(out, "p", "warning", results->failure.message);
    struct need_lines lines = results_need_lines(&results->need);
    for (size_t i = 0; i < lines.count; i++)
        html_take_element(out, "p", "note", lines.text[i]);
    for (char *const *warning = results->warnings; *warning; warning++)
        html_element(out, "p", "warning", *warning);
    for (char *const *note = results->notes; *note; note++)
        html_element(out, "p", "note", *note);
}

static void write_summary(FILE *out, const struct results *results)
{
    fprintf(out, "<p class=\"soft\">A search for the %s %s on %s",
            results->goal == GOAL_FASTEST ? "fastest" : "largest", results->searched,
            results->device ? "" : "the ");
    html_text(out, results->device ?: "GPU");
    if (results->simulated && !strstr(results->device ?: "", "simulated"))
        fputs(" (simulated)", out);
    fprintf(out, ", with a limit of %s", size_text(results->limit_bytes).text);
    if (results->usable_bytes < results->limit_bytes)
        fprintf(out, " of which %s was kept back",
                size_text(results->limit_bytes - results->usable_bytes).text);
    fputs(".</p>\n", out);
    char *command = quote_as_typed(results->command);
    html_element(out, "pre", NULL, command);
    free(command);
    results_write_messages(out, results);
}

static void write_plots(FILE *out, const struct results *results)
{
    fputs("<div class=\"plots\">\n<section>\n<h2>Memory</h2>\n", out);
    charts_write_memory(out, results);
    fprintf(out,
            "<p class=\"soft\"><span class=\"fits\">&#9679;</span> fits &ensp;"
            "<span class=\"recovered\">&#9679;</span> recovered &ensp;"
            "<span class=\"failed\">&#215;</span> failed%s</p>\n"
            "</section>\n<section>\n<h2>Speed</h2>\n",
            results->cost.known ? " &ensp;- - fitted line" : "");
    if (results->timed) {
        charts_write_speed(out, results);
        fprintf(out,
                "<p class=\"soft\">Bars show one standard deviation of the step time. %s</p>\n",
                results->speed_estimated ? results_estimated_text : "");
    } else {
        fprintf(out, "<p class=\"soft\">%s</p>\n",
                results->simulated   ? results_simulated_text
                : results->is_curved ? "Speeds are given only for batches."
                                     : "No steps were timed. Try <code>--step-regex</code>.");
    }
    fputs("</section>\n</div>\n", out);
}

static void write_trials(FILE *out, const struct results *results)
{
    fprintf(out,
            "<h2>Trials</h2>\n<div class=\"wide\"><table>\n<tr><th>%s</th>"
            "<th class=\"word\">Verdict</th><th>Peak memory</th><th>Steps</th>%s"
            "<th class=\"text\">Remark</th></tr>\n",
            results->is_curved ? results->searched : "Batch",
            results->timed ? "<th>Samples/s</th><th>Spread</th>" : "");
    for (const struct row *row = results->by_size; row < results->by_size + results->trials.count;
         row++) {
        const struct trial *trial = row->trial;
        fprintf(out,
                "<tr%s><td>%" PRIu64 "</td><td class=\"word %s\">%s</td><td>%s</td><td>%" PRIu64
                "</td>",
                row->is_answer ? " class=\"answer\""
                : row->stands  ? ""
                               : " class=\"soft\"",
                trial->batch, charts_class(trial->verdict), verdict_name(trial->verdict),
                size_text(trial->peak_bytes).text, trial->steps);
        if (results->timed)
            fprintf(out, "<td>%s</td><td>%s</td>", results_rate_text(row->samples_per_second).text,
                    results_spread_text(row).text);
        fprintf(out, "<td class=\"text\">%s%s", row->remark,
                *row->remark && *results_failure_text(row) ? ": " : "");
        html_text(out, results_failure_text(row));
        fputs("</td></tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

static void write_predictions(FILE *out, const struct results *results)
{
    fprintf(out,
            "<h2>Other cards (predicted)</h2>\n<p>%s</p>\n<p class=\"soft\">%s.</p>\n<table>\n"
            "<tr><th class=\"word\">Card</th><th>Memory</th><th>Predicted batch</th></tr>\n",
            results_cost_text(results).text, results_prediction_text(results).text);
    for (size_t i = 0; i < results->prediction_count; i++) {
        const struct prediction *prediction = &results->predictions[i];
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
    char buffer[320], title[352];
    const char *heading = headline(results, buffer, sizeof buffer);
    snprintf(title, sizeof title, "bsguard find: %s", heading);
    html_begin(out, title);
    fprintf(out, "<h1>%s</h1>\n", heading);
    write_summary(out, results);
    if (results->trials.count) {
        write_plots(out, results);
        write_trials(out, results);
    }
    if (results->cost.known)
        write_predictions(out, results);
    html_end(out);
}
