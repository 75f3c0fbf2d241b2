#include "cli/commands/report/page_lines.h"

#include "cli/commands/report/flame.h"
#include "cli/render/html.h"
#include "common/size.h"

#include <stdlib.h>

enum {
    LINES_SHOWN = 20
};

static void write_uses(FILE *out, const struct explanation *explanation)
{
    fputs("<div class=\"wide\"><table>\n", out);
    for (size_t i = 0; explanation->column_count > 1 && i < explanation->column_count; i++) {
        fputs(i ? "" : "<tr><th>", out);
        html_take_element(out, "th", NULL,
                          explanation_rank_name(explanation, explanation->columns[i]));
    }
    for (enum use row = 0; row <= USE_COUNT; row++) {
        const char *name = explanation_row_name(row);
        if (row < USE_COUNT)
            fprintf(out, "<tr><td class=\"word\" title=\"%s\"><b class=\"%s\">&#9632;</b> %s",
                    use_meanings[row], name, name);
        else
            fprintf(out, "<tr class=\"answer\"><td class=\"word\">%s", name);
        for (size_t i = 0; i < explanation->column_count; i++)
            fprintf(out, "<td>%s", size_text(explanation_cell(explanation, row, i)).text);
        fputc('\n', out);
    }
    fputs("</table></div>\n", out);
}

static void write_findings(FILE *out, const struct explanation *explanation)
{
    fputs("<div>\n", out);
    html_take_element(out, "p", "warning", explanation_failure(explanation->focus));
    for (size_t i = 0; explanation->growth[i] && i < LINES_SHOWN; i++)
        html_element(out, "p", "warning", explanation->growth[i]);
    if (explanation->savings.count)
        fprintf(out, "<p><b>%s</b></p>\n<ul>\n", explanation_advice_title(explanation));
    for (size_t i = 0; i < explanation->savings.count; i++)
        html_element(out, "li", NULL, explanation->savings.items[i].message);
    fputs(explanation->savings.count ? "</ul></div>\n" : "</div>\n", out);
}

static void write_lines(FILE *out, const struct explanation *explanation)
{
    fputs("<div class=\"wide\"><table class=\"full\">\n<tr><th>Held<th class=\"word\">Line"
          "<th class=\"word\">As<th class=\"text\">Source\n",
          out);
    const struct share *line = explanation->lines;
    for (; line->site && line < explanation->lines + LINES_SHOWN; line++) {
        fprintf(out, "<tr><td>%s", size_text(line->bytes).text);
        html_take_element(out, "td", "word", site_line_text(line->site));
        html_take_element(out, "td", "word",
                          explanation_line_uses(line, rank_moment(explanation->focus)));
        html_take_element(out, "td", "id text", explanation_source(explanation->focus, line->site));
    }
    fputs("</table></div>\n", out);
    if (line->site)
        fprintf(out, "<p>These are the largest %d lines.</p>\n", LINES_SHOWN);
}

void page_lines_write(FILE *out, const struct explanation *explanation)
{
    html_take_element(out, "h2", NULL, explanation_heading(explanation));
    fputs("<div class=\"beside\">\n", out);
    if (explanation->column_count)
        write_uses(out, explanation);
    write_findings(out, explanation);
    fputs("</div>\n", out);
    struct share *sites = census_sites(rank_moment(explanation->focus));
    if (sites->site) {
        flame_write(out, sites, true);
        write_lines(out, explanation);
    }
    free(sites);
}
