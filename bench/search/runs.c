/*
 * Counts the runs that the search takes, beside doubling and then bisecting.
 * usage: runs [-v] [FOLDER...], each holding recorded curves. -v lists every size tried.
 * Those of a folder named "curved" are over a length or a side, and those of one named "cards" seed
 * each other if their names begin with the same word.
 * It fails if the budget is broken, or if a folder named "fresh" misses its targets.
 */
#include "play.h"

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
#define TARGET_RUNS 6.5
#define TARGET_RUNS_WITHIN 5.0

struct tally {
    unsigned searches, runs, baseline_runs, most_runs, most_baseline_runs;
    unsigned runs_within, most_runs_within;
    int most_over_baseline;
    double furthest; /* the largest size tried, over the answer */
};

struct subject {
    const char *name;
    program_fn *run;
    const void *program;
    uint64_t limit_bytes;
    bool is_curved;
};

static bool verbose;
static struct peaks curve, other_curve;

static struct subject subject_of(const char *name, const struct peaks *which, bool is_curved)
{
    return (struct subject){name, peaks_run, which, which->limit_bytes, is_curved};
}

static bool ends_on_an_edge(const struct subject *subject, const struct plan *plan,
                            uint32_t within_millionths)
{
    if (plan->state != PLAN_FOUND || !plan->bound)
        return false;
    uint64_t gap = plan->bound->batch - plan->batch;
    return verdict_passed(subject->run(subject->program, plan->batch).verdict) &&
           !verdict_passed(subject->run(subject->program, plan->bound->batch).verdict) &&
           (gap == 1 || gap <= plan->batch * within_millionths / 1000000);
}

/* Returns the runs that it took. */
static unsigned search_once(struct tally *tally, const struct subject *subject,
                            const struct subject *neighbour, struct plan_options options,
                            unsigned baseline)
{
    const char *name = subject->name;
    struct play play = {0}, like = {0};
    if (neighbour) {
        struct plan_options its = options;
        its.limit_bytes = neighbour->limit_bytes;
        play_search(&like, &its, neighbour->run, neighbour->program);
        options = play_seeded(options, &like, neighbour->limit_bytes, true);
    }
    play_search(&play, &options, subject->run, subject->program);
    if (!ends_on_an_edge(subject, &play.plan, options.within_millionths)) {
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
        printf(" %" PRIu64 "%.*s", play.samples[i].batch, play.samples[i].verdict != VERDICT_FITS,
               verdict_name(play.samples[i].verdict));
    putchar('\n');
    return runs;
}

/* From the answer of `neighbour`, unless that is NULL. */
static void search(struct tally *tally, struct subject subject, const struct subject *neighbour)
{
    struct sizes allowed;
    struct error error;
    sizes_init(&allowed, (struct batch_rules){0}, &error);
    struct plan_options options = {.wants_edge = true,
                                   .allowed = &allowed,
                                   .limit_bytes = subject.limit_bytes,
                                   .is_curved = subject.is_curved};
    unsigned baseline = play_baseline(&allowed, subject.run, subject.program);
    if (!tally->searches++)
        tally->most_over_baseline = INT_MIN;
    tally->baseline_runs += baseline;
    tally->most_baseline_runs = MAX(tally->most_baseline_runs, baseline);

    unsigned runs = search_once(tally, &subject, neighbour, options, baseline);
    tally->runs += runs;
    tally->most_runs = MAX(tally->most_runs, runs);
    options.within_millionths = WITHIN_MILLIONTHS;
    runs = search_once(tally, &subject, neighbour, options, baseline);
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

static bool is_named(const char *folder, const char *name)
{
    return strcmp(basename(folder), name) == 0;
}

static bool meets_targets(const char *folder, struct tally tally)
{
    if (!is_named(folder, "fresh") || (tally.runs <= TARGET_RUNS * tally.searches &&
                                       tally.runs_within <= TARGET_RUNS_WITHIN * tally.searches))
        return true;
    fprintf(stderr, "%s: the means must be at most %g runs, and %g within 5%%\n", folder,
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
    struct tally tally = {0}, seeded = {0};
    for (size_t i = 0; i < sizeof limits_gib / sizeof *limits_gib; i++) {
        for (size_t j = 0; j < sizeof fixed_percents / sizeof *fixed_percents; j++) {
            for (int k = 0; k < EDGES; k++) {
                double edge = least_edge * pow(most_edge / least_edge, (k + 0.5) / EDGES);
                curve = (struct peaks){.limit_bytes = limits_gib[i] * GIB,
                                       .page_bytes = page_bytes,
                                       .buffers = buffers};
                curve.fixed_bytes =
                    curve.limit_bytes * fixed_percents[j] / 100 / (2 * MIB) * 2 * MIB;
                curve.sample_bytes =
                    (uint64_t)((double)(curve.limit_bytes - curve.fixed_bytes) / edge);
                search(&tally, subject_of("a line", &curve, false), NULL);
                other_curve = curve;
                other_curve.limit_bytes += curve.limit_bytes / 2;
                struct subject small = subject_of("a line", &curve, false),
                               large = subject_of("a line", &other_curve, false);
                search(&seeded, k % 2 ? small : large, k % 2 ? &large : &small);
            }
        }
    }
    bool good = report(name, tally);
    return report("  from the answer on another card", seeded) && good;
}

/* Cards of 16 and 80 GiB, fixed costs of 5 to 50% of the card, and edges spread over a range. */
static bool powers(const char *name, double power, double share, double least_edge,
                   double most_edge)
{
    static const uint64_t limits_gib[] = {16, 80};
    static const double fixed_shares[] = {0.05, 0.2, 0.5};
    enum {
        EDGES = 40
    };
    struct tally tally = {0}, seeded = {0};
    for (size_t i = 0; i < sizeof limits_gib / sizeof *limits_gib; i++) {
        for (size_t j = 0; j < sizeof fixed_shares / sizeof *fixed_shares; j++) {
            for (int k = 0; k < EDGES; k++) {
                struct power_curve one = {limits_gib[i] * GIB, .power = power, .cache_share = 0.3};
                one.fixed_bytes = fixed_shares[j] * (double)one.limit_bytes;
                one.update_bytes = one.fixed_bytes / 2;
                power_curve_aim(&one, least_edge * pow(most_edge / least_edge, (k + 0.5) / EDGES),
                                share);
                struct power_curve other = one;
                other.limit_bytes += one.limit_bytes / 2;
                struct subject small = {name, power_curve_run, &one, one.limit_bytes, true},
                               large = {name, power_curve_run, &other, other.limit_bytes, true};
                search(&tally, small, NULL);
                search(&seeded, k % 2 ? small : large, k % 2 ? &large : &small);
            }
        }
    }
    bool good = report(name, tally);
    return report("  from the answer on another card", seeded) && good;
}

static bool load(struct peaks *into, const char *path)
{
    struct error error;
    if (peaks_load(into, path, &error) == 0)
        return true;
    fprintf(stderr, "%s\n", error.message);
    return false;
}

/* Each curve from its answer on the other cards. */
static bool seeded_by_each_other(const glob_t *paths)
{
    struct tally tally = {0};
    for (size_t i = 0; i < paths->gl_pathc; i++) {
        for (size_t j = 0; j < paths->gl_pathc; j++) {
            const char *name = basename(paths->gl_pathv[i]), *other = basename(paths->gl_pathv[j]);
            if (i == j || strncmp(name, other, strcspn(name, "-") + 1) != 0)
                continue;
            if (!load(&curve, paths->gl_pathv[i]) || !load(&other_curve, paths->gl_pathv[j]))
                return false;
            struct subject neighbour = subject_of(other, &other_curve, false);
            search(&tally, subject_of(name, &curve, false), &neighbour);
        }
    }
    return report("  from the answer on another card", tally);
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
    bool good = true, is_curved = is_named(folder, "curved");
    for (size_t i = 0; good && i < paths.gl_pathc; i++) {
        good = load(&curve, paths.gl_pathv[i]);
        if (!good)
            break;
        const char *name = strrchr(paths.gl_pathv[i], '/') + 1;
        search(&bare, subject_of(name, &curve, is_curved), NULL);
        /* A context moves the peaks and the limit alike: the same edge, by another path. */
        for (int context = 0; context < 4; context++) {
            curve.fixed_bytes += 300 * MIB;
            curve.limit_bytes += 300 * MIB;
            search(&with_context, subject_of(name, &curve, is_curved), NULL);
        }
    }
    if (good) {
        good = report(folder, bare);
        good &= report("  with contexts of 300 to 1200 MiB", with_context);
        good &= !is_named(folder, "cards") || seeded_by_each_other(&paths);
        good &= meets_targets(folder, bare);
    }
    globfree(&paths);
    return good;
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
    good &= powers("straight lengths, 500 to 8,000", 2, 0, 500, 8000);
    good &= powers("half-square lengths, 500 to 8,000", 2, 0.5, 500, 8000);
    good &= powers("straight lengths, 100,000 to 1,000,000", 2, 0, 1e5, 1e6);
    good &= powers("square sides, 100 to 2,000", 2, 1, 100, 2000);
    good &= powers("cubes, 30 to 500", 3, 1, 30, 500);
    good &= powers("fourth powers, 100 to 2,000", 4, 1, 100, 2000);
    return good ? 0 : 1;
}
