/* Memory that the driver grows and shrinks by itself, and whose size we can only read: a pool's, or
 * a device's for graphs.
 *
 * Requests take turns, so that growth is put down to the one that caused it. A turn is no lock: the
 * driver may block in one request until another is made, so a turn that lasts is taken over. */
#pragma once

#include "shim/account/account.h"

struct gauge {
    /* Called with no lock held. Returns `fallback_bytes` if the driver will not say. */
    uint64_t (*read)(struct gauge *gauge, uint64_t fallback_bytes);
    struct device *device;
    counter charged_bytes;

    /* The rest is gauge.c's. */
    counter version;        /* rises when a reading taken earlier may have gone stale */
    counter match_count;    /* readings that found the charge right */
    counter turn;           /* whose it is, or 0 */
    uint64_t claimed_bytes; /* the growth that requests under way answer for */
    unsigned request_count;
};

/* Fails while the gauge is charged or has a request under way. */
bool gauge_try_start(struct gauge *gauge, struct device *device,
                     uint64_t (*read)(struct gauge *, uint64_t));

/* Charges what the driver holds, whatever the limit; but growth is left to requests under way. */
void gauge_follow(struct gauge *gauge);

/* Around one request. The thread is in one gauge at a time. */
void gauge_enter(struct gauge *gauge);
void gauge_leave(void);
bool gauge_is_entered(const struct gauge *gauge);

/* account_reserve for a request of which `idle_bytes` may be served by what the driver has. It
 * grows by whole steps, and may grow by all of the request. Other members are kept from that much
 * too, or if there is no room for it, from taking the same chance. */
bool gauge_reserve(struct request *request, uint64_t idle_bytes);

/* Whether the driver holds more than is charged. */
bool gauge_has_grown(struct gauge *gauge);

/* After the driver call: charges the request for the growth, out of its reservation and more if
 * need be. False, with nothing charged, if that does not fit. */
bool gauge_settle(struct request *request, uint64_t *growth_bytes);

/* For a thread that ends inside a request. */
void gauge_abandon_thread(void);
