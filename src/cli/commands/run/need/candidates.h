/* The cards that could ever serve a need, among those that the program may see. */
#pragma once

#include "cli/commands/run/need/bounds.h"
#include "cli/job/monitor.h"
#include "cli/job/probe.h"

struct candidates {
    struct probe probe;     /* in CUDA's order */
    struct monitor monitor; /* its cards are in that order too */
    char *inherited;        /* CUDA_VISIBLE_DEVICES, or NULL */
    struct ordinals {
        unsigned count, items[TICKET_MAX_CARDS];
    } ordinals; /* of the ticket's cards */
};

/* Lists them in the ticket, or says why its need can never be met. Close them in either case. */
int candidates_open(struct candidates *candidates, const struct env *env,
                    const struct bounds *bounds, struct ticket *ticket, struct error *error);
void candidates_close(struct candidates *candidates);

/* Reads the cards and the bounds. It fails if a quota has shrunk below the need. */
int candidates_read(struct candidates *candidates, const struct bounds *bounds, bool wants_details,
                    struct room_facts *facts, struct error *error);

const struct monitor_card *candidates_card(const struct candidates *candidates, unsigned index);

/* How CUDA_VISIBLE_DEVICES names one of the ticket's cards. */
struct phrase candidates_name(const struct candidates *candidates, unsigned index);
