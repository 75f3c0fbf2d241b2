#include "cli/trial/pattern.h"

#include "cli/base/memory.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PATTERN_MAX_BYTES 1024
/* A line may take this much of the processor for each byte, and some of the trial's spare time. */
#define BYTE_NS 5000
#define SPARE_NS (2 * SECOND_NS)
#define SPARE_FOR_LINE_NS (100 * MS_NS)
#define STEPS_BETWEEN_CLOCKS 1024

#ifndef PCRE2_MATCH_INVALID_UTF /* before 10.34, a line that is not UTF-8 matches nothing */
#define PCRE2_MATCH_INVALID_UTF 0
#endif
/* Letters and not bytes, as in Python. A callout before each item shows us how PCRE2 read it. */
#define OPTIONS (PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_AUTO_CALLOUT)

struct items {
    const char *text;
    bool has_word_edge;
    size_t bare_bound; /* the offset of the comma in a {,n} that was taken for plain text, or 0 */
};

static int look_at_item(pcre2_callout_enumerate_block *block, void *context)
{
    struct items *items = context;
    const char *item = items->text + block->pattern_position;
    items->has_word_edge |= block->next_item_length > 1 && *item == '\\' && strchr("<>", item[1]);
    if (strncmp(item, "{,", 2) == 0 && item[2 + strspn(item + 2, "0123456789")] == '}' &&
        !strstr(items->text, "\\Q"))
        items->bare_bound = block->pattern_position + 1;
    return 0;
}

static pcre2_code *compile(const char *text, struct error *error)
{
    int flaw;
    size_t offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, OPTIONS, &flaw, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR message[128];
        pcre2_get_error_message(flaw, message, sizeof message);
        error_set(error, "'%.80s' is not a regular expression: %s", text, message);
        return NULL;
    }
    struct items items = {.text = text};
    pcre2_callout_enumerate(code, look_at_item, &items);
    if (!items.has_word_edge && !items.bare_bound)
        return code;
    pcre2_code_free(code);
    /* To grep they are a word's edges, and to Python plain characters. */
    if (items.has_word_edge) {
        error_set(error, "\\< and \\> are ambiguous: use \\b for the edge of a word, or < and > "
                         "for those characters");
        return NULL;
    }
    /* Python reads {,n} as {0,n}, and PCRE2 only from 10.43 on. */
    char *whole = xasprintf("%.*s0%s", (int)items.bare_bound, text, text + items.bare_bound);
    code = compile(whole, error);
    free(whole);
    return code;
}

int pattern_open(struct pattern *pattern, const char *text, struct error *error)
{
    if (strlen(text) > PATTERN_MAX_BYTES)
        return error_set(error, "the pattern is longer than %d bytes", PATTERN_MAX_BYTES);
    if (!*text)
        return error_set(error, "the pattern is empty");
    pcre2_code *code = compile(text, error);
    if (!code)
        return -1;
    uint32_t groups;
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
    *pattern = (struct pattern){
        .has_group = groups,
        .code = code,
        .data = xchecked(pcre2_match_data_create(2, NULL)),
        .context = xchecked(pcre2_match_context_create(NULL)),
        .spare_ns = SPARE_NS,
    };
    return 0;
}

bool pattern_is_refused(const char *text)
{
    struct error error;
    pcre2_code *code = compile(text, &error);
    pcre2_code_free(code);
    return !code;
}

void pattern_close(struct pattern *pattern)
{
    pcre2_match_context_free(pattern->context);
    pcre2_match_data_free(pattern->data);
    pcre2_code_free(pattern->code);
}

struct attempt {
    uint64_t steps, start_ns, spent_ns, allowed_ns;
};

/* PCRE2 calls this at every step. Its own limit counts anew from each place in the line. */
static int on_step(pcre2_callout_block *step, void *context)
{
    (void)step;
    struct attempt *attempt = context;
    if (++attempt->steps % STEPS_BETWEEN_CLOCKS)
        return 0;
    uint64_t now_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    attempt->start_ns = attempt->start_ns ?: now_ns;
    attempt->spent_ns = now_ns - attempt->start_ns;
    return attempt->spent_ns > attempt->allowed_ns ? PCRE2_ERROR_CALLOUT : 0;
}

bool pattern_match(struct pattern *pattern, const char *line, struct span *group)
{
    size_t length = strlen(line);
    uint64_t own_ns = length * BYTE_NS;
    struct attempt attempt = {.allowed_ns = own_ns + MIN(pattern->spare_ns, SPARE_FOR_LINE_NS)};
    pcre2_set_callout(pattern->context, on_step, &attempt);
    int result =
        pcre2_match(pattern->code, (PCRE2_SPTR)line, length, 0, 0, pattern->data, pattern->context);
    if (attempt.spent_ns > own_ns)
        pattern->spare_ns -= MIN(pattern->spare_ns, attempt.spent_ns - own_ns);
    pattern->slow_lines += result < 0 && result != PCRE2_ERROR_NOMATCH;
    const size_t *at = pcre2_get_ovector_pointer(pattern->data);
    bool took_part = result >= 0 && result != 1 && at[2] != PCRE2_UNSET;
    *group = took_part ? (struct span){line + at[2], at[3] - at[2]} : (struct span){0};
    return result >= 0;
}
