#include "cli/commands/report/flame.h"

#include "cli/base/memory.h"
#include "cli/render/html.h"
#include "common/size.h"

#include <stdlib.h>

enum {
    ROW_PIXELS = 20,
    NARROWEST_SHARE = 2000, /* a box under this part of the width is left out */
    COLOURS = 4,
};

struct flame {
    FILE *out;
    const struct site_holdings **sites; /* sorted by their functions, outermost first */
    enum moment moment;
    double total_bytes;
    size_t hidden_rows, rows;
};

/* NULL below the function that made the request. */
static const char *function_at(const struct site_holdings *site, size_t row)
{
    struct site_stack stack = site_stack(site->site);
    return row < stack.count ? stack.places[stack.count - 1 - row]->function : NULL;
}

static bool share_row(const struct site_holdings *a, const struct site_holdings *b, size_t row)
{
    const char *left = function_at(a, row), *right = function_at(b, row);
    return left && right && strcmp(left, right) == 0;
}

static int by_functions(const void *left, const void *right)
{
    const struct site_holdings *a = *(void *const *)left, *b = *(void *const *)right;
    size_t row = 0;
    while (share_row(a, b, row))
        row++;
    return strcmp(function_at(a, row) ?: "", function_at(b, row) ?: "");
}

static void write_box(const struct flame *flame, const char *name, size_t row, uint64_t left_bytes,
                      uint64_t bytes)
{
    double percent = 100 * (double)bytes / flame->total_bytes;
    fprintf(flame->out, "<div class=\"c%u\" style=\"top:%zupx;left:%.3f%%;width:%.3f%%\" title=\"",
            (unsigned)(hash_text(0, name) % COLOURS), (row - flame->hidden_rows) * ROW_PIXELS,
            100 * (double)left_bytes / flame->total_bytes, percent);
    html_text(flame->out, name);
    fprintf(flame->out, ": %s (%.1f%%)\">", size_text(bytes).text, percent);
    html_text(flame->out, name);
    fputs("</div>\n", flame->out);
}

/* Neighbours share a box in a row if they agree down to it. `common[i]` is the number of rows that
 * site i shares with the one before. Returns whether the row has a box. */
static bool write_row(const struct flame *flame, const size_t *common, size_t row, bool draw)
{
    bool any = false;
    uint64_t left_bytes = 0;
    for (size_t first = 0, end; flame->sites[first]; first = end) {
        uint64_t bytes = flame->sites[first]->at[flame->moment].bytes;
        for (end = first + 1; flame->sites[end] && common[end] > row; end++)
            bytes += flame->sites[end]->at[flame->moment].bytes;
        const char *name = function_at(flame->sites[first], row);
        if (name && (double)bytes * NARROWEST_SHARE >= flame->total_bytes) {
            any = true;
            if (draw)
                write_box(flame, name, row, left_bytes, bytes);
        }
        left_bytes += bytes;
    }
    return any;
}

void flame_write(FILE *out, const struct holdings *holdings, enum moment moment)
{
    struct flame flame = {.out = out,
                          .sites = holdings_ranked(holdings, moment),
                          .moment = moment,
                          .total_bytes = (double)holdings->at[moment].held.bytes};
    size_t count = 0, shared_rows = SIZE_MAX;
    while (flame.sites[count])
        count++;
    qsort(flame.sites, count, sizeof(void *), by_functions);
    size_t *common = xcalloc(count + 1, sizeof *common);
    for (size_t i = 1; i < count; i++) {
        while (share_row(flame.sites[i - 1], flame.sites[i], common[i]))
            common[i]++;
        shared_rows = common[i] < shared_rows ? common[i] : shared_rows;
    }
    /* Of the callers that every site has, only the last says anything. */
    flame.hidden_rows = count > 1 && shared_rows ? shared_rows - 1 : 0;
    for (flame.rows = flame.hidden_rows; write_row(&flame, common, flame.rows, false);)
        flame.rows++;

    fprintf(out, "<div class=\"flame\" style=\"height:%zupx\">\n",
            (flame.rows - flame.hidden_rows) * ROW_PIXELS);
    for (size_t row = flame.hidden_rows; row < flame.rows; row++)
        write_row(&flame, common, row, true);
    fputs("</div>\n", out);
    free(common);
    free(flame.sites);
}
