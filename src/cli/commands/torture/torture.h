/* What `bsguard torture` was asked, and the cases that it runs. */
#pragma once

#include "cli/job/guard.h"
#include "cli/trace/holdings.h"

enum {
    TORTURE_MAX_CASES = 100000
};

#define TORTURE_VERDICTS(X)     \
    X(SURVIVED, "survived")     \
    X(CLEAN_EXIT, "clean-exit") \
    X(CRASH, "crash")           \
    X(HANG, "hang")             \
    X(NOT_REACHED, "not-reached")

enum case_verdict {
#define VERDICT_ID(id, name) CASE_##id,
    TORTURE_VERDICTS(VERDICT_ID)
#undef VERDICT_ID
    CASE_VERDICTS
};

/* In the order of the words that --each and --mode take. */
enum torture_each {
    EACH_SITE,
    EACH_ALLOCATION,
};

enum torture_mode {
    MODE_ONCE,
    MODE_PERSISTENT, /* that request, and every later one from any site */
    MODE_BOTH,
};

extern const char *const torture_each_names[], *const torture_mode_names[];

struct site_amount {
    struct site *site;
    uint64_t amount;
};

struct site_amounts {
    struct site_amount *items;
    size_t count, capacity;
    uint64_t total;
};

struct torture_case {
    struct site *site;
    uint64_t nth; /* among that site's requests in a process */
    uint64_t bytes;
    enum torture_mode mode;

    bool done;
    enum case_verdict verdict;
    bool timed_out;
    bool abrupt; /* a process ran no exit handlers: a launcher may have hidden its crash */
    int status;  /* as from waitpid */
    uint64_t elapsed_ns, injected;
    struct site *last_fault;
    struct site_amounts leaks;     /* bytes left unfreed beyond the clean run's */
    struct site_amounts bad_frees; /* counts beyond the clean run's */
    char *output;                  /* the end of it */
};

struct torture {
    struct guard_options guard;
    char **program;
    enum torture_each each;
    enum torture_mode mode;
    uint64_t parallel;
    uint64_t timeout_ns; /* 0 until it is given, or known from the clean run */
    bool strict;
    const char *junit;

    char *traces; /* holds a folder for each run */
    bool keep_traces;
    struct sites sites;
    struct holdings clean;
    size_t site_count, clean_abrupt_ends;
    struct torture_case *cases;
    size_t case_count, case_capacity;
};
