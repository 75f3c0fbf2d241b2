#include "completion.h"

#include "cli/base/flags.h"
#include "cli/main.h"
#include "common/text.h"

#include <ctype.h>

static void put_flag(const struct flag *flag)
{
    if (flag->name)
        printf(" --%s=%s", flag->name, flag->argument ?: "");
}

/* A form of the command that opens with a lower-case word, such as quota's "set NAME SIZE". */
static void put_actions(const char *forms)
{
    for (struct span rest = span_of(forms ?: ""); rest.start;) {
        struct span form = span_split(&rest, '\n'), word = span_split(&form, ' ');
        if (word.length && islower((unsigned char)word.start[0]))
            printf(" %.*s", SPAN_ARGS(word));
    }
}

void write_completion(void)
{
    fputs("_bsguard_words() {\n    case $1 in\n    '') echo '", stdout);
    for (const struct command *const *command = commands; *command; command++)
        printf("%s ", (*command)->name);
    puts("--help= --version=' ;;");
    for (const struct command *const *command = commands; *command; command++) {
        printf("    %s) echo '--help=", (*command)->name);
        put_actions((*command)->forms);
        flags_each((*command)->flags, put_flag);
        puts("' ;;");
    }
    puts("    esac\n}\n");
}
