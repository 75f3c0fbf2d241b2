#include "cli/job/monitor.h"

#include "cli/base/paths.h"
#include "cli/job/driver_call.h"
#include "common/host_memory.h"
#include "common/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* An idle card shows a few pages as used. */
#define IDLE_BYTES (16 * MIB)

enum {
    NVML_NOT_SUPPORTED = 3,
    /* Waking eight cards that are not in persistence mode takes tens of seconds. */
    PATIENCE_MS = 120000,
    /* The child's descriptors. A driver may print what it likes on the usual three. */
    VIEW_FD = 3,
    ASKS_FD,
    ANSWERS_FD,
    FIRST_SPARE_FD,
};

static void read_memory(void *nvml, void *handle, struct monitor_card *card)
{
    struct {
        unsigned version;
        unsigned long long total, reserved, free, used;
    } memory = {.version = sizeof memory | 2 << 24};
    unsigned long long older[3] = {0};
    int result = CALL(nvml, "nvmlDeviceGetMemoryInfo_v2", (void *, void *), handle, &memory);
    if (result &&
        !(result = CALL(nvml, "nvmlDeviceGetMemoryInfo", (void *, void *), handle, older)))
        memory.total = older[0], memory.free = older[1];
    card->total_bytes = memory.total - memory.reserved;
    card->free_bytes = memory.free;
    struct host_memory host;
    /* That is the answer of a GPU whose memory is the host's own. */
    if (result == NVML_NOT_SUPPORTED && host_memory_read(&host)) {
        card->total_bytes = host.total_bytes;
        card->free_bytes = host_memory_free_for_gpu(0, host.total_bytes);
    }
    card->is_known = card->total_bytes;
}

static void read_card(void *nvml, void *handle, bool wants_details, struct monitor_card *card)
{
    read_memory(nvml, handle, card);
    uint64_t used_bytes = excess(card->total_bytes, card->free_bytes);
    if (wants_details || (used_bytes && used_bytes <= IDLE_BYTES)) {
        card->process_count =
            driver_list_processes(nvml, handle, card->processes, MONITOR_MAX_PROCESSES);
        if (!card->process_count && used_bytes <= IDLE_BYTES)
            card->free_bytes = card->total_bytes;
    }
    unsigned rates[2];
    card->busy_percent = wants_details && !CALL(nvml, "nvmlDeviceGetUtilizationRates",
                                                (void *, void *), handle, rates)
                             ? (int)rates[0]
                             : -1;
}

static void list_cards(void *nvml, struct monitor_view *view)
{
    unsigned count = 0;
    CALL(nvml, "nvmlDeviceGetCount_v2", (unsigned *), &count);
    for (unsigned i = 0; i < count && view->card_count < MONITOR_MAX_CARDS; i++) {
        void *handle;
        char text[96];
        if (!CALL(nvml, "nvmlDeviceGetHandleByIndex_v2", (unsigned, void **), i, &handle) &&
            !CALL(nvml, "nvmlDeviceGetUUID", (void *, char *, unsigned), handle, text, sizeof text))
            view->card_count += uuid_parse(span_of(text), &view->cards[view->card_count].uuid) > 0;
    }
}

static void *find_card(void *nvml, struct monitor_card *card)
{
    void *handle = NULL;
    unsigned index;
    card->index = -1;
    if (CALL(nvml, "nvmlDeviceGetHandleByUUID", (const char *, void **),
             uuid_text(&card->uuid).text, &handle)) {
        if (CALL(nvml, "nvmlDeviceGetHandleByUUID", (const char *, void **),
                 uuid_text_of_mig(&card->uuid).text, &handle))
            return NULL;
        card->is_mig = true;
    } else if (!CALL(nvml, "nvmlDeviceGetIndex", (void *, unsigned *), handle, &index)) {
        card->index = (int)index;
    }
    CALL(nvml, "nvmlDeviceGetName", (void *, char *, unsigned), handle, card->name,
         sizeof card->name - 1);
    return handle;
}

int monitor_main(void)
{
    struct monitor_view *view =
        mmap(NULL, sizeof *view, PROT_READ | PROT_WRITE, MAP_SHARED, VIEW_FD, 0);
    if (view == MAP_FAILED)
        return EXIT_FAILURE;
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW), *handles[MONITOR_MAX_CARDS] = {0};
    int code = 0;
    if (!nvml)
        error_set(&view->error, "NVML is missing (%s)", dlerror());
    else if ((code = CALL(nvml, "nvmlInit_v2", (void))))
        error_set(&view->error, "NVML did not start (error %d)", code);
    for (char byte, is_first = true; read(ASKS_FD, &byte, 1) == 1; is_first = false) {
        if (is_first && !*view->error.message && !view->card_count)
            list_cards(nvml, view);
        for (unsigned i = 0; !*view->error.message && i < view->card_count; i++)
            if ((handles[i] = is_first ? find_card(nvml, &view->cards[i]) : handles[i]))
                read_card(nvml, handles[i], view->wants_details, &view->cards[i]);
        if (write(ANSWERS_FD, &byte, 1) != 1)
            break;
    }
    return EXIT_SUCCESS;
}

void monitor_lift_limits(struct env *env)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].flag || id == SETTING_WITHIN || id == SETTING_CARDS)
            env_unset(env, setting_table[id].variable);
    env_set(env, setting_table[SETTING_LOG_LEVEL].variable, "quiet");
}

/* In a session of its own, which the terminal's signals do not reach. It ends when we do. */
__attribute__((noreturn)) static void become_monitor(char *command, char **env, int *fds)
{
    setsid();
    for (int i = 0; i < FIRST_SPARE_FD - VIEW_FD; i++)
        fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < FIRST_SPARE_FD; fd++)
        dup2(fd < VIEW_FD ? nothing : fds[fd - VIEW_FD], fd);
    execve(command, (char *[]){command, MONITOR_COMMAND, NULL}, env);
    _exit(EXIT_FAILURE);
}

int monitor_start(struct monitor *monitor, const struct env *env, struct error *error)
{
    *monitor = (struct monitor){0};
    char *command = paths_own(OWN_COMMAND, error);
    if (!command)
        return -1;
    int asks[2] = {-1, -1}, answers[2] = {-1, -1}, shared = memfd_create("bsguard", MFD_CLOEXEC);
    void *view = MAP_FAILED;
    pid_t child = -1;
    if (shared >= 0 && !ftruncate(shared, sizeof *monitor->view) && !pipe2(asks, O_CLOEXEC) &&
        !pipe2(answers, O_CLOEXEC) &&
        (view = mmap(NULL, sizeof *monitor->view, PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0)) !=
            MAP_FAILED &&
        (child = fork()) == 0)
        become_monitor(command, env->entries, (int[]){shared, asks[0], answers[1]});
    if (child < 0)
        error_set(error, "cannot start the process that asks NVML: %m");
    free(command);
    close(shared);
    close(answers[1]);
    /* The reading end stays open here too, so that asking a dead child raises no SIGPIPE. */
    *monitor =
        (struct monitor){view == MAP_FAILED ? NULL : view, child, {asks[0], asks[1]}, answers[0]};
    if (child < 0)
        monitor_stop(monitor);
    return child < 0 ? -1 : 0;
}

int monitor_look(struct monitor *monitor, bool wants_details, struct error *error)
{
    char byte = 0;
    monitor->view->wants_details = wants_details;
    int ready = write(monitor->asks[1], &byte, 1) == 1 ? -1 : 0;
    while (ready < 0 &&
           (ready = poll(&(struct pollfd){monitor->answers, POLLIN, 0}, 1, PATIENCE_MS)) < 0 &&
           errno == EINTR)
        continue;
    if (ready <= 0 || read(monitor->answers, &byte, 1) != 1)
        return error_set(error, "the process that asks NVML %s",
                         ready ? "has ended" : "did not answer");
    *error = monitor->view->error;
    return *error->message ? -1 : 0;
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor->child)
        return;
    if (monitor->child > 0) {
        kill(monitor->child, SIGKILL);
        waitpid(monitor->child, NULL, 0);
    }
    close(monitor->asks[0]);
    close(monitor->asks[1]);
    close(monitor->answers);
    if (monitor->view)
        munmap(monitor->view, sizeof *monitor->view);
    *monitor = (struct monitor){0};
}
