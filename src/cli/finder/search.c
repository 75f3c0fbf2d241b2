#include "cli/finder/search.h"

#include "cli/base/paths.h"
#include "cli/finder/next.h"
#include "cli/finder/result/build.h"
#include "cli/finder/review.h"
#include "cli/finder/store.h"
#include "cli/process/interrupt.h"

#include <stdlib.h>
#include <unistd.h>

void search_review(struct search *search)
{
    review_free(&search->evidence);
    search->evidence = review(&search->terms, &search->log);
}

/* They may hold samples of the user's data, which may also change before the search is resumed. */
static void forget_measures(const struct search *search)
{
    char *path = search->folder ? xasprintf("%s/" SEARCH_MEASURES, search->folder) : NULL;
    if (path)
        paths_remove_tree(path);
    free(path);
}

bool search_open(struct search *search)
{
    struct result *result = &search->result;
    forget_measures(search);
    bool is_resumed = !result->code && search->terms.options.resume;
    if (is_resumed && store_load(search->folder, &search->terms, &search->log, &result->failure)) {
        error_prefix(&result->failure, "--resume");
        result->code = EXIT_OWN_ERROR;
        search->log.count = 0;
    }
    search_review(search);
    if (is_resumed && !result->code)
        search_note(search, "resuming after %zu saved trials", search->evidence.count);
    return !result->code;
}

void search_save(const struct search *search)
{
    struct error error;
    if (store_save(search->folder, &search->terms, &search->log, &error))
        output_warn("%s; --resume will lack these trials", error.message);
}

void search_close(struct search *search)
{
    struct order order;
    forget_measures(search);
    search_review(search);
    /* An answer that was not confirmed is no answer. */
    if (next_order(&search->evidence, &order))
        search->evidence.plan = plan_to_run(order.batch);
    result_build(&search->result, &search->evidence, search->folder);
}

void search_give_up(const struct search *search)
{
    const struct find_options *options = &search->terms.options;
    if (search->folder && !options->output_dir && !options->resume)
        rmdir(search->folder);
    if (interrupt_signal())
        interrupt_exit();
    output_fail(search->result.code ?: EXIT_OWN_ERROR, "%s", search->result.failure.message);
}
