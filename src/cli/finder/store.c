#include "cli/finder/store.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/paths.h"
#include "cli/base/pattern.h"
#include "cli/render/quote.h"
#include "common/secrets.h"
#include "common/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#define KIND "bsguard search"
#define PATH_FORMAT "%s/" STORE_FILE

#define F(key, member) FIELD(struct trial, key, member)
#define OPTIONAL(key, member) OPTIONAL_FIELD(struct trial, key, member)
static const struct field fields[] = {
    F("order.batch", order.batch),
    F("order.steps", order.steps),
    F("order.read_byte", order.read_byte),
    F("order.confirming", order.confirming),
    F("why.message", why.message),
    F("folder", folder),
    OPTIONAL("order.goes_on", order.goes_on),
    OPTIONAL("is_settled", is_settled), /* or else it is */
    OPTIONAL("adaptation", adaptation),
    OPTIONAL("timeout_ns", timeout_ns),
    OPTIONAL("is_warm", is_warm),
    OPTIONAL("is_extra", order.is_speculative),
    OPTIONAL("elapsed_ns", elapsed_ns),
    OPTIONAL("had_company", had_company),
    OPTIONAL("revision", revision),
    OPTIONAL("session", session),
    OPTIONAL("has_own_card", has_own_card), /* or else as the search has */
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
    store_describe(identity, "--steps",
                   xasprintf("%" PRIu64, options->searched || !options->steps
                                             ? options->steps
                                             : MAX(options->steps, options->confirm_steps)));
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

/* Names the first difference. */
static int check_identity(json_t *identity, const json_t *saved, struct error *error)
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

int store_open(const struct find_options *options, const char *kind, json_t *identity,
               char **folder, struct error *error)
{
    const char *flag = options->resume ? "--resume" : "--output-dir";
    if (!(*folder = choose_folder(options, strcmp(kind, "search") ? kind : "find", error)))
        return error_prefix(error, "%s", flag);
    char *path = xasprintf("%s/%s.json", *folder, kind), *format = xasprintf("bsguard %s", kind);
    int result = 0, lock_fd = sys_openat(AT_FDCWD, *folder, O_RDONLY | O_DIRECTORY, 0);
    json_t *saved = NULL;
    if (lock_fd < 0)
        result = error_set(error, "cannot use the folder '%s': %s", *folder, strerror(errno));
    /* A file system that has no locks is used without one. */
    else if (flock(lock_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        result = error_set(error, "another search is running in %s", *folder);
    else if (options->resume)
        result =
            !(saved = fields_load(path, format, error)) || check_identity(identity, saved, error);
    else if (access(path, F_OK) == 0)
        result = error_set(
            error, "%s already holds a %s; continue it with --resume, or name another folder",
            *folder, kind);
    json_decref(saved);
    free(format);
    free(path);
    return result ? error_prefix(error, "%s", flag) : 0;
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

static int load_trial(json_t *json, struct terms *terms, struct trial_log *log, bool is_need,
                      struct error *error)
{
    struct trial trial = {.order.is_on_larger_card = is_need,
                          .has_own_card = terms->has_own_cards,
                          .is_settled = true};
    const char *verdict = json_string_value(json_object_get(json, "verdict"));
    if (!verdict || !verdict_from_name(verdict, &trial.verdict))
        return error_set(error, "its verdict is not known");
    if (fields_unpack(fields, json, &trial, error) ||
        fields_unpack(observation_fields, json_object_get(json, "seen"), &trial.seen, error) ||
        fields_unpack(use_fields, json_object_get(json, "uses"), &trial.uses, error))
        return -1;
    /* With nothing to search, 1 stands for the only size that there is. */
    if (!terms->options.searched && trial.order.batch == 1)
        trial.order.batch = sizes_at(&terms->options.allowed, 1);
    terms->session = MAX(terms->session, trial.session + 1);
    log_append(log, &trial);
    return 0;
}

int store_load(const char *folder, struct terms *terms, struct trial_log *log, struct error *error)
{
    char *path = xasprintf(PATH_FORMAT, folder);
    json_t *saved = fields_load(path, KIND, error), *identity = store_identity(&terms->options);
    json_t *trials = json_object_get(saved, "trials"), *need = json_object_get(saved, "need");
    struct cards cards = {0};
    int result = !saved || check_identity(identity, saved, error) ||
                 cards_unpack(&cards, json_object_get(saved, "cards"), error) ||
                 match_cards(&cards, &terms->options, &terms->cards, error);
    terms->has_own_cards = json_is_true(json_object_get(saved, "has_own_cards"));
    for (size_t i = 0; !result && i < json_array_size(trials); i++)
        if (load_trial(json_array_get(trials, i), terms, log, false, error))
            result = error_prefix(error, "trial %zu of %s", i + 1, path);
    if (!result && need && load_trial(need, terms, log, true, error))
        result = error_prefix(error, "the need in %s", path);
    json_decref(identity);
    json_decref(saved);
    free(cards.items);
    free(path);
    return result;
}

int store_save(const char *folder, const struct terms *terms, const struct trial_log *log,
               struct error *error)
{
    json_t *trials = json_array();
    json_t *document = json_pack("{so so so sb}", "identity", store_identity(&terms->options),
                                 "cards", cards_pack(&terms->cards), "trials", trials,
                                 "has_own_cards", terms->has_own_cards);
    for (EACH_TRIAL(trial, log)) {
        json_t *json = fields_pack(fields, trial);
        json_object_set_new(json, "verdict", json_string(verdict_name(trial->verdict)));
        json_object_set_new(json, "seen", fields_pack(observation_fields, &trial->seen));
        json_object_set_new(json, "has_own_card", json_boolean(trial->has_own_card));
        json_object_set_new(json, "is_settled", json_boolean(trial->is_settled));
        if (trial->order.is_on_larger_card) {
            json_object_set_new(json, "uses", fields_pack(use_fields, &trial->uses));
            json_object_set_new(document, "need", json);
        } else {
            json_array_append_new(trials, json);
        }
    }
    char *path = xasprintf(PATH_FORMAT, folder);
    int result = fields_save(path, KIND, document, true, error);
    free(path);
    return result;
}
