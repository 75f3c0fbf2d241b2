#include "cli/finder/search.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"

#include <inttypes.h>
#include <stdarg.h>

struct size_name search_name(const struct search *search, uint64_t size)
{
    struct size_name name = {"this setting"};
    if (search->options.searched)
        snprintf(name.text, sizeof name.text, "%s %" PRIu64, search->options.searched, size);
    return name;
}

struct size_name search_subject(const struct search *search, uint64_t size)
{
    struct size_name name = search_name(search, size);
    /* The user's own name keeps its spelling. */
    if (!search->options.searched || options_search_batch(&search->options))
        *name.text += 'A' - 'a';
    return name;
}

void search_note(const struct search *search, const char *format, ...)
{
    char message[2 * sizeof(struct error)];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    output_note("%s%s", search->label, message);
}

struct plan_options search_plan_options(const struct search *search)
{
    const struct find_options *options = &search->options;
    struct plan_options plan = {
        .allowed = &options->allowed,
        .goal = options->goal,
        .limit_bytes = search_card(search)->trial_bytes,
        .prefer = options->prefer,
        .within_millionths = options->within.millionths,
        .patience = (unsigned)options->patience,
        .is_curved = !options_search_batch(options),
        .near = search->store.state.near,
    };
    if (search->neighbour) {
        plan.like = history_trials(&search->neighbour->history);
        plan.like_limit_bytes = search_card(search->neighbour)->trial_bytes;
    }
    return plan;
}

void search_save(const struct search *search)
{
    struct error error;
    if (store_save(&search->store, &search->cards, &search->history, &error))
        output_warn("%s; --resume will lack these trials", error.message);
}

char *search_log_path(const struct search *search, const struct record *record)
{
    return xasprintf("%s/%s/" TRANSCRIPT_FILE, search->store.folder, record->folder);
}
