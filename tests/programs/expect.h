/* For test programs: a condition that ends the program, naming itself, when it does not hold. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(!!(condition), #condition, __FILE__, __LINE__)

static inline void expect(int holds, const char *text, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: expected %s\n", file, line, text);
        exit(EXIT_FAILURE);
    }
}

struct test_case {
    const char *name;
    void (*run)(void);
};

#define CASE(name)  \
    {               \
#name, name \
    }

/* Runs the case that the one argument names, and prints "ok". With no argument, lists them. */
static inline int run_named_case(const struct test_case *cases, int argc, char **argv)
{
    for (; cases->name; cases++) {
        if (argc < 2) {
            puts(cases->name);
        } else if (strcmp(argv[1], cases->name) == 0) {
            cases->run();
            puts("ok");
            return EXIT_SUCCESS;
        }
    }
    return argc < 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
