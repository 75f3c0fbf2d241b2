#include "writes/view/listing.h"

#include "writes/base/raw.h"

void listing_open(struct listing *listing, struct entry *folder)
{
    listing->folder = folder;
    listing->is_in_upper = !folder->is_borrowed;
    reader_open(&listing->reader, folder->real);
}

static bool holds_layer(const struct entry *folder)
{
    return layer.root + folder->length == strrchr(layer.root, '/') &&
           !strncmp(layer.root, folder->path, folder->length);
}

static bool is_listed(const struct listing *listing, struct dirent64 *name)
{
    struct entry *folder = listing->folder;
    if (listing->is_in_upper && name->d_type == DT_LNK)
        name->d_type = DT_UNKNOWN;
    /* A walk that went in there would go through the whole view again. */
    if (holds_layer(folder) && strcmp(name->d_name, strrchr(layer.root, '/') + 1) == 0)
        return false;
    if (!folder->is_merged)
        return true;
    uint64_t key = layer_name_key(layer_folder_key(folder->path, folder->length), name->d_name);
    if (!listing->is_in_upper && !layer_may_have(MARK_TOUCHED, key))
        return true;
    if (layer_has(MARK_GONE, key))
        return listing->is_in_upper;
    if (!listing->is_in_upper)
        return true;
    struct stat status = {0};
    char *end = strchr(folder->upper, '\0');
    if (path_append(folder->upper, name->d_name))
        raw_lstat(folder->path, &status);
    *end = '\0';
    return !status.st_mode;
}

const struct dirent64 *listing_next(struct listing *listing)
{
    for (;;) {
        const struct dirent64 *name = reader_next(&listing->reader);
        if (name && is_listed(listing, (struct dirent64 *)name))
            return name;
        if (name)
            continue;
        if (listing->is_in_upper || !listing->folder->is_merged)
            return NULL;
        listing->is_in_upper = true;
        reader_open(&listing->reader, listing->folder->upper);
    }
}

bool listing_is_empty(struct entry *folder)
{
    struct listing listing;
    listing_open(&listing, folder);
    bool is_empty = !listing_next(&listing);
    reader_close(&listing.reader);
    return is_empty;
}

bool listing_differs(int fd, struct entry *folder)
{
    struct stat status;
    if (!layer_is_on() || raw_fstat(fd, &status) ||
        !(layer.state->has_stubs || layer_may_have(MARK_MERGED, layer_inode_key(&status))))
        return false;
    return !lookup_existing(folder, fd, ".", 0) && (folder->in_upper || holds_layer(folder));
}
