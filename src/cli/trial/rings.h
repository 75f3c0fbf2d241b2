/* Reads the launch rings of a trial's processes, finds their steps and has them timed. */
#pragma once

#include "cli/trial/observation.h"
#include "cli/trial/request.h"
#include "common/ledger.h"

struct ring_reader;

/* Zero it, and then set the first two. */
struct rings {
    const char *folder;
    const struct request *request;
    struct ring_reader *readers;
    size_t count, capacity;
    uint64_t first_reached_ns;
};

/* Takes in the new launches and adds them to `seen->activity`. Unless the request has a regex, it
 * also fills in the steps, their timing and whether they were reached. Uses the peak in `seen`. */
void rings_read(struct rings *rings, const struct ledger *ledger, struct observation *seen);

void rings_close(struct rings *rings);
