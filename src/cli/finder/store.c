#include "cli/finder/store.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/render/quote.h"
#include "cli/trial/pattern.h"
#include "common/secrets.h"
#include "common/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#define KIND "bsguard search"
#define PATH_FORMAT "%s/" STORE_FILE

#define F(key, member) FIELD(struct record, key, member)
#define OPTIONAL(key, member) OPTIONAL_FIELD(struct record, key, member)
static const struct field fields[] = {
    F("order.batch", order.batch),
    F("order.steps", order.steps),
    F("order.read_byte", order.read_byte),
    F("order.confirming", order.confirming),
    F("why.message", why.message),
    F("folder", folder),
    OPTIONAL("adaptation", adaptation),
    OPTIONAL("timeout_ns", timeout_ns),
    OPTIONAL("is_warm", is_warm),
    OPTIONAL("is_extra", is_extra),
    OPTIONAL("took_less", took_less),
    OPTIONAL("elapsed_ns", elapsed_ns),
    OPTIONAL("startup_ns", startup_ns),
    OPTIONAL("step_ns", step_ns),
    {0},
};

static const struct field state_fields[] = {
    OPTIONAL_FIELD(struct store_state, "near", near),
    OPTIONAL_FIELD(struct store_state, "has_own_cards", has_own_cards),
    OPTIONAL_FIELD(struct store_state, "why_cold", why_cold.message),
    {0},
};

#define USE_FIELD(id, name, meaning) OPTIONAL_FIELD(struct breakdown, name, bytes[USE_##id]),
static const struct field use_fields[] = {USES(USE_FIELD){0}};

void store_describe(json_t *identity, const char *name, char *text)
{
    json_object_set_new(identity, name, text_json(text));
    free(text);
}

static char *checksum_of(const char *text)
{
    return xasprintf("a file with checksum %016" PRIx64, text_hash(text));
}

static char *values_text(struct point point)
{
    struct env values = {0};
    for (size_t i = 0; i < point.count; i++)
        env_set(&values, point.values[i].name, "%s", point.values[i].text);
    char *text = point.count ? quote_argv(values.entries) : xstrdup("");
    env_free(&values);
    return text;
}

/* Each entry is named and worded for the message that refuses a difference. */
json_t *store_identity(const struct find_options *options)
{
    static const enum setting settings[] = {SETTING_OVERHEAD, SETTING_MANAGED, SETTING_INJECT};
    const struct guard_options *guard = &options->guard;
    json_t *identity = json_object();
    store_describe(identity, "the command", quote_argv(options->command));
    store_describe(identity, "--search", xstrdup(options_search_batch(options) ? "" : options->searched ?: "nothing"));
    store_describe(identity, "--vary", values_text(options->values));
    store_describe(identity, "--env", quote_argv(options->env.entries));
    store_describe(identity, "--template",
                   options->config.path ? checksum_of(options->config.text) : xstrdup(""));
    store_describe(identity, "--launcher",
                   options->launcher ? quote_argv(options->launcher) : xstrdup(""));
    store_describe(identity, "--sim", xstrdup(guard->sim ? guard->sim : ""));
    store_describe(identity, "--step-regex",
                   xstrdup(options->step_regex ? options->step_regex : ""));
    store_describe(identity, "--expect",
                   xstrdup(options->expect ? find_expect_names[options->expect] : ""));
    store_describe(identity, "--steps", xasprintf("%" PRIu64, options->steps));
    store_describe(identity, "--skip-steps", xasprintf("%" PRIu64, options->skip_steps));
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        struct span text = guard->settings.text[settings[i]];
        store_describe(identity, setting_table[settings[i]].variable,
                       xasprintf("%.*s", (int)text.length, text.length ? text.start : ""));
    }
    return identity;
}

static int tell_difference(const char *name, const char *then, const char *now, struct error *error)
{
    if (strcmp(name, "--env") == 0)
        return error_set(error,
                         "--env differs: " STORE_FILE " or sweep.json has the earlier values");
    char *shown[] = {xstrdup(*then ? then : "not given"), xstrdup(*now ? now : "not given")};
    secrets_hide(shown[0], NULL);
    secrets_hide(shown[1], NULL);
    error_set(error, "%s differs: it was %.300s, and is now %.300s%s", name, shown[0], shown[1],
              strcmp(shown[0], shown[1]) ? "" : ", with another secret");
    free(shown[0]);
    free(shown[1]);
    return -1;
}

int store_check_identity(json_t *identity, const json_t *saved, struct error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (identity, name, value) {
        const char *now = json_string_value(value);
        const char *then =
            json_string_value(json_object_get(json_object_get(saved, "identity"), name));
        /* A saved pattern that is no longer taken can only be given in another spelling. */
        if (strcmp(name, "--step-regex") == 0 && *now && then && pattern_is_refused(then))
            continue;
        if (strcmp(now, then ?: "") != 0) /* an earlier release had fewer flags */
            return tell_difference(name, then ?: "", now, error);
    }
    return 0;
}

static char *choose_folder(const struct find_options *options, const char *purpose,
                           struct error *error)
{
    const char *chosen = options->resume ? options->resume : options->output_dir;
    /* Other nodes see the working folder far more often than our TMPDIR. */
    if (!chosen)
        return paths_make_folder(options->launcher ? "." : NULL, purpose, error);
    char *folder = NULL;
    if ((!options->resume && (errno = sys_make_folders(strdupa(chosen)))) ||
        !(folder = realpath(chosen, NULL))) {
        error_set(error, "cannot use the folder '%s': %s", chosen, strerror(errno));
        return NULL;
    }
    char *other = options->output_dir ? realpath(options->output_dir, NULL) : NULL;
    if (options->output_dir && (!other || strcmp(other, folder) != 0)) {
        error_set(error, "a search goes on in its own folder; drop --output-dir");
        free(folder);
        folder = NULL;
    }
    free(other);
    return folder;
}

/* A file system that has no locks is used without one. */
char *store_take_folder(const struct find_options *options, const char *purpose, int *lock_fd,
                        struct error *error)
{
    char *folder = choose_folder(options, purpose, error);
    if (!folder)
        return NULL;
    if ((*lock_fd = sys_openat(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY, 0)) < 0)
        error_set(error, "cannot use the folder '%s': %s", folder, strerror(errno));
    else if (flock(*lock_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        error_set(error, "another search is running in %s", folder);
    else
        return folder;
    free(folder);
    return NULL;
}

void store_close(struct store *store)
{
    sys_close(store->lock_fd);
    json_decref(store->identity);
    json_decref(store->saved);
    *store = (struct store){.folder = store->folder, .lock_fd = -1, .state = store->state};
}

int store_open(struct store *store, const struct find_options *options, struct error *error)
{
    *store = (struct store){.identity = store_identity(options), .lock_fd = -1};
    if (!(store->folder = store_take_folder(options, "find", &store->lock_fd, error)))
        return -1;
    char *path = xasprintf(PATH_FORMAT, store->folder);
    int result = 0;
    if (options->resume)
        result = !(store->saved = fields_load(path, KIND, error)) ||
                 store_check_identity(store->identity, store->saved, error) ||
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
    const json_t *need = json_object_get(store->saved, "need");
    if (result || !need)
        return result ? -1 : 0;
    history->need = xcalloc(1, sizeof *history->need);
    if (unpack_record(need, &history->need->record, error) ||
        fields_unpack(use_fields, json_object_get(need, "uses"), &history->need->uses, error))
        return error_prefix(error, "the need in " PATH_FORMAT, store->folder);
    /* Whoever resumes has mended what kept it from being measured. */
    if (!verdict_passed(history->need->record.verdict))
        history->need->record.order.batch = 0;
    return 0;
}

static json_t *pack_record(const struct record *record)
{
    json_t *json = fields_pack(fields, record);
    json_object_set_new(json, "verdict", json_string(verdict_name(record->verdict)));
    json_object_set_new(json, "seen", fields_pack(observation_fields, &record->seen));
    return json;
}

int store_save(const struct store *store, const struct cards *cards, const struct history *history,
               struct error *error)
{
    json_t *trials = json_array();
    for (EACH_RECORD(record, history))
        json_array_append_new(trials, pack_record(record));
    json_t *document = json_pack("{sO so so}", "identity", store->identity, "cards",
                                 cards_pack(cards), "trials", trials);
    if (history->need) {
        json_t *need = pack_record(&history->need->record);
        json_object_set_new(need, "uses", fields_pack(use_fields, &history->need->uses));
        json_object_set_new(document, "need", need);
    }
    json_t *state = fields_pack(state_fields, &store->state);
    json_object_update(document, state);
    json_decref(state);
    char *path = xasprintf(PATH_FORMAT, store->folder);
    int result = fields_save(path, KIND, document, true, error);
    free(path);
    return result;
}
