/* Choosing what to explain, and the phrases that its text and its page share. */
#include "cli/render/explanation.h"

#include "cli/base/memory.h"
#include "common/size.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MINOR_PART = 10, /* a use under this part of a line is not named */
};

static uint64_t unix_time_of(const struct rank *rank, uint64_t time_ns)
{
    const struct trace_header *header = &rank->process->stream.header;
    return time_ns - rank->process->clock_offset_ns - header->start_ns + header->start_unix_ns;
}

/* When one rank fails the others soon do, so the first is the cause. */
static bool matters_more(const struct rank *a, const struct rank *b)
{
    if (rank_has_failed(a) != rank_has_failed(b))
        return rank_has_failed(a);
    if (rank_has_failed(a))
        return unix_time_of(a, a->failure.census.time_ns) <
               unix_time_of(b, b->failure.census.time_ns);
    return a->peak_footprint_bytes > b->peak_footprint_bytes;
}

static int by_rank(const void *left, const void *right)
{
    const struct rank *a = *(void *const *)left, *b = *(void *const *)right;
    uint64_t a_ns = a->process->stream.header.start_unix_ns;
    uint64_t b_ns = b->process->stream.header.start_unix_ns;
    if (a->process->rank != b->process->rank)
        return (unsigned)a->process->rank < (unsigned)b->process->rank ? -1 : 1;
    return a_ns != b_ns ? (a_ns < b_ns ? -1 : 1) : a->seat.ordinal - b->seat.ordinal;
}

static void choose_columns(struct explanation *explanation)
{
    size_t others = 0;
    for (size_t i = 0; i < explanation->rank_count; i++) {
        const struct rank *rank = explanation->ranks[i];
        if (rank == explanation->focus || (rank->has_tensors && ++others < EXPLANATION_COLUMNS))
            explanation->columns[explanation->column_count++] = rank;
    }
}

/* Data-parallel ranks, as far as one can tell: numbered processes with optimizers of one size. */
static size_t count_copies(const struct explanation *explanation)
{
    const struct rank *focus = explanation->focus;
    uint64_t bytes = rank_moment(focus)->roles.bytes[ROLE_OPTIMIZER];
    size_t copies = 1;
    for (size_t i = 0; i < explanation->rank_count; i++) {
        const struct rank *rank = explanation->ranks[i];
        uint64_t own_bytes = rank_moment(rank)->roles.bytes[ROLE_OPTIMIZER];
        copies += rank->process->rank != focus->process->rank &&
                  (!i || rank->process->rank != explanation->ranks[i - 1]->process->rank) &&
                  own_bytes >= bytes - bytes / MINOR_PART &&
                  own_bytes <= bytes + bytes / MINOR_PART;
    }
    return copies;
}

static char *describe_growth(const struct explanation *explanation, const struct rank *rank,
                             const struct growing_line *line)
{
    char *name = site_line_text(line->site), *where = explanation_rank_name(explanation, rank);
    bool is_focus = rank == explanation->focus;
    char *text =
        xasprintf("%s grew by %s a step for %" PRIu64 " steps, to %s%s%s", name,
                  size_text(line->step_bytes).text, line->steps, size_text(line->bytes).text,
                  is_focus ? "" : ", in ", is_focus ? "" : where);
    free(name);
    free(where);
    return text;
}

/* A leak may be in one rank alone, such as the one that logs. Each line is named once. */
static void find_growth(struct explanation *explanation)
{
    struct map named = {0};
    size_t capacity = 0;
    for (size_t i = 0; i <= explanation->rank_count; i++) {
        const struct rank *rank = i ? explanation->ranks[i - 1] : explanation->focus;
        struct growing_line *lines = growth_lines(&rank->growth);
        for (const struct growing_line *line = lines; line->site; line++) {
            if (map_get(&named, site_line_key(line->site), 0)->value++)
                continue;
            explanation->growth =
                xreach(explanation->growth, &capacity, named.count, sizeof(void *));
            explanation->growth[named.count - 1] = describe_growth(explanation, rank, line);
        }
        free(lines);
    }
    explanation->growth = xreach(explanation->growth, &capacity, 0, sizeof(void *));
    map_free(&named);
}

struct explanation explanation_make(struct rank *const *ranks, size_t count)
{
    struct explanation explanation = {.ranks = xcalloc(count + 1, sizeof(void *))};
    for (size_t i = 0; i < count; i++)
        if (ranks[i]->peak.item || ranks[i]->failure.census.item)
            explanation.ranks[explanation.rank_count++] = ranks[i];
    qsort(explanation.ranks, explanation.rank_count, sizeof(void *), by_rank);
    if (!explanation.rank_count)
        return explanation;
    explanation.focus = explanation.ranks[0];
    for (size_t i = 1; i < explanation.rank_count; i++)
        if (matters_more(explanation.ranks[i], explanation.focus))
            explanation.focus = explanation.ranks[i];
    if (explanation.focus->has_tensors)
        choose_columns(&explanation);
    explanation.lines = census_lines(rank_moment(explanation.focus));
    find_growth(&explanation);
    explanation.savings = savings_find(explanation.focus, count_copies(&explanation));
    return explanation;
}

void explanation_free(struct explanation *explanation)
{
    free(explanation->ranks);
    free(explanation->lines);
    for (char **sentence = explanation->growth; sentence && *sentence; sentence++)
        free(*sentence);
    free(explanation->growth);
    savings_free(&explanation->savings);
}

const char *explanation_advice_title(const struct explanation *explanation)
{
    return rank_has_failed(explanation->focus)
               ? "What would help (of what it held then; the rest of the step may need more)"
               : "What would help";
}

const char *explanation_row_name(enum use row)
{
    return row < USE_COUNT ? use_names[row] : "footprint";
}

uint64_t explanation_cell(const struct explanation *explanation, enum use row, size_t column)
{
    const struct census *moment = rank_moment(explanation->columns[column]);
    return row < USE_COUNT ? census_breakdown(moment).bytes[row] : moment->level.footprint_bytes;
}

char *explanation_rank_name(const struct explanation *explanation, const struct rank *rank)
{
    size_t siblings = 0, namesakes = 0;
    for (size_t i = 0; i < explanation->rank_count; i++) {
        siblings += explanation->ranks[i]->process == rank->process;
        namesakes += explanation->ranks[i]->process->rank == rank->process->rank;
    }
    char device[32] = "";
    if (siblings == explanation->rank_count)
        return xasprintf("GPU %d", rank->seat.ordinal);
    if (siblings > 1)
        snprintf(device, sizeof device, " GPU %d", rank->seat.ordinal);
    return rank->process->rank >= 0 && namesakes == siblings
               ? xasprintf("rank %d%s", rank->process->rank, device)
               : xasprintf("PID %" PRIu32 "%s", rank->process->stream.header.pid, device);
}

char *explanation_heading(const struct explanation *explanation)
{
    const struct rank *focus = explanation->focus;
    char *name = explanation_rank_name(explanation, focus);
    bool is_alone = explanation->rank_count == 1;
    char *heading = xasprintf("What filled %s%s %s (%.1f s%s)", is_alone ? "the GPU" : name,
                              is_alone || *name == 'G' ? "" : "'s GPU",
                              rank_has_failed(focus) ? "when it ran out" : "at its fullest",
                              (double)rank_moment(focus)->time_ns / 1e9,
                              uuid_is_simulated(&focus->seat.device->uuid) ? ", simulated" : "");
    free(name);
    return heading;
}

char *explanation_failure(const struct rank *rank)
{
    const struct failure *failure = &rank->failure;
    if (!failure->census.item)
        return NULL;
    char *title = site_title(failure->site), cause[64] = "";
    if (failure->was_injected)
        snprintf(cause, sizeof cause, " by a fault rule");
    else if (failure->limit_bytes)
        snprintf(cause, sizeof cause, " under a limit of %s", size_text(failure->limit_bytes).text);
    char *text = xasprintf("%s%s asked for %s, which was refused%s.",
                           rank->went_on ? "The program went on after " : "", title,
                           size_text(failure->bytes).text, cause);
    free(title);
    return text;
}

char *explanation_line_uses(const struct share *line, const struct census *moment)
{
    struct breakdown uses = {0};
    for (enum role role = 0; moment->has_tensors && role < ROLE_COUNT; role++)
        uses.bytes[use_of(role, moment->has_trained)] += line->roles.bytes[role];
    struct xtext text;
    FILE *out = xtext_open(&text);
    fprintf(out, "%" PRIu64 " block%s", line->count, line->count == 1 ? "" : "s");
    const char *before = ": ";
    for (enum use use = 0; use < USE_COUNT; use++) {
        if (uses.bytes[use] > line->bytes / MINOR_PART) {
            fprintf(out, "%s%s", before, use_names[use]);
            before = ", ";
        }
    }
    return xtext_close(&text);
}

char *explanation_source(const struct rank *rank, const struct site *site)
{
    return site->line ? script_source(site->line, rank->process->stream.header.start_unix_ns)
                      : NULL;
}
