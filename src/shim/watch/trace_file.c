#include "shim/watch/trace_file.h"

#include "common/secrets.h"
#include "common/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Windows double, so that a short trace is a small file and a long one seldom stops to grow. */
enum {
    FIRST_WINDOW_BYTES = 64 << 10, /* a multiple of every page size */
    LARGEST_WINDOW_BYTES = 4 << 20,
};

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t trace_file_now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static void describe_process(struct trace_header *header)
{
    *header = (struct trace_header){
        .magic = TRACE_MAGIC,
        .version = TRACE_VERSION,
        .pid = (uint32_t)getpid(),
        .length_bytes = sizeof *header,
        .start_ns = trace_file_now_ns(),
        .start_unix_ns = clock_ns(CLOCK_REALTIME),
    };
    char boot[64] = "";
    sys_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    gethostname(header->host, sizeof header->host - 1);
    header->boot = hash_text(0, *boot ? boot : header->host);
    header->pid_namespace = sys_pid_namespace();
    snprintf(header->job, sizeof header->job, "%s", secure_getenv("BSGUARD_JOB") ?: "");
    secrets_own_command(header->command, sizeof header->command);
}

static int open_in_folder(const char *folder, const char *name, int flags)
{
    int folder_fd = sys_openat(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
    int fd = folder_fd < 0 ? -1 : sys_openat(folder_fd, name, flags | O_RDWR | O_NOFOLLOW, 0666);
    int failure = errno;
    sys_close(folder_fd);
    errno = failure;
    return fd;
}

/* The blocks are allocated first: through a mapping, a full disk would be SIGBUS. */
static void *map_part(struct trace_file *file, int fd, uint64_t start, uint64_t bytes)
{
    if ((file->failure = sys_allocate(fd, start, bytes)))
        return NULL;
    void *part = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)start);
    if (part == MAP_FAILED) {
        file->failure = errno;
        return NULL;
    }
    madvise(part, bytes, MADV_DONTFORK);
    return part;
}

void trace_file_create(struct trace_file *file)
{
    struct trace_header header;
    describe_process(&header);
    snprintf(file->name, sizeof file->name, "%" PRIu32 "-%016" PRIx64 TRACE_SUFFIX, header.pid,
             hash_mix(hash_add(header.boot ^ header.pid_namespace, sys_now_ns())));
    struct stat status;
    int fd = open_in_folder(file->folder, file->name, O_CREAT | O_EXCL);
    struct trace_header *mapped;
    if (fd < 0 || sys_fstat(fd, &status)) {
        file->failure = errno;
    } else if ((mapped = map_part(file, fd, 0, sizeof header))) {
        *mapped = header;
        file->header = mapped;
        file->inode = status.st_ino;
        file->length_bytes = sizeof header;
    }
    sys_close(fd);
}

/* The reader has gone, or this file system cannot give room back. */
static bool is_left_unread(const struct trace_file *file, const struct stat *status)
{
    if ((uint64_t)status->st_blocks * S_BLKSIZE < TRACE_MAX_UNREAD_BYTES)
        return false;
    int mark = open_in_folder(file->folder, TRACE_PASSING_MARK, 0);
    sys_close(mark);
    return mark >= 0;
}

static void move_window(struct trace_file *file)
{
    uint64_t start = file->length_bytes / FIRST_WINDOW_BYTES * FIRST_WINDOW_BYTES;
    uint64_t bytes = start < LARGEST_WINDOW_BYTES ? start : LARGEST_WINDOW_BYTES;
    bytes += file->window ? 2 * FIRST_WINDOW_BYTES : FIRST_WINDOW_BYTES;
    if (file->window)
        munmap(file->window, file->window_end - file->window_start);
    file->window = NULL;

    struct stat status;
    int fd = open_in_folder(file->folder, file->name, 0);
    if (fd < 0 || sys_fstat(fd, &status))
        file->failure = errno;
    else if (status.st_ino != file->inode)
        file->failure = ESTALE;
    else if (is_left_unread(file, &status))
        file->failure = EDQUOT;
    else
        file->window = map_part(file, fd, start, bytes);
    sys_close(fd);
    file->window_start = start;
    file->window_end = start + bytes;
    file->header->stopped_errno = (uint32_t)file->failure;
}

void *trace_file_begin(struct trace_file *file, enum trace_type type, size_t bytes)
{
    bytes = (bytes + 7) & ~(size_t)7;
    if (!file->failure && file->length_bytes + bytes > file->window_end)
        move_window(file);
    if (!file->window)
        return NULL;
    struct trace_record *record =
        (void *)(file->window + (file->length_bytes - file->window_start));
    *record = (struct trace_record){.type = (uint16_t)type, .size_bytes = (uint16_t)bytes};
    return record;
}

void trace_file_commit(struct trace_file *file, struct trace_record *record)
{
    record->check = trace_check(record);
    file->length_bytes += record->size_bytes;
    __atomic_store_n(&file->header->length_bytes, file->length_bytes, __ATOMIC_RELEASE);
}

static void note_death(const struct trace_file *file, const char *name, uint64_t now_ns)
{
    struct trace_header other;
    int fd = open_in_folder(file->folder, name, O_NONBLOCK);
    if (fd >= 0 && syscall(SYS_pread64, fd, &other, sizeof other, 0) == sizeof other &&
        memcmp(other.magic, TRACE_MAGIC, sizeof other.magic) == 0 &&
        other.version == TRACE_VERSION && !other.exit_ns && !other.gone_ns &&
        other.boot == file->header->boot && other.pid_namespace == file->header->pid_namespace)
        syscall(SYS_pwrite64, fd, &now_ns, sizeof now_ns, offsetof(struct trace_header, gone_ns));
    sys_close(fd);
}

struct death_check {
    const struct trace_file *file;
    uint64_t now_ns;
};

static void check_for_death(const char *name, void *context)
{
    const struct death_check *check = context;
    const struct trace_file *file = check->file;
    struct span rest = span_of(name);
    uint64_t pid;
    if (!strstr(name, TRACE_SUFFIX) || strcmp(name, file->name) == 0 ||
        !span_to_u64(span_split(&rest, '-'), &pid) || !pid || pid > INT32_MAX)
        return;
    /* Another file with our own PID is from before an exec. */
    if (pid == file->header->pid || (kill((pid_t)pid, 0) && errno == ESRCH))
        note_death(file, name, check->now_ns);
}

void trace_file_note_deaths(const struct trace_file *file, uint64_t now_ns)
{
    int folder = sys_openat(AT_FDCWD, file->folder, O_RDONLY | O_DIRECTORY, 0);
    sys_each_name(folder, check_for_death, &(struct death_check){file, now_ns});
    sys_close(folder);
}

void trace_file_forget(struct trace_file *file)
{
    *file = (struct trace_file){.folder = file->folder};
}
