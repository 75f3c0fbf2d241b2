#include "sim/libs/nccl/exchange.h"

#include "sim/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    POLL_US = 200
};

struct board {
    atomic_int joined, left;
    struct place {
        _Atomic pid_t pid;
        atomic_ulong rounds_posted;
        /* Two suffice: nobody starts a round before all have posted the one before it. */
        struct message messages[2];
    } places[];
};

struct exchange {
    struct board *board;
    size_t board_bytes;
    int file; /* holds a lock on this rank's byte, which the kernel drops when the process dies */
    int rank, ranks;
    unsigned long rounds;
    atomic_bool aborted;
    struct exchange *next; /* among those that this process has left */
};

static struct flock byte_of(int rank)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

struct exchange *exchange_join(const char *path, bool create, int ranks, int rank)
{
    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange)
        return NULL;
    size_t bytes = sizeof(struct board) + ranks * sizeof(struct place);
    int file = files_open(path, O_RDWR | O_NOFOLLOW | (create ? O_CREAT : 0), 0600);
    struct flock mine = byte_of(rank);
    struct board *board = MAP_FAILED;
    if (file >= 0 && !ftruncate(file, (off_t)bytes) && !fcntl(file, F_SETLK, &mine))
        board = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (board == MAP_FAILED) {
        int error = errno;
        if (file >= 0)
            close(file);
        free(exchange);
        errno = error;
        return NULL;
    }
    *exchange = (struct exchange){board, bytes, file, rank, ranks, 0, false, NULL};
    board->places[rank].pid = getpid();
    if (++board->joined == ranks)
        unlink(path);
    return exchange;
}

struct message *exchange_outbox(struct exchange *exchange)
{
    return &exchange->board->places[exchange->rank].messages[(exchange->rounds + 1) % 2];
}

/* One thread may drive several ranks in turn, so waiting for those would never end. They are taken
 * to hold what this rank holds. */
static bool in_this_process(const struct exchange *exchange, int rank)
{
    return exchange->board->places[rank].pid == exchange->board->places[exchange->rank].pid;
}

static bool has_gone(const struct exchange *exchange, int rank)
{
    struct flock theirs = byte_of(rank);
    return exchange->board->places[rank].pid && !fcntl(exchange->file, F_GETLK, &theirs) &&
           theirs.l_type == F_UNLCK;
}

bool exchange_round(struct exchange *exchange)
{
    struct place *places = exchange->board->places;
    unsigned long round = ++exchange->rounds;
    places[exchange->rank].rounds_posted = round;
    for (int rank = 0; rank < exchange->ranks; rank++) {
        while (places[rank].rounds_posted < round && !in_this_process(exchange, rank)) {
            if (exchange->aborted ||
                (has_gone(exchange, rank) && places[rank].rounds_posted < round))
                return false;
            usleep(POLL_US);
        }
    }
    return !exchange->aborted;
}

const struct message *exchange_message(const struct exchange *exchange, int rank)
{
    int from = in_this_process(exchange, rank) ? exchange->rank : rank;
    return &exchange->board->places[from].messages[exchange->rounds % 2];
}

void exchange_abort(struct exchange *exchange)
{
    exchange->aborted = true;
}

/* The lock stays until all have left. A real rank would go on waiting for one that has left, and
 * so cannot fail, and have a launcher end the job, before that one has come to its own end. */
void exchange_leave(struct exchange *exchange)
{
    static struct exchange *_Atomic lingering;
    exchange->board->left++;
    exchange->next = atomic_exchange(&lingering, NULL);
    for (struct exchange *next; exchange; exchange = next) {
        next = exchange->next;
        if (exchange->board->left < exchange->ranks) {
            exchange->next = lingering;
            while (!atomic_compare_exchange_weak(&lingering, &exchange->next, exchange))
                continue;
            continue;
        }
        munmap(exchange->board, exchange->board_bytes);
        close(exchange->file);
        free(exchange);
    }
}
