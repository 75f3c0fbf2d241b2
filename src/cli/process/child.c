#include "cli/process/child.h"

#include "cli/base/command.h"
#include "cli/base/memory.h"
#include "common/sys.h"

#include <errno.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* More than a terminal can hold, yet a program that floods it cannot keep us from our timers. */
#define READS_PER_TURN 64

static int open_terminal(int *ours, int *theirs)
{
    /* Wide, so that programs which wrap their lines leave messages in one piece. */
    struct winsize size = {.ws_row = 50, .ws_col = 200};
    struct termios modes;
    if (openpty(ours, theirs, NULL, NULL, &size) || tcgetattr(*theirs, &modes))
        return -1;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    return tcsetattr(*theirs, TCSANOW, &modes) || fcntl(*ours, F_SETFD, FD_CLOEXEC) ||
           fcntl(*theirs, F_SETFD, FD_CLOEXEC) || fcntl(*ours, F_SETFL, O_NONBLOCK);
}

int child_start(struct child *child, const struct child_spec *spec, struct error *error)
{
    *child = (struct child){.spec = *spec, .terminal_fd = -1};
    int theirs = -1, sockets[2] = {-1, -1};
    if (open_terminal(&child->terminal_fd, &theirs) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) ||
        (child->reaper = fork()) < 0) {
        error_set(error, "cannot start '%s' on a pseudo-terminal: %s", spec->argv[0],
                  strerror(errno));
        sys_close(child->terminal_fd);
        sys_close(theirs);
        sys_close(sockets[0]);
        sys_close(sockets[1]);
        child->gone = true;
        return EXIT_OWN_ERROR;
    }
    if (!child->reaper)
        reaper_run(spec, theirs, sockets[1]);
    close(theirs);
    close(sockets[1]);
    child->reaper_fd = sockets[0];

    struct reaper_message message = {.news = REAPER_STARTED, .value = ECHILD};
    TEMP_FAILURE_RETRY(recv(child->reaper_fd, &message, sizeof message, 0));
    if (!message.value)
        return 0;
    child_finish(child);
    error_set(error, "cannot run '%s': %s", spec->argv[0], strerror(message.value));
    return message.value == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static void deliver_output(const struct child *child)
{
    char bytes[16384];
    for (int i = 0; i < READS_PER_TURN; i++) {
        ssize_t count = read(child->terminal_fd, bytes, sizeof bytes);
        if (count <= 0)
            return;
        if (child->spec.on_output)
            child->spec.on_output(child->spec.context, bytes, (size_t)count);
    }
}

/* The news is read first, so that whoever sees `exited` has also seen the last words. */
static void update(struct child *child)
{
    struct reaper_message message;
    ssize_t count;
    while ((count = recv(child->reaper_fd, &message, sizeof message, MSG_DONTWAIT)) > 0) {
        if (message.news == REAPER_EXITED) {
            child->exited = true;
            child->status = message.value;
            child->ran_ns = message.ran_ns;
        } else if (message.news == REAPER_GREW) {
            child->host_bytes = (uint64_t)message.value * MIB;
        } else if (message.news == REAPER_ADOPTED) {
            child->has_adopted = true;
        } else {
            child->survivors = (unsigned)message.value;
        }
    }
    bool reaper_ended = count == 0 || errno != EAGAIN;
    deliver_output(child);
    if (!reaper_ended)
        return;
    TEMP_FAILURE_RETRY(waitpid(child->reaper, NULL, 0));
    close(child->terminal_fd);
    close(child->reaper_fd);
    if (!child->exited)
        child->status = W_EXITCODE(0, SIGKILL);
    child->exited = child->gone = true;
}

void child_wait(struct child *const *children, size_t count, uint64_t timeout_ns)
{
    struct pollfd *watches = xcalloc(2 * count + 1, sizeof *watches);
    nfds_t watched = 0;
    for (size_t i = 0; i < count; i++) {
        if (!children[i] || children[i]->gone)
            continue;
        watches[watched++] = (struct pollfd){.fd = children[i]->terminal_fd, .events = POLLIN};
        watches[watched++] = (struct pollfd){.fd = children[i]->reaper_fd, .events = POLLIN};
    }
    /* Bounded, because an interrupt that came just before the call does not end it. */
    poll(watches, watched, timeout_ns < SECOND_NS ? (int)((timeout_ns + MS_NS - 1) / MS_NS) : 1000);
    free(watches);
    for (size_t i = 0; i < count; i++)
        if (children[i] && !children[i]->gone)
            update(children[i]);
}

void child_stop(struct child *child)
{
    if (!child->gone)
        shutdown(child->reaper_fd, SHUT_WR);
}

void child_finish(struct child *child)
{
    child_stop(child);
    while (!child->gone)
        child_wait(&child, 1, SECOND_NS);
}

static const char *signal_name(int number)
{
#define NAME(signal) [signal] = #signal
    static const char *const names[NSIG] = {
        NAME(SIGHUP),  NAME(SIGINT),  NAME(SIGQUIT), NAME(SIGILL),  NAME(SIGTRAP), NAME(SIGABRT),
        NAME(SIGBUS),  NAME(SIGFPE),  NAME(SIGKILL), NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2),
        NAME(SIGPIPE), NAME(SIGALRM), NAME(SIGTERM), NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGSYS),
    };
#undef NAME
    return number > 0 && number < NSIG ? names[number] : NULL;
}

struct status_text child_status_text(int status)
{
    struct status_text out;
    int code = WEXITSTATUS(status);
    if (WIFSIGNALED(status) && signal_name(WTERMSIG(status)))
        snprintf(out.text, sizeof out.text, "was killed by %s", signal_name(WTERMSIG(status)));
    else if (WIFSIGNALED(status))
        snprintf(out.text, sizeof out.text, "was killed by signal %d", WTERMSIG(status));
    else if (signal_name(code - 128)) /* as a shell reports its child's death */
        snprintf(out.text, sizeof out.text, "exited with code %d (%s)", code,
                 signal_name(code - 128));
    else
        snprintf(out.text, sizeof out.text, "exited with code %d", code);
    return out;
}
