/*
 * Counts the runs that the search takes, beside doubling and then bisecting.
 * usage: runs [-v] [FOLDER...], each holding recorded curves. -v lists every size tried.
 * It fails if the budget is broken, or if a folder named "fresh" misses its targets.
 */
#include "curve.h"

#include "common/size.h"
#include "search/budget.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define WITHIN_MILLIONTHS 50000
/* For the mean on curves that were not tuned on. */
#define TARGET_RUNS 7
#define TARGET_RUNS_WITHIN 5

struct tally {
    unsigned searches, runs, baseline_runs, most_runs, most_baseline_runs;
    unsigned runs_within, most_runs_within;
    int most_over_baseline;
    double furthest; /* the largest size tried, over the answer */
};

static bool verbose;
static struct curve curve;

static bool ends_on_an_edge(const struct plan *plan, uint32_t within_millionths)
{
    if (plan->state != PLAN_FOUND || !plan->bound)
        return false;
    uint64_t gap = plan->bound->batch - plan->batch;
    return verdict_passed(curve_run(&curve, plan->batch).verdict) &&
           !verdict_passed(curve_run(&curve, plan->bound->batch).verdict) &&
           (gap == 1 || gap <= plan->batch * within_millionths / 1000000);
}

/* Returns the runs that it took. */
static unsigned search_once(struct tally *tally, const char *name, struct plan_options options,
                            unsigned baseline)
{
    struct play play = {0};
    play_search(&play, &options, curve_run, &curve);
    if (!ends_on_an_edge(&play.plan, options.within_millionths)) {
        fprintf(stderr, "%s: the search did not end at an edge\n", name);
        exit(1);
    }
    unsigned runs = (unsigned)play.count;
    tally->most_over_baseline = MAX(tally->most_over_baseline, (int)runs - (int)baseline);
    tally->furthest = fmax(tally->furthest, (double)play.largest_batch / (double)play.plan.batch);
    if (!verbose)
        return runs;
    printf("  %-34s %-6s %6" PRIu64 "  %2u runs (%2u):", name,
           options.within_millionths ? "within" : "edge", play.plan.batch, runs, baseline);
    for (size_t i = 0; i < play.count; i++)
        printf(" %" PRIu64 "%.*s", play.trials[i].batch, play.trials[i].verdict != VERDICT_FITS,
               verdict_name(play.trials[i].verdict));
    putchar('\n');
    return runs;
}

static void search(struct tally *tally, const char *name)
{
    struct batch_set allowed;
    struct error error;
    batch_set_init(&allowed, (struct batch_rules){0}, &error);
    struct plan_options options = {.allowed = &allowed, .limit_bytes = curve.limit_bytes};
    unsigned baseline = play_baseline(&allowed, curve_run, &curve);
    if (!tally->searches++)
        tally->most_over_baseline = INT_MIN;
    tally->baseline_runs += baseline;
    tally->most_baseline_runs = MAX(tally->most_baseline_runs, baseline);

    unsigned runs = search_once(tally, name, options, baseline);
    tally->runs += runs;
    tally->most_runs = MAX(tally->most_runs, runs);
    options.within_millionths = WITHIN_MILLIONTHS;
    runs = search_once(tally, name, options, baseline);
    tally->runs_within += runs;
    tally->most_runs_within = MAX(tally->most_runs_within, runs);
}

/* Returns whether the promise of the budget held. */
static bool report(const char *name, struct tally tally)
{
    double searches = tally.searches;
    printf("%-38s %6u %7.2f %4u %7.2f %4u %7.1f %4u %+6d %7.1fx\n", name, tally.searches,
           tally.runs / searches, tally.most_runs, tally.runs_within / searches,
           tally.most_runs_within, tally.baseline_runs / searches, tally.most_baseline_runs,
           tally.most_over_baseline, tally.furthest);
    if (tally.most_over_baseline > BUDGET_EXTRA_RUNS)
        fprintf(stderr, "%s: a search took over %d runs more than bisection\n", name,
                BUDGET_EXTRA_RUNS);
    return tally.most_over_baseline <= BUDGET_EXTRA_RUNS;
}

static bool meets_targets(const char *folder, struct tally tally)
{
    if (strcmp(basename(folder), "fresh") != 0 ||
        (tally.runs <= TARGET_RUNS * tally.searches &&
         tally.runs_within <= TARGET_RUNS_WITHIN * tally.searches))
        return true;
    fprintf(stderr, "%s: the means must be at most %d runs, and %d within 5%%\n", folder,
            TARGET_RUNS, TARGET_RUNS_WITHIN);
    return false;
}

/* Cards of 4 to 80 GiB, fixed costs of 0 to 90% of the card, and edges spread over a range. */
static bool lines(const char *name, uint64_t page_bytes, uint64_t buffers, double least_edge,
                  double most_edge)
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
                curve = (struct curve){.limit_bytes = limits_gib[i] * GIB,
                                       .page_bytes = page_bytes,
                                       .buffers = buffers};
                curve.fixed_bytes =
                    curve.limit_bytes * fixed_percents[j] / 100 / (2 * MIB) * 2 * MIB;
                curve.sample_bytes =
                    (uint64_t)((double)(curve.limit_bytes - curve.fixed_bytes) / edge);
                search(&tally, "a line");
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
    if (!good)
        return false;
    good = report(folder, bare);
    good &= report("  with contexts of 300 to 1200 MiB", with_context);
    return meets_targets(folder, bare) && good;
}

int main(int argc, char **argv)
{
    verbose = argc > 1 && strcmp(argv[1], "-v") == 0;
    printf("%-38s %6s %12s %12s %12s %6s %8s\n", "", "", "exact edge", "within 5%", "bisection",
           "most", "furthest");
    printf("%-38s %6s %7s %4s %7s %4s %7s %4s %6s %8s\n", "runs on these curves", "count", "mean",
           "most", "mean", "most", "mean", "most", "extra", "probe");
    bool good = true;
    for (int i = 1 + verbose; i < argc; i++)
        good &= recorded(argv[i]);
    good &= lines("lines, edges 1 to 5,000", 1, 0, 1, 5000);
    good &= lines("lines, edges 5,000 to 100,000", 1, 0, 5000, 1e5);
    good &= lines("lines in 2 MiB pages, 1 to 5,000", 2 * MIB, 0, 1, 5000);
    good &= lines("16 buffers in pages, 100 to 100,000", 2 * MIB, 16, 100, 1e5);
    return good ? 0 : 1;
}
