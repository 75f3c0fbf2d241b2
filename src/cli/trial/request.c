#include "cli/trial/request.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/redact.h"

#include <stdlib.h>
#include <unistd.h>

#define KIND "bsguard trial request"
#define PATH_FORMAT "%s/request.json"

#define F(key, member) FIELD(struct request, key, member)
#define OPTIONAL(key, member) OPTIONAL_FIELD(struct request, key, member)
static const struct field fields[] = {
    F("argv", argv),
    F("env", env),
    F("skip_steps", skip_steps),
    F("steps", steps),
    F("timed_steps", timed_steps),
    F("timed", timed),
    F("read_byte", read_byte),
    F("timeout_ns", timeout_ns),
    F("grace_ns", grace_ns),
    F("counts_steps", counts_steps),
    F("awaited", awaited),
    F("is_known_to_train", is_known_to_train),
    F("uploads", guard.writes.uploads),
    F("write_through", guard.writes.through),
    OPTIONAL("layer", layer),
    OPTIONAL("tmp", tmp),
    OPTIONAL("sim", guard.sim),
    OPTIONAL("step_regex", step_regex),
    OPTIONAL("miniature.folder", miniature.folder),
    OPTIONAL("miniature.may_change_late", miniature.may_change[CHANGE_LATE]),
    OPTIONAL("miniature.may_change_trims", miniature.may_change[CHANGE_TRIMS]),
    OPTIONAL("miniature.may_change_epochs", miniature.may_change[CHANGE_EPOCHS]),
    OPTIONAL("miniature.may_change_samples", miniature.may_change[CHANGE_SAMPLES]),
    OPTIONAL("miniature.may_change_run", miniature.may_change[CHANGE_RUN]),
    OPTIONAL("miniature.loaders", miniature.loaders),
    OPTIONAL("miniature.may_only_learn", miniature.may_only_learn),
    OPTIONAL("miniature.first_batches", miniature.first_batches),
    OPTIONAL("miniature.later_batches", miniature.later_batches),
    OPTIONAL("miniature.run_steps", miniature.run_steps),
    OPTIONAL("miniature.least_steps", miniature.least_steps),
    OPTIONAL("miniature.most_steps", miniature.most_steps),
    OPTIONAL("miniature.goes_on_plainly", miniature.goes_on_plainly),
    {0},
};

static int check_encoding(char *const *words, struct error *error)
{
    for (; words && *words; words++) {
        json_t *string = json_string(*words);
        if (!string)
            return error_set(error, "--launcher cannot pass on '%.80s', which is not UTF-8",
                             redact_text(*words));
        json_decref(string);
    }
    return 0;
}

/* Launchers differ in which variables they pass on, so the settings travel here. */
static json_t *pack_settings(const struct guard_options *guard)
{
    json_t *settings = json_object();
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        struct span text = guard->settings.text[id];
        if (text.length && setting_table[id].flag)
            json_object_set_new(settings, setting_table[id].flag,
                                json_stringn(text.start, text.length));
    }
    return settings;
}

int request_save(const struct request *request, const char *folder, struct error *error)
{
    if (check_encoding(request->argv, error) || check_encoding(request->env, error) ||
        check_encoding(request->guard.writes.through, error) ||
        check_encoding((char *[]){(char *)request->layer, NULL}, error))
        return -1;
    char *here = get_current_dir_name(), *path = xasprintf(PATH_FORMAT, folder);
    json_t *document = fields_pack(fields, request);
    json_object_set_new(document, "settings", pack_settings(&request->guard));
    json_object_set_new(document, "cards", cards_pack(&request->cards));
    json_object_set_new(document, "working_folder", json_string(here));
    int result = fields_save(path, KIND, document, true, error);
    free(path);
    free(here);
    return result;
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int request_load(struct request *request, const char *folder, struct error *error)
{
    static json_t *document;
    char *path = xasprintf(PATH_FORMAT, folder);
    document = fields_load(path, KIND, error);
    free(path);
    *request = (struct request){0};
    if (!document || fields_unpack(fields, document, request, error) ||
        cards_unpack(&request->cards, json_object_get(document, "cards"), error))
        return -1;
    redact_learn_command(request->argv);
    for (char **entry = request->env; *entry; entry++)
        redact_learn_variable(*entry);
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        const char *flag = setting_table[id].flag;
        const char *value = flag ? text_at(json_object_get(document, "settings"), flag) : NULL;
        if (value)
            guard_set(&request->guard, id, value);
    }
    const char *working = text_at(document, "working_folder");
    if (working && chdir(working))
        output_note("this node has no folder %s, so the trial runs where the launcher put it",
                    working);
    return settings_read_environment(&request->guard.settings, error);
}
