/* A sweep as JSON. Each row has all that `find` gives, and its own keys on top. */
#include "cli/base/text.h"
#include "cli/commands/sweep/forms.h"
#include "cli/commands/sweep/row.h"
#include "cli/finder/results/forms.h"

static json_t *row_json(const struct sweep *sweep, const struct sweep_row *row)
{
    json_t *values = json_object();
    for (size_t i = 0; i < row->values.count; i++)
        json_object_set_new(values, row->values.values[i].name,
                            text_json(row->values.values[i].text));
    json_t *json = json_pack("{so so ss so so so so sb sb sn so}", "values", values, "card",
                             text_json(row->card), "status", row_status_name(row), "batch",
                             fields_count(row->batch), "peak_bytes", fields_count(row->peak_bytes),
                             "samples_per_second", fields_real(row->samples_per_second),
                             "steps_per_second", fields_real(row->steps_per_second), "fastest",
                             row->pace == PACE_FASTEST, "simulated", sweep->grid.cards.count > 0,
                             "error", "warnings", fields_pack_words(row->results.warnings));
    json_t *search = results_json(&row->results);
    if (json_object_get(search, "error"))
        json_object_del(json, "error");
    if (!row->batch)
        json_object_set_new(json, "clean_batch", json_null());
    json_object_update_missing(json, search);
    json_decref(search);
    return json;
}

json_t *sweep_json(const struct sweep *sweep)
{
    json_t *rows = json_array();
    for (EACH_ROW(row, sweep))
        json_array_append_new(rows, row_json(sweep, row));
    json_t *document = json_pack("{ss? sb so so}", "searched", sweep->options.searched, "simulated",
                                 sweep->grid.cards.count > 0, "output_dir",
                                 text_json(sweep->folder), "rows", rows);
    if (*sweep->failure.message)
        json_object_set_new(document, "error", text_json(sweep->failure.message));
    return document;
}
