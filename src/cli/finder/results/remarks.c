/* The lists of notes, warnings and risks in the results. */
#include "cli/base/memory.h"
#include "cli/finder/results/results.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const char *const results_risk_names[RISK_KINDS] = {
    [RISK_NO_TRAINING] = "no-training", [RISK_RISING] = "rising",
    [RISK_UNEVEN] = "uneven",           [RISK_ADAPTS] = "adapts",
    [RISK_RETRIES] = "retries",         [RISK_NEIGHBOUR] = "neighbour",
    [RISK_UNMODELLED] = "unmodelled",   [RISK_GUESSED_VALUES] = "guessed-values",
};

/* Returns the list's copy. Risks are added first, so the list has room for them. */
__attribute__((format(printf, 2, 0))) static const char *add(char **list, const char *format,
                                                             va_list args)
{
    struct xtext text;
    vfprintf(xtext_open(&text), format, args);
    char *remark = xtext_close(&text);
    size_t count = 0;
    while (list[count] && strcmp(list[count], remark) != 0)
        count++;
    if (list[count] || count == RESULTS_MOST_REMARKS)
        free(remark);
    else
        list[count] = remark;
    return list[count];
}

void results_note(struct results *results, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(results->notes, format, args);
    va_end(args);
}

void results_warn(struct results *results, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(results->warnings, format, args);
    va_end(args);
}

struct risk *results_risk(struct results *results, enum risk_kind kind, const char *format, ...)
{
    for (size_t i = 0; i < results->risk_count; i++)
        if (results->risks[i].kind == kind)
            return &results->risks[i];
    struct risk *risk = &results->risks[results->risk_count++];
    va_list args;
    va_start(args, format);
    *risk = (struct risk){kind, .message = add(results->warnings, format, args)};
    va_end(args);
    return risk;
}

struct sentence results_risks_text(const struct results *results)
{
    struct sentence names = {""};
    char *end = names.text;
    for (size_t i = 0; i < results->risk_count; i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), results_risk_names[results->risks[i].kind]);
    return names;
}
