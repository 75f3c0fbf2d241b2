/* The explanation for a terminal. */
#include "cli/base/text.h"
#include "cli/render/explanation.h"
#include "common/size.h"

#include <stdlib.h>

#define INDENT "                   "

enum {
    CALLS_SHOWN = 3,
    NATIVE_FRAMES_SHOWN = 3,
    MINOR_PART = 20,     /* of a line, under which what it called is not shown */
    TRIFLING_PART = 200, /* of the footprint, under which a line is not */
};

/* Frees `text`. */
static void put(FILE *out, const char *before, char *text, const char *after)
{
    if (text)
        fprintf(out, "%s%s%s", before, text, after);
    free(text);
}

static double percent(uint64_t bytes, const struct census *moment)
{
    uint64_t whole_bytes = moment->level.footprint_bytes;
    return bytes < whole_bytes ? 100 * (double)bytes / (double)whole_bytes : 100;
}

static void write_uses(FILE *out, const struct explanation *explanation)
{
    size_t count = explanation->column_count;
    int widths[EXPLANATION_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        char *name = explanation_rank_name(explanation, explanation->columns[i]);
        widths[i] = count > 1 && strlen(name) > 10 ? (int)strlen(name) : 10;
        if (count > 1)
            fprintf(out, "%*s %*s%s", i ? 0 : 13, "", widths[i], name, i + 1 < count ? "" : "\n");
        free(name);
    }
    for (enum use use = 0; use <= USE_COUNT; use++) {
        fprintf(out, "  %-11s", explanation_row_name(use));
        for (size_t i = 0; i < count; i++) {
            const struct census *moment = rank_moment(explanation->columns[i]);
            uint64_t bytes = explanation_cell(explanation, use, i);
            fprintf(out, " %*s", widths[i], size_text(bytes).text);
            if (count == 1 && use < USE_COUNT)
                fprintf(out, " %3.0f%%%s%s", percent(bytes, moment), *use_meanings[use] ? "  " : "",
                        use_meanings[use]);
        }
        fputc('\n', out);
    }
    if (count > 1)
        fputs("  Each is shown at its own fullest, or where it ran out.\n", out);
    if (count == EXPLANATION_COLUMNS && explanation->rank_count > count)
        fprintf(out, "  --json has all %zu.\n", explanation->rank_count);
}

static uint64_t by_call_from(const struct site *site, const void *line)
{
    return site->line == line ? (uintptr_t)site->called : 0;
}

/* A line such as trainer.train() holds everything, so the library's own lines tell more. */
static void write_calls(FILE *out, const struct share *line, const struct census *moment)
{
    struct share *calls = census_shares(moment, by_call_from, line->site->line);
    for (const struct share *call = calls; call->site && call < calls + CALLS_SHOWN; call++)
        if (call->site->called->owner == SCRIPT_LIBRARY && call->bytes >= line->bytes / MINOR_PART)
            fprintf(out, INDENT "%s of it in %s\n", size_text(call->bytes).text,
                    call->site->called->place.text);
    free(calls);
}

static void write_line(FILE *out, const struct rank *rank, const struct share *line)
{
    const struct census *moment = rank_moment(rank);
    fprintf(out, "  %10s %3.0f%%", size_text(line->bytes).text, percent(line->bytes, moment));
    put(out, "  ", site_line_text(line->site), "");
    put(out, ", ", explanation_line_uses(line, moment), "\n");
    char *source = explanation_source(rank, line->site);
    if (source) {
        fputs(INDENT "| ", out);
        text_write(out, source, text_on_one_line);
        fputc('\n', out);
    }
    free(source);
    if (line->site->line)
        write_calls(out, line, moment);
    else
        site_print_stack(out, line->site, INDENT, NATIVE_FRAMES_SHOWN);
}

static void write_lines(FILE *out, const struct explanation *explanation, size_t most)
{
    const struct census *moment = rank_moment(explanation->focus);
    const struct share *lines = explanation->lines;
    uint64_t rest_bytes = 0, rest = 0;
    for (size_t i = 0; lines[i].site; i++) {
        if (!i)
            fputs("\nThe lines that held most:\n", out);
        if (i < most && (!i || lines[i].bytes >= moment->level.footprint_bytes / TRIFLING_PART)) {
            write_line(out, explanation->focus, &lines[i]);
        } else {
            rest_bytes += lines[i].bytes;
            rest++;
        }
    }
    if (rest)
        fprintf(out, "  %10s %3.0f%%  at %zu more\n", size_text(rest_bytes).text,
                percent(rest_bytes, moment), (size_t)rest);
}

void explanation_write_growth(FILE *out, const struct explanation *explanation, size_t most_lines)
{
    for (size_t i = 0; explanation->growth && explanation->growth[i] && i < most_lines; i++)
        fprintf(out, "%s  %s\n", i ? "" : "\nGrowing with each step:\n", explanation->growth[i]);
}

void explanation_write(FILE *out, const struct explanation *explanation, size_t most_lines)
{
    const struct rank *focus = explanation->focus;
    put(out, "", explanation_heading(explanation), ":\n");
    if (explanation->column_count)
        write_uses(out, explanation);
    else
        fprintf(out, "  %s requested, in a footprint of %s\n",
                size_text(rank_moment(focus)->level.requested_bytes).text,
                size_text(rank_moment(focus)->level.footprint_bytes).text);
    if (percent(focus->peak_footprint_bytes - rank_moment(focus)->level.footprint_bytes,
                rank_moment(focus)) >= 1)
        fprintf(out, "  At another moment the footprint reached %s.\n",
                size_text(focus->peak_footprint_bytes).text);
    put(out, "\n", explanation_failure(focus), "\n");
    write_lines(out, explanation, most_lines);
    explanation_write_growth(out, explanation, most_lines);
    if (explanation->savings.count)
        fprintf(out, "\n%s:\n", explanation_advice_title(explanation));
    for (size_t i = 0; i < explanation->savings.count; i++)
        fprintf(out, "  - %s\n", explanation->savings.items[i].message);
}
