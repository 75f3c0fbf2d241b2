#include "cli/finder/store.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/render/quote.h"
#include "common/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define KIND "bsguard search"
#define PATH_FORMAT "%s/search.json"

#define F(member) FIELD(struct record, member)
#define LATER(member) FIELD_AS(struct record, member, #member, true)
static const struct field fields[] = {
    F(order.batch),   F(order.steps),    F(order.read_byte), F(order.confirming), F(why.message),
    F(folder),        LATER(adaptation), LATER(timeout_ns),  LATER(is_warm),      LATER(is_extra),
    LATER(took_less), LATER(elapsed_ns), LATER(startup_ns),  LATER(step_ns),      {0},
};

static const struct field state_fields[] = {
    FIELD_AS(struct store_state, has_own_cards, "has_own_cards", true),
    FIELD_AS(struct store_state, why_cold.message, "why_cold", true),
    {0},
};

static void describe(json_t *identity, const char *name, char *text)
{
    json_object_set_new(identity, name, text_json(text));
    free(text);
}

static char *checksum_of(const char *text)
{
    return xasprintf("a file with checksum %016" PRIx64, text_hash(text));
}

/* Each entry is named and worded for the message that refuses a difference. */
static json_t *identity_of(const struct find_options *options)
{
    static const enum setting settings[] = {SETTING_OVERHEAD, SETTING_MANAGED, SETTING_INJECT};
    const struct guard_options *guard = &options->guard;
    json_t *identity = json_object();
    describe(identity, "the command", quote_argv(options->command));
    describe(identity, "--env", quote_argv(options->env.entries));
    describe(identity, "--template",
             options->config.path ? checksum_of(options->config.text) : xstrdup(""));
    describe(identity, "--launcher",
             options->launcher ? quote_argv(options->launcher) : xstrdup(""));
    describe(identity, "--sim", xstrdup(guard->sim ? guard->sim : ""));
    describe(identity, "--step-regex", xstrdup(options->step_regex ? options->step_regex : ""));
    describe(identity, "--expect",
             xstrdup(options->expect ? find_expect_names[options->expect] : ""));
    describe(identity, "--steps", xasprintf("%" PRIu64, options->steps));
    describe(identity, "--skip-steps", xasprintf("%" PRIu64, options->skip_steps));
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        struct span text = guard->settings.text[settings[i]];
        describe(identity, setting_table[settings[i]].variable,
                 xasprintf("%.*s", (int)text.length, text.length ? text.start : ""));
    }
    return identity;
}

static int check_identity(const struct store *store, struct error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (store->identity, name, value) {
        const char *now = json_string_value(value);
        const char *then =
            json_string_value(json_object_get(json_object_get(store->saved, "identity"), name));
        if (strcmp(now, then ?: "") != 0) /* an earlier release had fewer flags */
            return error_set(error, "%s differs: it was %.300s, and is now %.300s", name,
                             then && *then ? then : "not given", *now ? now : "not given");
    }
    return 0;
}

static int choose_folder(struct store *store, const struct find_options *options,
                         struct error *error)
{
    const char *chosen = options->resume ? options->resume : options->output_dir;
    if (!chosen) {
        /* Other nodes see the working folder far more often than our TMPDIR. */
        store->folder = paths_make_scratch(options->launcher ? "." : NULL, "find", error);
        store->made = true;
        return store->folder ? 0 : -1;
    }
    if ((!options->resume && (errno = sys_make_folders(strdupa(chosen)))) ||
        !(store->folder = realpath(chosen, NULL)))
        return error_set(error, "cannot use the folder '%s': %s", chosen, strerror(errno));
    char *other = options->output_dir ? realpath(options->output_dir, NULL) : NULL;
    bool agree = !options->output_dir || (other && strcmp(other, store->folder) == 0);
    free(other);
    return agree ? 0 : error_set(error, "a search goes on in its own folder; drop --output-dir");
}

/* The lock lasts as long as we do. A file system that has no locks is used without one. */
static int lock_folder(const char *folder, struct error *error)
{
    int fd = sys_openat(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return error_set(error, "cannot use the folder '%s': %s", folder, strerror(errno));
    if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return error_set(error, "another search is running in %s", folder);
    return 0;
}

int store_open(struct store *store, const struct find_options *options, struct error *error)
{
    *store = (struct store){.identity = identity_of(options)};
    if (choose_folder(store, options, error) || lock_folder(store->folder, error))
        return -1;
    char *path = xasprintf(PATH_FORMAT, store->folder);
    int result = 0;
    if (options->resume)
        result = !(store->saved = fields_load(path, KIND, error)) || check_identity(store, error) ||
                 fields_unpack(state_fields, store->saved, &store->state, error);
    else if (access(path, F_OK) == 0)
        result = error_set(error,
                           "%s already holds a search; continue it with --resume, or name "
                           "another folder",
                           store->folder);
    free(path);
    return result ? -1 : 0;
}

static int match_cards(const struct cards *saved, const struct find_options *options,
                       struct cards *cards, struct error *error)
{
    if (saved->count != cards->count)
        return error_set(error, "the search had %zu devices, and now has %zu", saved->count,
                         cards->count);
    for (size_t i = 0; i < cards->count; i++) {
        const struct card *then = &saved->items[i];
        struct card *now = &cards->items[i];
        if (strcmp(then->name, now->name) != 0)
            return error_set(error, "the device differs: it was '%s', and is now '%s'", then->name,
                             now->name);
        if (now->limit_is_default && then->limit_is_default &&
            now->total_bytes == then->total_bytes)
            now->limit_bytes = then->limit_bytes;
        if (now->limit_bytes != then->limit_bytes)
            return error_set(error, "the limit differs: it was %s, and is now %s",
                             size_text(then->limit_bytes).text, size_text(now->limit_bytes).text);
    }
    if (cards_keep_back(cards, options->headroom, error))
        return -1;
    for (size_t i = 0; i < cards->count; i++)
        if (cards->items[i].trial_bytes != saved->items[i].trial_bytes)
            return error_set(error, "--headroom differs: it left %s, and now leaves %s",
                             size_text(saved->items[i].trial_bytes).text,
                             size_text(cards->items[i].trial_bytes).text);
    return 0;
}

static int unpack_record(const json_t *json, struct record *record, struct error *error)
{
    const char *verdict = json_string_value(json_object_get(json, "verdict"));
    if (!verdict || !verdict_from_name(verdict, &record->verdict))
        return error_set(error, "its verdict is not known");
    return fields_unpack(fields, json, record, error) ||
           fields_unpack(observation_fields, json_object_get(json, "seen"), &record->seen, error);
}

/* A release that did not save the timeout may have had any. */
static bool has_more_time(const struct record *record, const struct find_options *options)
{
    return record->seen.timed_out && record->verdict != VERDICT_OOM &&
           options->timeout_ns > record->timeout_ns &&
           (record->timeout_ns || record->verdict == VERDICT_TIMEOUT);
}

int store_resume(const struct store *store, const struct find_options *options, struct cards *cards,
                 struct history *history, struct error *error)
{
    struct cards saved = {0};
    int result = cards_unpack(&saved, json_object_get(store->saved, "cards"), error) ||
                 match_cards(&saved, options, cards, error);
    free(saved.items);
    const json_t *trials = json_object_get(store->saved, "trials");
    for (size_t i = 0; !result && i < json_array_size(trials); i++) {
        struct record record = {0};
        if (unpack_record(json_array_get(trials, i), &record, error))
            return error_prefix(error, "trial %zu of " PATH_FORMAT, i + 1, store->folder);
        const struct observation *seen = &record.seen;
        uint64_t batch = record.order.batch;
        bool runs_again = has_more_time(&record, options);
        /* The trials after it took its word that the program does not train. */
        if (runs_again && verdict_passed(record.verdict) && seen->torch.is_seen &&
            !seen->torch.updates)
            break;
        runs_again |= history_was_disturbed(&record, options->guard.sim);
        if (!runs_again && batch_allowed(&options->allowed, batch) &&
            (!options->prefer || batch <= options->prefer))
            history_add(history, &record);
    }
    return result ? -1 : 0;
}

int store_save(const struct store *store, const struct cards *cards, const struct history *history,
               struct error *error)
{
    json_t *trials = json_array();
    for (size_t i = 0; i < history->count; i++) {
        const struct record *record = &history->records[i];
        json_t *json = fields_pack(fields, record);
        json_object_set_new(json, "verdict", json_string(verdict_name(record->verdict)));
        json_object_set_new(json, "seen", fields_pack(observation_fields, &record->seen));
        json_array_append_new(trials, json);
    }
    json_t *document = json_pack("{sO so so}", "identity", store->identity, "cards",
                                 cards_pack(cards), "trials", trials);
    json_t *state = fields_pack(state_fields, &store->state);
    json_object_update(document, state);
    json_decref(state);
    char *path = xasprintf(PATH_FORMAT, store->folder);
    int result = fields_save(path, KIND, document, true, error);
    free(path);
    return result;
}
