#include "cli/process/ask.h"

#include "cli/base/paths.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "common/sys.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Waking eight cards that are not in persistence mode takes tens of seconds. */
#define ASK_TIMEOUT_NS (120 * SECOND_NS)

static void keep_words(void *context, const char *bytes, size_t count)
{
    struct error *words = context;
    size_t length = strlen(words->message);
    snprintf(words->message + length, sizeof words->message - length, "%.*s", (int)count, bytes);
}

int ask_start(struct ask *ask, char *subcommand, char *question, char *const *env,
              struct error *error)
{
    /* The answer comes through a memory file: a driver may print what it likes on the terminal. */
    *ask = (struct ask){.answer_fd = memfd_create("bsguard-answer", 0),
                        .end_ns = awake_now_ns() + ASK_TIMEOUT_NS};
    if (ask->answer_fd < 0)
        return error_set(error, "cannot make a memory file: %m");
    char number[16], *argv[] = {paths_own(OWN_COMMAND, error), subcommand, question, number, NULL};
    snprintf(number, sizeof number, "%d", ask->answer_fd);
    struct child_spec spec = {argv, env, .on_output = keep_words, .context = &ask->words};
    bool failed = !argv[0] || child_start(&ask->child, &spec, error);
    free(argv[0]);
    if (failed)
        close(ask->answer_fd);
    else
        fcntl(ask->answer_fd, F_SETFD, FD_CLOEXEC);
    return failed ? -1 : 0;
}

bool ask_poll(struct ask *ask, uint64_t wait_ns)
{
    if (!ask->child.gone)
        child_wait(&(struct child *){&ask->child}, 1, wait_ns);
    ask->timed_out |= !ask->child.exited && (interrupt_signal() || awake_now_ns() >= ask->end_ns);
    if (ask->timed_out)
        child_stop(&ask->child);
    return ask->child.gone;
}

int ask_finish(struct ask *ask, void *answer, size_t size, struct error *error)
{
    while (!ask_poll(ask, SECOND_NS))
        continue;
    bool answered = pread(ask->answer_fd, answer, size, 0) == (ssize_t)size;
    close(ask->answer_fd);
    if (answered)
        return 0;
    struct span said = span_trim(span_of(ask->words.message));
    return error_set(error, "the process that asks the driver %s%s%.*s",
                     ask->timed_out ? "did not answer" : child_status_text(ask->child.status).text,
                     said.length ? ": " : "", (int)said.length, said.start);
}

int ask_answer(const char *number, const void *answer, size_t size)
{
    uint64_t fd;
    return !span_to_u64(span_of(number), &fd) || pwrite((int)fd, answer, size, 0) != (ssize_t)size;
}
