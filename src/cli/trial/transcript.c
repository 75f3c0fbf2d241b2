#include "cli/trial/transcript.h"

#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/redact.h"
#include "cli/process/awake.h"
#include "common/size.h"
#include "common/sys.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define LOG_MAX_BYTES (64 * MIB)
/* An exception is what went wrong, unless this many other lines have followed it. */
#define LINES_AFTER_AN_EXCEPTION 20
#define OWN_PREFIX "bsguard: "

static bool has_any(const char *line, const char *const *phrases)
{
    while (*phrases && !strcasestr(line, *phrases))
        phrases++;
    return *phrases;
}

#define HAS_ANY(line, ...) has_any(line, (const char *const[]){__VA_ARGS__, NULL})

static bool has_word(const char *line, const char *word)
{
    for (const char *at = line; (at = strstr(at, word)); at++)
        if ((at == line || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

/* The host runs out of memory too, so the words alone are not enough. */
static bool is_gpu_oom(const char *line)
{
    if (HAS_ANY(line, "out of memory", "OutOfMemoryError", "OOM when allocating"))
        return HAS_ANY(line, "cuda", "gpu", "cupy", "torch.OutOfMemory", "RESOURCE_EXHAUSTED");
    return HAS_ANY(line, "CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation",
                   "CUBLAS_STATUS_ALLOC_FAILED", "CUDNN_STATUS_ALLOC_FAILED");
}

static void keep_first(char *kept, size_t size, const char *line)
{
    if (*kept)
        return;
    char *shown = redact_text(line + strspn(line, " "));
    snprintf(kept, size, "%.*s", (int)size - 1, shown);
    free(shown);
}

/* Allocators say these before they try again, and the program never hears of it. */
static bool is_a_retry(const char *line)
{
    return strstr(line, "failed with OOM on device") ||
           strstr(line, "indicates that this is not a failure") ||
           (strcasestr(line, "failed to allocate") && strstr(line, "CUDA_ERROR_OUT_OF_MEMORY") &&
            HAS_ANY(line, "from device", "device memory"));
}

static void read_messages(struct transcript *transcript, const char *line)
{
    struct messages *messages = &transcript->messages;
    if (HAS_ANY(line, "killed by signal", "Signal 9 (SIGKILL)", "exited on signal 9"))
        keep_first(messages->killed, sizeof messages->killed, line);
    bool is_gpus = is_gpu_oom(line);
    const struct ledger_totals *totals = transcript->totals;
    if (!totals ||
        !(is_gpus || has_word(line, "OOM") ||
          HAS_ANY(line, "out of memory", "out-of-memory", "OutOfMemory")) ||
        is_a_retry(line))
        return;
    keep_first(messages->mention, sizeof messages->mention, line);
    if (totals->refusals || totals->driver_refusals || totals->injected)
        keep_first(messages->any_oom, sizeof messages->any_oom, line);
    if (!is_gpus)
        return;
    uint64_t launches = transcript->work.read(transcript->work.context).launches;
    if (launches != transcript->gpu_oom_launches)
        *messages->gpu_oom = '\0';
    transcript->gpu_oom_launches = launches;
    keep_first(messages->gpu_oom, sizeof messages->gpu_oom, line);
}

/* A program that leaves objects of Triton's or JAX's behind ends in a page of these. */
static bool is_leak_report(const char *line)
{
    return HAS_ANY(line, "nanobind: leaked ", "nanobind: this is likely", "nanobind.readthedocs",
                   " - leaked instance 0x", " - leaked type \"", " - leaked function \"",
                   " - ... skipped remainder");
}

/* Keeps the line that says what went wrong: Python's last exception, or else the last line. A
 * launcher's own exception, and its summary, only repeat that a worker has failed. */
static void follow_errors(struct transcript *transcript, const char *line)
{
    const char *label_end = strncmp(line, "[rank", 5) == 0 ? strstr(line, "]: ") : NULL;
    line = label_end ? label_end + 3 : line;
    bool begins = strstr(line, "Traceback (most recent call last)");
    bool is_exception = transcript->in_traceback && !begins && *line != ' ';
    transcript->in_traceback = begins || (transcript->in_traceback && !is_exception);
    if (transcript->in_traceback || is_leak_report(line))
        return;
    if (is_exception && *transcript->error &&
        HAS_ANY(line, "ChildFailedError", "CalledProcessError")) {
        transcript->lines_to_keep_error = UINT64_MAX;
    } else if (is_exception || !transcript->lines_to_keep_error--) {
        transcript->lines_to_keep_error = is_exception ? LINES_AFTER_AN_EXCEPTION : 0;
        memcpy(transcript->error, line, strlen(line) + 1);
    }
}

/* A line can be read after a refusal that followed it. The shim's own line shows their order. */
static void read_own_line(struct transcript *transcript, const char *line)
{
    if (transcript->has_refusal_line || !HAS_ANY(line, "refused cu", "injected a failure"))
        return;
    transcript->has_refusal_line = true;
    *transcript->messages.any_oom = '\0';
}

static void end_line(struct transcript *transcript, uint64_t time_ns)
{
    char *line = transcript->line;
    line[transcript->length] = '\0';
    transcript->length = 0;
    /* Ours can follow a rank's label or a progress bar, and are never evidence. */
    char *own = strstr(line, OWN_PREFIX);
    if (own)
        *own = '\0';
    if (*line) {
        read_messages(transcript, line);
        follow_errors(transcript, line);
    }
    if (own)
        read_own_line(transcript, own + 1);
    if (*line && transcript->printed)
        printed_take(transcript->printed, line, time_ns, transcript->processes);
}

/* Drops colours and other control codes. Returns whether the line is complete. */
static bool add_byte(struct transcript *transcript, char byte)
{
    if (byte == '\n' || byte == '\r') {
        transcript->escape = ESCAPE_NONE;
        return true;
    }
    if (byte == '\033')
        transcript->escape = ESCAPE_BEGUN;
    else if (transcript->escape == ESCAPE_BEGUN)
        transcript->escape = byte == '[' ? ESCAPE_SEQUENCE : ESCAPE_NONE;
    else if (transcript->escape == ESCAPE_SEQUENCE)
        transcript->escape = byte >= '@' && byte <= '~' ? ESCAPE_NONE : ESCAPE_SEQUENCE;
    else if (byte == '\t' || !iscntrl((unsigned char)byte))
        transcript->line[transcript->length++] = byte;
    return transcript->length == sizeof transcript->line - 1;
}

void transcript_keep(void *context, const char *bytes, size_t count)
{
    struct transcript *transcript = context;
    uint64_t room =
        transcript->total_bytes < LOG_MAX_BYTES ? LOG_MAX_BYTES - transcript->total_bytes : 0;
    size_t logged = count < room ? count : room;
    if (transcript->log) {
        fwrite(bytes, 1, logged, transcript->log);
        fflush(transcript->log);
    }
    for (size_t i = 0; i < count; i++)
        transcript->tail[(transcript->total_bytes + i) % TRANSCRIPT_TAIL_BYTES] = bytes[i];
    transcript->total_bytes += count;
}

void transcript_take(void *context, const char *bytes, size_t count)
{
    struct transcript *transcript = context;
    uint64_t time_ns = awake_now_ns();
    transcript_keep(transcript, bytes, count);
    for (size_t i = 0; i < count; i++)
        if (add_byte(transcript, bytes[i]))
            end_line(transcript, time_ns);
}

void transcript_end(struct transcript *transcript)
{
    if (transcript->has_ended)
        return;
    transcript->has_ended = true;
    end_line(transcript, awake_now_ns());
    keep_first(transcript->messages.error, sizeof transcript->messages.error, transcript->error);
    uint64_t from = LOG_MAX_BYTES, end = transcript->log ? transcript->total_bytes : 0;
    if (end > from + TRANSCRIPT_TAIL_BYTES) {
        from = end - TRANSCRIPT_TAIL_BYTES;
        fprintf(transcript->log, "\n" OWN_PREFIX "%s of output left out\n",
                size_text(from - LOG_MAX_BYTES).text);
    }
    for (; from < end; from++)
        fputc(transcript->tail[from % TRANSCRIPT_TAIL_BYTES], transcript->log);
}

char *transcript_last_bytes(const struct transcript *transcript, size_t most)
{
    uint64_t end = transcript->total_bytes,
             from = end > TRANSCRIPT_TAIL_BYTES ? end - TRANSCRIPT_TAIL_BYTES : 0;
    char *text = xcalloc(end - from + 1, 1);
    for (uint64_t i = from; i < end; i++)
        text[i - from] = (char)(transcript->tail[i % TRANSCRIPT_TAIL_BYTES] ?: '?');
    /* Masked before it is cut, so that no secret is cut in two. */
    char *shown = redact_text(text);
    size_t length = strlen(shown);
    free(text);
    return length > most ? memmove(shown, shown + length - most, most + 1) : shown;
}

void transcript_show_tail(const char *path, size_t most_lines)
{
    static struct transcript reader;
    static char lines[TRANSCRIPT_SHOWN_LINES][400];
    FILE *log = fopen(path, "re");
    if (!log)
        return;
    fseek(log, -TRANSCRIPT_TAIL_BYTES, SEEK_END); /* fails on a short log, which is read whole */
    size_t count = 0;
    bool overwrite = false;
    for (int byte = 0; byte != EOF;) {
        byte = getc(log);
        if (!add_byte(&reader, (char)(byte == EOF ? '\n' : byte)))
            continue;
        reader.line[reader.length] = '\0';
        if (reader.length && !is_leak_report(reader.line)) {
            count -= overwrite;
            char *shown = redact_text(reader.line);
            snprintf(lines[count++ % TRANSCRIPT_SHOWN_LINES], sizeof *lines, "%s", shown);
            free(shown);
        }
        overwrite = byte == '\r' && (overwrite || reader.length);
        reader.length = 0;
    }
    fclose(log);
    bool was_forbidden = false;
    for (size_t i = 0; i < count && i < TRANSCRIPT_SHOWN_LINES; i++)
        was_forbidden |=
            HAS_ANY(lines[i], "not permitted", "permission denied", "no new privileges");
    output_note(count ? "the end of %s:" : "the program printed nothing (%s)", path);
    for (size_t i = excess(count, most_lines - 1 - was_forbidden); i < count; i++)
        fprintf(stderr, "  | %s\n", lines[i % TRANSCRIPT_SHOWN_LINES]);
    if (was_forbidden)
        output_note("under private writes, a static program may write only under --write-through "
                    "PATH, and mounts, containers and sudo need --write-through /");
}

FILE *transcript_open_log(const char *path)
{
    int fd = sys_openat(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    return fd < 0 ? NULL : fdopen(fd, "a");
}
