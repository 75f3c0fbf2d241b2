#include "cli/process/reaper.h"

#include "cli/base/command.h"
#include "cli/process/adopted.h"
#include "cli/process/awake.h"
#include "cli/process/descendants.h"
#include "common/fence.h"
#include "common/size.h"
#include "common/sys.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define DEFAULT_GRACE_NS (5 * SECOND_NS)
/* A process inside a driver call can outlast SIGKILL for a long while. */
#define KILL_WAIT_NS (60 * SECOND_NS)
#define KILL_ROUND_NS (50 * MS_NS)
#define WATCH_ROUND_NS (100 * MS_NS)

struct reaper {
    int socket_fd;
    pid_t command; /* or 0, once it has exited */
    struct adopted adopted;
    uint64_t ran_ns, host_bytes;
};

static volatile sig_atomic_t told_to_stop;

static void on_signal(int number)
{
    if (number != SIGCHLD)
        told_to_stop = 1;
}

/* False if nobody is listening any more. */
static bool tell(const struct reaper *reaper, enum reaper_news news, int value)
{
    struct reaper_message message = {news, value, reaper->ran_ns};
    return send(reaper->socket_fd, &message, sizeof message, MSG_NOSIGNAL) >= 0;
}

/* Inherited descriptors stay open: MPI launchers pass one to each rank. */
__attribute__((noreturn)) static void become_command(const struct child_spec *spec, int terminal_fd,
                                                     int report_fd)
{
    setpgid(0, 0);
    tcsetpgrp(terminal_fd, getpid());
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(terminal_fd, STDOUT_FILENO);
    dup2(terminal_fd, STDERR_FILENO);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    fence_enter(spec->fence);
    environ = (char **)spec->env;
    if (!spec->folder || !chdir(spec->folder))
        execvp(spec->argv[0], spec->argv);
    int cause = errno;
    _exit(write(report_fd, &cause, sizeof cause) < 0 ? EXIT_OWN_ERROR : EXIT_CANNOT_RUN);
}

/* Returns 0 or an errno value. */
static int start_command(struct reaper *reaper, const struct child_spec *spec, int terminal_fd)
{
    int report[2], cause = 0;
    if (pipe2(report, O_CLOEXEC) || (reaper->command = fork()) < 0)
        return errno;
    if (!reaper->command)
        become_command(spec, terminal_fd, report[1]);
    close(report[1]);
    return read(report[0], &cause, sizeof cause) < 0 ? errno : cause;
}

/* Another child's socket, held open here, would hide our parent's death from that one's reaper. */
static void close_all_but(const struct reaper *reaper, int terminal_fd)
{
    DIR *list = opendir("/proc/self/fd");
    for (struct dirent *entry; list && (entry = readdir(list));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != terminal_fd && fd != reaper->socket_fd &&
            !adopted_needs(&reaper->adopted, fd) && fd != dirfd(list))
            close(fd);
    }
    if (list)
        closedir(list);
}

/* Returns whether any descendant is left. */
static bool reap(struct reaper *reaper)
{
    int status;
    pid_t pid;
    if (adopted_poll(&reaper->adopted))
        tell(reaper, REAPER_ADOPTED, 0);
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == reaper->command) {
            reaper->command = 0;
            tell(reaper, REAPER_EXITED, status);
        }
    }
    return pid == 0 || adopted_roots(&reaper->adopted).count;
}

/* The processes above the command's own tree, and above those that were forked for it. */
static struct roots roots_of(const struct reaper *reaper)
{
    struct roots roots = adopted_roots(&reaper->adopted);
    roots.items[roots.count++] = getpid();
    return roots;
}

static void weigh(struct reaper *reaper)
{
    struct roots roots = roots_of(reaper);
    uint64_t bytes = 0;
    for (size_t i = 0; i < roots.count; i++)
        bytes += descendants_resident_bytes(roots.items[i]);
    /* In steps, so that the messages stay too few to fill the socket while nobody reads it. */
    if (bytes <= reaper->host_bytes + reaper->host_bytes / 16 + MIB)
        return;
    reaper->host_bytes = bytes;
    tell(reaper, REAPER_GREW, (int)(bytes / MIB));
}

/* Signals are blocked everywhere but here, so none is missed. Returns whether `fd` has news. */
static bool doze(const struct reaper *reaper, int fd, uint64_t duration_ns)
{
    sigset_t none;
    sigemptyset(&none);
    struct pollfd watches[ADOPTED_MOST + 2] = {{fd, POLLIN, 0}};
    size_t count = 1 + adopted_watch(&reaper->adopted, watches + 1);
    struct timespec time = {(time_t)(duration_ns / SECOND_NS), (long)(duration_ns % SECOND_NS)};
    return ppoll(watches, count, &time, &none) > 0 && watches[0].revents;
}

/* Until the command ends or is to be stopped. While nobody empties its terminal, as when our parent
 * alone is suspended, it is waiting and not running. */
static void watch_command(struct reaper *reaper, int terminal_fd, bool is_weighed)
{
    uint64_t last_ns = awake_now_ns();
    while (reap(reaper) && reaper->command && !told_to_stop) {
        if (is_weighed)
            weigh(reaper);
        struct pollfd terminal = {.fd = terminal_fd, .events = POLLOUT};
        bool has_room = poll(&terminal, 1, 0) > 0;
        if (doze(reaper, reaper->socket_fd, WATCH_ROUND_NS))
            return;
        uint64_t now_ns = awake_now_ns();
        reaper->ran_ns += has_room ? now_ns - last_ns : 0;
        last_ns = now_ns;
    }
}

static unsigned signal_tree(const struct reaper *reaper, int number)
{
    struct roots roots = roots_of(reaper);
    unsigned count = 0;
    for (size_t i = 0; i < roots.count; i++)
        count += descendants_signal(roots.items[i], number);
    if (!count && reaper->command) /* no /proc */
        kill(-reaper->command, number);
    return count;
}

/* Returns how many processes could not be ended. */
static unsigned end_tree(struct reaper *reaper, uint64_t grace_ns)
{
    if (!reap(reaper))
        return 0;
    signal_tree(reaper, SIGTERM);
    signal_tree(reaper, SIGCONT);
    uint64_t kill_at_ns = awake_now_ns() + grace_ns;
    pid_t command = reaper->command;
    while (reap(reaper)) {
        /* What was forked while we were listing the tree, or later, has had no signal yet. */
        if (command != reaper->command)
            signal_tree(reaper, SIGTERM);
        command = reaper->command;
        uint64_t now_ns = awake_now_ns();
        unsigned left = now_ns >= kill_at_ns ? signal_tree(reaper, SIGKILL) : 0;
        if (now_ns >= kill_at_ns + KILL_WAIT_NS)
            return left;
        doze(reaper, -1, KILL_ROUND_NS);
    }
    return 0;
}

void reaper_run(const struct child_spec *spec, int terminal_fd, int socket_fd)
{
    static const int handled[] = {SIGCHLD, SIGTERM, SIGHUP, SIGINT};
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGCONT); /* the clock must hear of it at once */
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (size_t i = 0; i < sizeof handled / sizeof *handled; i++)
        sigaction(handled[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    setsid();
    ioctl(terminal_fd, TIOCSCTTY, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "bsguard-reaper");

    struct reaper reaper = {.socket_fd = socket_fd};
    adopted_open(&reaper.adopted, spec->adopts_in, spec->fence);
    int cause = start_command(&reaper, spec, terminal_fd);
    close_all_but(&reaper, terminal_fd);
    tell(&reaper, REAPER_STARTED, cause);
    watch_command(&reaper, terminal_fd, spec->is_weighed);
    unsigned survivors = end_tree(&reaper, spec->grace_ns ? spec->grace_ns : DEFAULT_GRACE_NS);
    if (!tell(&reaper, REAPER_DONE, (int)survivors) && spec->on_orphaned)
        spec->on_orphaned(spec->orphan_context);
    _exit(0);
}
