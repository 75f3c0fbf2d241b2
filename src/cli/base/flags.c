#include "cli/base/flags.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "common/text.h"

#include <stdlib.h>

unsigned choice_parse(const char *flag, const char *text, const char *const *words)
{
    for (unsigned i = 0; words[i]; i++)
        if (span_equals_any_case(span_trim(span_of(text)), words[i]))
            return i;

    char *list = xstrdup(words[0]);
    for (unsigned i = 1; words[i]; i++) {
        char *longer = xasprintf("%s%s%s", list, words[i + 1] ? ", " : " or ", words[i]);
        free(list);
        list = longer;
    }
    output_fail(EXIT_OWN_ERROR, "%s: '%.80s' is not %s", flag, text, list);
}
