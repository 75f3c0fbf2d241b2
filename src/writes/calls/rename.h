/* Renaming, within the layer and between it and the places where writes are real. */
#pragma once

/* As renameat2. */
long rename_at(int from_fd, const char *from, int to_fd, const char *to, unsigned flags);
