/* Helps a static program, or one in Go, which passes no hook and so sees only real paths. */
#pragma once

#include "writes/base/layer.h"

/* Adds to the command's fence what would have slowed other programs. It stays on this thread. */
void static_forbid_truncating(void);

/* If `word` is a path that only the view has, or a file that was changed, writes its real path to
 * `out`, which has room for `size`. Returns the bytes that this takes, or zero. */
size_t static_real_path(const char *word, char *out, size_t size);

/* The entry of the environment that gives it a real folder for temporary files. */
struct own_path static_temporary_folder(void);

/* Before the name of the TMPDIR that it would have had, which its own children get back. */
#define STATIC_KEPT "_BSGUARD_"
void static_restore_temporary_folder(void);
