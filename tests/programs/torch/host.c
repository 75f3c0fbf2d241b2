/* Loads copies of the fake PyTorch and trains in each. Usage: host local|global LIBRARY... */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int first_free_descriptor(void)
{
    int fd = open("/", O_RDONLY);
    close(fd);
    return fd;
}

int main(int argc, char **argv)
{
    int free_before = first_free_descriptor();
    for (int i = 2; i < argc; i++) {
        void *copy = dlopen(argv[i], RTLD_LAZY | (strcmp(argv[1], "global") ? 0 : RTLD_GLOBAL));
        if (copy)
            ((void (*)(void))dlsym(copy, "train"))();
        const char *error = dlerror();
        if (error) {
            fprintf(stderr, "%s\n", error);
            return 1;
        }
    }
    return first_free_descriptor() != free_before;
}
