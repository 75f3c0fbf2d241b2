#include "shim/watch/warnings.h"

#include "common/lock.h"
#include "common/sys.h"
#include "shim/base/log.h"
#include "shim/state/charges.h"
#include "shim/state/process.h"
#include "shim/watch/growth.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* A program that crosses the level at every step must not fill its log. */
#define REPEAT_INTERVAL_NS (60 * SECOND_NS)
#define REAP_INTERVAL_NS (100 * MS_NS)

enum {
    PROMPT_WARNINGS = 5
};

/* One job's or group's use of one device. */
struct level_watch {
    bool above;
    uint64_t reaped_ns;
    struct growth growth;
};

struct crossing {
    const struct charge *charge;
    uint64_t used_bytes, limit_bytes;
    bool is_total;
    struct growth_rate rate;
};

struct phrase {
    char text[200];
};

static PER_PROCESS struct lock lock;
static PER_PROCESS struct level_watch *watches[LEDGER_DEVICES]; /* one for each charge */
static PER_PROCESS uint64_t warning_count, warned_ns;

/* What the level is measured against in this ledger, or LIMIT_NONE if that is not watched. A
 * percentage watches every limit and quota; a size, the job. With no limit, it is the card. */
static uint64_t watched_limit(const struct device *device, const struct charge *charge)
{
    bool is_size = !process_settings.warn.millionths, is_own = charge == device->charges;
    if (is_own && device_limit(device) == LIMIT_NONE)
        return device->total_bytes;
    if (is_size)
        return is_own ? device_limit(device) : LIMIT_NONE;
    return lesser(charge_limit(charge), is_own ? device->own_limit_bytes : LIMIT_NONE);
}

/* Of the limit on this device, or of a quota's total if that is nearer. */
static void read_use(const struct device *device, struct crossing *now)
{
    now->limit_bytes = watched_limit(device, now->charge);
    now->used_bytes = charge_settled_by_all(now->charge);
    uint64_t total_bytes = charge_total_limit(now->charge);
    uint64_t all_bytes = total_bytes ? charge_sum_over_cards(now->charge, true, 0) : 0;
    now->is_total = (double)all_bytes * (double)now->limit_bytes >
                    (double)now->used_bytes * (double)total_bytes;
    if (now->is_total)
        now->used_bytes = all_bytes, now->limit_bytes = total_bytes;
}

/* Returns whether use has just gone from below the level to at or above it. */
static bool follow(const struct device *device, struct level_watch *watch, struct crossing *now)
{
    read_use(device, now);
    uint64_t level_bytes = amount_of(process_settings.warn, now->limit_bytes);
    if (now->used_bytes < level_bytes && now->used_bytes <= growth_highest(&watch->growth))
        return watch->above = false;

    /* The dead must neither raise an alarm nor count as growth. */
    uint64_t now_ns = sys_now_ns();
    if ((now->used_bytes >= level_bytes && !watch->above) ||
        now_ns - watch->reaped_ns > REAP_INTERVAL_NS) {
        charge_reap(now->charge);
        watch->reaped_ns = now_ns;
        read_use(device, now);
        level_bytes = amount_of(process_settings.warn, now->limit_bytes);
    }
    growth_note(&watch->growth, now_ns, now->used_bytes);
    now->rate = growth_recent(&watch->growth, now_ns);
    bool was_above = watch->above;
    watch->above = now->used_bytes >= level_bytes;
    return watch->above && !was_above;
}

static struct phrase describe_growth(const struct crossing *crossing)
{
    struct phrase out;
    double bytes = (double)crossing->rate.bytes;
    uint64_t elapsed_ns = crossing->rate.elapsed_ns > MS_NS ? crossing->rate.elapsed_ns : MS_NS;
    if (!crossing->rate.bytes) {
        snprintf(out.text, sizeof out.text, "no new peak in the last %s",
                 duration_text(elapsed_ns).text);
        return out;
    }
    double per_second = bytes * (double)SECOND_NS / (double)elapsed_ns;
    bool hourly = per_second * 60 < (double)MIB, minutely = per_second < (double)MIB;
    double room_bytes = (double)crossing->limit_bytes - (double)crossing->used_bytes;
    double left_ns = room_bytes > 0 ? room_bytes / bytes * (double)elapsed_ns : 0;
    snprintf(out.text, sizeof out.text, "growing %s/%s over the last %s, which leaves about %s",
             size_text((uint64_t)(per_second * (hourly     ? 3600
                                                : minutely ? 60
                                                           : 1)))
                 .text,
             hourly     ? "h"
             : minutely ? "min"
                        : "s",
             duration_text(elapsed_ns).text,
             duration_text(left_ns < 1e19 ? (uint64_t)left_ns : UINT64_MAX).text);
    return out;
}

/* Printed at every log level: it was asked for by name. */
static void print_warning(const struct device *device, const struct crossing *crossing,
                          bool signalled)
{
    const struct place *place = &crossing->charge->file->place;
    struct phrase who = {"this process"}, where = {"all devices"}, action = {""};
    if (!crossing->is_total)
        snprintf(where.text, sizeof where.text, "device %d", device->ordinal);
    if (place->kind)
        snprintf(who.text, sizeof who.text, "%s '%s'", place_kind_name(place->kind), place->name);
    if (process_settings.warn_signal)
        snprintf(action.text, sizeof action.text,
                 signalled ? "; sending signal %.*s to process %d"
                           : "; signal %.*s is not sent, because process %d has no handler for it",
                 SPAN_ARGS(process_settings.text[SETTING_WARN_SIGNAL]), getpid());
    log_always("warning: %s holds %s of %s (%u%%) on %s; %s%s", who.text,
               size_text(crossing->used_bytes).text, size_text(crossing->limit_bytes).text,
               (unsigned)(crossing->used_bytes * 100 / (crossing->limit_bytes ?: 1)), where.text,
               describe_growth(crossing).text, action.text);
}

static bool is_time_to_print(void)
{
    uint64_t now_ns = sys_now_ns();
    if (warning_count++ >= PROMPT_WARNINGS && now_ns - warned_ns < REPEAT_INTERVAL_NS)
        return false;
    warned_ns = now_ns;
    return true;
}

static struct level_watch *watches_of(const struct device *device)
{
    struct level_watch **list = &watches[device->index];
    if (*list || !(*list = calloc(device->charge_count, sizeof **list)))
        return *list;
    if (process_settings.warn.bytes > device_limit(device))
        log_warn(
            "BSGUARD_WARN=%.*s is above device %d's limit of %s, so no warning will come first",
            SPAN_ARGS(process_settings.text[SETTING_WARN]), device->ordinal,
            size_text(device_limit(device)).text);
    return *list;
}

void warnings_check(struct device *device)
{
    struct crossing first = {0};
    lock_take(&lock);
    struct level_watch *list = watches_of(device);
    for (unsigned i = 0; list && i < device->charge_count; i++) {
        const struct charge *charge = &device->charges[i];
        struct crossing now = {.charge = charge, .limit_bytes = watched_limit(device, charge)};
        if (now.limit_bytes && now.limit_bytes != LIMIT_NONE && follow(device, &list[i], &now) &&
            !first.charge)
            first = now;
    }
    bool print = first.charge && is_time_to_print();
    lock_give(&lock);

    int number = process_settings.warn_signal;
    /* With no handler, the signal would kill the program that it is meant to save. */
    bool signalled = first.charge && number && guest_has_handler(number);
    if (print)
        print_warning(device, &first, signalled);
    if (signalled) /* no thread takes it while it is inside the shim; see guest_configure */
        kill(getpid(), number);
}
