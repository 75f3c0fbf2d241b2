/* Torture's results as JSON. */
#include "cli/base/memory.h"
#include "cli/base/text.h"
#include "cli/commands/torture/cases.h"
#include "cli/commands/torture/replay.h"
#include "cli/commands/torture/show.h"

#include <stdlib.h>
#include <sys/wait.h>

static json_t *amounts_json(const struct site_amounts *amounts, const char *key)
{
    json_t *list = json_array();
    for (size_t i = 0; i < amounts->count; i++) {
        json_t *item = site_json(amounts->items[i].site);
        json_object_del(item, "stack");
        json_object_set_new(item, key, json_integer((json_int_t)amounts->items[i].amount));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *owned_string(char *text)
{
    json_t *string = text_json(text);
    free(text);
    return string;
}

static json_t *handler_json(const struct handler_fault *fault)
{
    if (!fault->place)
        return json_null();
    return json_pack("{so so si so sb sb so}", "function", text_json(fault->place->function),
                     "file", text_json(fault->place->file), "line", fault->line, "except_line",
                     fault->except_line ? json_integer(fault->except_line) : json_null(),
                     "keeps_exception", fault->keeps_exception, "misses_error", fault->misses_error,
                     "exception", *fault->exception ? text_json(fault->exception) : json_null());
}

static json_t *case_json(const struct torture *torture, const struct torture_case *one)
{
    bool exited = !one->timed_out && WIFEXITED(one->status);
    bool signalled = !one->timed_out && WIFSIGNALED(one->status);
    json_t *fields = json_pack("{ss sb ss sI sI}", "verdict", cases_verdict_name(one->verdict),
                               "abrupt_end", one->abrupt, "mode", torture_mode_names[one->mode],
                               "nth", (json_int_t)one->nth, "bytes", text_json_number(one->bytes));
    json_object_update_new(fields, site_json(one->site));
    json_object_update_new(
        fields,
        json_pack("{so so so so sf sI so sI so so so}", "rule",
                  owned_string(replay_rules(torture, one)), "replay",
                  owned_string(replay_line(torture, one)), "exit_code",
                  exited ? json_integer(WEXITSTATUS(one->status)) : json_null(), "signal",
                  signalled ? json_integer(WTERMSIG(one->status)) : json_null(), "seconds",
                  (double)one->elapsed_ns / 1e9, "injected", (json_int_t)one->injected,
                  "last_fault_function",
                  one->last_fault ? text_json(site_place(one->last_fault)->function) : json_null(),
                  "leaked_bytes", (json_int_t)one->leaks.total, "leaks",
                  amounts_json(&one->leaks, "bytes"), "bad_frees",
                  amounts_json(&one->bad_frees, "count"), "output", text_json(one->output)));
    json_object_update_new(fields, json_pack("{sI so sI so}", "errors", (json_int_t)one->errors,
                                             "handler", handler_json(&one->handler), "held_bytes",
                                             (json_int_t)one->handler.held.total, "held",
                                             amounts_json(&one->handler.held, "bytes")));
    return fields;
}

json_t *show_json(const struct torture *torture)
{
    json_t *cases = json_array(), *verdicts = json_object();
    for (size_t i = 0; i < torture->case_count; i++)
        if (torture->cases[i].done)
            json_array_append_new(cases, case_json(torture, &torture->cases[i]));
    struct case_counts counts = cases_count(torture);
    for (enum case_verdict verdict = 0; verdict < CASE_VERDICTS; verdict++)
        json_object_set_new(verdicts, cases_verdict_name(verdict),
                            json_integer((json_int_t)counts.verdicts[verdict]));
    return json_pack("{sb sb sI so so}", "simulated", torture->guard.sim != NULL, "complete",
                     counts.cases && counts.cases == torture->case_count, "sites",
                     (json_int_t)torture->site_count, "verdicts", verdicts, "cases", cases);
}
