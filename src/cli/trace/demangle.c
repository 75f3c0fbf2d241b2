#include "cli/trace/demangle.h"

#include "cli/base/memory.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_ARGUMENTS = 24
};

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

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The length of the bracketed group at `text`, or of all the text if it is never closed. */
static size_t group_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth > 0 || !length); length++) {
        if (starts_with(text + length, "->"))
            length++;
        else
            depth += !!strchr("<({[", text[length]) - !!strchr(">)}]", text[length]);
    }
    return length;
}

/* "operator()", "operator<<" and "operator new" hold characters that mean something elsewhere. */
static size_t operator_length(const char *text)
{
    size_t length = strlen("operator");
    if (starts_with(text + length, "()"))
        return length + 2;
    length += strspn(text + length, "<>=-+*/%&|^!~[],");
    return length + (text[length] == ' ');
}

/* In place. A framework's names run to thousands of letters, nearly all of them template arguments.
 * Long ones become "<*>", which as a site pattern still matches the function. */
static void shorten(char *name)
{
    char *out = name;
    for (const char *at = name; *at;) {
        size_t length = strchr("<({[", *at) ? group_length(at) : 1;
        if (starts_with(at, "operator")) {
            length = operator_length(at);
        } else if (*at == '(' && !starts_with(at, "(anonymous namespace)")) {
            at += length;
            while (starts_with(at, " const") || starts_with(at, " volatile") ||
                   starts_with(at, " &"))
                at += 1 + strcspn(at + 1, " :");
            continue;
        } else if (*at == '<' && length > LONGEST_ARGUMENTS) {
            out = mempcpy(out, "<*>", strlen("<*>"));
            at += length;
            continue;
        } else if (*at == ' ') {
            out = name; /* that was a template function's return type */
            at++;
            continue;
        }
        out = (char *)memmove(out, at, length) + length;
        at += length;
    }
    *out = '\0';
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
    shorten(readable);
    return readable;
}
