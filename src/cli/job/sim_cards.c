#include "cli/job/sim_cards.h"

const struct sim_card sim_cards[] = {
    {"t4-16g", "Tesla T4", 14910, 300, 75, 40},
    {"v100-16g", "Tesla V100-SXM2-16GB", 16130, 400, 70, 80},
    {"v100-32g", "Tesla V100-SXM2-32GB", 32494, 400, 70, 80},
    {"l4-24g", "NVIDIA L4", 22478, 300, 89, 58},
    {"a10g-24g", "NVIDIA A10G", 22502, 350, 86, 80},
    {"rtx3090-24g", "NVIDIA GeForce RTX 3090", 24124, 350, 86, 82},
    {"rtx4090-24g", "NVIDIA GeForce RTX 4090", 24080, 500, 89, 128},
    {"l40s-48g", "NVIDIA L40S", 45404, 550, 89, 142},
    {"a100-40g", "NVIDIA A100-SXM4-40GB", 40326, 500, 80, 108},
    {"a100-80g", "NVIDIA A100-SXM4-80GB", 81038, 500, 80, 108},
    {"h100-80g", "NVIDIA H100 80GB HBM3", 80994, 700, 90, 132},
    {"h200-141g", "NVIDIA H200", 143072, 700, 90, 132},
};

const size_t sim_card_count = sizeof sim_cards / sizeof *sim_cards;
