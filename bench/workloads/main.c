/* The flags and the training loop that all three workloads share. */
#include "model.h"

#include <argp.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The linker makes this another name for one of the models. */
extern const struct model workload;

enum {
    BATCH,
    STEPS,
    FIRST_SIZE,
    MAX_FLAGS = FIRST_SIZE + MODEL_MAX_SIZES
};
enum {
    KEY_RATE = 256,
    KEY_FIRST_FLAG
};

static struct size_flag flags[MAX_FLAGS] = {
    [BATCH] = {"batch", "samples in a step", 32, INT32_MAX},
    [STEPS] = {"steps", "training steps", 20, INT32_MAX},
};
static int64_t values[MAX_FLAGS];
static double rate = 1e-3;

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    char *end;
    int flag = key - KEY_FIRST_FLAG;
    if (flag >= 0 && flag < MAX_FLAGS) {
        values[flag] = strtoll(text, &end, 10);
        if (*end || values[flag] < 1 || values[flag] > flags[flag].most)
            argp_error(state, "--%s takes a whole number from 1 to %" PRId64 ", not '%s'",
                       flags[flag].name, flags[flag].most, text);
    } else if (key == KEY_RATE) {
        rate = strtod(text, &end);
        if (*end || !(rate > 0 && rate <= 1))
            argp_error(state, "--lr takes a number above 0 and at most 1, not '%s'", text);
    } else if (key == 'h') {
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    } else if (key == ARGP_KEY_END) {
        const char *complaint = workload.complain ? workload.complain(values + FIRST_SIZE) : NULL;
        if (complaint)
            argp_error(state, "%s", complaint);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static void parse_flags(int argc, char **argv)
{
    char help[MAX_FLAGS][128];
    struct argp_option options[2 + MAX_FLAGS + 1] = {
        {.key = 'h', .flags = OPTION_HIDDEN},
        {"lr", KEY_RATE, "RATE", 0, "Adam's learning rate (0.001)", 0},
    };
    for (int i = 0; i < MODEL_MAX_SIZES; i++)
        flags[FIRST_SIZE + i] = workload.flags[i];
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++) {
        values[i] = flags[i].standard;
        snprintf(help[i], sizeof help[i], "%s (%" PRId64 ")", flags[i].help, values[i]);
        options[2 + i] =
            (struct argp_option){flags[i].name, KEY_FIRST_FLAG + i, "N", 0, help[i], 0};
    }
    argp_err_exit_status = 2;
    struct argp parser = {.options = options, .parser = parse_flag, .doc = workload.summary};
    errno = argp_parse(&parser, argc, argv, 0, NULL, NULL);
    if (errno)
        err(EXIT_FAILURE, "reading the flags");
}

int main(int argc, char **argv)
{
    parse_flags(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct graph graph = {0};
    device_open();
    workload.build(&graph, values[BATCH], values + FIRST_SIZE);
    real loss = 0;
    for (int64_t step = 1; step <= values[STEPS] && isfinite(loss); step++) {
        workload.draw_batch(&graph, values[BATCH], values + FIRST_SIZE, (uint64_t)step);
        loss = graph_forward(&graph);
        graph_backward(&graph);
        graph_update(&graph, (real)rate, step);
        device_wait();
        printf("step %" PRId64 " loss %.4f\n", step, (double)loss);
    }
    graph_free(&graph);
    device_close();
    if (!isfinite(loss))
        errx(EXIT_FAILURE, "training diverged; try a lower --lr");
    return EXIT_SUCCESS;
}
