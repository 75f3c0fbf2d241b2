#include "cli/trace/object.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/trace/demangle.h"
#include "cli/trace/stream.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

struct object *object_new(const struct trace_module *record)
{
    struct object *object = xcalloc(1, sizeof *object);
    const char *slash = strrchr(record->path, '/');
    object->path = xstrdup(record->path);
    object->name = stream_clean_text(xstrdup(slash ? slash + 1 : record->path));
    object->build_id_bytes = record->build_id_bytes;
    memcpy(object->build_id, record->build_id, sizeof object->build_id);
    return object;
}

bool object_is(const struct object *object, const struct trace_module *record)
{
    return strcmp(object->path, record->path) == 0 &&
           memcmp(object->build_id, record->build_id, sizeof object->build_id) == 0;
}

void object_free(struct object *object)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&object->places, entry));) {
        for (struct place_in_code *place = entry->pointer, *caller; place; place = caller) {
            caller = place->caller;
            free(place->function);
            free(place->file);
            free(place);
        }
    }
    map_free(&object->places);
    dwfl_end(object->session);
    symbols_free(&object->symbols);
    free(object->path);
    free(object->name);
    free(object);
}

/* Some distributions set this for every user, and libdw would then ask a server about each file. */
static int find_local_debug_file(Dwfl_Module *module, void **data, const char *name,
                                 Dwarf_Addr base, const char *file, const char *link, GElf_Word crc,
                                 char **found)
{
    static const char variable[] = "DEBUGINFOD_URLS";
    const char *servers = getenv(variable);
    char *kept = servers ? xstrdup(servers) : NULL;
    unsetenv(variable);
    int fd = dwfl_standard_find_debuginfo(module, data, name, base, file, link, crc, found);
    if (kept)
        setenv(variable, kept, 1);
    free(kept);
    return fd;
}

static bool is_same_build(const struct object *object)
{
    const unsigned char *id;
    GElf_Addr address;
    dwfl_module_getelf(object->module, &address);
    int bytes = dwfl_module_build_id(object->module, &id, &address);
    return !object->build_id_bytes || (bytes == (int)object->build_id_bytes &&
                                       memcmp(id, object->build_id, object->build_id_bytes) == 0);
}

static void open_object(struct object *object)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = find_local_debug_file,
                                             .section_address = dwfl_offline_section_address};
    object->opened = true;
    struct stat status;
    if (stat(object->path, &status) == 0 && S_ISREG(status.st_mode) &&
        (object->session = dwfl_begin(&callbacks))) {
        object->module = dwfl_report_elf(object->session, object->name, object->path, -1, 0, true);
        dwfl_report_end(object->session, NULL, NULL);
    }
    if (object->module && is_same_build(object)) {
        symbols_read(&object->symbols, object->module);
        return;
    }
    char *path = stream_clean_text(xstrdup(object->path));
    output_warn("'%s' %s, so its frames are shown as addresses", path,
                object->module ? "has been rebuilt since it was traced" : "cannot be read");
    free(path);
    object->module = NULL;
}

/* clang leaves out the index of addresses, and libdw then finds no unit or the wrong one. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

static struct place_in_code *new_place(const struct object *object, char *function,
                                       const char *file, int line)
{
    struct place_in_code *place = xcalloc(1, sizeof *place);
    *place = (struct place_in_code){stream_clean_text(function),
                                    file ? stream_clean_text(xstrdup(file)) : NULL, line,
                                    .object_name = object->name};
    return place;
}

static char *name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return demangle(name ?: dwarf_diename(function) ?: "(inlined)");
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

/* The scopes around an address, innermost first. dwarf_getscopes alone would go on from an inlined
 * function to where it is defined, and not to its caller. */
static int scopes_at(Dwarf_Die *unit, Dwarf_Addr address, Dwarf_Die **scopes)
{
    Dwarf_Die *lexical = NULL;
    int count = dwarf_getscopes(unit, address, &lexical);
    count = count > 0 ? dwarf_getscopes_die(lexical, scopes) : 0;
    free(lexical);
    return count;
}

static struct place_in_code *describe(const struct object *object, uint64_t return_address)
{
    uint64_t address = return_address - 1;
    struct place_in_code *first = NULL, **next = &first;
    const char *file = NULL;
    int line = 0;
    Dwarf_Addr bias;
    Dwarf_Die *unit = object->module ? unit_at(object->module, address, &bias) : NULL;
    if (unit) {
        Dwarf_Line *row = dwarf_getsrc_die(unit, address - bias);
        if (row && dwarf_lineno(row, &line) == 0)
            file = dwarf_linesrc(row, NULL, NULL);
        Dwarf_Files *files = NULL;
        dwarf_getsrcfiles(unit, &files, NULL);
        Dwarf_Die *scopes = NULL;
        int count = scopes_at(unit, address - bias, &scopes);
        for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
            if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
                continue;
            *next = new_place(object, name_of(&scopes[i]), file, line);
            next = &(*next)->caller;
            file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
            line = (int)number_of(&scopes[i], DW_AT_call_line);
        }
        free(scopes);
    }
    const char *name = symbols_name_at(&object->symbols, address);
    *next = new_place(
        object, name ? demangle(name) : xasprintf("%s+0x%" PRIx64, object->name, return_address),
        file, line);
    return first;
}

const struct place_in_code *object_look_up(struct object *object, uint64_t address)
{
    if (!object->opened)
        open_object(object);
    struct map_entry *entry = map_get(&object->places, address, 0);
    if (!entry->pointer)
        entry->pointer = describe(object, address);
    return entry->pointer;
}
