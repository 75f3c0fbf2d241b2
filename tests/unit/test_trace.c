#include "unit.h"

#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/commands/report/report.h"
#include "cli/trace/demangle.h"

#include <stdlib.h>

enum {
    SITES = 5,
    PROCESSES = 3,
    KEYS = 40,
    ROOM_BYTES = 256 << 10, /* two of the reader's buffers */
};

static struct file {
    struct trace_header header;
    char records[ROOM_BYTES];
} files[PROCESSES];

static char *folder;
static struct report report;
static struct error error;

static void append(struct file *file, enum trace_type type, void *bytes, size_t size)
{
    struct trace_record *record = bytes;
    *record = (struct trace_record){.type = (uint16_t)type, .size_bytes = (uint16_t)size};
    record->check = trace_check(record);
    if (file->header.length_bytes + size > sizeof *file)
        ck_abort();
    memcpy((char *)file + file->header.length_bytes, record, size);
    file->header.length_bytes += size;
}

/* Stack N, from 1, has the site ID N. */
static void add(int process, enum trace_type type, struct trace_event event)
{
    append(&files[process], type, &event, sizeof event);
}

static void set_up(void)
{
    folder = paths_make_folder(NULL, "test", &error);
    for (int i = 0; i < PROCESSES; i++) {
        files[i].header = (struct trace_header){.magic = TRACE_MAGIC,
                                                .version = TRACE_VERSION,
                                                .length_bytes = sizeof(struct trace_header)};
        for (unsigned char device = 0; device < 2; device++)
            append(&files[i], TRACE_DEVICE,
                   &(struct trace_device){.device = device, .ordinal = device, .uuid = {{device}}},
                   sizeof(struct trace_device));
        for (uint64_t site = 1; site <= SITES; site++)
            append(&files[i], TRACE_STACK, &(struct trace_stack){.site_id = site},
                   sizeof(struct trace_stack));
    }
}

static void tear_down(void)
{
    report_free(&report);
    report = (struct report){0};
    paths_remove_tree(folder);
    free(folder);
}

static void save(int process, size_t bytes)
{
    char *path = xasprintf("%s/%d" TRACE_SUFFIX, folder, process);
    FILE *out = fopen(path, "we");
    ck_assert(out && fwrite(&files[process], 1, bytes, out) == bytes && fclose(out) == 0);
    free(path);
}

static bool read_saved(void)
{
    report_free(&report);
    report = (struct report){0};
    if (reader_open(&report.reader, folder, &report.sites, &error))
        return false;
    report_read(&report, NULL);
    return true;
}

static void read_all(void)
{
    for (int i = 0; i < PROCESSES; i++)
        save(i, files[i].header.length_bytes);
    ck_assert(read_saved());
    ck_assert_uint_eq(report.reader.problem_count, 0);
}

static uint64_t held(uint64_t site, enum moment moment)
{
    return holdings_of(&report.holdings, sites_get(&report.sites, site, "", NULL, 0, NULL))
        .at[moment]
        .bytes;
}

/* The plain way, which copies every site's bytes at each new peak. */
START_TEST(holders_agree_with_a_plain_count_over_interleaved_processes)
{
    struct trace_event live[PROCESSES][KEYS] = {0};
    uint64_t now[SITES + 1] = {0}, at[MOMENT_COUNT][SITES + 1] = {0}, total = 0, peak = 0;
    for (uint64_t time_ns = 1; time_ns < 12000; time_ns++) {
        uint64_t dice = hash_mix(hash_add((uint64_t)_i, time_ns)), key = dice / PROCESSES % KEYS;
        int process = (int)(dice % PROCESSES);
        struct trace_event *event = &live[process][key];
        if (time_ns % 5000 == 0) {
            add(process, TRACE_REFUSED, (struct trace_event){.time_ns = time_ns, .stack = 1});
            if (time_ns == 5000)
                memcpy(at[MOMENT_REFUSAL], now, sizeof now);
        } else if (event->bytes) {
            add(process, TRACE_FREED, (struct trace_event){.time_ns = time_ns, .key = key});
            now[event->stack] -= event->bytes;
            total -= event->bytes;
            event->bytes = 0;
        } else {
            *event = (struct trace_event){.time_ns = time_ns,
                                          .key = key,
                                          .bytes = 1 + (dice >> 44),
                                          .stack = 1 + (dice >> 20) % SITES};
            add(process, TRACE_GRANTED, *event);
            now[event->stack] += event->bytes;
            if ((total += event->bytes) > peak) {
                peak = total;
                memcpy(at[MOMENT_PEAK], now, sizeof now);
            }
        }
    }
    memcpy(at[MOMENT_EXIT], now, sizeof now);
    read_all();
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
        for (uint64_t site = 1; site <= SITES; site++)
            ck_assert_uint_eq(held(site, moment), at[moment][site]);
    uint64_t drawn = 0;
    for (size_t i = 0; i <= report.timeline.last; i++)
        if (report.timeline.slices[i].requested_bytes > drawn)
            drawn = report.timeline.slices[i].requested_bytes;
    ck_assert_uint_eq(drawn, peak);
}

static void grant(int process, uint64_t time_ns, uint32_t site, uint64_t bytes)
{
    add(process, TRACE_GRANTED,
        (struct trace_event){.time_ns = time_ns, .key = 9, .bytes = bytes, .stack = site});
}

START_TEST(a_free_that_is_reported_after_its_address_was_reused_ends_the_older_allocation)
{
    grant(0, 1, 1, 100);
    grant(0, 2, 2, 70);
    add(0, TRACE_FREED, (struct trace_event){.time_ns = 3, .key = 9, .bytes = 100});
    read_all();
    ck_assert_uint_eq(report.holdings.at[MOMENT_PEAK].held.bytes, 100);
    ck_assert_uint_eq(held(1, MOMENT_EXIT), 0);
    ck_assert_uint_eq(held(2, MOMENT_EXIT), 70);
}

START_TEST(the_newer_allocation_at_an_address_can_be_freed_before_the_older_is_reported)
{
    grant(0, 1, 1, 50);
    grant(0, 2, 2, 100);
    add(0, TRACE_FREED, (struct trace_event){.time_ns = 3, .key = 9, .bytes = 100});
    add(0, TRACE_GRANTED, (struct trace_event){.time_ns = 4, .key = 7, .bytes = 60, .stack = 1});
    add(0, TRACE_FREED, (struct trace_event){.time_ns = 5, .key = 9, .bytes = 50});
    read_all();
    ck_assert_uint_eq(report.holdings.at[MOMENT_PEAK].held.bytes, 100);
    ck_assert_uint_eq(held(1, MOMENT_EXIT), 60);
    ck_assert_uint_eq(held(2, MOMENT_EXIT), 0);
}

static uint64_t sum_of(const struct roles *roles)
{
    uint64_t bytes = 0;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        bytes += roles->bytes[role];
    return bytes;
}

/* Tensors are added to a moment only as they go, and the timeline is halved on the way. */
START_TEST(each_moment_ends_up_with_the_tensors_that_were_alive_at_it)
{
    struct trace_event live[KEYS] = {0};
    uint64_t now[SITES + 1] = {0}, at_peak[SITES + 1] = {0}, total = 0, peak = 0;
    for (uint64_t turn = 1; turn < 5000; turn++) {
        uint64_t dice = hash_mix(hash_add((uint64_t)_i, turn));
        struct trace_event *event = &live[dice % KEYS];
        bool is_free = event->bytes;
        if (!is_free)
            *event = (struct trace_event){.key = dice % KEYS,
                                          .bytes = 1 + (dice >> 44),
                                          .stack = 1 + (dice >> 20) % SITES,
                                          .doing = (dice >> 30) % 8};
        event->time_ns = turn * turn;
        add(0, is_free ? TRACE_TENSOR_FREED : TRACE_TENSOR_MADE, *event);
        uint64_t change = is_free ? -event->bytes : event->bytes;
        now[event->stack] += change;
        if ((total += change) >= peak) {
            peak = total;
            memcpy(at_peak, now, sizeof now);
        }
        event->bytes *= !is_free;
    }
    read_all();
    struct share *sites = census_sites(&report.uses.ranks[0]->peak);
    for (const struct share *site = sites; site->site; site++)
        ck_assert_uint_eq(site->bytes, at_peak[site->site->id]);
    free(sites);
    ck_assert_uint_eq(sum_of(&report.uses.ranks[0]->peak.roles), peak);
    ck_assert_uint_eq(sum_of(&report.uses.at[MOMENT_EXIT].roles), total);
    uint64_t highest = 0;
    for (size_t i = 0; i <= report.timeline.last; i++) {
        const struct timeline_sample *sample = &report.timeline.slices[i].sample;
        ck_assert_uint_eq(sum_of(&sample->roles), sample->level.tensor_bytes);
        highest = sample->level.tensor_bytes > highest ? sample->level.tensor_bytes : highest;
    }
    ck_assert_uint_eq(highest, peak);
}

START_TEST(graph_grants_add_up_and_end_together)
{
    for (uint32_t i = 0; i < 4; i++)
        add(0, TRACE_GRANTED,
            (struct trace_event){
                .key = i / 3, .bytes = 10, .stack = 1 + i % 2, .space = TRACE_SPACE_GRAPH});
    add(0, TRACE_FREED, (struct trace_event){.key = 0, .space = TRACE_SPACE_GRAPH});
    read_all();
    ck_assert(held(1, MOMENT_PEAK) == 20 && held(2, MOMENT_PEAK) == 20);
    ck_assert(held(1, MOMENT_EXIT) == 0 && held(2, MOMENT_EXIT) == 10);
}

START_TEST(memory_ends_with_its_process)
{
    grant(0, 10, 1, 100);
    files[0].header.exit_ns = 15;
    grant(1, 20, 2, 110);
    files[1].header.gone_ns = 25;
    grant(2, 30, 3, 120);
    read_all();
    ck_assert_uint_eq(report.holdings.at[MOMENT_PEAK].held.bytes, 120);
    ck_assert_uint_eq(report.holdings.at[MOMENT_EXIT].held.bytes, 330);
}

START_TEST(machines_are_ordered_by_the_date)
{
    files[1].header.boot = 1;
    files[1].header.start_ns = 1000000;
    files[1].header.start_unix_ns = 5;
    files[0].header.exit_ns = 30;
    grant(0, 10, 1, 100);
    grant(1, 1000010, 2, 50);
    read_all();
    ck_assert_uint_eq(report.holdings.at[MOMENT_PEAK].held.bytes, 150);
    ck_assert_uint_eq(report.holdings.at[MOMENT_PEAK].time_ns, 15);
}

START_TEST(a_refusal_is_explained_by_its_own_device)
{
    grant(0, 1, 1, 100);
    add(0, TRACE_GRANTED, (struct trace_event){.time_ns = 2, .bytes = 30, .stack = 2, .device = 1});
    add(1, TRACE_REFUSED, (struct trace_event){.time_ns = 3, .stack = 3, .device = 1});
    read_all();
    ck_assert(held(1, MOMENT_REFUSAL) == 0 && held(2, MOMENT_REFUSAL) == 30);
}

START_TEST(damage_at_any_byte_keeps_the_events_before_it_and_is_named)
{
    size_t first = files[0].header.length_bytes;
    for (uint64_t i = 0; i < 3; i++)
        add(0, TRACE_GRANTED, (struct trace_event){.key = i, .bytes = 1, .stack = 1});
    for (size_t at = first; at < files[0].header.length_bytes; at++) {
        char *byte = (char *)files + at;
        *byte ^= 0x10;
        save(0, _i ? at : files[0].header.length_bytes);
        *byte ^= 0x10;
        ck_assert(read_saved());
        ck_assert_uint_eq(report.holdings.grants, (at - first) / sizeof(struct trace_event));
        ck_assert(report.reader.problem_count == 1 && strstr(report.reader.problems[0], "damaged"));
    }
}

START_TEST(an_unknown_record_type_is_skipped)
{
    append(&files[0], 99, &(struct trace_event){0}, sizeof(struct trace_event));
    grant(0, 1, 1, 100);
    read_all();
    ck_assert_uint_eq(held(1, MOMENT_PEAK), 100);
}

static const char *const names[][2] = {
    {"load.constprop.0", "load"},
    {"_ZN5model5LayerIfE7forwardEiPKc", "model::Layer<float>::forward"},
    {"_ZN12_GLOBAL__N_14stepEv.cold", "(anonymous namespace)::step"},
    {"_Z4fillIiEvPT_", "fill<int>"},
    {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<*>::push_back"},
    {"_ZN3netlsERKS_", "net::operator<<"},
    {"_ZZNK3net3runEiENKUlvE_clEv", "net::run::{lambda()#1}::operator()"},
    {"_Znwm", "operator new"},
    {"_Znot valid", "_Znot valid"},
};

START_TEST(names_are_demangled_and_short)
{
    char *name = demangle(names[_i][0]);
    ck_assert_str_eq(name, names[_i][1]);
    free(name);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, holders_agree_with_a_plain_count_over_interleaved_processes, 0, 5);
    tcase_add_test(tests,
                   a_free_that_is_reported_after_its_address_was_reused_ends_the_older_allocation);
    tcase_add_test(tests,
                   the_newer_allocation_at_an_address_can_be_freed_before_the_older_is_reported);
    tcase_add_loop_test(tests, each_moment_ends_up_with_the_tensors_that_were_alive_at_it, 0, 5);
    tcase_add_test(tests, graph_grants_add_up_and_end_together);
    tcase_add_test(tests, memory_ends_with_its_process);
    tcase_add_test(tests, machines_are_ordered_by_the_date);
    tcase_add_test(tests, a_refusal_is_explained_by_its_own_device);
    tcase_add_loop_test(tests, damage_at_any_byte_keeps_the_events_before_it_and_is_named, 0, 2);
    tcase_add_test(tests, an_unknown_record_type_is_skipped);
    tcase_add_loop_test(tests, names_are_demangled_and_short, 0, sizeof names / sizeof *names);
    return "trace";
}
