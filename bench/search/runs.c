/*
 * Counts the runs that the search takes, beside doubling and then bisecting.
 * usage: runs [-v] [FOLDER...], each holding recorded curves. -v lists every size tried.
 */
#include "curve.h"

#include "common/size.h"
#include "search/budget.h"

#include <glob.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tally {
    unsigned searches, runs, baseline_runs, most_runs, most_baseline_runs, within_five;
    int most_over_baseline;
    double furthest; /* the largest size tried, over the answer */
};

static bool verbose;
static struct curve curve;

static void search(struct tally *tally, const char *name)
{
    struct batch_set allowed;
    struct error error;
    batch_set_init(&allowed, (struct batch_rules){0}, &error);
    struct plan_options options = {.allowed = &allowed, .limit_bytes = curve.limit_bytes};
    struct play play = {0};
    play_search(&play, &options, curve_run, &curve);
    uint64_t answer = play.plan.batch;
    if (play.plan.state != PLAN_FOUND || !verdict_passed(curve_run(&curve, answer).verdict) ||
        verdict_passed(curve_run(&curve, answer + 1).verdict)) {
        fprintf(stderr, "%s: the search did not end at an edge\n", name ?: "a line");
        exit(1);
    }

    unsigned runs = (unsigned)play.count, baseline = play_baseline(&allowed, curve_run, &curve);
    int over = (int)runs - (int)baseline;
    if (!tally->searches++ || over > tally->most_over_baseline)
        tally->most_over_baseline = over;
    tally->runs += runs;
    tally->within_five += runs <= 5;
    tally->baseline_runs += baseline;
    tally->most_runs = (unsigned)fmax(tally->most_runs, runs);
    tally->most_baseline_runs = (unsigned)fmax(tally->most_baseline_runs, baseline);
    tally->furthest = fmax(tally->furthest, (double)play.largest_batch / (double)answer);
    if (!verbose)
        return;
    printf("  %-34s edge %6" PRIu64 "  %2u runs (%2u):", name ?: "line", answer, runs, baseline);
    for (size_t i = 0; i < play.count; i++)
        printf(" %" PRIu64 "%.*s", play.trials[i].batch, play.trials[i].verdict != VERDICT_FITS,
               verdict_name(play.trials[i].verdict));
    putchar('\n');
}

/* Returns whether the promise of the budget held. */
static bool report(const char *name, struct tally tally)
{
    printf("%-38s %6u %6.1f %4u %5.0f%% %8.1f %4u %+8d %7.1fx\n", name, tally.searches,
           (double)tally.runs / tally.searches, tally.most_runs,
           100.0 * tally.within_five / tally.searches, (double)tally.baseline_runs / tally.searches,
           tally.most_baseline_runs, tally.most_over_baseline, tally.furthest);
    return tally.most_over_baseline <= BUDGET_EXTRA_RUNS;
}

/* Cards of 4 to 80 GiB, fixed costs of 0 to 90% of the card, and edges spread over a range. */
static bool lines(const char *name, uint64_t page_bytes, double least_edge, double most_edge)
{
    static const uint64_t limits_gib[] = {4, 16, 24, 80}, fixed_percents[] = {0, 2, 10, 30, 60, 90};
    enum {
        EDGES = 40
    };
    struct tally tally = {0};
    for (size_t i = 0; i < sizeof limits_gib / sizeof *limits_gib; i++) {
        for (size_t j = 0; j < sizeof fixed_percents / sizeof *fixed_percents; j++) {
            for (int k = 0; k < EDGES; k++) {
                double edge = least_edge * pow(most_edge / least_edge, (k + 0.5) / EDGES);
                curve =
                    (struct curve){.limit_bytes = limits_gib[i] * GIB, .page_bytes = page_bytes};
                curve.fixed_bytes =
                    curve.limit_bytes * fixed_percents[j] / 100 / (2 * MIB) * 2 * MIB;
                curve.sample_bytes =
                    (uint64_t)((double)(curve.limit_bytes - curve.fixed_bytes) / edge);
                search(&tally, NULL);
            }
        }
    }
    return report(name, tally);
}

static bool recorded(const char *folder)
{
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/*.csv", folder);
    glob_t paths;
    if (glob(pattern, 0, NULL, &paths)) {
        fprintf(stderr, "%s holds no curves\n", folder);
        return false;
    }
    struct tally bare = {0}, with_context = {0};
    struct error error;
    bool good = true;
    for (size_t i = 0; good && i < paths.gl_pathc; i++) {
        good = curve_load(&curve, paths.gl_pathv[i], &error) == 0;
        if (!good) {
            fprintf(stderr, "%s\n", error.message);
            break;
        }
        const char *name = strrchr(paths.gl_pathv[i], '/') + 1;
        search(&bare, name);
        /* A context moves the peaks and the limit alike: the same edge, by another path. */
        for (int context = 0; context < 4; context++) {
            curve.fixed_bytes += 300 * MIB;
            curve.limit_bytes += 300 * MIB;
            search(&with_context, name);
        }
    }
    globfree(&paths);
    return good && report(folder, bare) &&
           report("  with contexts of 300 to 1200 MiB", with_context);
}

int main(int argc, char **argv)
{
    verbose = argc > 1 && strcmp(argv[1], "-v") == 0;
    printf("%-38s %6s %18s %13s %8s %8s\n", "", "", "bsguard's runs", "bisection's", "most",
           "furthest");
    printf("%-38s %6s %6s %4s %6s %8s %4s %8s %8s\n", "curves", "count", "mean", "most", "<= 5",
           "mean", "most", "extra", "probe");
    bool good = true;
    for (int i = 1 + verbose; i < argc; i++)
        good &= recorded(argv[i]);
    good &= lines("lines, edges 1 to 5,000", 1, 1, 5000);
    good &= lines("lines, edges 5,000 to 100,000", 1, 5000, 1e5);
    good &= lines("lines in 2 MiB pages, 1 to 5,000", 2 * MIB, 1, 5000);
    return good ? 0 : 1;
}
