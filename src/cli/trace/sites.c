#include "cli/trace/sites.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/trace/stream.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    TITLE_FUNCTIONS = 4,
    TITLE_LETTERS = 56, /* no further name is added past this */
};

/* Code that only passes a request on, and so says nothing about who wanted the memory. */
static const char *const passing_objects[] = {
    "libc.so*", "libcuda.so*", "libcudart*.so*", "libc10*.so", "libffi*.so*", "_ctypes.*", NULL,
};
static const char *const passing_functions[] = {
    "_start",      "cudaMalloc*", "__cudart*",    "libcudart_static_*", "cudart::*",
    "c10::*",      "at::*empty*", "at::*resize*", "at::*::create_out",  "at::*::set_output_*",
    "at::_ops::*", NULL,
};

static const char *const interpreters[] = {"python", "python[0-9]*", "libpython[0-9]*", NULL};

struct object *sites_object(struct sites *sites, const struct trace_module *record)
{
    uint64_t hash;
    memcpy(&hash, record->build_id, sizeof hash);
    hash = hash_text(hash, record->path);
    for (uint32_t attempt = 0;; attempt++) {
        struct map_entry *entry = map_get(&sites->objects, hash, attempt);
        if (!entry->pointer)
            entry->pointer = object_new(record);
        if (object_is(entry->pointer, record))
            return entry->pointer;
    }
}

static void take_script(struct site *site, const struct site_script *script)
{
    site->script = *script;
    site->script.frames = xcalloc(script->depth, sizeof(void *));
    memcpy(site->script.frames, script->frames, script->depth * sizeof(void *));
    /* An installed command's own line only calls its main(), and says nothing. */
    size_t depth = script->depth;
    depth -= depth > 1 && fnmatch("*/bin/[!/.]*", script->frames[depth - 1]->place.file, 0) == 0 &&
             !strchr(basename(script->frames[depth - 1]->place.file), '.');
    for (size_t i = 0; i < depth; i++) {
        const struct script_frame *frame = script->frames[i];
        if (site->line && frame->owner >= site->line->owner)
            continue;
        site->called = site->line && site->line->owner != SCRIPT_PLUMBING ? site->line : NULL;
        site->line = frame;
    }
}

struct site *sites_get(struct sites *sites, uint64_t id, const char *api,
                       const struct site_frame *frames, size_t depth,
                       const struct site_script *script)
{
    struct map_entry *entry = map_get(&sites->by_id, id, 0);
    if (entry->pointer)
        return entry->pointer;
    struct site *site = xcalloc(1, sizeof *site + depth * sizeof *frames);
    site->index = (uint32_t)sites->count;
    site->id = id;
    snprintf(site->id_text, sizeof site->id_text, "%016" PRIx64, id);
    site->api = stream_clean_text(xstrdup(api));
    site->depth = depth;
    if (depth)
        memcpy(site->frames, frames, depth * sizeof *frames);
    site->script.inner_depth = depth;
    if (script && script->depth)
        take_script(site, script);
    sites->items = xgrow(sites->items, sites->count, &sites->capacity, sizeof(struct site *));
    return entry->pointer = sites->items[sites->count++] = site;
}

void sites_free(struct sites *sites)
{
    for (size_t i = 0; i < sites->count; i++) {
        free(sites->items[i]->api);
        free(sites->items[i]->places);
        free(sites->items[i]->script.frames);
        free(sites->items[i]);
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&sites->objects, entry));)
        object_free(entry->pointer);
    map_free(&sites->objects);
    script_frames_free(&sites->script_frames);
    map_free(&sites->by_id);
    free(sites->items);
}

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns;
}

static bool passes_on(const struct place_in_code *place)
{
    return matches_any(place->object_name, passing_objects) ||
           matches_any(place->function, passing_functions);
}

static const struct place_in_code unknown = {.function = "(unknown)", .object_name = ""};

static const struct place_in_code *place_of(struct site_frame frame)
{
    return frame.object ? object_look_up(frame.object, frame.address) : &unknown;
}

/* An interpreter's own functions say nothing about the script, so a run of them is one place. */
static void add_place(struct site *site, size_t *capacity, const struct place_in_code *place)
{
    static const struct place_in_code python = {.function = "(Python)", .object_name = ""};
    if (matches_any(place->object_name, interpreters)) {
        if (site->places && site->places[site->place_count - 1] == &python)
            return;
        place = &python;
    }
    site->places = xgrow(site->places, site->place_count, capacity, sizeof(void *));
    site->places[site->place_count++] = place;
}

static bool is_nameless(const struct place_in_code *place)
{
    size_t length = strlen(place->object_name);
    return strncmp(place->function, place->object_name, length) == 0 &&
           (!length || place->function[length] == '+');
}

struct site_stack site_stack(struct site *site)
{
    if (!site->places) {
        size_t capacity = 0;
        for (size_t i = 0; i < site->script.inner_depth && !(site->line && site->places); i++)
            for (const struct place_in_code *at = place_of(site->frames[i]); at; at = at->caller)
                if (!passes_on(at) && !(site->line && (site->places || is_nameless(at))))
                    add_place(site, &capacity, at);
        for (size_t i = 0; i < site->script.depth; i++) {
            const struct script_frame *frame = site->script.frames[i];
            if (frame->owner != SCRIPT_PLUMBING || frame == site->line)
                add_place(site, &capacity, &frame->place);
        }
        if (!site->places)
            add_place(site, &capacity,
                      site->depth ? place_of(site->frames[site->depth - 1]) : &unknown);
    }
    return (struct site_stack){site->places, site->place_count};
}

const struct place_in_code *site_place(struct site *site)
{
    return site->line ? &site->line->place : site_stack(site).places[0];
}

char *site_place_text(const struct place_in_code *place)
{
    if (place->text)
        return xstrdup(place->text);
    if (place->file)
        return xasprintf("%s (%s:%d)", place->function, place->file, place->line);
    if (is_nameless(place))
        return xstrdup(place->function);
    return xasprintf("%s (%s)", place->function, place->object_name);
}

char *site_line_text(struct site *site)
{
    return site_place_text(site_place(site));
}

char *site_title(struct site *site)
{
    if (site->line)
        return site->called
                   ? xasprintf("%s in %s", site->line->place.text, site->called->place.text)
                   : xstrdup(site->line->place.text);
    struct site_stack stack = site_stack(site);
    char *title = xstrdup(stack.places[0]->function);
    for (size_t i = 1; i < stack.count && i < TITLE_FUNCTIONS && strlen(title) < TITLE_LETTERS;
         i++) {
        char *longer = xasprintf("%s < %s", title, stack.places[i]->function);
        free(title);
        title = longer;
    }
    return title;
}

static void print_script(FILE *out, struct site *site, const char *indent, size_t most)
{
    const struct place_in_code *called =
        site->called ? &site->called->place : site_stack(site).places[0];
    bool shows_called = called != &site->line->place && most > 1;
    if (shows_called) {
        char *text = site_place_text(called);
        fprintf(out, "%sin %s\n", indent, text);
        free(text);
    }
    for (size_t i = 0, shown = shows_called; i < site->script.depth && shown < most; i++)
        if (site->script.frames[i]->owner == site->line->owner)
            fprintf(out, "%s%s %s\n", indent, shown++ ? "by" : "in",
                    site->script.frames[i]->place.text);
}

void site_print_stack(FILE *out, struct site *site, const char *indent, size_t most)
{
    if (site->line) {
        print_script(out, site, indent, most);
        return;
    }
    struct site_stack stack = site_stack(site);
    for (size_t i = 0; i < stack.count && i < most; i++) {
        char *text = site_place_text(stack.places[i]);
        fprintf(out, "%s%s %s\n", indent, i ? "by" : "in", text);
        free(text);
        if (strcmp(stack.places[i]->function, "main") == 0)
            break;
    }
}

bool site_has_object(const struct site *site, const char *glob)
{
    for (size_t i = 0; i < site->script.inner_depth; i++)
        if (site->frames[i].object && fnmatch(glob, site->frames[i].object->name, 0) == 0)
            return true;
    return false;
}

bool site_has_function(const struct site *site, const char *glob)
{
    for (size_t i = 0; i < site->script.inner_depth; i++)
        if (fnmatch(glob, place_of(site->frames[i])->function, 0) == 0)
            return true;
    return false;
}

json_t *site_place_json(struct site *site)
{
    const struct place_in_code *place = site_place(site);
    return json_pack("{so so so}", "function", text_json(place->function), "file",
                     place->file ? text_json(place->file) : json_null(), "line",
                     place->file ? json_integer(place->line) : json_null());
}

json_t *site_json(struct site *site)
{
    json_t *lines = json_array();
    for (size_t i = 0; i < site->script.inner_depth; i++) {
        for (const struct place_in_code *at = place_of(site->frames[i]); at; at = at->caller) {
            char *text = site_place_text(at);
            json_array_append_new(lines, text_json(text));
            free(text);
        }
    }
    for (size_t i = 0; i < site->script.depth; i++)
        json_array_append_new(lines, text_json(site->script.frames[i]->place.text));
    json_t *fields = json_pack("{ss so}", "site", site->id_text, "api", text_json(site->api));
    json_object_update_new(fields, site_place_json(site));
    json_object_set_new(fields, "stack", lines);
    return fields;
}
