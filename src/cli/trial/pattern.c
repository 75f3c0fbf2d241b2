#include "cli/trial/pattern.h"

#include "cli/base/memory.h"
#include "common/sys.h"

#include <string.h>
#include <sys/param.h>

#define PATTERN_MAX_BYTES 1024
/* A line may take this much of the processor for each byte, and some of the trial's spare time. */
#define BYTE_NS 5000
#define SPARE_NS (2 * SECOND_NS)
#define SPARE_FOR_LINE_NS (100 * MS_NS)
#define STEPS_BETWEEN_CLOCKS 1024

/* Whether a set that goes on with `rest` can only have ended before it, as in [/\]. */
static bool set_has_ended(const char *rest)
{
    const char *bracket = rest + strcspn(rest, "[]");
    return !*bracket || (*bracket == '[' && bracket[-1] != '\\' && !strchr(":]", bracket[1]));
}

/* Copies `text`, respelling the forms of GNU's extended syntax that PCRE2 would read otherwise.
 * Returns false if it has a form that is PCRE2's alone, such as a lazy repeat. */
static bool respell(const char *text, FILE *out)
{
    static const char *const forms[][2] = {
        {"\\<", "\\b(?=\\w)"}, {"\\>", "\\b(?<=\\w)"},
        {"\\`", "(?:`|^)"},    {"\\'", "(?:'|$)"},
        {"{,", "{0,"},         {"++", "+"},
        {"*+", "*"},           {"+*", "*"},
        {"**", "*"},           {"?+", "*"},
    };
    bool is_posix = true;
    const char *set = NULL; /* the first member of the set that we are in */
    for (size_t depth = 0, length; *text; text += length) {
        const char *spelling = NULL, *end;
        bool is_escape = *text == '\\' && text[1];
        length = 1 + is_escape;
        for (size_t i = 0; !set && i < sizeof forms / sizeof *forms; i++)
            if (strncmp(text, forms[i][0], 2) == 0)
                spelling = forms[i][1], length = 2;
        if (is_escape && text[1] == 'Q') {
            length = (end = strstr(text, "\\E")) ? (size_t)(end - text) : strlen(text);
            is_posix = false;
        } else if (set && strncmp(text, "[:", 2) == 0 && (end = strstr(text, ":]"))) {
            length = (size_t)(end + 2 - text);
        } else if (set && is_escape && text[1] == ']' && set_has_ended(text + 2)) {
            spelling = "\\\\", length = 1;
        } else if (set && is_escape && strchr("./", text[1])) {
            fputs("\\\\", out); /* POSIX has no escapes in a set: the backslash is a member */
        } else if (set) {
            set = *text == ']' && text != set ? NULL : set;
        } else if (*text == '[') {
            set = text + 1 + (text[1] == '^');
        } else if (*text == ')') {
            spelling = depth ? NULL : "\\)";
            depth -= depth > 0;
        } else if (!spelling && strchr("(*+", *text) && strncmp(text, "(?:", 3) != 0) {
            is_posix &= text[1] != '?' && text[1] != '*';
        }
        depth += !set && *text == '(';
        fwrite(spelling ?: text, 1, spelling ? strlen(spelling) : length, out);
    }
    return is_posix;
}

int pattern_open(struct pattern *pattern, const char *text, struct error *error)
{
    if (strlen(text) > PATTERN_MAX_BYTES)
        return error_set(error, "the pattern is longer than %d bytes", PATTERN_MAX_BYTES);
    if (!*text)
        return error_set(error, "the pattern is empty");
    struct xtext respelt;
    bool is_posix = respell(text, xtext_open(&respelt));
    /* Only so does every alternative reach the step at the pattern's end. */
    char *source = xasprintf(is_posix ? "(?:%s)" : "%s", xtext_close(&respelt));
    int flaw;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, PCRE2_AUTO_CALLOUT,
                                     &flaw, &offset, NULL);
    free(respelt.text);
    free(source);
    if (!code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(flaw, message, sizeof message);
        return error_set(error, "'%.80s' is not a regular expression: %s", text, message);
    }
    uint32_t groups;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
    *pattern = (struct pattern){
        .has_group = groups,
        .code = code,
        .data = xchecked(pcre2_match_data_create(2, NULL)),
        .context = xchecked(pcre2_match_context_create(NULL)),
        .takes_longest = is_posix && groups,
        .spare_ns = SPARE_NS,
    };
    return 0;
}

void pattern_close(struct pattern *pattern)
{
    pcre2_match_context_free(pattern->context);
    pcre2_match_data_free(pattern->data);
    pcre2_code_free(pattern->code);
}

struct attempt {
    const struct pattern *pattern;
    uint64_t steps, start_ns, spent_ns, allowed_ns;
    bool matched;
    size_t start, end;
    struct span group;
};

/* PCRE2 calls this at every step. Its own limit counts anew from each place in the line. */
static int on_step(pcre2_callout_block *step, void *context)
{
    struct attempt *attempt = context;
    if (++attempt->steps % STEPS_BETWEEN_CLOCKS == 0) {
        uint64_t now_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        attempt->start_ns = attempt->start_ns ?: now_ns;
        if ((attempt->spent_ns = now_ns - attempt->start_ns) > attempt->allowed_ns)
            return PCRE2_ERROR_CALLOUT;
    }
    if (attempt->matched && step->start_match != attempt->start)
        return PCRE2_ERROR_NOMATCH;
    if (step->next_item_length || !attempt->pattern->takes_longest)
        return 0;
    /* The pattern's end. As in POSIX, of the matches that start here the longest counts. */
    if (!attempt->matched || step->current_position > attempt->end) {
        const size_t *at = step->offset_vector;
        bool took_part = step->capture_top > 1 && at[2] != PCRE2_UNSET;
        attempt->group = took_part
                             ? (struct span){(const char *)step->subject + at[2], at[3] - at[2]}
                             : (struct span){0};
        attempt->matched = true;
        attempt->start = step->start_match;
        attempt->end = step->current_position;
    }
    return attempt->end == step->subject_length ? PCRE2_ERROR_NOMATCH : 1;
}

bool pattern_match(struct pattern *pattern, const char *line, struct span *group)
{
    size_t length = strlen(line);
    uint64_t own_ns = length * BYTE_NS;
    struct attempt attempt = {pattern,
                              .allowed_ns = own_ns + MIN(pattern->spare_ns, SPARE_FOR_LINE_NS)};
    pcre2_set_callout(pattern->context, on_step, &attempt);
    int result =
        pcre2_match(pattern->code, (PCRE2_SPTR)line, length, 0, 0, pattern->data, pattern->context);
    if (attempt.spent_ns > own_ns)
        pattern->spare_ns -= MIN(pattern->spare_ns, attempt.spent_ns - own_ns);
    pattern->slow_lines += !attempt.matched && result < 0 && result != PCRE2_ERROR_NOMATCH;
    const size_t *at = pcre2_get_ovector_pointer(pattern->data);
    bool took_part = result >= 0 && result != 1 && at[2] != PCRE2_UNSET;
    *group = took_part ? (struct span){line + at[2], at[3] - at[2]} : attempt.group;
    return result >= 0 || attempt.matched;
}
