#include "cli/commands/run/unguarded.h"

#include "cli/base/output.h"
#include "cli/base/text.h"
#include "cli/process/descendants.h"
#include "common/ledger_slot.h"
#include "common/secrets.h"
#include "common/sys.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Between two looks for unguarded processes. Beyond an allowance, which absorbs a look that was
 * merely descheduled, they take about one part in LOOK_SHARE of the time. */
#define SHORTEST_PAUSE_NS (100 * MS_NS)
#define LONGEST_PAUSE_NS (10 * SECOND_NS)
#define ALLOWANCE_NS (250 * MS_NS)

enum {
    COMMAND_COLUMNS = 120,
    LOOK_SHARE = 100,
};

static bool is_known(const struct unguarded *unguarded, pid_t pid)
{
    const struct ledger *ledger = unguarded->job->ledger;
    for (uint32_t i = 0; i < ledger_slots_used(ledger); i++)
        if (ledger->slots[i].pid == (uint32_t)pid)
            return true;
    for (unsigned i = 0; i < unguarded->named_count; i++)
        if (unguarded->named[i] == pid)
            return true;
    return false;
}

/* A context maps the driver's device files, which merely loading the driver does not. A guarded
 * process maps the ledger before that, and its forked children inherit both. */
static bool is_unguarded(pid_t pid, const char *ledger_name)
{
    char path[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    bool has_driver = false, has_device = false, has_ledger = false;
    for (size_t size = 0; !has_ledger && getline(&line, &size, maps) > 0;) {
        has_driver |= strstr(line, "/libcuda.so") != NULL;
        has_device |= strstr(line, " /dev/nvidia") || strstr(line, "bssim-nvidia-uvm");
        has_ledger |= strstr(line, ledger_name) != NULL;
    }
    free(line);
    fclose(maps);
    return has_driver && has_device && !has_ledger;
}

static void name(pid_t pid)
{
    char path[32], words[4 * COMMAND_COLUMNS] = "", shown[sizeof words] = "";
    snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
    sys_read_text(path, words, sizeof words);
    secrets_hide(words, NULL);
    FILE *out = fmemopen(shown, sizeof shown, "w");
    if (out) {
        text_write_visible(out, words, COMMAND_COLUMNS);
        fclose(out);
    }
    output_warn("process %d (%s) uses the GPU unguarded, so its memory is neither counted nor "
                "limited; if su, sudo or env -i gave it a fresh environment, start it with "
                "'bsguard run' after that",
                pid, shown);
}

/* Twice, because a process's map can change while it is read. */
static void look_at(pid_t pid, void *context)
{
    struct unguarded *unguarded = context;
    const char *ledger_name = unguarded->job->place.file;
    if (unguarded->named_count == UNGUARDED_MOST_NAMED || is_known(unguarded, pid) ||
        !is_unguarded(pid, ledger_name) || !is_unguarded(pid, ledger_name))
        return;
    unguarded->named[unguarded->named_count++] = pid;
    name(pid);
}

uint64_t unguarded_look(struct unguarded *unguarded)
{
    uint64_t start_ns = sys_now_ns();
    if (start_ns < unguarded->next_ns)
        return unguarded->next_ns;
    /* A member that has called exec keeps its PID, and its slot until that is cleared. */
    ledger_reap(unguarded->job, LEDGER_ALL_DEVICES, REAP_ALL);
    descendants_each(getpid(), look_at, unguarded);

    unguarded->paid_until_ns =
        MAX(unguarded->paid_until_ns, start_ns) + (sys_now_ns() - start_ns) * LOOK_SHARE;
    uint64_t owed_ns = unguarded->paid_until_ns - start_ns, allowed_ns = ALLOWANCE_NS * LOOK_SHARE;
    uint64_t pause_ns = owed_ns > allowed_ns ? owed_ns - allowed_ns : 0;
    return unguarded->next_ns = start_ns + MIN(MAX(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
}
