#include "cli/trace/symbols.h"

#include "cli/base/memory.h"

#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SYMBOLS_IN_RANGE = 16 /* on average */
};

struct symbol {
    uint64_t start, bytes;
    const char *name;
    struct symbol *next; /* in its range */
};

void symbols_read(struct symbols *symbols, Dwfl_Module *module)
{
    int count = dwfl_module_getsymtab(module);
    if (count <= 0)
        return;
    struct symbol *end = symbols->items = xcalloc((size_t)count, sizeof *end);
    uint64_t highest = 0;
    for (int i = 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (name && symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
            *end++ = (struct symbol){.start = start, .bytes = symbol.st_size, .name = name};
            highest = MAX(highest, start);
        }
    }
    symbols->range_count = (size_t)count / SYMBOLS_IN_RANGE + 2;
    symbols->range_bytes = highest / symbols->range_count + 1;
    symbols->ranges = xcalloc(symbols->range_count, sizeof(void *));
    for (struct symbol *symbol = symbols->items; symbol < end; symbol++) {
        struct symbol **range = &symbols->ranges[symbol->start / symbols->range_bytes];
        symbol->next = *range;
        *range = symbol;
    }
}

/* Of two names for one function, the one with fewer underscores. */
static bool is_nearer(const struct symbol *symbol, const struct symbol *other)
{
    if (symbol->start != other->start)
        return symbol->start > other->start;
    size_t underscores = strspn(symbol->name, "_"), others = strspn(other->name, "_");
    return underscores != others ? underscores < others : strcmp(symbol->name, other->name) < 0;
}

const char *symbols_name_at(const struct symbols *symbols, uint64_t address)
{
    if (!symbols->range_count)
        return NULL;
    const struct symbol *nearest = NULL;
    size_t range = MIN(address / symbols->range_bytes, symbols->range_count - 1) + 1;
    while (!nearest && range--)
        for (const struct symbol *one = symbols->ranges[range]; one; one = one->next)
            if (one->start <= address && *one->name && (!nearest || is_nearer(one, nearest)))
                nearest = one;
    return nearest && address - nearest->start < nearest->bytes ? nearest->name : NULL;
}

void symbols_free(struct symbols *symbols)
{
    free(symbols->items);
    free(symbols->ranges);
}
