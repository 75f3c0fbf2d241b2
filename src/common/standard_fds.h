/* Keeps our files off descriptors 0, 1 and 2 when the program was started without them.
 *
 * What the program prints would otherwise go into the file. Moving a descriptor after it is opened
 * is too late, because another thread may print in between. */
#pragma once

/* Fills each closed one with a stand-in that fails every read and write, as a closed one does, and
 * that exec closes. Calls nest, from any number of threads, and leave errno alone. */
void standard_fds_cover(void);
void standard_fds_uncover(void);

/* In a forked child, whose other threads are gone. */
void standard_fds_forget(void);
