/* The names in a folder of the view. */
#pragma once

#include "writes/base/reader.h"
#include "writes/view/lookup.h"

/* Lower names come first, in their own order. */
struct listing {
    struct entry *folder;
    bool is_in_upper;
    struct reader reader;
};

void listing_open(struct listing *listing, struct entry *folder);

/* As reader_next. A type is DT_UNKNOWN where the view may have another. */
const struct dirent64 *listing_next(struct listing *listing);

bool listing_is_empty(struct entry *folder);

/* Whether the kernel's listing of an open folder is not the view's. `folder` is then set. */
bool listing_differs(int fd, struct entry *folder);
