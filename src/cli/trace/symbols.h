/* The names of a file's functions, by address.
 *
 * libdw's own lookup reads the whole table for each address. PyTorch has several hundred thousand
 * and a trace asks for few, so they are dealt into ranges of addresses, and never sorted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct Dwfl_Module;

/* All zero is empty. */
struct symbols {
    struct symbol *items;
    struct symbol **ranges; /* a list for each, by where the function starts */
    size_t range_count;
    uint64_t range_bytes;
};

/* The names last as long as the module. */
void symbols_read(struct symbols *symbols, struct Dwfl_Module *module);

/* NULL if no function holds the address. */
const char *symbols_name_at(const struct symbols *symbols, uint64_t address);

void symbols_free(struct symbols *symbols);
