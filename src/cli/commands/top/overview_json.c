#include "cli/commands/top/overview_json.h"

#include "cli/base/fields.h"
#include "cli/base/text.h"
#include "common/sys.h"

static json_t *number_if(bool is_known, uint64_t number)
{
    return is_known ? json_integer(text_json_number(number)) : json_null();
}

static json_t *name_json(const char *name)
{
    return *name ? text_json(name) : json_null();
}

static json_t *process_json(const struct overview_process *process)
{
    return json_pack("{so sb so so so so so so sI so so so}", "pid", fields_count(process->pid),
                     "other_pid_namespace", process->other_namespace, "uid",
                     number_if(process->has_user, process->uid), "user",
                     name_json(process->has_user ? snapshot_user_name(process->uid) : ""),
                     "command", name_json(process->command), "guarded",
                     process->guarded ? json_boolean(process->guarded == GUARDED_YES) : json_null(),
                     "job", name_json(process->job), "group", name_json(process->group),
                     "used_bytes", text_json_number(process->used_bytes), "limit_bytes",
                     fields_count(process->limit_bytes), "peak_bytes",
                     number_if(process->is_member, process->peak_bytes), "refusals",
                     number_if(process->is_member, process->refusals));
}

json_t *overview_cards_json(const struct overview *overview)
{
    json_t *list = json_array();
    for (size_t i = 0; i < overview->card_count; i++) {
        const struct overview_card *card = &overview->cards[i];
        json_t *processes = json_array();
        for (size_t j = 0; j < card->process_count; j++)
            json_array_append_new(processes, process_json(&card->processes[j]));
        json_array_append_new(
            list, json_pack("{so ss so sI sI so sI so so}", "ordinal",
                            number_if(card->index >= 0, (uint64_t)card->index), "uuid",
                            uuid_text(&card->uuid).text, "name", name_json(card->name),
                            "total_bytes", text_json_number(card->total_bytes), "used_bytes",
                            text_json_number(card->used_bytes), "free_bytes",
                            number_if(card->is_known, card->total_bytes - card->used_bytes),
                            "claimed_bytes", text_json_number(card->claimed_bytes), "busy_percent",
                            number_if(card->busy_percent >= 0, (uint64_t)card->busy_percent),
                            "processes", processes));
    }
    return list;
}

json_t *overview_queue_json(const struct overview *overview)
{
    json_t *list = json_array();
    for (size_t i = 0; i < overview->queue->count; i++) {
        const struct queued *item = &overview->queue->items[i];
        const struct ticket *ticket = &item->ticket;
        if (!ticket->is_holding)
            json_array_append_new(
                list,
                json_pack("{sI sI so so sI sI sf ss}", "pid", (json_int_t)ticket->pid, "uid",
                          (json_int_t)item->uid, "user", text_json(snapshot_user_name(item->uid)),
                          "command", text_json(ticket->command), "need_bytes",
                          (json_int_t)ticket->need_bytes, "gpus", (json_int_t)ticket->gpu_count,
                          "waited_seconds",
                          (double)excess(ticket_now_ns(), ticket->arrived_ns) / SECOND_NS, "state",
                          queue_waiting_state(overview->queue, ticket)));
    }
    return list;
}
