/* Matches lines against --step-regex with PCRE2, in bounded time. */
#pragma once

#include "common/error.h"
#include "common/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    bool has_group;
    uint64_t slow_lines; /* given up on, and so taken for no match */

    pcre2_code *code;
    pcre2_match_data *data;
    pcre2_match_context *context;
    uint64_t spare_steps;
};

int pattern_open(struct pattern *pattern, const char *text, struct error *error);
void pattern_close(struct pattern *pattern);

bool pattern_is_refused(const char *text);

/* On a match `group` is the first group, whose start is NULL if it took no part. */
bool pattern_match(struct pattern *pattern, const char *line, struct span *group);
