/* libc's streams of a folder's names. Every DIR that a program sees is ours. */
#pragma once

#include <dirent.h>
#include <stddef.h>

DIR *folders_open(int folder_fd, const char *path);
struct dirent *folders_read(DIR *folder);
int folders_close(DIR *folder);

/* As the system call getdents64. */
long folders_read_raw(int fd, char *out, size_t size);
