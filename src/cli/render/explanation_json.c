/* The explanation as JSON. */
#include "cli/base/text.h"
#include "cli/render/explanation.h"

#include <stdlib.h>

/* With function, file and line. */
static json_t *with_place(struct site *site, json_t *fields)
{
    json_object_update_new(fields, site_place_json(site));
    return fields;
}

json_t *explanation_breakdown_json(struct breakdown breakdown)
{
    json_t *uses = json_object();
    for (enum use use = 0; use < USE_COUNT; use++)
        json_object_set_new(uses, use_names[use],
                            json_integer(text_json_number(breakdown.bytes[use])));
    return uses;
}

void explanation_add_census_json(json_t *fields, const struct census *census)
{
    json_t *lines = json_array();
    struct share *shares = census_lines(census);
    for (const struct share *line = shares; line->site; line++)
        json_array_append_new(
            lines,
            with_place(line->site, json_pack("{sI sI}", "bytes", text_json_number(line->bytes),
                                             "blocks", text_json_number(line->count))));
    free(shares);
    json_object_set_new(fields, "uses",
                        census->has_tensors ? explanation_breakdown_json(census_breakdown(census))
                                            : json_null());
    json_object_set_new(fields, "lines", lines);
}

static json_t *census_json(const struct census *census)
{
    if (!census->item)
        return json_null();
    json_t *fields = json_pack("{sf sI}", "seconds", (double)census->time_ns / 1e9,
                               "footprint_bytes", text_json_number(census->level.footprint_bytes));
    explanation_add_census_json(fields, census);
    return fields;
}

static json_t *failure_json(const struct rank *rank)
{
    const struct failure *failure = &rank->failure;
    json_t *fields = census_json(&failure->census);
    if (failure->census.item)
        json_object_update_new(
            fields,
            json_pack("{so sb}", "request",
                      with_place(failure->site,
                                 json_pack("{sI}", "bytes", text_json_number(failure->bytes))),
                      "went_on", rank->went_on));
    return fields;
}

static json_t *growing_json(const struct rank *rank)
{
    json_t *list = json_array();
    struct growing_line *lines = growth_lines(&rank->growth);
    for (const struct growing_line *line = lines; line->site; line++)
        json_array_append_new(
            list,
            with_place(line->site, json_pack("{sI sI sI}", "bytes", text_json_number(line->bytes),
                                             "bytes_per_step", text_json_number(line->step_bytes),
                                             "steps", text_json_number(line->steps))));
    free(lines);
    return list;
}

static json_t *rank_json(const struct rank *rank)
{
    int number = rank->process->rank;
    return json_pack("{sI so ss si sI so so so}", "pid",
                     (json_int_t)rank->process->stream.header.pid, "rank",
                     number < 0 ? json_null() : json_integer(number), "device",
                     uuid_text(&rank->seat.device->uuid).text, "ordinal", rank->seat.ordinal,
                     "peak_footprint_bytes", text_json_number(rank->peak_footprint_bytes), "peak",
                     census_json(&rank->peak), "out_of_memory", failure_json(rank), "growing",
                     growing_json(rank));
}

json_t *explanation_json(const struct explanation *explanation)
{
    json_t *ranks = json_array(), *advice = json_array();
    for (size_t i = 0; i < explanation->rank_count; i++)
        json_array_append_new(ranks, rank_json(explanation->ranks[i]));
    for (size_t i = 0; i < explanation->savings.count; i++) {
        const struct saving *saving = &explanation->savings.items[i];
        json_array_append_new(advice, json_pack("{ss so sI}", "kind", saving->kind, "message",
                                                text_json(saving->message), "saving_bytes",
                                                text_json_number(saving->bytes)));
    }
    return json_pack("{so so}", "ranks", ranks, "advice", advice);
}
