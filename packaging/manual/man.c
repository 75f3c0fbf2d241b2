#include "man.h"

#include "cli/base/flags.h"
#include "cli/main.h"
#include "common/settings.h"

#include <ctype.h>
#include <string.h>

/* Keeps what a reader may copy, such as quotes and hyphens, as plain ASCII. */
static void put_line(struct span text)
{
    fputs("\\&", stdout);
    for (const char *c = text.start; c < text.start + text.length; c++) {
        static const char special[] = "\\-'`^~";
        static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};
        const char *found = strchr(special, *c);
        if (found)
            fputs(escapes[found - special], stdout);
        else
            putchar(*c);
    }
    putchar('\n');
}

/* Indented lines are kept as they are, and a short line that ends with a colon opens a section. */
static void put_text(struct span rest)
{
    bool verbatim = false;
    while (rest.start) {
        struct span line = span_split(&rest, '\n');
        bool indented = line.length && line.start[0] == ' ';
        if (indented != verbatim)
            puts(indented ? ".EX" : ".EE");
        verbatim = indented;
        if (!line.length) {
            puts(".PP");
        } else if (!indented && line.length < 24 && line.start[line.length - 1] == ':') {
            fputs(".SH ", stdout);
            for (size_t i = 0; i + 1 < line.length; i++)
                putchar(toupper((unsigned char)line.start[i]));
            putchar('\n');
        } else {
            put_line(line);
        }
    }
    if (verbatim)
        puts(".EE");
}

static void put_title(const char *command, const char *summary)
{
    const char *dash = *command ? "-" : "";
    printf(".TH bsguard%s%s 1 \"\" \"bsguard " BSGUARD_VERSION "\"\n.nh\n.ad l\n", dash, command);
    printf(".SH NAME\nbsguard%s%s \\- %s\n.SH SYNOPSIS\n", dash, command, summary);
}

static void put_flag(const struct flag *flag)
{
    if (!flag->name) {
        printf(".SS \"%.*s\"\n", (int)strcspn(flag->help, ":"), flag->help);
        return;
    }
    char text[128];
    snprintf(text, sizeof text, "--%s%s%s", flag->name, flag->argument ? " " : "",
             flag->argument ?: "");
    fputs(".TP\n.B ", stdout);
    put_line(span_of(text));
    put_line(span_of(flag->help ?: ""));
}

void write_command_page(const struct command *command)
{
    put_title(command->name, command->summary);
    for (struct span forms = span_of(command->forms ?: ""); forms.start;) {
        printf(".B bsguard %s\n[OPTION...]\n", command->name);
        put_line(span_split(&forms, '\n'));
        puts(".br");
    }
    struct span doc = span_of(command->doc);
    puts(".SH DESCRIPTION");
    put_text(span_split(&doc, '\v'));
    puts(".SH OPTIONS");
    flags_each(command->flags, put_flag);
    puts(".PP");
    put_text(doc);
    puts(".SH SEE ALSO\n.BR bsguard (1)");
}

void write_overview_page(void)
{
    put_title("", "limit a CUDA program's GPU memory and find its batch size");
    put_text(span_of("  bsguard COMMAND [OPTION...]\n"
                     "  BSGUARD_LIMIT=8G LD_PRELOAD=libbsguard.so PROGRAM\n"
                     "Description:\n"
                     "Preloaded into an unmodified CUDA program, libbsguard.so accounts its GPU "
                     "memory, enforces a ceiling with real-looking out-of-memory errors, and "
                     "injects such errors. The command runs programs under it. It is cooperative, "
                     "and not a security boundary.\n"
                     "Commands:"));
    for (const struct command *const *command = commands; *command; command++) {
        printf(".TP\n.BR bsguard\\-%s (1)\n", (*command)->name);
        put_line(span_of((*command)->summary));
    }
    put_text(
        span_of("Environment:\n"
                "The library reads these. Each is also a flag of run, find, sweep and torture."));
    for (const struct setting_info *info = setting_table; info < setting_table + SETTING_COUNT;
         info++)
        if (info->flag) {
            printf(".TP\n.B %s=%s\n", info->variable, info->argument ?: "1");
            put_line(span_of(info->help));
        }
    printf(".SH EXIT STATUS\n%d for bsguard's own errors, %d for a program that cannot be run, and "
           "%d for one that is not found.\n",
           EXIT_OWN_ERROR, EXIT_CANNOT_RUN, EXIT_NOT_FOUND);
}
