/* crowd COUNT MIB: that many processes start CUDA at the same moment and each ask for so much.
 * It prints how many were granted and refused, and keeps them alive until its input ends. */
#include <cuda.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_for_end(int fd)
{
    for (char byte; read(fd, &byte, 1) > 0;)
        continue;
}

static void be_member(int gate, int answers, size_t bytes)
{
    CUcontext context;
    CUdeviceptr block;
    wait_for_end(gate);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        errx(1, "cannot start CUDA");
    char refused = (char)(bytes && cuMemAlloc(&block, bytes));
    if (write(answers, &refused, 1) != 1)
        err(1, "write");
    close(answers);
    wait_for_end(STDIN_FILENO);
    exit(0);
}

int main(int argc, char **argv)
{
    int gate[2], answers[2];
    if (argc != 3 || pipe(gate) || pipe(answers))
        errx(1, "usage: crowd COUNT MIB");
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0) {
            close(gate[1]);
            be_member(gate[0], answers[1], strtoul(argv[2], NULL, 10) << 20);
        }
    }
    close(gate[1]);
    close(answers[1]);
    int counts[2] = {0};
    for (char refused; read(answers[0], &refused, 1) == 1;)
        counts[refused != 0]++;
    printf("%d %d\n", counts[0], counts[1]);
    fflush(stdout);
    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    return failed;
}
