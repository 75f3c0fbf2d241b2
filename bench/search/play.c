#include "play.h"

#include "common/size.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse_row(struct peaks *curve, const char *line)
{
    enum {
        BATCH,
        FITS,
        PEAK_MIB,
        RETRIES,
        LIVE_KIB,
        PASS_KIB,
        FLOOR_KIB,
        LARGEST_KIB,
        WANTED_KIB,
        COLUMNS
    };
    uint64_t values[COLUMNS] = {0};
    struct span rest = span_trim(span_of(line));
    for (size_t i = 0; i < COLUMNS && (rest.start || i != LIVE_KIB); i++)
        if (!rest.start || !span_to_u64(span_split(&rest, ','), &values[i]))
            return false;
    if (values[BATCH] != curve->row_count + 1 || curve->row_count == PEAKS_MAX_ROWS)
        return false;
    enum verdict passed = values[RETRIES] ? VERDICT_RECOVERED : VERDICT_FITS;
    curve->rows[curve->row_count].verdict = values[FITS] ? passed : VERDICT_OOM;
    curve->rows[curve->row_count].live = (struct live){
        .is_tensors = values[LIVE_KIB] || values[WANTED_KIB],
        .peak_bytes = values[LIVE_KIB] * KIB,
        .pass_bytes = values[PASS_KIB] * KIB,
        .floor_bytes = values[FLOOR_KIB] * KIB,
        .largest_bytes = values[LARGEST_KIB] * KIB,
        .wanted_bytes = values[WANTED_KIB] * KIB,
    };
    curve->rows[curve->row_count++].peak_bytes = values[PEAK_MIB] * MIB;
    return true;
}

int peaks_load(struct peaks *curve, const char *path, struct error *error)
{
    const char *dash = strrchr(path, '-');
    *curve = (struct peaks){.limit_bytes = dash ? strtoull(dash + 1, NULL, 10) * MIB : 0};
    if (!curve->limit_bytes)
        return error_set(error, "%s: the name must end with the limit, as in mlp-4096.csv", path);
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "%s: %s", path, strerror(errno));
    char line[256];
    bool good = fgets(line, sizeof line, file) != NULL;
    while (good && fgets(line, sizeof line, file))
        good = parse_row(curve, line);
    fclose(file);
    if (!good || !curve->row_count)
        return error_set(error, "%s: expected the row of batch %zu", path, curve->row_count + 1);
    return 0;
}

static void run_line(const struct peaks *curve, struct sample *sample)
{
    uint64_t page_bytes = curve->page_bytes ?: 1, buffers = curve->buffers ?: 1;
    uint64_t buffer_bytes = curve->sample_bytes / buffers * sample->batch;
    uint64_t pages = (buffer_bytes + page_bytes - 1) / page_bytes * buffers;
    if (curve->fixed_bytes + pages * page_bytes > curve->limit_bytes)
        return;
    sample->verdict = VERDICT_FITS;
    sample->peak_bytes = curve->fixed_bytes + pages * page_bytes;
    if (curve->buffers)
        sample->live = (struct live){.peak_bytes = curve->fixed_bytes + buffers * buffer_bytes,
                                     .largest_bytes = buffer_bytes};
}

static void run_row(const struct peaks *curve, struct sample *sample)
{
    struct live *live = &sample->live;
    sample->verdict = curve->rows[sample->batch - 1].verdict;
    sample->peak_bytes = curve->fixed_bytes + curve->rows[sample->batch - 1].peak_bytes;
    *live = curve->rows[sample->batch - 1].live;
    uint64_t *figures[] = {&live->peak_bytes, &live->pass_bytes, &live->floor_bytes,
                           &live->wanted_bytes};
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        *figures[i] += *figures[i] ? curve->fixed_bytes : 0;
}

struct sample peaks_run(const void *program, uint64_t batch)
{
    const struct peaks *curve = program;
    struct sample sample = {
        .batch = batch, .verdict = VERDICT_OOM, .peak_bytes = curve->limit_bytes};
    if (!curve->row_count)
        run_line(curve, &sample);
    else if (batch <= curve->row_count)
        run_row(curve, &sample);
    return sample;
}

void power_curve_aim(struct power_curve *curve, double edge, double share)
{
    double room_bytes = (double)curve->limit_bytes - curve->fixed_bytes;
    curve->sample_bytes = (1 - share) * room_bytes / edge;
    curve->power_bytes = share * room_bytes / pow(edge, curve->power);
}

static double in_pages(double bytes)
{
    return ceil(bytes / (2 * MIB)) * 2 * MIB;
}

struct sample power_curve_run(const void *program, uint64_t batch)
{
    const struct power_curve *curve = program;
    double size = (double)(curve->longest && batch > curve->longest ? curve->longest : batch);
    double grown_bytes = curve->sample_bytes * size + curve->power_bytes * pow(size, curve->power);
    double pass_bytes = curve->fixed_bytes + grown_bytes, limit_bytes = (double)curve->limit_bytes;
    double live_bytes = fmax(pass_bytes, curve->fixed_bytes + curve->update_bytes);
    /* The cache keeps one pattern over a stretch of 3% of what grows. */
    double luck = fmod(floor(log1p(grown_bytes) / 0.03) * M_SQRT2, 1);
    double cache_bytes = curve->cache_share * luck * grown_bytes;
    double needed_bytes = in_pages(fmax(live_bytes, pass_bytes + cache_bytes / 10));
    double peak_bytes = in_pages(fmax(live_bytes, pass_bytes + cache_bytes));
    double largest_bytes = grown_bytes / 16;
    if (needed_bytes > limit_bytes) {
        /* It stops at the first request that is refused, and never learns all that it needs. */
        double wanted_bytes = fmin(needed_bytes, limit_bytes + largest_bytes / 2);
        return (struct sample){batch, VERDICT_OOM, .peak_bytes = curve->limit_bytes,
                               .live.wanted_bytes = curve->hides_tensors
                                                        ? 0
                                                        : (uint64_t)fmin(wanted_bytes, INT64_MAX)};
    }
    struct sample sample = {batch, peak_bytes > limit_bytes ? VERDICT_RECOVERED : VERDICT_FITS,
                            .peak_bytes =
                                (uint64_t)(peak_bytes > limit_bytes ? needed_bytes : peak_bytes)};
    if (!curve->hides_tensors)
        sample.live = (struct live){true,
                                    (uint64_t)largest_bytes,
                                    (uint64_t)live_bytes,
                                    (uint64_t)pass_bytes,
                                    (uint64_t)curve->fixed_bytes,
                                    0};
    return sample;
}

void play_search(struct play *play, const struct plan_options *options, program_fn *run,
                 const void *program)
{
    for (;;) {
        play->plan = plan_next(options, (struct samples){play->samples, play->count});
        if (play->plan.state != PLAN_RUN || play->count == PLAY_MAX_SAMPLES)
            return;
        play->samples[play->count++] = run(program, play->plan.batch);
        if (play->plan.batch > play->largest_batch)
            play->largest_batch = play->plan.batch;
    }
}

struct plan_options play_seeded(struct plan_options options, const struct play *like,
                                uint64_t like_limit_bytes, bool same_program)
{
    options.seed = (struct seed){
        like->plan.batch, like_limit_bytes, {like->samples, like->count}, same_program};
    return options;
}

unsigned play_baseline(const struct sizes *allowed, program_fn *run, const void *program)
{
    unsigned runs = 0;
    for (uint64_t low = 0, high = allowed->count + 1; high - low > 1; runs++) {
        uint64_t doubled = 2 * low < allowed->count ? 2 * low : allowed->count;
        uint64_t rank = high <= allowed->count ? (low + high) / 2 : doubled ?: 1;
        if (verdict_passed(run(program, sizes_at(allowed, rank)).verdict))
            low = rank;
        else
            high = rank;
    }
    return runs;
}
