#include "sim/base/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct settings settings;

static const char *text_of(const char *name, const char *fallback)
{
    const char *text = getenv(name);
    return text && *text ? text : fallback;
}

static uint64_t number_of(const char *name, uint64_t fallback, uint64_t least, uint64_t most)
{
    const char *text = text_of(name, NULL);
    if (!text)
        return fallback;
    char *end;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || value < least || value > most) {
        dprintf(STDERR_FILENO,
                "bsguard simulator: %s=%.80s: expected a whole number from %" PRIu64 " to %" PRIu64
                "\n",
                name, text, least, most);
        _exit(125);
    }
    return value;
}

static void read_settings(void)
{
    const uint64_t most_bytes = (uint64_t)1 << 50, most_time = 1000000000;
    int saved_errno = errno;
    snprintf(settings.name, sizeof settings.name, "%s", text_of("BSSIM_NAME", "Simulated GPU"));
    settings.memory_bytes = number_of("BSSIM_MEMORY", 24 * 1024 * SIM_MIB, 1, most_bytes);
    settings.context_bytes = number_of("BSSIM_CONTEXT", 0, 0, most_bytes);
    settings.module_bytes = number_of("BSSIM_MODULE", 0, 0, most_bytes);
    settings.counts_code = (int)number_of("BSSIM_CODE", 0, 0, 1);
    settings.nccl_bytes = number_of("BSSIM_NCCL", 0, 0, most_bytes);
    settings.latency_us = number_of("BSSIM_LATENCY_US", 0, 0, most_time);
    settings.linger_ms = number_of("BSSIM_LINGER_MS", 0, 0, most_time);
    settings.kernel_us = number_of("BSSIM_KERNEL_US", 0, 0, most_time);
    settings.card_count = (int)number_of("BSSIM_COUNT", 1, 0, SIM_MAX_CARDS);
    int capability = (int)number_of("BSSIM_CC", 80, 50, 999);
    settings.major = capability / 10;
    settings.minor = capability % 10;
    settings.sm_count = (int)number_of("BSSIM_SMS", 108, 1, 4096);
    settings.read_byte = (int)number_of("BSSIM_READ_BYTE", 0, 0, 1);
    settings.context_ms = number_of("BSSIM_CONTEXT_MS", 0, 0, most_time);
    settings.module_ms = number_of("BSSIM_MODULE_MS", 0, 0, most_time);
    settings.graph_peers = (int)number_of("BSSIM_GRAPH_PEERS", 1, 1, SIM_MAX_CARDS);
    settings.unified = (int)number_of("BSSIM_UNIFIED", 0, 0, 1);
    const char *pids = text_of("BSSIM_NVML_PIDS", "");
    settings.nvml_pids = !strcmp(pids, "foreign")  ? PIDS_FOREIGN
                         : !strcmp(pids, "shared") ? PIDS_SHARED
                         : !strcmp(pids, "none")   ? PIDS_NONE
                                                   : PIDS_OWN;
    const char *folder = text_of("BSSIM_DIR", NULL);
    if (folder && !realpath(folder, settings.folder)) {
        dprintf(STDERR_FILENO, "bsguard simulator: BSSIM_DIR=%s: %m\n", folder);
        _exit(125);
    }
    errno = saved_errno;
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

/* A warm trial has a card of its own, even if its parent has asked NVML how many there are. */
static void forget(void)
{
    once = (pthread_once_t)PTHREAD_ONCE_INIT;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget);
}

const struct settings *settings_get(void)
{
    pthread_once(&once, read_settings);
    return &settings;
}

void settings_card_uuid(int card, unsigned char uuid[16])
{
    /* The first byte differs as well as the last, so that a short prefix names one card. */
    static const unsigned char pattern[16] = {0x50, 0x1a, 0x7e, 0xd0, 0xb5, 0x9a, 0x4d, 0x00, 0x80};
    memcpy(uuid, pattern, sizeof pattern);
    uuid[0] += card;
    uuid[15] = card;
}

void settings_card_uuid_text(int card, char text[41])
{
    unsigned char uuid[16];
    settings_card_uuid(card, uuid);
    text += sprintf(text, "GPU");
    for (int i = 0; i < 16; i++)
        text += sprintf(text, i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
                        uuid[i]);
}

int settings_card_bus(int card)
{
    return 0x10 + card;
}

int settings_card_at(const char *pci_id)
{
    unsigned long parts[3] = {0};
    char *end;
    int count = 0;
    do {
        parts[count++] = strtoul(pci_id, &end, 16);
        pci_id = end + 1;
    } while (*end == ':' && count < 3);
    if (count < 2 || (count == 3 && parts[0]) || parts[count - 1] ||
        (*end && strcmp(end, ".0") != 0))
        return -1;
    for (int card = 0; card < settings_get()->card_count; card++)
        if (parts[count - 2] == (unsigned long)settings_card_bus(card))
            return card;
    return -1;
}
