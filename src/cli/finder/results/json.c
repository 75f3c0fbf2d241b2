/* The results as JSON, with the trials in the order in which they ran. */
#include "cli/base/fields.h"
#include "cli/base/text.h"
#include "cli/finder/results/forms.h"
#include "cli/render/explanation.h"

static json_t *count_if(bool is_known, uint64_t count)
{
    return is_known ? json_integer((json_int_t)count) : json_null();
}

static json_t *risks_json(const struct results *results)
{
    json_t *list = json_array();
    for (const struct risk *risk = results->risks; risk < results->risks + results->risk_count;
         risk++) {
        json_t *json = json_pack("{ss so}", "kind", results_risk_names[risk->kind], "message",
                                 text_json(risk->message));
        if (risk->kind == RISK_UNEVEN)
            json_object_set_new(json, "batch", fields_count(risk->batch));
        json_array_append_new(list, json);
    }
    return list;
}

static json_t *binding_json(const struct binding *binding)
{
    if (!binding->uuid)
        return json_null();
    const struct holders_seen *holders = binding->holders;
    json_t *processes = json_array();
    for (size_t i = 0; i < holders->count && i < HOLDERS_NAMED; i++)
        json_array_append_new(processes,
                              json_pack("{sI sI}", "pid", (json_int_t)holders->items[i].pid,
                                        "peak_bytes", (json_int_t)holders->items[i].peak_bytes));
    return json_pack("{sI so so so sI so}", "ordinal", (json_int_t)binding->ordinal, "uuid",
                     text_json(binding->uuid), "name", text_json(binding->name), "processes",
                     processes, "process_count", (json_int_t)holders->count, "neighbours",
                     *binding->neighbours ? text_json(binding->neighbours) : json_null());
}

static json_t *row_json(const struct results *results, const struct row *row)
{
    const struct trial *trial = row->trial;
    json_t *json = json_pack("{sI ss sI sI so so sI sb so so}", "batch", (json_int_t)trial->batch,
                             "verdict", verdict_name(trial->verdict), "peak_bytes",
                             (json_int_t)trial->peak_bytes, "steps", (json_int_t)trial->steps,
                             "samples_per_second", fields_real(row->samples_per_second),
                             "step_spread", fields_real(trial->step_spread), "refusals",
                             (json_int_t)row->refusals, "confirming", trial->confirming, "detail",
                             text_json(row->detail), "log", text_json(row->log));
    const struct torch_seen *torch = &row->torch;
    bool is_counted = observation_sees_passes(torch);
    json_object_set_new(json, "backward_passes", count_if(is_counted, torch->backward_passes));
    json_object_set_new(json, "optimizer_steps", count_if(is_counted, torch->optimizer_steps));
    json_object_set_new(json, "live_peak_bytes", fields_count(torch->live_peak_bytes));
    json_object_set_new(json, "start", json_string(trial->is_warm ? "warm" : "cold"));
    json_object_set_new(json, "seconds", fields_real((double)row->elapsed_ns / 1e9));
    json_object_set_new(json, "step_seconds",
                        fields_real(results->simulated ? 0 : row->step_seconds));
    if (row->samples_per_second > 0)
        json_object_set_new(json, "speed_is_estimate", json_boolean(row->speed_is_estimate));
    if (trial->byte_read)
        json_object_set_new(json, "read_byte", json_integer((json_int_t)trial->read_byte));
    return json;
}

json_t *results_json(const struct results *results)
{
    const struct plan *plan = &results->plan;
    const struct advice *advice = &results->advice;
    const struct need *need = &results->need;
    bool found = plan->state == PLAN_FOUND && !results->is_withheld;
    json_t *trials = json_array(), *document = json_object();
    for (size_t i = 0; i < results->trials.count; i++)
        json_array_append_new(trials, row_json(results, &results->rows[i]));
    const struct {
        const char *key;
        json_t *value;
    } entries[] = {
        {"batch", fields_count(found ? plan->batch : 0)},
        {"searched", results->searched ? text_json(results->searched) : json_null()},
        {"clean_batch", fields_count(found ? plan->clean_batch : 0)},
        {"failed_batch", fields_count(found && plan->bound ? plan->bound->batch : 0)},
        {"needed_bytes", fields_count(need->bytes)},
        {"needed_at_least_bytes", fields_count(need->least_bytes)},
        {"needed_uses",
         results_need_has_uses(need) ? explanation_breakdown_json(need->uses) : json_null()},
        {"cards_that_hold", need->cards ? fields_pack_words(need->cards) : json_null()},
        {"cards_that_may_hold", need->cards ? fields_pack_words(need->tight_cards) : json_null()},
        {"sim_command", need->sim_command ? text_json(need->sim_command) : json_null()},
        {"simulated", json_boolean(results->simulated)},
        {"limit_bytes", fields_count(results->limit_bytes)},
        {"headroom_bytes",
         json_integer((json_int_t)amount_of(results->headroom, results->limit_bytes))},
        {"confirmed_steps", fields_count(results->confirmed_steps)},
        {"limit_step", fields_count(results->limit_step)},
        {"processes", fields_count(results->processes)},
        {"micro_batch", fields_count(advice->micro_batch)},
        {"accumulation_steps", fields_count(advice->accumulation_steps)},
        {"effective_batch", fields_count(advice->effective_batch)},
        {"learning_rate", fields_real(advice->learning_rate)},
        {"output_dir", results->output_dir ? text_json(results->output_dir) : json_null()},
        {"device", binding_json(&results->binding)},
        {"risks", risks_json(results)},
        {"trials", trials},
        {"notes", fields_pack_words(results->notes)},
    };
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        json_object_set_new(document, entries[i].key, entries[i].value);
    if (*results->failure.message)
        json_object_set_new(document, "error", text_json(results->failure.message));
    return document;
}
