#include "cli/trial/printed.h"

#include "cli/base/memory.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#define PATTERN_MAX_BYTES 1024
#define GROUPS_MAX 32
#define INTERVALS_MAX 65536

/* Copies a bracket expression, in which POSIX knows no escapes. Returns what follows it. */
static const char *translate_set(const char *at, char **out)
{
    const char *first = at + 1 + (at[1] == '^');
    bool dash = false;
    *out = mempcpy(*out, at, (size_t)(first - at));
    for (at = first; *at && (*at != ']' || at == first); at++) {
        const char *class_end = strncmp(at, "[:", 2) == 0 ? strstr(at, ":]") : NULL;
        if (class_end) {
            *out = mempcpy(*out, at, (size_t)(class_end + 2 - at));
            at = class_end + 1;
        } else if (*at == '\\' && at[1] && strchr("dsw", at[1])) {
            at++;
            *out = stpcpy(*out, *at == 'd' ? "0-9" : *at == 's' ? "[:space:]" : "[:alnum:]_");
        } else if (*at == '\\' && at[1] == '-') {
            dash = *++at;
        } else {
            *(*out)++ = *at;
        }
    }
    *out = stpcpy(stpcpy(*out, dash ? "-" : ""), *at ? "]" : "");
    return *at ? at + 1 : at;
}

/* People write these patterns as they would in Python. */
static int translate(const char *at, char *out, size_t *number_group, struct error *error)
{
    for (size_t groups = 0; *at;) {
        if (*at == '[') {
            at = translate_set(at, &out);
        } else if (*at == '\\' && at[1]) {
            const char *set = at[1] == 'd' ? "[0-9]" : at[1] == 'D' ? "[^0-9]" : NULL;
            out = set ? stpcpy(out, set) : at[1] == 't' ? stpcpy(out, "\t") : mempcpy(out, at, 2);
            at += 2;
        } else if (*at == '(') {
            bool captures = at[1] != '?';
            if (!captures && at[2] != ':')
                return error_set(error, "'%.3s' is not supported; of the (? forms only (?: is", at);
            if (++groups >= GROUPS_MAX)
                return error_set(error, "the pattern has more than %d groups", GROUPS_MAX - 1);
            if (captures && !*number_group)
                *number_group = groups;
            *out++ = '(';
            at += captures ? 1 : 3;
        } else if (strchr("*+", *at) && at[1] == '?') {
            return error_set(error, "'%.2s' is not supported; write [^0-9]* to skip to a number",
                             at);
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
    return 0;
}

int printed_open(struct printed_steps *printed, const char *pattern, uint64_t skip_steps,
                 struct error *error)
{
    *printed = (struct printed_steps){.skip_steps = skip_steps};
    char posix[5 * PATTERN_MAX_BYTES + 1], flaw[128];
    if (strlen(pattern) > PATTERN_MAX_BYTES)
        return error_set(error, "the pattern is longer than %d bytes", PATTERN_MAX_BYTES);
    if (!*pattern)
        return error_set(error, "the pattern is empty");
    if (translate(pattern, posix, &printed->group, error))
        return -1;
    int code = regcomp(&printed->regex, posix, REG_EXTENDED);
    if (!code)
        return 0;
    regerror(code, &printed->regex, flaw, sizeof flaw);
    return error_set(error, "'%.80s' is not a regular expression: %s", pattern, flaw);
}

void printed_close(struct printed_steps *printed)
{
    regfree(&printed->regex);
    free(printed->intervals);
}

static void advance(struct printed_steps *printed, uint64_t steps, uint64_t time_ns, bool timed)
{
    bool together = time_ns == printed->last_ns;
    timed = timed && printed->steps && printed->steps >= printed->skip_steps &&
            (!together || printed->last_was_timed);
    if (timed && !together && printed->interval_count < INTERVALS_MAX) {
        printed->intervals = xgrow(printed->intervals, printed->interval_count,
                                   &printed->interval_capacity, sizeof *printed->intervals);
        printed->intervals[printed->interval_count++] = (struct interval){0};
    }
    if (timed) {
        struct interval *last = &printed->intervals[printed->interval_count - 1];
        last->steps += steps;
        last->elapsed_ns += time_ns - printed->last_ns;
        printed->timed_steps += steps;
    }
    printed->steps += steps;
    printed->last_ns = time_ns;
    printed->last_was_timed = timed;
}

/* The first number counts as one step whatever it is, since a run may resume from a checkpoint. A
 * lower number is a new epoch, unless it may come from a rank that lags behind. */
static void take_number(struct printed_steps *printed, uint64_t number, uint64_t time_ns,
                        uint64_t processes)
{
    if (printed->steps && number == printed->previous)
        return; /* a progress bar, drawn again */
    printed->previous = number;
    printed->changes++;
    bool may_lag =
        processes > 1 && printed->changes <= processes * (printed->highest - printed->first + 1);
    if (printed->steps && number > printed->highest) {
        advance(printed, number - printed->highest, time_ns, true);
        printed->highest = number;
    } else if (!printed->steps || !may_lag) {
        advance(printed, 1, time_ns, false);
        printed->first = printed->highest = number;
        printed->changes = 1;
    }
}

/* Thousands may be grouped, as in "1,200". */
static bool read_number(const char *at, const char *end, uint64_t *number)
{
    char digits[16];
    size_t length = 0;
    for (; at < end && length < sizeof digits; at++)
        if (!strchr(" ,_", *at))
            digits[length++] = *at;
    return at == end && span_to_u64((struct span){digits, length}, number);
}

void printed_take(struct printed_steps *printed, const char *line, uint64_t time_ns,
                  uint64_t processes)
{
    regmatch_t groups[GROUPS_MAX];
    if (regexec(&printed->regex, line, printed->group + 1, groups, 0))
        return;
    if (strstr(line, "[00:00<?") || strstr(line, "[00:00, ?"))
        return; /* tqdm, before its first step */
    regmatch_t group = groups[printed->group];
    uint64_t number;
    if (printed->group && group.rm_so >= 0 &&
        read_number(line + group.rm_so, line + group.rm_eo, &number))
        take_number(printed, number, time_ns, processes);
    else
        advance(printed, 1, time_ns, true);
}
