/* The cards and the queue as JSON. */
#pragma once

#include "cli/commands/top/overview.h"

json_t *overview_cards_json(const struct overview *overview);
json_t *overview_queue_json(const struct overview *overview);
