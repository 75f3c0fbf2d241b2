/* The reasons that an answer may not last. */
#pragma once

enum risk_kind {
    RISK_NO_TRAINING,
    RISK_RISING,
    RISK_UNEVEN,
    RISK_ADAPTS,
    RISK_RETRIES,
    RISK_NEIGHBOUR,
    RISK_UNMODELLED,
    RISK_GUESSED_VALUES,
    RISK_KINDS,
};

extern const char *const risk_names[RISK_KINDS];
