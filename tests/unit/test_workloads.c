/* The workloads' arithmetic, compiled for the host in double precision. */
#define REAL double

#include "../../bench/workloads/matmul.h"
#include "../../bench/workloads/model.h"
#include "unit.h"

#include <math.h>

extern bool host_runs_backwards;

/* No two sizes are equal, so that a swapped pair cannot pass. */
static const struct {
    const struct model *model;
    int64_t sizes[MODEL_MAX_SIZES];
} small[] = {
    {&mlp_model, {7, 9, 2, 4}},
    {&transformer_model, {8, 1, 2, 5, 7}},
    {&convnet_model, {6, 4, 2, 5}},
};
enum {
    MODELS = sizeof small / sizeof *small,
    BATCH = 3
};

static struct graph graph;

static void start(int which, int64_t batch)
{
    small[which].model->build(&graph, batch, small[which].sizes);
    small[which].model->draw_batch(&graph, batch, small[which].sizes, 1);
}

static void stop(void)
{
    graph_free(&graph);
    device_close();
}

static double loss_with(double *weight, double change)
{
    double kept = *weight;
    *weight += change;
    double loss = graph_forward(&graph);
    *weight = kept;
    return loss;
}

START_TEST(every_gradient_matches_finite_differences)
{
    start(_i, BATCH);
    graph_forward(&graph);
    graph_backward(&graph);
    int weights = 0, moving = 0;
    for (struct tensor *tensor = graph.first; tensor; tensor = tensor->later)
        for (int64_t i = 0; tensor->adam_mean && i < tensor_count(tensor); i++) {
            double *weight = &tensor->values[i];
            double slope = (loss_with(weight, 1e-7) - loss_with(weight, -1e-7)) / 2e-7;
            ck_assert_double_eq_tol(tensor->gradient[i], slope, 1e-7);
            weights++;
            moving += fabs(slope) > 1e-4;
        }
    ck_assert_int_gt(moving, weights / 3);
}

static double two_steps(int which, bool backwards)
{
    host_runs_backwards = backwards;
    start(which, BATCH);
    graph_forward(&graph);
    graph_backward(&graph);
    graph_update(&graph, 0.01, 1);
    double loss = graph_forward(&graph);
    stop();
    return loss;
}

START_TEST(the_order_of_threads_changes_nothing)
{
    double backwards = two_steps(_i, true);
    ck_assert_double_eq_tol(two_steps(_i, false), backwards, 1e-9);
}

START_TEST(no_position_sees_a_later_token)
{
    start(1, 1);
    double before[5];
    graph_forward(&graph);
    for (int i = 0; i < 5; i++)
        before[i] = graph.last->values[i * graph.last->cols];
    graph.tokens[2] = (graph.tokens[2] + 1) % 7;
    graph_forward(&graph);
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(graph.last->values[i * graph.last->cols] == before[i], i < 2);
}

START_TEST(gemm_is_column_major)
{
    /* [1 3 5; 2 4 6] times the transpose of [1 0 2], with a padded leading dimension for A. */
    double a[] = {1, 2, NAN, 3, 4, NAN, 5, 6, NAN}, b[] = {1, 0, 2}, c[] = {100, 200};
    struct gemm call = {.m = 2, .n = 1, .k = 3, .count = 1, .alpha = 2, .beta = 1};
    call.a = a, call.lda = 3;
    call.b = b, call.ldb = 1, call.transpose_b = true;
    call.c = c, call.ldc = 2;
    device_gemm(&call);
    ck_assert_double_eq(c[0], 122);
    ck_assert_double_eq(c[1], 228);
}

static struct matrices random_matrices(int64_t count, int64_t rows, int64_t cols, bool transpose)
{
    double *values = device_alloc(count * rows * cols, sizeof *values);
    fill_uniform(values, count * rows * cols, 0, 1, (uint64_t)(rows * 100 + cols));
    return (struct matrices){values, transpose ? cols : rows, transpose ? rows : cols, transpose};
}

static double at(struct matrices x, int64_t index, int64_t row, int64_t col)
{
    const double *matrix = x.values + index * x.rows * x.cols;
    return x.transposed ? matrix[col * x.cols + row] : matrix[row * x.cols + col];
}

/* Bits of _i: which sides are transposed, and whether rows or whole matrices get cut apart. */
START_TEST(products_cut_into_several_calls_are_exact)
{
    int64_t count = 9, m = _i & 8 ? 23 : 2, k = _i & 8 ? 19 : 3, n = 5;
    struct matrices a = random_matrices(count, m, k, _i & 1);
    struct matrices b = random_matrices(count, k, n, _i & 2);
    struct matrices c = random_matrices(count, m, n, _i & 4);
    struct matrices before = random_matrices(count, m, n, _i & 4);
    matmul_add(c, a, b, count, 3);
    for (int64_t i = 0; i < count * m * n; i++) {
        int64_t index = i / (m * n), row = i / n % m, col = i % n;
        double expected = at(before, index, row, col);
        for (int64_t inner = 0; inner < k; inner++)
            expected += 3 * at(a, index, row, inner) * at(b, index, inner, col);
        ck_assert_double_eq_tol(at(c, index, row, col), expected, 1e-12);
    }
}

START_TEST(columns_taller_than_the_scratch_are_summed_whole)
{
    int64_t rows = 2 * COLUMN_PARTS + 7;
    double *x = device_alloc(rows * 3, sizeof *x), sums[] = {1, 0, 0};
    repeat_row(x, (double[]){1, 2, 3}, rows, 3);
    column_sums(sums, x, x, device_alloc(COLUMN_PARTS * 3, sizeof *x), rows, 3);
    ck_assert_double_eq(sums[0], rows + 1);
    ck_assert_double_eq(sums[2], rows * 9);
}

START_TEST(adam_moves_by_its_rate_under_a_steady_gradient)
{
    double weight = 0, mean = 0, square = 0, gradient = -40;
    for (int step = 1; step <= 5; step++)
        adam_update(&weight, &mean, &square, &gradient, 1, 0.1, step);
    ck_assert_double_eq_tol(weight, 0.5, 1e-8);
}

const char *unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, stop);
    tcase_add_loop_test(tests, every_gradient_matches_finite_differences, 0, MODELS);
    tcase_add_loop_test(tests, the_order_of_threads_changes_nothing, 0, MODELS);
    tcase_add_test(tests, no_position_sees_a_later_token);
    tcase_add_test(tests, gemm_is_column_major);
    tcase_add_loop_test(tests, products_cut_into_several_calls_are_exact, 0, 16);
    tcase_add_test(tests, columns_taller_than_the_scratch_are_summed_whole);
    tcase_add_test(tests, adam_moves_by_its_rate_under_a_steady_gradient);
    return "workloads";
}
