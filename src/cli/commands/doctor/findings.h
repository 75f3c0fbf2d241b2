/* What the doctor has found, shown line by line as it comes and kept for the JSON document. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum health {
    HEALTH_OK,
    HEALTH_WARNING, /* guarding works, but mind this */
    HEALTH_PROBLEM, /* guarding would not work */
};

struct findings {
    json_t *list;
    unsigned problems;
};

__attribute__((format(printf, 4, 5))) void findings_add(struct findings *findings,
                                                        enum health health, const char *topic,
                                                        const char *format, ...);

/* Says what to do about the finding that was just added. */
__attribute__((format(printf, 2, 3))) void findings_advise(struct findings *findings,
                                                           const char *format, ...);
