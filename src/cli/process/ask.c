#include "cli/process/ask.h"

#include "cli/base/paths.h"
#include "cli/process/child.h"
#include "common/sys.h"
#include "common/text.h"

#include <errno.h>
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

static int hear(char *const *argv, char *const *env, int fd, void *answer, size_t size,
                struct error *error)
{
    struct error words = {""};
    struct child_spec spec = {argv, env, .on_output = keep_words, .context = &words};
    struct child child;
    bool timed_out;
    if (child_run(&child, &spec, ASK_TIMEOUT_NS, &timed_out, error))
        return -1;
    if (pread(fd, answer, size, 0) == (ssize_t)size)
        return 0;
    struct span said = span_trim(span_of(words.message));
    return error_set(error, "the process that asks the driver %s%s%.*s",
                     timed_out ? "did not answer" : child_status_text(child.status).text,
                     said.length ? ": " : "", (int)said.length, said.start);
}

int ask_child(char *subcommand, char *flag, char *const *env, void *answer, size_t size,
              struct error *error)
{
    char *self = paths_own(OWN_COMMAND, error);
    if (!self)
        return -1;
    /* The answer comes through a memory file: a driver may print what it likes on the terminal. */
    int fd = memfd_create("bsguard-answer", 0);
    char number[16];
    snprintf(number, sizeof number, "%d", fd);
    char *argv[] = {self, subcommand, flag ? flag : number, flag ? number : NULL, NULL};
    int result = fd < 0 ? error_set(error, "cannot make a memory file: %s", strerror(errno))
                        : hear(argv, env, fd, answer, size, error);
    sys_close(fd);
    free(self);
    return result;
}

int ask_answer(const char *number, const void *answer, size_t size)
{
    uint64_t fd;
    return !span_to_u64(span_of(number), &fd) || pwrite((int)fd, answer, size, 0) != (ssize_t)size;
}
