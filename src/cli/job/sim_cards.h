/* The cards that --sim can stand in for. docs/evidence.md says where the figures come from. */
#pragma once

#include <stddef.h>

/* NVIDIA's published peaks, at boost clock and without sparsity. */
struct card_rates {
    double fp32_tflops;
    double tf32_tflops; /* 0 before Ampere */
    double half_tflops; /* fp16 or bf16 on tensor cores, accumulating in fp32 */
    double gigabytes_per_second;
    unsigned watts; /* of the whole board */
};

struct sim_card {
    const char *name;    /* the model, a dash and the size on its box */
    const char *product; /* as the driver names it */
    const char *traits;  /* what else sellers say of it: its socket, its kind of memory */
    unsigned memory_mib; /* what CUDA reports as total: less than the box says */
    unsigned context_mib;
    unsigned capability; /* 86 for compute capability 8.6 */
    unsigned sm_count;
    unsigned nccl_mib; /* for each communicator */
    struct card_rates rates;
};

extern const struct sim_card sim_cards[];
extern const size_t sim_card_count;

/* The size that it is sold as. */
unsigned sim_card_gigabytes(const struct sim_card *card);

/* The card whose architecture a bare size, such as --sim 24G, takes. */
#define SIM_CARD_FOR_SIZES "a100-40g"
