#include "cli/base/memory.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void *xchecked(void *pointer)
{
    if (!pointer) {
        fputs("bsguard: out of host memory\n", stderr);
        exit(125);
    }
    return pointer;
}

void *xcalloc(size_t count, size_t size)
{
    return xchecked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return xchecked(reallocarray(items, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return xchecked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return xchecked(length < 0 ? NULL : text);
}

void *xgrow(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    *capacity = count < 8 ? 16 : count * 2;
    return xreallocarray(items, *capacity, size);
}

void *xreach(void *items, size_t *count, size_t index, size_t size)
{
    if (index < *count)
        return items;
    size_t old_count = *count;
    *count = 2 * index + 1;
    items = xreallocarray(items, *count, size);
    memset((char *)items + old_count * size, 0, (*count - old_count) * size);
    return items;
}

FILE *xtext_open(struct xtext *text)
{
    return text->stream = xchecked(open_memstream(&text->text, &text->length));
}

char *xtext_close(struct xtext *text)
{
    return xchecked(fclose(text->stream) ? NULL : text->text);
}

size_t words_count(char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

void xfree_words(char **words)
{
    for (char **word = words; word && *word; word++)
        free(*word);
    free(words);
}
