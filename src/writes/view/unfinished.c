#include "writes/view/unfinished.h"

#include "writes/base/layer.h"
#include "writes/base/raw.h"
#include "writes/base/reader.h"

static _Atomic long count;

/* With the PID, since a child that closes what it inherited has finished nothing. */
static bool name_link(long fd, struct own_path *link)
{
    struct stat status;
    if (raw_fstat(fd, &status) || !S_ISREG(status.st_mode))
        return false;
    *link = layer_own_path(WRITES_UNFINISHED "/");
    char *end = path_put_number(strchr(link->text, '\0'), (uint64_t)RAW(getpid, 0));
    path_put_number(stpcpy(end, "-"), status.st_ino);
    return true;
}

void unfinished_begin(long fd, const char *path)
{
    struct own_path link;
    if (name_link(fd, &link) && !RAW(symlinkat, path, AT_FDCWD, link.text))
        count++;
}

bool unfinished_any(void)
{
    return count > 0;
}

void unfinished_end(long fd)
{
    struct own_path link;
    if (unfinished_any() && name_link(fd, &link) &&
        !raw_exists(layer_own_path(WRITES_STOPPED).text) && !RAW(unlinkat, AT_FDCWD, link.text, 0))
        count--;
}

void unfinished_end_all(void)
{
    if (!unfinished_any())
        return;
    struct reader reader;
    reader_open(&reader, "/proc/self/fd");
    for (const struct dirent64 *entry; (entry = reader_next(&reader));)
        unfinished_end((long)path_take_number(&(const char *){entry->d_name}, 10));
}
