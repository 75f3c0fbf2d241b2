#include "cli/render/follower.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/scratch.h"
#include "common/sys.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

/* Signals for the program wait while we read. */
#define TURN_NS (SECOND_NS / 20)
#define REST_NS (SECOND_NS / 5)
#define EXITING_NS (5 * SECOND_NS)

enum {
    ITEMS_IN_A_ROW = 4096,
};

struct followed {
    struct followed *next;
    struct reader reader;
    struct holdings holdings;
    struct uses uses;
};

/* A file whose header has yet to be written is tried again next time. */
static void look_for_files(struct follower *follower, bool are_ours)
{
    DIR *folder = opendir(follower->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        uint64_t name = hash_text(0, entry->d_name);
        if (fnmatch("*" TRACE_SUFFIX, entry->d_name, FNM_PERIOD) ||
            map_find(&follower->seen, name, 0))
            continue;
        struct followed *file = xcalloc(1, sizeof *file);
        char *path = xasprintf("%s/%s", follower->folder, entry->d_name);
        struct error ignored;
        bool is_open =
            are_ours && !reader_open_growing(&file->reader, path, &follower->sites, &ignored);
        free(path);
        if (is_open || !are_ours)
            map_get(&follower->seen, name, 0);
        if (!is_open) {
            free(file);
            continue;
        }
        uses_init(&file->uses, &file->holdings, &file->reader);
        file->next = follower->first;
        follower->first = file;
    }
    if (folder)
        closedir(folder);
}

static char *mark_in(const char *folder)
{
    return xasprintf("%s/" TRACE_PASSING_MARK, folder);
}

int follower_open(struct follower *follower, struct guard_options *guard, struct error *error)
{
    struct span own = guard->settings.text[SETTING_TRACE];
    *follower = (struct follower){.folder = xasprintf("%.*s", (int)own.length, own.start ?: "")};
    /* An enclosing --explain would discard its trace under our feet. */
    char *mark = mark_in(follower->folder);
    follower->is_passing = !own.length || access(mark, F_OK) == 0;
    free(mark);
    if (!follower->is_passing) {
        look_for_files(follower, false);
        return 0;
    }
    free(follower->folder);
    if (!(follower->folder = scratch_make(NULL, "explain", error)))
        return -1;
    guard->settings.text[SETTING_TRACE] = span_of(follower->folder);
    mark = mark_in(follower->folder);
    int failed = mknod(mark, S_IFREG | 0600, 0);
    if (failed)
        error_set(error, "cannot write in %s: %s", follower->folder, strerror(errno));
    free(mark);
    return failed;
}

/* Whether it came to the end of what there is. */
static bool read_some(const struct follower *follower, struct followed *file, bool is_whole)
{
    const struct reader_item *item = NULL;
    for (int i = 0; i < ITEMS_IN_A_ROW && (item = reader_next_so_far(&file->reader, is_whole)); i++)
        uses_apply(&file->uses, item);
    if (follower->is_passing && file->reader.processes->ended)
        unlink(file->reader.processes->stream.path);
    else if (follower->is_passing)
        stream_discard_read(&file->reader.processes->stream);
    return !item;
}

/* Exit handlers that run after ours may still free memory. */
static bool is_over(const struct followed *file, uint64_t now_ns)
{
    const struct trace_header *header = &file->reader.processes->stream.header;
    return header->gone_ns || (header->exit_ns && now_ns > header->exit_ns + EXITING_NS);
}

uint64_t follower_read(struct follower *follower)
{
    uint64_t end_ns = sys_now_ns() + TURN_NS;
    look_for_files(follower, true);
    for (bool is_behind = true; is_behind;) {
        if (sys_now_ns() > end_ns)
            return 0;
        is_behind = false;
        for (struct followed *file = follower->first; file; file = file->next)
            if (!file->reader.processes->ended)
                is_behind |= !read_some(follower, file, is_over(file, end_ns));
    }
    return sys_now_ns() + REST_NS;
}

struct explanation follower_explain(struct follower *follower)
{
    struct rank **ranks = NULL;
    size_t count = 0, capacity = 0;
    look_for_files(follower, true);
    for (struct followed *file = follower->first; file; file = file->next) {
        while (!read_some(follower, file, true))
            continue;
        uses_finish(&file->uses);
        for (size_t i = 0; i < file->reader.problem_count; i++)
            output_warn("the explanation is incomplete: %s", file->reader.problems[i]);
        for (size_t i = 0; i < file->uses.rank_count; i++) {
            ranks = xgrow(ranks, count, &capacity, sizeof(void *));
            ranks[count++] = file->uses.ranks[i];
        }
    }
    struct explanation explanation = explanation_make(ranks, count);
    free(ranks);
    return explanation;
}

void follower_close(struct follower *follower)
{
    for (struct followed *file; (file = follower->first);) {
        follower->first = file->next;
        uses_free(&file->uses);
        reader_close(&file->reader);
        free(file);
    }
    if (follower->is_passing && follower->folder)
        scratch_remove(follower->folder);
    sites_free(&follower->sites);
    map_free(&follower->seen);
    free(follower->folder);
}
