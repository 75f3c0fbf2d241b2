#include "cli/base/pattern.h"

#include "cli/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PATTERN_MAX_BYTES 1024
/* A line may take so many of PCRE2's steps for each byte, and some of the trial's spare ones. */
#define STEPS_A_BYTE 200
#define SPARE_STEPS 100000000
#define SPARE_FOR_LINE 5000000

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
        .spare_steps = SPARE_STEPS,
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

/* PCRE2's own limit counts anew from each place in the line. */
static int on_step(pcre2_callout_block *step, void *steps_left)
{
    (void)step;
    return --*(uint64_t *)steps_left ? 0 : PCRE2_ERROR_CALLOUT;
}

bool pattern_match(struct pattern *pattern, const char *line, struct span *group)
{
    size_t length = strlen(line);
    uint64_t lent = MIN(pattern->spare_steps, SPARE_FOR_LINE);
    uint64_t steps_left = (length + 1) * STEPS_A_BYTE + lent;
    pcre2_set_callout(pattern->context, on_step, &steps_left);
    int result =
        pcre2_match(pattern->code, (PCRE2_SPTR)line, length, 0, 0, pattern->data, pattern->context);
    pattern->spare_steps -= lent - MIN(lent, steps_left);
    pattern->slow_lines += result < 0 && result != PCRE2_ERROR_NOMATCH;
    const size_t *at = pcre2_get_ovector_pointer(pattern->data);
    bool took_part = result >= 0 && result != 1 && at[2] != PCRE2_UNSET;
    *group = took_part ? (struct span){line + at[2], at[3] - at[2]} : (struct span){0};
    return result >= 0;
}
