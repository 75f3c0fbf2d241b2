#include "cli/commands/top/screen.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "common/sys.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

/* The alternate screen, with no cursor and with long lines cut. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_LINE "\033[2K"

static struct termios saved_modes;
static bool entered, has_keys;

static void enter(void)
{
    has_keys = tcgetattr(STDIN_FILENO, &saved_modes) == 0;
    struct termios modes = saved_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    fputs(ENTER_SCREEN, stdout);
    entered = true;
}

static void leave(void)
{
    if (!entered)
        return;
    entered = false;
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_modes);
}

static struct winsize screen_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_row || !size.ws_col)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    return size;
}

int screen_columns(void)
{
    return isatty(STDOUT_FILENO) ? screen_size().ws_col : 0;
}

/* The lines between the heading and the footer. */
static int page_rows(void)
{
    int rows = screen_size().ws_row - 2;
    return rows > 1 ? rows : 1;
}

/* Returns `scrolled`, brought within the text. */
static int show(char *text, int scrolled)
{
    int lines = -1, rows = page_rows();
    for (const char *end = text; (end = strchr(end, '\n')); end++)
        lines++;
    scrolled = scrolled > lines - rows ? lines - rows : scrolled;
    scrolled = scrolled < 0 ? 0 : scrolled;

    fputs("\033[H", stdout);
    for (int i = -1; i < lines; i++) {
        const char *line = strsep(&text, "\n");
        if (i < 0 || (i >= scrolled && i < scrolled + rows))
            printf(CLEAR_LINE "%s\n", line);
    }
    printf("\033[J\033[%d;1H# used  | peak  = claimed or reserved    q quits", rows + 2);
    if (lines > rows)
        printf("    arrows scroll: %d-%d of %d", scrolled + 1, scrolled + rows, lines);
    fflush(stdout);
    return scrolled;
}

/* Returns false to quit. */
static bool read_keys(int *scrolled)
{
    char keys[256];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    for (ssize_t i = 0; i < count; i++) {
        /* Arrows send ESC [ A and ESC [ B; the page keys send ESC [ 5 ~ and ESC [ 6 ~. */
        bool sequence = i >= 2 && keys[i - 2] == '\033';
        if (keys[i] == 'q' || keys[i] == 'Q')
            return false;
        if (keys[i] == (sequence ? 'A' : 'k'))
            *scrolled -= 1;
        else if (keys[i] == (sequence ? 'B' : 'j'))
            *scrolled += 1;
        else if (keys[i] == (sequence ? '5' : 'b'))
            *scrolled -= page_rows();
        else if (keys[i] == (sequence ? '6' : ' '))
            *scrolled += page_rows();
    }
    return count > 0;
}

/* Lets the signal take its usual course, with the terminal as the shell expects it. */
static void read_signal(int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info || info.ssi_signo == SIGWINCH)
        return;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, (int)info.ssi_signo);
    leave();
    raise((int)info.ssi_signo);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
    enter();
}

static int watch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

void screen_run(screen_draw *draw, void *context, uint64_t interval_ns)
{
    int signals = watch_signals(), scrolled = 0;
    if (signals < 0)
        output_die("cannot watch for signals: %s", strerror(errno));
    setvbuf(stdout, NULL, _IOFBF, 0); /* a frame written in pieces would flicker */
    atexit(leave);
    enter();
    for (bool running = true; running;) {
        struct xtext frame;
        draw(xtext_open(&frame), screen_columns(), context);
        scrolled = show(xtext_close(&frame), scrolled);
        free(frame.text);

        struct pollfd sources[] = {{signals, POLLIN, 0}, {has_keys ? STDIN_FILENO : -1, POLLIN, 0}};
        struct timespec wait = {(time_t)(interval_ns / SECOND_NS), (long)(interval_ns % SECOND_NS)};
        ppoll(sources, 2, &wait, NULL);
        if (sources[0].revents)
            read_signal(signals);
        else if (sources[1].revents)
            running = read_keys(&scrolled);
    }
    leave();
    close(signals);
}
