#include "nvml.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int (*start)(void), (*get_card)(unsigned, void **), (*get_memory)(void *, void *);
static void *card;

bool maps_a_device_file(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[4096];
    bool found = false;
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strstr(line, " /dev/nvidia") || strstr(line, "bssim-nvidia-uvm");
    if (maps)
        fclose(maps);
    return found;
}

static int read_memory(void)
{
    unsigned long long memory[3];
    return get_memory(card, memory);
}

static void in_child(void (*work)(void))
{
    pid_t child = fork();
    if (!child) {
        work();
        _exit(0);
    }
    int status = -1;
    if (waitpid(child, &status, 0) != child || status)
        printf("\na child that uses NVML ends cleanly: NO (status %d)\n", status);
}

static void use_after_fork(void)
{
    printf("NVML in a forked child: returns %d;", read_memory());
    printf(" starts again with %d;", start());
    printf(" then returns %d for the parent's handle\n", read_memory());
    CUresult status = cuInit(0);
    printf("CUDA starts in a child of a process that started NVML: %s (status %d)\n",
           status ? "NO" : "yes", status);
}

static void start_and_fork(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    start = library ? dlsym(library, "nvmlInit_v2") : NULL;
    if (!start || start()) {
        puts("NVML starts: no");
        return;
    }
    get_card = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    get_memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    printf("NVML reads a card's memory: returns %d\n", get_card(0, &card) ?: read_memory());
    printf("NVML alone maps no device file: %s\n", maps_a_device_file() ? "NO" : "yes");
    in_child(use_after_fork);
}

void probe_nvml(void)
{
    in_child(start_and_fork);
}
