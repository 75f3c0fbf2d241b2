/* What has been seen of one trial so far, on one node or on all of them. */
#pragma once

#include "cli/base/fields.h"
#include "cli/job/sim_notes.h"
#include "cli/speed/predict.h"
#include "cli/trial/miniature.h"
#include "cli/writes/layer.h"
#include "steps/shape.h"

/* Lines of output, or "". */
struct messages {
    char gpu_oom[200]; /* a framework's out-of-memory message, with no GPU work after it */
    char any_oom[200]; /* the first that is anything like one, and came after a refusal */
    char mention[200]; /* the same, whenever it came */
    char error[300];   /* what says why it failed, if it did; known only once it has ended */
    char killed[200];  /* a worker died of a signal */
};

/* The counts are those of the process that has fewest, of those that train. */
struct torch_seen {
    bool is_seen;      /* libbsguard-torch.so reported */
    bool is_blind;     /* but this PyTorch hides its backward passes from it */
    bool sees_tensors; /* and so every out-of-memory error */
    uint64_t backward_passes, optimizer_steps;
    uint64_t updates; /* optimizer steps, counting those of one iteration once */
    uint64_t live_peak_bytes;
    uint64_t wanted_bytes; /* as in struct torch_ring */
    uint64_t ooms;         /* errors that reached the program, in all processes */
};

static inline bool observation_sees_passes(const struct torch_seen *torch)
{
    return torch->is_seen && !torch->is_blind;
}

/* The step in which a refusal came proves nothing; the one after it does. */
#define STEPS_PAST_REFUSAL 2
/* A program that is refused this often, and is still there, is not dying of it. */
#define ROUNDS_SURVIVED 3

/* What came of the refusals, PyTorch's own errors included. */
struct refusal_seen {
    uint64_t unmet; /* requests that the program went without */
    uint64_t first_unmet_bytes;
    uint64_t unmet_rounds; /* as in struct ring_refusals */
    bool only_backed_off;
    bool recurs; /* in most steps after the first, in which a cache takes shape */

    /* The last one. */
    uint64_t bytes;        /* zero for a context */
    uint64_t wanted_bytes; /* as in struct ring_refusals */
    char device[41];
    bool is_context, is_managed, is_self_imposed;
    bool work_followed, is_long_past;

    char neighbour[200]; /* who had filled a shared limit, if that is why one was refused */
};

/* How the memory of the fullest process moved. */
struct memory_seen {
    uint64_t floor_bytes;      /* what lasted from step to step; zero if unknown */
    uint64_t high_floor_bytes; /* the same at its highest: a step's results may outlive it */
    uint64_t managed_bytes;
    bool asked_free;
    bool is_growing; /* and the trial was not stopped because of that */
    struct unevenness uneven;
    bool
        is_climbing; /* what rises is the steps' own need, as with sorted data, and not the floor */
    struct needs needs;
    /* Of PyTorch's allocator alone: its cache, what the last step needed of that, the block by
     * which it must grow, and what others took beside it. */
    uint64_t reserved_bytes, step_peak_bytes, largest_bytes, outside_bytes;
    uint64_t pass_peak_bytes; /* its tensors' peak with the optimizer's steps left out */
    /* Where no tensors are seen: the most that was asked of the driver and not freed, on all
     * devices, and the largest request. */
    uint64_t requested_peak_bytes, largest_request_bytes;
};

enum {
    HOLDERS_NAMED = 8
};

/* The trial's processes on the card that bound it, largest first. */
struct holders_seen {
    uint64_t count;
    bool is_crowded; /* another card has fewer */
    struct holder {
        uint64_t pid, peak_bytes;
    } items[HOLDERS_NAMED];
};

struct observation {
    bool exited;
    uint64_t status;       /* as from waitpid */
    uint64_t start_code;   /* the exit code to end with, if the program cannot be tried at all */
    char start_error[768]; /* and why */
    bool reached;          /* it has run its steps */
    bool ran_enough;       /* it would have, but training is awaited or it is to run to its end */
    bool holding;          /* it must not be stopped yet: a refusal may still prove fatal */
    bool timed_out;
    bool was_stepping; /* when it timed out */

    uint64_t attached; /* processes that used CUDA */
    uint64_t workers;  /* those that train */
    uint64_t allocations;
    uint64_t refusals; /* by us, by the driver, or injected */
    uint64_t driver_refusals;
    uint64_t left_refused; /* processes whose last act was a refused request */
    bool died_refused;     /* one of those is dead */
    uint64_t peak_bytes;
    char device[41]; /* the UUID of the one with that peak */

    uint64_t steps;    /* of the process that has run fewest */
    uint64_t activity; /* changes whenever anything is launched or a step is printed */
    uint64_t launches;
    uint64_t idle_steps; /* printed, with no GPU work in them */
    bool detected;       /* the steps were neither printed nor marked, so their unit is a guess */
    double step_seconds, step_spread, speed_error; /* of the slowest process */
    double launches_per_step;
    double rise_bytes_per_step; /* zero unless memory was still rising */
    uint64_t slow_lines;        /* of output, on which --step-regex ran out of time */

    struct torch_seen torch;
    struct refusal_seen refusal;
    struct memory_seen memory;
    struct holders_seen holders;
    struct messages messages;
    struct sim_notes notes;
    struct miniature_seen miniature;
    struct predicted predicted; /* on the simulator */

    struct layer_weight early_writes; /* what it had written when it began to use the GPU */

    /* Known only after the trial. */
    bool cleaned_up;
    uint64_t survivors;
    bool memory_missing; /* the card's memory did not come back in time */
};

extern const struct field observation_fields[];

/* Adds one node's to the total, in which the worst decides. The caller works out `exited` and
 * `reached`, which depend on how many nodes there are. */
void observation_merge(struct observation *total, const struct observation *node);

/* The UUID of the card that refused it, or else of the one with its peak. */
static inline const char *observation_device(const struct observation *seen)
{
    return *seen->refusal.device ? seen->refusal.device : seen->device;
}

/* Decides when a trial has had its time. Zero it, and set the first two. */
struct deadline {
    uint64_t timeout_ns, start_ns;
    uint64_t steps, stepped_ns, activity, active_ns;
};

/* Whether the trial is over: it has exited, reached its steps or, as it then marks, timed out. */
bool observation_is_final(struct observation *seen, struct deadline *deadline, uint64_t now_ns);
