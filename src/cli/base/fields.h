/* Stores flat structs as JSON from one table of their fields, and hands files over whole. */
#pragma once

#include "common/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum field_type {
    FIELD_NUMBER,
    FIELD_REAL,
    FIELD_FLAG,
    FIELD_TEXT,
    FIELD_STRING, /* these two point into the JSON that they were unpacked from */
    FIELD_WORDS,
};

/* How a field of two records makes one. The most of two flags is whether either is set. */
enum field_merge {
    MERGE_BY_CALLER,
    MERGE_SUM,
    MERGE_MOST,
    MERGE_FIRST, /* that is not zero */
};

/* A table ends with an empty entry. Its keys are a file's format, and outlive members' names. */
struct field {
    const char *name;
    enum field_type type;
    size_t offset, size;
    bool optional; /* left out while it is zero, as in files from an earlier release */
    enum field_merge merge;
};

#define FIELD_TYPE(value) \
    _Generic(value, uint64_t: FIELD_NUMBER, double: FIELD_REAL, bool: FIELD_FLAG, char *: FIELD_TEXT, \
 const char *: FIELD_STRING, char **: FIELD_WORDS)
#define FIELD_AS(record, key, optional, member, merge, ...)               \
    {                                                                     \
        key, FIELD_TYPE(((record *)0)->member), offsetof(record, member), \
            sizeof(((record *)0)->member), optional, merge                \
    }
/* After the key come the member and, if need be, an enum field_merge. */
#define FIELD(record, key, ...) FIELD_AS(record, key, false, __VA_ARGS__, MERGE_BY_CALLER, )
#define OPTIONAL_FIELD(record, key, ...) FIELD_AS(record, key, true, __VA_ARGS__, MERGE_BY_CALLER, )

void fields_merge(const struct field *fields, void *total, const void *other);

json_t *fields_pack(const struct field *fields, const void *record);

/* Fails, naming it, on a field that is missing or of the wrong type. */
int fields_unpack(const struct field *fields, const json_t *object, void *record,
                  struct error *error);

/* JSON's null for zero. */
json_t *fields_count(uint64_t count);
json_t *fields_real(double value);

/* `words` ends with NULL, and may be NULL. */
json_t *fields_pack_words(char *const *words);

/* Writes `document`, stamped with its kind and version, by atomic rename. Takes the reference. */
int fields_save(const char *path, const char *kind, json_t *document, bool durable,
                struct error *error);

/* Refuses by name a file of another kind or version. */
json_t *fields_load(const char *path, const char *kind, struct error *error);
