#include "cli/commands/report/flame.h"

#include "cli/base/memory.h"
#include "cli/render/html.h"
#include "common/size.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ROW_PIXELS = 20,
    NARROWEST_SHARE = 2000, /* a box under this part of the width is left out */
    NARROWEST_ZOOMED_SHARE = 20000,
    COLOURS = 4,
};

struct flame {
    FILE *out;
    const struct share *sites; /* sorted by their functions, outermost first */
    double total_bytes, narrowest_bytes;
    size_t hidden_rows, rows;
};

/* NULL below the function that made the request. */
static const struct place_in_code *place_at(const struct share *site, size_t row)
{
    struct site_stack stack = site_stack(site->site);
    return row < stack.count ? stack.places[stack.count - 1 - row] : NULL;
}

static const char *function_at(const struct share *site, size_t row)
{
    const struct place_in_code *place = place_at(site, row);
    return place ? place_name(place) : NULL;
}

static bool share_row(const struct share *a, const struct share *b, size_t row)
{
    const char *left = function_at(a, row), *right = function_at(b, row);
    return left && right && strcmp(left, right) == 0;
}

static int by_functions(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    size_t row = 0;
    while (share_row(a, b, row))
        row++;
    return strcmp(function_at(a, row) ?: "", function_at(b, row) ?: "");
}

static void write_box(const struct flame *flame, const struct place_in_code *place, size_t row,
                      uint64_t left_bytes, uint64_t bytes)
{
    const char *name = place_name(place);
    double percent = 100 * (double)bytes / flame->total_bytes;
    fprintf(flame->out,
            "<div class=\"c%u%s\" style=\"top:%zupx;left:%.3f%%;width:%.3f%%\" "
            "data-bytes=\"%" PRIu64 " %" PRIu64 "\" title=\"",
            (unsigned)(hash_text(0, name) % COLOURS), script_is_users(place) ? " own" : "",
            (row - flame->hidden_rows) * ROW_PIXELS, 100 * (double)left_bytes / flame->total_bytes,
            percent, left_bytes, bytes);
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
    for (size_t first = 0, end; flame->sites[first].site; first = end) {
        uint64_t bytes = flame->sites[first].bytes;
        for (end = first + 1; flame->sites[end].site && common[end] > row; end++)
            bytes += flame->sites[end].bytes;
        const struct place_in_code *place = place_at(&flame->sites[first], row);
        if (place && (double)bytes >= flame->narrowest_bytes) {
            any = true;
            if (draw)
                write_box(flame, place, row, left_bytes, bytes);
        }
        left_bytes += bytes;
    }
    return any;
}

void flame_write(FILE *out, struct share *sites, bool has_script)
{
    struct flame flame = {.out = out, .sites = sites};
    size_t count = 0, shared_rows = SIZE_MAX;
    for (; sites[count].site; count++)
        flame.total_bytes += (double)sites[count].bytes;
    flame.narrowest_bytes =
        flame.total_bytes / (has_script ? NARROWEST_ZOOMED_SHARE : NARROWEST_SHARE);
    qsort(sites, count, sizeof *sites, by_functions);
    size_t *common = xcalloc(count + 1, sizeof *common);
    for (size_t i = 1; i < count; i++) {
        while (share_row(&sites[i - 1], &sites[i], common[i]))
            common[i]++;
        shared_rows = common[i] < shared_rows ? common[i] : shared_rows;
    }
    /* Of the callers that every site has, only the last says anything. */
    flame.hidden_rows = count > 1 && shared_rows ? shared_rows - 1 : 0;
    for (flame.rows = flame.hidden_rows; write_row(&flame, common, flame.rows, false);)
        flame.rows++;

    if (has_script)
        fputs("<p class=\"tools\"><input type=\"search\" placeholder=\"Search the frames\" "
              "aria-label=\"Search the frames\"> <output></output> <span class=\"soft\">Your own "
              "lines are blue. Click a frame to zoom, and again to go back.</span></p>\n",
              out);
    fprintf(out, "<div class=\"flame\" style=\"height:%zupx\" data-bytes=\"%.0f\">\n",
            (flame.rows - flame.hidden_rows) * ROW_PIXELS, flame.total_bytes);
    for (size_t row = flame.hidden_rows; row < flame.rows; row++)
        write_row(&flame, common, row, true);
    fputs("</div>\n", out);
    free(common);
}
