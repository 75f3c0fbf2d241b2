#include "cli/commands/quota/terms.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"

#include <stdlib.h>
#include <string.h>

static bool has_total;
static uint64_t total_bytes;

static bool is_none(const char *text)
{
    return span_equals_any_case(span_trim(span_of(text)), "none");
}

static int read_total(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    has_total = true;
    total_bytes = 0;
    if (strchr(text, '%'))
        return error_set(error, "'%.80s' is a percentage, and a total is a size such as 40G", text);
    return is_none(text) ? 0 : size_parse(span_of(text), SIZE_NONZERO, &total_bytes, error);
}

const struct flag terms_flags[] = {
    {"total", "SIZE", "With set or default: a bound on the sum over all cards, or none",
     .read = read_total},
    {0},
};

bool terms_has_total(void)
{
    return has_total;
}

struct quota terms_apply(struct quota quota, char *const *words)
{
    if (words[0] && !words[1] && is_none(words[0])) {
        quota.each = (struct amount){0};
    } else if (words[0]) {
        char *text = xasprintf("%s%s%s", words[0], words[1] ? " " : "", words[1] ?: "");
        struct error error;
        output_check(amount_parse(span_of(text), SIZE_NONZERO, &quota.each, &error), &error);
        free(text);
    }
    if (has_total)
        quota.total_bytes = total_bytes;
    if (!quota_is_valid(&quota))
        output_die("that would leave the quota with no bound; give a SIZE, or --total SIZE");
    return quota;
}

struct phrase terms_text(const struct quota *quota)
{
    struct phrase each = text_phrase("%s %s each device", amount_text(quota->each).text,
                                     quota->each.millionths ? "of" : "on");
    if (!quota->total_bytes)
        return each;
    bool has_each = amount_is_set(quota->each);
    return text_phrase("%s%s%s in all", has_each ? each.text : "", has_each ? " and " : "",
                       size_text(quota->total_bytes).text);
}
