#include "cli/finder/risk.h"

const char *const risk_names[RISK_KINDS] = {
    [RISK_NO_TRAINING] = "no-training", [RISK_RISING] = "rising",
    [RISK_UNEVEN] = "uneven",           [RISK_ADAPTS] = "adapts",
    [RISK_RETRIES] = "retries",         [RISK_NEIGHBOUR] = "neighbour",
    [RISK_UNMODELLED] = "unmodelled",   [RISK_GUESSED_VALUES] = "guessed-values",
};
