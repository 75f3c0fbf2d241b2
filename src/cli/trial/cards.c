#include "cli/trial/cards.h"

#include "cli/base/memory.h"
#include "cli/job/probe.h"
#include "cli/process/awake.h"
#include "cli/process/interrupt.h"
#include "common/sys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MEMORY_WAIT_NS (10 * SECOND_NS)
#define MEMORY_POLL_NS (100 * MS_NS)

#define F(key, member) FIELD(struct card, key, member)
static const struct field fields[] = {
    F("uuid", uuid),
    F("name", name),
    F("ordinal", ordinal),
    F("real_bytes", real_bytes),
    F("total_bytes", total_bytes),
    F("free_bytes", free_bytes),
    F("limit_bytes", limit_bytes),
    F("limit_is_default", limit_is_default),
    F("trial_bytes", trial_bytes),
    OPTIONAL_FIELD(struct card, "neighbours", neighbours),
    {0},
};

/* The probe is held by what we inherited and by --group, but by no limit of the search's own. */
static int open_probe_job(struct job *job, const struct guard_options *guard, char *const *env,
                          struct error *error)
{
    static const enum setting unwanted[] = {SETTING_INJECT,  SETTING_WARN,  SETTING_WARN_SIGNAL,
                                            SETTING_RESERVE, SETTING_TRACE, SETTING_LOG_LEVEL};
    struct guard_options plain = {.sim = guard->sim};
    plain.settings.text[SETTING_DIR] = guard->settings.text[SETTING_DIR];
    plain.settings.text[SETTING_GROUP] = guard->settings.text[SETTING_GROUP];
    if (job_open_with(job, &plain, env, error))
        return -1;
    for (size_t i = 0; i < sizeof unwanted / sizeof *unwanted; i++)
        env_unset(&job->env, setting_table[unwanted[i]].variable);
    return 0;
}

static const struct device_usage *usage_of(const struct usage *usage, const char *uuid)
{
    for (unsigned i = 0; i < usage->device_count; i++)
        if (strcmp(uuid_text(&usage->devices[i].uuid).text, uuid) == 0)
            return &usage->devices[i];
    return NULL;
}

static int probe_begin(struct cards_probe *asking, const struct guard_options *guard,
                       char *const *env, struct error *error)
{
    if (open_probe_job(&asking->job, guard, env, error))
        return -1;
    if (!probe_start(&asking->ask, PROBE_DEVICES, asking->job.env.entries, error))
        return 0;
    job_close(&asking->job);
    return CARDS_NO_DRIVER;
}

static int probe_end(struct cards_probe *asking, struct cards *cards, struct error *error)
{
    struct probe probe;
    struct usage usage;
    int result = probe_finish(&asking->ask, &probe, error);
    usage_read(&asking->job.file, &usage);
    job_close(&asking->job);
    for (unsigned i = 0; !result && i < probe.device_count; i++) {
        const struct probe_device *device = &probe.devices[i];
        struct card card = {
            .ordinal = i, .total_bytes = device->total_bytes, .free_bytes = device->free_bytes};
        snprintf(card.uuid, sizeof card.uuid, "%s", uuid_text(&device->uuid).text);
        snprintf(card.name, sizeof card.name, "%s", device->name);
        snprintf(card.neighbours, sizeof card.neighbours, "%s", device->neighbours);
        const struct device_usage *real = usage_of(&usage, card.uuid);
        card.real_bytes = real ? real->total_bytes : card.total_bytes;
        cards_add(cards, &card);
    }
    return result ? CARDS_NO_DRIVER : 0;
}

int cards_probe(struct cards *cards, const struct guard_options *guard, char *const *env,
                struct error *error)
{
    struct cards_probe asking;
    return probe_begin(&asking, guard, env, error) ?: probe_end(&asking, cards, error);
}

static struct card *with_uuid(const struct cards *cards, const char *uuid)
{
    for (size_t i = 0; i < cards->count; i++)
        if (strcmp(cards->items[i].uuid, uuid) == 0)
            return &cards->items[i];
    return NULL;
}

void cards_add(struct cards *cards, const struct card *card)
{
    struct card *known = with_uuid(cards, card->uuid);
    if (known) {
        if (card->free_bytes < known->free_bytes)
            memcpy(known->neighbours, card->neighbours, sizeof known->neighbours);
        known->free_bytes = MIN(known->free_bytes, card->free_bytes);
        return;
    }
    cards->items = xgrow(cards->items, cards->count, &cards->capacity, sizeof *card);
    cards->items[cards->count++] = *card;
}

struct cards cards_copy(const struct cards *cards)
{
    struct cards copy = {0};
    for (size_t i = 0; i < cards->count; i++)
        cards_add(&copy, &cards->items[i]);
    return copy;
}

const struct card *cards_find(const struct cards *cards, const char *uuid)
{
    const struct card *card = with_uuid(cards, uuid);
    return card ? card : cards->items;
}

void cards_choose_limits(struct cards *cards, const struct limit *limit)
{
    for (struct card *card = cards->items; card < cards->items + cards->count; card++) {
        struct uuid uuid = {0};
        uuid_parse(span_of(card->uuid), &uuid);
        uint64_t bytes = limit_for(limit, (int)card->ordinal, &uuid, card->real_bytes);
        card->limit_is_default = bytes == LIMIT_NONE;
        card->limit_bytes = bytes == LIMIT_NONE ? card->free_bytes : MIN(bytes, card->total_bytes);
    }
}

int cards_keep_back(struct cards *cards, struct amount headroom, struct error *error)
{
    uint64_t most_bytes = 0;
    bool any_left = false;
    for (struct card *card = cards->items; card < cards->items + cards->count; card++) {
        uint64_t kept_bytes = amount_of(headroom, card->limit_bytes);
        /* A limit cannot be zero; this one is less than any allocation's page. */
        card->trial_bytes =
            card->limit_bytes >= kept_bytes + MIB ? card->limit_bytes - kept_bytes : MIB;
        any_left |= card->limit_bytes > kept_bytes;
        most_bytes = MAX(most_bytes, card->limit_bytes);
    }
    if (!most_bytes)
        return error_set(error, "no GPU memory is free; other programs hold all of it");
    if (!any_left)
        return error_set(error, "--headroom leaves nothing of the limit, which is %s",
                         size_text(most_bytes).text);
    return 0;
}

/* The lowest figure stands alone, and so also covers a node that was not probed. */
char *cards_limit_text(const struct cards *cards)
{
    uint64_t least_bytes = UINT64_MAX;
    for (size_t i = 0; i < cards->count; i++)
        least_bytes = MIN(least_bytes, cards->items[i].trial_bytes);
    char *text = xcalloc(LIMIT_MAX_ENTRIES + 1, 64), *end = text;
    end += sprintf(end, "%" PRIu64, least_bytes);
    for (size_t i = 0, listed = 0; i < cards->count && listed < LIMIT_MAX_ENTRIES; i++) {
        const struct card *card = &cards->items[i];
        if (card->trial_bytes != least_bytes) {
            end += sprintf(end, ",%s=%" PRIu64, card->uuid, card->trial_bytes);
            listed++;
        }
    }
    return text;
}

static bool has_room(const struct cards *cards, const struct cards *now, const struct usage *used)
{
    for (const struct card *card = now->items; card < now->items + now->count; card++) {
        const struct card *before = with_uuid(cards, card->uuid);
        if (before && usage_of(used, card->uuid) &&
            card->free_bytes < MIN(before->free_bytes, before->trial_bytes))
            return false;
    }
    return true;
}

bool cards_poll_memory(struct memory_wait *wait, const struct cards *cards,
                       const struct usage *used, const struct guard_options *guard,
                       char *const *env)
{
    struct error ignored;
    /* Each trial gets a new simulated card. */
    if (guard->sim || !used->allocations || !cards->count)
        return true;
    wait->end_ns = wait->end_ns ?: awake_now_ns() + MEMORY_WAIT_NS;
    if (!wait->is_asking) {
        if (awake_now_ns() < wait->next_ns)
            return false;
        wait->is_asking = !interrupt_signal() && !probe_begin(&wait->asking, guard, env, &ignored);
        return !wait->is_asking;
    }
    if (!ask_poll(&wait->asking.ask, 0))
        return false;
    struct cards now = {0};
    wait->is_missing = !probe_end(&wait->asking, &now, &ignored) && !has_room(cards, &now, used);
    free(now.items);
    wait->is_asking = false;
    wait->next_ns = awake_now_ns() + MEMORY_POLL_NS;
    bool is_over = !wait->is_missing || wait->next_ns >= wait->end_ns;
    wait->is_missing &= is_over;
    return is_over;
}

json_t *cards_pack(const struct cards *cards)
{
    json_t *list = json_array();
    for (size_t i = 0; i < cards->count; i++)
        json_array_append_new(list, fields_pack(fields, &cards->items[i]));
    return list;
}

int cards_unpack(struct cards *cards, const json_t *list, struct error *error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct card card = {0};
        if (fields_unpack(fields, json_array_get(list, i), &card, error))
            return -1;
        cards_add(cards, &card);
    }
    return 0;
}
