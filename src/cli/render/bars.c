#include "cli/render/bars.h"

#include "cli/render/html.h"

#include <math.h>

/* In pixels, so that text keeps its size in any width. Lengths along a bar are percentages. */
enum {
    ROW_HEIGHT = 40,
    TEXT_BASE = 15,
    BAR_TOP = 20,
    BAR_HEIGHT = 12,
    LEVEL_OVERHANG = 3,
    LABEL_PERCENT = 68,
    FULL_PERCENT = 99,
};

static void write_bar(FILE *out, const struct bar *bar, size_t top, double most)
{
    fprintf(out, "<g class=\"%s\" transform=\"translate(0 %zu)\">", bar->class, top);
    html_element(out, "title", NULL, bar->label);
    /* An inner picture cuts off a label that is too long. */
    fprintf(out, "<svg width=\"%d%%\" height=\"%d\"><text y=\"%d\">", LABEL_PERCENT, BAR_TOP,
            TEXT_BASE);
    html_text(out, bar->label);
    fprintf(out, "</text></svg><text class=\"value\" x=\"%d%%\" y=\"%d\" text-anchor=\"end\">",
            FULL_PERCENT, TEXT_BASE);
    html_text(out, bar->text);
    fprintf(out, "</text><rect class=\"track\" y=\"%d\" width=\"%d%%\" height=\"%d\"/>", BAR_TOP,
            FULL_PERCENT, BAR_HEIGHT);
    fprintf(out, "<rect class=\"area\" y=\"%d\" width=\"%.2f%%\" height=\"%d\"/>", BAR_TOP,
            FULL_PERCENT * bar->value / most, BAR_HEIGHT);
    if (bar->level > 0)
        fprintf(out, "<rect class=\"bound\" x=\"%.2f%%\" y=\"%d\" width=\"2\" height=\"%d\"/>",
                FULL_PERCENT * bar->level / most, BAR_TOP - LEVEL_OVERHANG,
                BAR_HEIGHT + 2 * LEVEL_OVERHANG);
    fputs("</g>\n", out);
}

void bars_write(FILE *out, const char *title, const struct bar *bars, size_t count)
{
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, fmax(bars[i].value, bars[i].level));
    fprintf(out, "<svg class=\"bars\" height=\"%zu\" role=\"img\" aria-label=\"",
            count * ROW_HEIGHT);
    html_text(out, title);
    fputs("\">\n", out);
    for (size_t i = 0; i < count; i++)
        write_bar(out, &bars[i], i * ROW_HEIGHT, most > 0 ? most : 1);
    fputs("</svg>\n", out);
}
