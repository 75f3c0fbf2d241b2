/*
 * Measures the step finder.
 *   steps        its cost for each launch, on streams of growing length
 *   steps FILE   where it would stop a trial of a program recorded by record_launches.py
 */
#include "steps/steps.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#define TRIAL_PASSES 13
#define CONFIRM_PASSES 100
/* Far more often than the command looks, so that every chance to stop too early is taken. */
#define LOOK_EVERY 16

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int measure_cost(void)
{
    enum {
        PASS = 4000
    };
    static uint64_t pass[PASS];
    for (size_t i = 0; i < PASS; i++)
        pass[i] = 16 * (i < 200 ? 100 + i : i < PASS / 3 ? 1 + i % 30 : 40 + i % 50);
    printf("%12s %14s %14s\n", "launches", "ns a launch", "peak RSS, MiB");
    for (uint64_t passes = 250; passes <= 16000; passes *= 4) {
        double start = cpu_seconds();
        struct step_finder *finder = step_finder_new();
        if (!finder)
            return 1;
        for (uint64_t i = 0; i < passes; i++) {
            step_finder_feed(finder, pass, PASS, 1);
            step_finder_look(finder);
        }
        uint64_t counted = step_finder_finish(finder).passes;
        step_finder_free(finder);
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%12" PRIu64 " %14.1f %14ld\n", passes * PASS,
               (cpu_seconds() - start) * 1e9 / (double)(passes * PASS), usage.ru_maxrss / 1024);
        if (counted != passes)
            return 1;
    }
    return 0;
}

/* Each is followed by its launches. The counts are of what was complete before them. */
struct record {
    uint64_t launches, peak_bytes, passes, optimizer_steps;
};

/* Prints a line of JSON for each of the two stops that is reached. */
static int replay(FILE *file, struct step_finder *finder)
{
    uint64_t wanted = TRIAL_PASSES, launches[LOOK_EVERY];
    for (struct record record; fread(&record, sizeof record, 1, file) == 1;) {
        for (size_t count; record.launches; record.launches -= count) {
            count = record.launches < LOOK_EVERY ? record.launches : LOOK_EVERY;
            if (fread(launches, sizeof *launches, count, file) != count)
                return 1;
            step_finder_feed(finder, launches, count, record.peak_bytes);
            struct step_finding finding = step_finder_look(finder);
            if (!finding.steady || finding.passes < wanted)
                continue;
            printf("{\"wanted\": %" PRIu64 ", \"counted\": %" PRIu64 ", \"passes\": %" PRIu64
                   ", \"optimizer_steps\": %" PRIu64 "}\n",
                   wanted, finding.passes, record.passes, record.optimizer_steps);
            if (wanted == CONFIRM_PASSES)
                return 0;
            wanted = CONFIRM_PASSES;
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return measure_cost();
    FILE *file = fopen(argv[1], "rbe");
    if (!file) {
        perror(argv[1]);
        return 1;
    }
    struct step_finder *finder = step_finder_new();
    int status = finder ? replay(file, finder) : 1;
    step_finder_free(finder);
    fclose(file);
    return status;
}
