#include "cli/commands/torture/handlers.h"

#include "common/size.h"
#include "common/text.h"

#include <stdlib.h>

/* The `try` or `with` that caught an error. */
struct attempt {
    const struct site *site; /* of the refused tensor */
    size_t depth;            /* the frames outside the handler's */
    uint64_t first_line, last_line, except_line, line;
    struct span word, function;
    bool is_in_forward;
};

static const struct place_in_code *frame_at(const struct site *site, size_t depth)
{
    const struct site_script *script = &site->script;
    return depth < script->depth ? &script->frames[script->depth - 1 - depth]->place : NULL;
}

static bool is_in_try(const struct attempt *attempt, const struct place_in_code *place)
{
    return place && span_equals(attempt->function, place->function) &&
           (uint64_t)place->line >= attempt->first_line &&
           (uint64_t)place->line <= attempt->last_line;
}

/* The label goes on with the try's first and last lines, its except's, a line, a word and the
 * function. */
static bool read_attempt(const char *label, const char *start, const struct site *site,
                         struct attempt *attempt)
{
    if (!site || strncmp(label, start, strlen(start)) != 0)
        return false;
    *attempt =
        (struct attempt){site, site->script.depth, .function = span_of(label + strlen(start))};
    uint64_t *numbers[] = {&attempt->first_line, &attempt->last_line, &attempt->except_line,
                           &attempt->line};
    for (size_t i = 0; i < 4; i++)
        if (!span_to_u64(span_split(&attempt->function, ' '), numbers[i]) ||
            !attempt->function.start)
            return false;
    attempt->word = span_split(&attempt->function, ' ');
    while (attempt->function.start && attempt->depth-- > 0) {
        if (!is_in_try(attempt, frame_at(site, attempt->depth)))
            continue;
        for (size_t depth = 0; depth < attempt->depth; depth++)
            attempt->is_in_forward |= strcmp(frame_at(site, depth)->function, "_call_impl") == 0;
        return true;
    }
    return false;
}

static bool is_called_alike(const struct attempt *attempt, const struct site *site)
{
    for (size_t depth = 0; depth < attempt->depth; depth++)
        if (frame_at(site, depth) != frame_at(attempt->site, depth))
            return false;
    const struct place_in_code *place = frame_at(site, attempt->depth);
    return place && span_equals(attempt->function, place->function);
}

/* Of what the `try` made before its error, only two kinds are sure to be of no further use: what
 * was saved for a backward pass that never came, and what the exception's frames may be holding.
 * Within a forward pass, that backward pass is still to come. */
static void mark_abandoned(const struct attempt *attempt, const struct lives *clean,
                           const struct process_lives *process)
{
    for (EACH_LIFE(entry, process)) {
        struct life *life = entry->pointer;
        bool is_saved = lives_of(clean, life->site).is_saved;
        if (life->errors + 1 >= process->errors || life->is_from_backward ||
            (is_saved && attempt->is_in_forward) || !is_called_alike(attempt, life->site) ||
            !is_in_try(attempt, frame_at(life->site, attempt->depth)))
            continue;
        life->is_in_exception |= span_equals(attempt->word, TRACE_ALIVE_WORD);
        life->is_abandoned |= is_saved || life->is_in_exception;
    }
}

/* Each site is allowed what the clean run kept from it. */
static struct site_amounts count_abandoned(const struct lives *clean,
                                           const struct process_lives *process)
{
    struct map sites = {0}, in_exception = {0};
    for (EACH_LIFE(entry, process)) {
        const struct life *life = entry->pointer;
        if (!life->is_abandoned)
            continue;
        struct map_entry *site = map_get(&sites, life->site->index, 0);
        site->value += life->bytes;
        site->pointer = life->site;
        if (life->is_in_exception)
            map_get(&in_exception, life->site->index, 0);
    }
    struct site_amounts held = {0};
    for (struct map_entry *site = NULL; (site = map_next(&sites, site));) {
        struct site_lives usual = lives_of(clean, site->pointer);
        uint64_t bytes =
            excess(site->value, map_find(&in_exception, site->key, 0) ? usual.lasting_bytes
                                                                      : usual.past_pass_bytes);
        if (bytes)
            amounts_add(&held, site->pointer, bytes);
        held.total += bytes;
    }
    map_free(&sites);
    map_free(&in_exception);
    return held;
}

static void name_handler(struct handler_fault *fault, const struct attempt *attempt, uint64_t line)
{
    fault->place = frame_at(attempt->site, attempt->depth);
    fault->line = (int)line;
    fault->except_line = (int)attempt->except_line;
}

/* It is to blame only if what it held would have made room for the request. */
static void judge_retry(struct handler_fault *fault, const struct attempt *attempt,
                        const struct lives *clean, const struct process_lives *process)
{
    mark_abandoned(attempt, clean, process);
    struct site_amounts held = count_abandoned(clean, process);
    struct refused_tensor retry = process->raised;
    fault->is_fatal = held.total && held.total >= retry.bytes;
    if (!fault->is_fatal || fault->held.total) {
        free(held.items);
        return;
    }
    fault->held = held;
    fault->retry = retry;
    fault->keeps_exception = span_equals(attempt->word, TRACE_ALIVE_WORD);
    bool is_inside = is_called_alike(attempt, retry.site);
    name_handler(fault, attempt,
                 is_inside ? (uint64_t)frame_at(retry.site, attempt->depth)->line : attempt->line);
}

void handlers_apply(struct handler_fault *fault, const struct lives *clean,
                    struct process_lives *process, const struct reader_item *item)
{
    struct attempt attempt;
    if (item->type != TRACE_MARK)
        return;
    if (read_attempt(item->label, TRACE_HANDLER_ERROR_LABEL, process->raised.site, &attempt)) {
        name_handler(fault, &attempt, attempt.line);
        snprintf(fault->exception, sizeof fault->exception, "%.*s", SPAN_ARGS(attempt.word));
        fault->is_fatal = true;
    } else if (read_attempt(item->label, TRACE_HANDLER_MISS_LABEL, process->raised.site,
                            &attempt)) {
        name_handler(fault, &attempt, attempt.line);
        fault->misses_error = fault->is_fatal = true;
    } else if (process->errors_judged < process->errors &&
               read_attempt(item->label, TRACE_HANDLER_LABEL, process->raised_before.site,
                            &attempt)) {
        /* A further mark would be for the same error, raised anew. */
        process->errors_judged = process->errors;
        judge_retry(fault, &attempt, clean, process);
    }
}
