#include "cli/commands/run/need/need.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/commands/run/need/reasons.h"
#include "cli/commands/run/need/waiter.h"
#include "cli/process/interrupt.h"
#include "common/sys.h"

#include <inttypes.h>
#include <stdlib.h>

#define NO_DEADLINE UINT64_MAX

static struct {
    uint64_t need_bytes, gpu_count, wait_ns;
} options = {.wait_ns = NO_DEADLINE};

static struct waiter waiter;
static struct ledger_file shown; /* the job's second ledger, if it needs one */
static char *given;              /* as CUDA_VISIBLE_DEVICES */

static int read_wait(const struct flag *flag, char *text, struct error *error)
{
    (void)flag;
    struct span rest = span_trim(span_of(text));
    struct decimal number;
    options.wait_ns = 0;
    return span_take_decimal(&rest, &number) && !number.whole && !number.fraction &&
                   (!rest.length || span_equals(rest, "s"))
               ? 0
               : duration_parse(span_of(text), &options.wait_ns, error);
}

const struct flag need_flags[] = {
    {"need", "SIZE", "Wait in turn for a card with this much free, and run there with that limit",
     .size_bytes = &options.need_bytes},
    {"gpus", "N", "With --need: this many cards, with SIZE on each (default 1)",
     .number = &options.gpu_count, .least = 1, .most = LEDGER_DEVICES},
    {"wait", "TIME", "With --need: give up after this long, such as 2h or 0 (default: never)",
     .read = read_wait},
    {0},
};

void need_set_limit(struct guard_options *guard)
{
    static char text[32];
    if (!options.need_bytes && (options.gpu_count || options.wait_ns != NO_DEADLINE))
        output_die("--%s goes with --need SIZE", options.gpu_count ? "gpus" : "wait");
    if (!options.need_bytes)
        return;
    if (guard->flagged[SETTING_LIMIT])
        output_die("--need is the job's limit too; leave out --limit");
    waiter.own.ticket.arrived_ns = ticket_now_ns();
    waiter.own.ticket.need_bytes = options.need_bytes;
    waiter.own.ticket.gpu_count = (uint32_t)options.gpu_count ?: 1;
    waiter.wait_ns = options.wait_ns;
    snprintf(text, sizeof text, "%" PRIu64 "B", options.need_bytes);
    guard_set(guard, SETTING_LIMIT, text);
}

static void let_all_read(const struct ledger_file *file)
{
    struct stat status;
    int fd = ledger_reopen(file);
    if (fd >= 0 && fstat(fd, &status) == 0)
        fchmod(fd, status.st_mode | S_IRGRP | S_IROTH);
    sys_close(fd);
}

static bool link_ledger(const struct place *from, const struct place *to)
{
    return link(place_path(from).text, place_path(to).text) == 0;
}

/* Beside each copy of the ticket goes the job's ledger, from which waiters learn how much of the
 * claim is on the card already. On another file system that takes a second ledger. If there can be
 * none, they take it that nothing is. */
static int show_use(struct job *job, struct span limit, struct error *error)
{
    let_all_read(&job->file);
    for (unsigned i = 0; i < waiter.own.copy_count; i++) {
        const struct place *place = &waiter.own.copies[i].ledger;
        if (place_equals(place, &job->file.place) || link_ledger(&job->file.place, place) ||
            shown.ledger || ledger_open(&shown, place, LEDGER_CREATE, NULL, error))
            continue;
        let_all_read(&shown);
        if (job_add_scope(job, &(struct scope){true, *place, limit}, error))
            return -1;
    }
    return 0;
}

static void give_cards(struct job *job)
{
    struct xtext names, cards;
    xtext_open(&names);
    xtext_open(&cards);
    for (unsigned i = 0; i < waiter.own.ticket.card_count; i++) {
        if (!(waiter.own.ticket.chosen >> i & 1))
            continue;
        struct phrase name = candidates_name(&waiter.candidates, i);
        const char *comma = ftell(names.stream) ? "," : "";
        fprintf(names.stream, "%s%s", comma, name.text);
        fprintf(cards.stream, "%s%s=%s", comma, name.text,
                uuid_text(&waiter.own.ticket.cards[i]).text);
    }
    given = xtext_close(&names);
    env_set(&job->env, "CUDA_VISIBLE_DEVICES", "%s", given);
    env_set(&job->env, setting_table[SETTING_CARDS].variable, "%s", xtext_close(&cards));
    free(cards.text);
    struct phrase after = text_phrase(", after %s", duration_text(waiter.waited_ns).text);
    if (!waiter.is_quiet)
        output_note("running on card%s %s with %s%s%s", waiter.own.ticket.gpu_count > 1 ? "s" : "",
                    given, size_text(options.need_bytes).text,
                    waiter.own.ticket.gpu_count > 1 ? " on each" : "",
                    waiter.waited_ns ? after.text : "");
}

/* The job's ledger is put aside meanwhile, or a long queue would fill the disk with them. */
int need_claim(struct job *job, const struct guard_options *guard, const char *program,
               struct error *error)
{
    if (!options.need_bytes)
        return 0;
    const struct span *settings = guard->settings.text;
    struct place place = job->file.place;
    waiter.is_quiet = guard->settings.log_level == LOG_QUIET;
    interrupt_catch();
    int result = waiter_join(&waiter, job, settings[SETTING_DIR], program, error);
    ledger_close(&job->file);
    result = result || waiter_wait(&waiter, error) ||
             ledger_open(&job->file, &place, LEDGER_CREATE, NULL, error) ||
             show_use(job, settings[SETTING_LIMIT], error);
    if (!result)
        give_cards(job);
    waiter_close(&waiter);
    ticket_pass_on(&waiter.own);
    interrupt_release();
    if (interrupt_signal())
        return error_set(error, "interrupted while waiting for %s",
                         reasons_need(&waiter.own.ticket).text);
    return result ? -1 : 0;
}

void need_release(void)
{
    ledger_close(&shown);
    ticket_withdraw(&waiter.own);
}

json_t *need_json(void)
{
    if (!given)
        return json_null();
    json_t *cards = json_array();
    for (unsigned i = 0; i < waiter.own.ticket.card_count; i++)
        if (waiter.own.ticket.chosen >> i & 1)
            json_array_append_new(cards, json_string(uuid_text(&waiter.own.ticket.cards[i]).text));
    return json_pack("{sI so ss sf}", "need_bytes", (json_int_t)options.need_bytes, "cards", cards,
                     "visible_devices", given, "waited_seconds", (double)waiter.waited_ns / 1e9);
}
