#include "unit.h"

#include "cli/base/command.h"
#include "cli/process/child.h"
#include "cli/render/quote.h"
#include "common/sys.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

struct shell {
    struct child child;
    char output[256];
};

static void keep(void *context, const char *bytes, size_t count)
{
    char *output = ((struct shell *)context)->output;
    size_t length = strlen(output);
    snprintf(output + length, sizeof((struct shell *)0)->output - length, "%.*s", (int)count,
             bytes);
}

/* Returns once the script has printed a whole line. */
static void start(struct shell *shell, const char *script)
{
    char *argv[] = {"sh", "-c", (char *)script, NULL};
    struct child_spec spec = {argv, environ, 50 * MS_NS, .on_output = keep, .context = shell};
    struct child *child = &shell->child;
    struct error error;
    *shell->output = '\0';
    ck_assert_int_eq(child_start(child, &spec, &error), 0);
    while (!strchr(shell->output, '\n') && !child->gone)
        child_wait(&child, 1, SECOND_NS);
}

static bool printed_process_lives(const struct shell *shell)
{
    pid_t pid = (pid_t)strtol(shell->output, NULL, 10);
    ck_assert_int_gt(pid, 1);
    return kill(pid, 0) == 0;
}

START_TEST(output_is_a_terminal_and_input_is_empty)
{
    struct shell shell;
    struct child *child = &shell.child;
    start(&shell, "cat; [ -t 1 ] && [ -t 2 ] && echo yes >&2; exit 7");
    while (!child->gone)
        child_wait(&child, 1, SECOND_NS);
    ck_assert_str_eq(shell.output, "yes\n");
    ck_assert_str_eq(child_status_text(child->status).text, "exited with code 7");
}

START_TEST(stopping_ends_one_tree_even_if_it_ignores_sigterm)
{
    static const char script[] = "trap '' TERM; (setsid sh -c 'echo $$; exec sleep 600' &); "
                                 "exec sleep 600";
    struct shell first, second;
    start(&first, script);
    start(&second, script);
    child_finish(&first.child);
    ck_assert(!printed_process_lives(&first));
    ck_assert(printed_process_lives(&second));
    ck_assert_str_eq(child_status_text(first.child.status).text, "was killed by SIGKILL");
    child_finish(&second.child);
    ck_assert(!printed_process_lives(&second));
}

START_TEST(a_missing_program_is_named)
{
    struct child child;
    struct child_spec spec = {.argv = (char *[]){"no-such-program", NULL}, .env = environ};
    struct error error;
    ck_assert_int_eq(child_start(&child, &spec, &error), EXIT_NOT_FOUND);
    ck_assert_ptr_nonnull(strstr(error.message, "no-such-program"));
}

START_TEST(a_shell_reads_back_what_was_quoted)
{
    char *script = quote_argv((char *[]){"printf", "<%s>", "it's", "", "$(x) *", "a=b\n", NULL});
    struct shell shell;
    struct child *child = &shell.child;
    start(&shell, script);
    while (!child->gone)
        child_wait(&child, 1, SECOND_NS);
    ck_assert_str_eq(shell.output, "<it's><><$(x) *><a=b\n>");
    free(script);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, output_is_a_terminal_and_input_is_empty);
    tcase_add_test(tests, stopping_ends_one_tree_even_if_it_ignores_sigterm);
    tcase_add_test(tests, a_missing_program_is_named);
    tcase_add_test(tests, a_shell_reads_back_what_was_quoted);
    return "child";
}
