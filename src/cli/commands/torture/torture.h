/* What `bsguard torture` was asked, and the cases that it runs. */
#pragma once

#include "cli/commands/torture/handlers.h"
#include "cli/commands/torture/traced.h"
#include "cli/job/guard.h"
#include "common/fault_rules.h"

enum {
    TORTURE_MAX_CASES = 100000
};

#define TORTURE_VERDICTS(X)             \
    X(SURVIVED, "survived")             \
    X(ABSORBED, "absorbed")             \
    X(CLEAN_EXIT, "clean-exit")         \
    X(HANDLER_FAILED, "handler-failed") \
    X(CRASH, "crash")                   \
    X(HANG, "hang")                     \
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
    MODE_SQUEEZE,    /* that request, and every later one that does not fit */
    MODE_BOTH,       /* the first two */
    MODE_ALL,
};

extern const char *const torture_each_names[], *const torture_mode_names[];

struct torture_case {
    struct site *site;
    uint64_t nth; /* among that site's requests in a process */
    uint64_t bytes;
    enum torture_mode mode;
    int rank, device;                    /* that pick one process, or FAULT_ANY */
    uint64_t level_bytes, nth_on_device; /* for planning a squeeze */

    bool is_running, done;
    bool must_run_plainly; /* alone and cold, as the clean run did */
    enum case_verdict verdict;
    bool timed_out;
    bool is_out_of_step; /* one rank left the others waiting */
    bool is_absorbed;
    bool abrupt; /* a process ran no exit handlers: a launcher may have hidden its crash */
    int status;  /* as from waitpid */
    uint64_t elapsed_ns, injected;
    uint64_t errors; /* that PyTorch raised in the program for a fault */
    struct handler_fault handler;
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
    uint64_t parallel;   /* or 0 */
    unsigned start;      /* enum start */
    uint64_t timeout_ns; /* 0 until it is given, or known from the clean run */
    bool strict;
    const char *junit;

    char *traces; /* holds a folder for each run */
    bool keep_traces;
    struct sites sites;
    struct origins origins;
    struct traced_run clean;
    size_t site_count;
    struct torture_case *cases;
    size_t case_count, case_capacity;
};

#define EACH_CASE(name, torture)                       \
    struct torture_case *name = (torture)->cases;      \
    (name) < (torture)->cases + (torture)->case_count; \
    (name)++
