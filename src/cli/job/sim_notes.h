/* Reads where a simulated run fell short, and words it for every command. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each list has commas between its names, and no repeats. */
struct sim_notes {
    char unsupported[256];    /* functions called that are not modelled */
    char not_modelled[512];   /* memory that is only estimated, or not counted */
    char data_dependent[256]; /* operations whose shapes depend on computed values */
    char framework[32];       /* one that cannot be simulated, as "JAX" */
    bool guess_read;          /* a longer value was read that no kernel computed */
    bool byte_read;           /* BSSIM_READ_BYTE may have steered the program */
    bool card_read;           /* the program's own code asked for the card's name or size */
    bool out_of_step;         /* ranks met in collectives of different sizes */
    bool static_runtime;      /* it uses NVIDIA's own runtime, which cannot be simulated */
};

/* Overwrites `notes`, which is empty if the run noted nothing or `state_dir` is NULL. */
void sim_notes_read(const char *state_dir, struct sim_notes *notes);

/* The first three end a search, whose error then names them. */
enum sim_note {
    SIM_NOTE_FRAMEWORK,
    SIM_NOTE_STATIC_RUNTIME,
    SIM_NOTE_UNSUPPORTED,
    SIM_NOTE_NOT_MODELLED,
    SIM_NOTE_DATA_DEPENDENT,
    SIM_NOTE_COUNT
};

/* NULL if that was not noted. The caller frees it. */
char *sim_notes_sentence(const struct sim_notes *notes, enum sim_note note);

/* What to keep free of a limit for the memory that is only estimated. */
struct sim_margin {
    uint64_t bytes;
    bool covers_all; /* nothing is left out for which no margin is known */
};

struct sim_margin sim_notes_margin(const struct sim_notes *notes, uint64_t limit_bytes);

/* Warns of every note. Those with which the simulator has just ended a program go to `repeat`. */
void sim_notes_tell(const struct sim_notes *notes, void (*repeat)(const char *format, ...));

/* What to add to the news that the program failed: "" unless it had read a guessed value. */
const char *sim_notes_excuse(const struct sim_notes *notes);
