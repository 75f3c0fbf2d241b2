#include "cli/commands/top/prometheus.h"

#include "cli/base/files.h"

#include <inttypes.h>
#include <string.h>

/* Name after "bsguard_", type, value, help. */
#define ENTRY_METRICS(X)                                                             \
    X("quota_bytes", "gauge", entry->quota.each.bytes ?: NO_SAMPLE,                  \
      "A group's ceiling on each device.")                                           \
    X("total_quota_bytes", "gauge", entry->quota.total_bytes ?: NO_SAMPLE,           \
      "A group's ceiling on the sum over all devices.")                              \
    X("processes", "gauge", entry->process_count, "Living processes.")               \
    X("allocations_total", "counter", entry->usage.allocations, "Requests granted.") \
    X("refusals_total", "counter", entry->usage.refusals,                            \
      "Requests refused for a limit or quota.")                                      \
    X("driver_refusals_total", "counter", entry->usage.driver_refusals,              \
      "Requests within the limit that the driver refused.")

#define DEVICE_METRICS(X)                                                                   \
    X("used_bytes", "gauge", device->used_bytes, "GPU memory charged to living processes.") \
    X("limit_bytes", "gauge", device->limit_bytes ? device->limit_bytes : NO_SAMPLE,        \
      "The limit or quota in force.")                                                       \
    X("peak_bytes", "gauge", device->peak_bytes, "The most GPU memory charged at once.")    \
    X("reserved_bytes", "gauge", entry->reserved_bytes[device - entry->usage.devices],      \
      "GPU memory held unspent by BSGUARD_RESERVE.")

#define MEMBER_METRICS(X)                                                                    \
    X("process_used_bytes", "gauge", member->used_bytes, "GPU memory charged to a process.") \
    X("process_peak_bytes", "gauge", member->peak_bytes, "The most charged to a process.")

#define CARD_METRICS(X)                                                 \
    X("card_free_bytes", "gauge", card->total_bytes - card->used_bytes, \
      "GPU memory that is free.")                                       \
    X("card_claimed_bytes", "gauge", card->claimed_bytes,               \
      "GPU memory claimed with --need, and not used yet.")

#define NO_SAMPLE UINT64_MAX

/* A label must be UTF-8. Other text is written as %XX, which keeps different names apart. */
static void write_label(FILE *out, const char *label, const char *text)
{
    json_t *valid = json_string(text);
    fprintf(out, ",%s=\"", label);
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c == '\\' || c == '"')
            fprintf(out, "\\%c", c);
        else if (c < ' ' || (c >= 127 && !valid))
            fprintf(out, "%%%02X", c);
        else
            fputc(c, out);
    }
    fputc('"', out);
    json_decref(valid);
}

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP bsguard_%s %s\n# TYPE bsguard_%s %s\n", name, help, name, type);
}

/* No label is called "job", which Prometheus keeps for itself. */
static void write_sample(FILE *out, const char *name, uint64_t value,
                         const struct snapshot_entry *entry, const struct device_usage *device,
                         const struct member *member)
{
    if (value == NO_SAMPLE)
        return;
    fprintf(out, "bsguard_%s{kind=\"%s\"", name, place_kind_name(entry->place.kind));
    write_label(out, "name", entry->place.name);
    if (device)
        write_label(out, "uuid", uuid_text(&device->uuid).text);
    if (member) {
        /* The slot tells apart processes that have one PID in different containers. */
        fprintf(out, ",slot=\"%u\",pid=\"%u\"", member->slot, member->pid);
        write_label(out, "user", snapshot_user_name(member->uid));
        write_label(out, "command", member->command);
    }
    fprintf(out, "} %" PRIu64 "\n", value);
}

#define EACH(type, item, items, count) \
    for (const struct type *item = (items); item != (items) + (count); item++) /* NOLINT */

#define START_METRIC(name, type, help)    \
    write_heading(out, name, type, help); \
    EACH(snapshot_entry, entry, snapshot->entries, snapshot->entry_count)

#define WRITE_ENTRY_METRIC(name, type, value, help) \
    START_METRIC(name, type, help) write_sample(out, name, value, entry, NULL, NULL);

#define WRITE_DEVICE_METRIC(name, type, value, help)                            \
    START_METRIC(name, type, help)                                              \
    EACH(device_usage, device, entry->usage.devices, entry->usage.device_count) \
    write_sample(out, name, value, entry, device, NULL);

#define WRITE_MEMBER_METRIC(name, type, value, help)          \
    START_METRIC(name, type, help)                            \
    EACH(member, member, entry->members, entry->member_count) \
    write_sample(out, name, value, entry, &entry->usage.devices[member->device], member);

#define WRITE_CARD_METRIC(name, type, value, help)                                               \
    write_heading(out, name, type, help);                                                        \
    EACH(overview_card, card, overview->cards, overview->card_count)                             \
    if (card->is_known)                                                                          \
        fprintf(out, "bsguard_%s{uuid=\"%s\"} %" PRIu64 "\n", name, uuid_text(&card->uuid).text, \
                value);

static void write_metrics(FILE *out, const struct snapshot *snapshot,
                          const struct overview *overview)
{
    CARD_METRICS(WRITE_CARD_METRIC)
    write_heading(out, "waiting_jobs", "gauge", "Jobs in the queue of --need.");
    fprintf(out, "bsguard_waiting_jobs %zu\n", overview_waiting_count(overview));
    ENTRY_METRICS(WRITE_ENTRY_METRIC)
    DEVICE_METRICS(WRITE_DEVICE_METRIC)
    MEMBER_METRICS(WRITE_MEMBER_METRIC)
    write_heading(out, "unreadable_ledgers", "gauge", "Ledgers left out as damaged or forbidden.");
    fprintf(out, "bsguard_unreadable_ledgers %zu\n", snapshot->problem_count);
}

/* The collector runs as another user, so the file gets the umask's mode. */
int prometheus_save(const struct snapshot *snapshot, const struct overview *overview,
                    const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") != 0 && lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "'%s' is not a plain file; name one, or - for standard output",
                         path);
    struct out_file file;
    if (files_create(&file, path, FILES_REPLACE, error))
        return -1;
    write_metrics(file.stream, snapshot, overview);
    return files_finish(&file, error);
}
