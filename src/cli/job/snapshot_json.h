/* A snapshot as JSON, for top and quota. */
#pragma once

#include "cli/job/snapshot.h"

/* Its owner must be set. */
json_t *document_of_quota(const struct quota *quota);

json_t *document_of_entry(const struct snapshot_entry *entry);

/* An array of the jobs, or of the groups. */
json_t *document_of_kind(const struct snapshot *snapshot, enum place_kind kind);
