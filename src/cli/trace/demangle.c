#include "cli/trace/demangle.h"

#include "cli/memory.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef char *demangle_function(const char *name, char *buffer, size_t *length, int *status);

/* Loaded on demand: a machine with no C++ library has no C++ program to describe. */
static demangle_function *demangler(void)
{
    static demangle_function *function;
    static bool sought;
    if (!sought) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
        function = library ? dlsym(library, "__cxa_demangle") : NULL;
        sought = true;
    }
    return function;
}

/* The parameters are the last group in parentheses; only qualifiers follow them. */
static void drop_parameters(char *name)
{
    char *at = strrchr(name, ')');
    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth) {
            *at = '\0';
            return;
        }
    }
}

char *demangle(const char *symbol)
{
    char *name = xstrdup(symbol);
    if (*name)
        name[1 + strcspn(name + 1, ".@")] = '\0';
    char *readable = strncmp(name, "_Z", 2) == 0 && demangler()
                         ? demangler()(name, NULL, NULL, &(int){0})
                         : NULL;
    if (!readable)
        return name;
    free(name);
    drop_parameters(readable);
    return readable;
}
