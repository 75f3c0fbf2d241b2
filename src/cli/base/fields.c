#include "cli/base/fields.h"

#include "cli/base/files.h"
#include "cli/base/memory.h"
#include "cli/base/text.h"
#include "common/size.h"
#include "common/sys.h"

#include <errno.h>
#include <string.h>

#define FORMAT_VERSION 1
#define FILE_MAX_BYTES (64 * MIB)

static json_t *pack_one(const struct field *field, const void *value)
{
    switch (field->type) {
    case FIELD_NUMBER:
        return json_integer(*(const json_int_t *)value);
    case FIELD_REAL:
        return json_real(*(const double *)value);
    case FIELD_FLAG:
        return json_boolean(*(const bool *)value);
    case FIELD_STRING:
        return json_string(*(const char *const *)value);
    case FIELD_WORDS:
        return fields_pack_words(*(char **const *)value);
    default:
        return text_json(value);
    }
}

static bool is_zero(const struct field *field, const char *value)
{
    return field->type == FIELD_TEXT ? !*value : memcmp(value, &(uint64_t){0}, field->size) == 0;
}

void fields_merge(const struct field *fields, void *total, const void *other)
{
    for (; fields->name; fields++) {
        void *kept = (char *)total + fields->offset;
        const void *value = (const char *)other + fields->offset;
        bool is_more =
            (fields->type == FIELD_NUMBER && *(const uint64_t *)value > *(uint64_t *)kept) ||
            (fields->type == FIELD_REAL && *(const double *)value > *(double *)kept);
        if (fields->merge == MERGE_SUM)
            *(uint64_t *)kept += *(const uint64_t *)value;
        else if (fields->merge &&
                 (is_zero(fields, kept) || (fields->merge == MERGE_MOST && is_more)))
            memcpy(kept, value, fields->size);
    }
}

json_t *fields_pack(const struct field *fields, const void *record)
{
    json_t *object = json_object();
    for (; fields->name; fields++) {
        const char *value = (const char *)record + fields->offset;
        if (!fields->optional || !is_zero(fields, value))
            json_object_set_new(object, fields->name, pack_one(fields, value));
    }
    return object;
}

static char **unpack_words(const json_t *list)
{
    char **words = xcalloc(json_array_size(list) + 1, sizeof *words);
    for (size_t i = 0; i < json_array_size(list); i++)
        words[i] = (char *)json_string_value(json_array_get(list, i));
    return words;
}

static bool unpack_one(const struct field *field, const json_t *json, void *value)
{
    if (field->type == FIELD_NUMBER && json_is_integer(json) && json_integer_value(json) >= 0)
        *(uint64_t *)value = (uint64_t)json_integer_value(json);
    else if (field->type == FIELD_REAL && json_is_number(json))
        *(double *)value = json_number_value(json);
    else if (field->type == FIELD_FLAG && json_is_boolean(json))
        *(bool *)value = json_is_true(json);
    else if (field->type == FIELD_TEXT && json_is_string(json))
        snprintf(value, field->size, "%s", json_string_value(json));
    else if (field->type == FIELD_STRING && json_is_string(json))
        *(const char **)value = json_string_value(json);
    else if (field->type == FIELD_WORDS && json_is_array(json))
        *(char ***)value = unpack_words(json);
    else
        return false;
    return true;
}

int fields_unpack(const struct field *fields, const json_t *object, void *record,
                  struct error *error)
{
    for (; fields->name; fields++) {
        const json_t *json = json_object_get(object, fields->name);
        if (json ? !unpack_one(fields, json, (char *)record + fields->offset) : !fields->optional)
            return error_set(error, "\"%s\" is missing or has a wrong value", fields->name);
    }
    return 0;
}

json_t *fields_count(uint64_t count)
{
    return count ? json_integer((json_int_t)count) : json_null();
}

json_t *fields_real(double value)
{
    return value > 0 ? json_real(value) : json_null();
}

json_t *fields_pack_words(char *const *words)
{
    json_t *list = json_array();
    for (; words && *words; words++)
        json_array_append_new(list, text_json(*words));
    return list;
}

int fields_save(const char *path, const char *kind, json_t *document, bool durable,
                struct error *error)
{
    json_t *stamped = json_pack("{ss si}", "format", kind, "version", FORMAT_VERSION);
    json_object_update(stamped, document);
    /* Private, because --env values are in it. */
    unsigned how = FILES_REPLACE | FILES_PRIVATE | (durable ? FILES_DURABLE : 0);
    int result = files_write_json(path, how, stamped, JSON_INDENT(1), error);
    json_decref(stamped);
    json_decref(document);
    return result;
}

json_t *fields_load(const char *path, const char *kind, struct error *error)
{
    struct stat status;
    if (stat(path, &status)) {
        error_set(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    json_error_t flaw = {.text = "it is not a file of at most 64 MiB"};
    bool plausible = S_ISREG(status.st_mode) && (uint64_t)status.st_size <= FILE_MAX_BYTES;
    json_t *document = plausible ? json_load_file(path, 0, &flaw) : NULL;
    const char *format = json_string_value(json_object_get(document, "format"));
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (!document)
        error_set(error, "cannot read %s: %s", path, flaw.text);
    else if (!format || strcmp(format, kind) != 0)
        error_set(error, "%s is not a '%s' file", path, kind);
    else if (version != FORMAT_VERSION)
        error_set(error, "%s has format version %lld, and this bsguard reads version %d", path,
                  (long long)version, FORMAT_VERSION);
    else
        return document;
    json_decref(document);
    return NULL;
}
