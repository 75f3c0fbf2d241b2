/* Writes a snapshot in Prometheus's text format, for node_exporter's textfile collector. */
#pragma once

#include "cli/commands/top/overview.h"

/* Replaces `path` atomically, so that a scrape never sees half of it. "-" is standard output. */
int prometheus_save(const struct snapshot *snapshot, const struct overview *overview,
                    const char *path, struct error *error);
