/* Tells the user, and the command that started the run, where the simulation falls short. */
#pragma once

enum note_kind {
    NOTE_UNSUPPORTED,    /* detail: a function that was called and is not modelled */
    NOTE_NOT_MODELLED,   /* detail: memory that is only estimated, as "cuDNN's attention" */
    NOTE_BYTE_READ,      /* no detail: a one-byte value was read that no kernel computed */
    NOTE_DATA_DEPENDENT, /* detail: an operation whose shape depends on computed values */
    NOTE_STATIC_RUNTIME, /* no detail: NVIDIA's own runtime is in the process */
    NOTE_GUESS_READ,     /* no detail: any longer value was read that no kernel computed */
    NOTE_FRAMEWORK,      /* detail: one that cannot run here, as "JAX" */
    NOTE_OUT_OF_STEP,    /* no detail: ranks met in collectives of different sizes */
    NOTE_KINDS
};

/* Appends "KIND detail" to $BSSIM_DIR/notes and says so on stderr, once for each kind and detail
 * in this library and process. `detail` may be NULL. Thread-safe, and cheap when repeated. */
void note_once(enum note_kind kind, const char *detail);

/* Makes $BSSIM_DIR/launched, from when on what the program writes may be a kernel's junk. */
void note_launch(void);

/* The same as note_once, with the kind as the file spells it. An unknown word does nothing. */
void note_once_by_word(const char *word, const char *detail);
