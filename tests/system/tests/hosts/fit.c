/* Trains a small classifier whose parameters lie on the backend in the first file, and prints them.
   The second file is the CPU backend, which ggml's scheduler needs. */
#include <stdio.h>
#include <stdlib.h>

#include "ggml-alloc.h"
#include "ggml-opt.h"

enum { INPUTS = 12, HIDDEN = 20, CLASSES = 3, BATCH = 16, POINTS = 64, EPOCHS = 8 };
typedef struct ggml_tensor *tensor;

static float uniform(void) { return (rand() % 2001 - 1000) * 1e-3f; }

static ggml_backend_t start(const char *file) {
    ggml_backend_reg_t reg = ggml_backend_load(file);
    if (!reg) exit(1);
    return ggml_backend_dev_init(ggml_backend_reg_dev_get(reg, 0), NULL);
}

/* A point's class is the largest of its first inputs. */
static ggml_opt_dataset_t points(void) {
    ggml_opt_dataset_t set = ggml_opt_dataset_init(GGML_TYPE_F32, GGML_TYPE_F32, INPUTS, CLASSES, POINTS, 1);
    float *x = ggml_opt_dataset_data(set)->data, *labels = ggml_opt_dataset_labels(set)->data;
    for (int p = 0; p < POINTS; p++, x += INPUTS) {
        int best = 0;
        for (int i = 0; i < INPUTS; i++) x[i] = uniform();
        for (int i = 0; i < CLASSES; i++) best = x[i] > x[best] ? i : best;
        for (int i = 0; i < CLASSES; i++) *labels++ = i == best;
    }
    return set;
}

static struct ggml_opt_optimizer_params large_steps(void *epoch) {
    struct ggml_opt_optimizer_params params = ggml_opt_get_default_optimizer_params(epoch);
    params.adamw.alpha = 0.02f;
    return params;
}

int main(int argc, char **argv) {
    if (argc != 3) return 1;
    ggml_backend_t backends[2] = {start(argv[1]), start(argv[2])};
    ggml_backend_sched_t scheduler = ggml_backend_sched_new(backends, NULL, 2, GGML_DEFAULT_GRAPH_SIZE, false, true);
    struct ggml_context *lasting = ggml_init((struct ggml_init_params){1 << 16, NULL, true});
    struct ggml_context *c = ggml_init((struct ggml_init_params){1 << 22, NULL, true});
    tensor x = ggml_new_tensor_2d(lasting, GGML_TYPE_F32, INPUTS, BATCH);
    tensor w[3] = {
        ggml_new_tensor_2d(lasting, GGML_TYPE_F32, INPUTS, HIDDEN),
        ggml_new_tensor_1d(lasting, GGML_TYPE_F32, HIDDEN),
        ggml_new_tensor_2d(lasting, GGML_TYPE_F32, HIDDEN, CLASSES),
    };
    ggml_backend_alloc_ctx_tensors(lasting, backends[0]);
    float values[INPUTS * HIDDEN];
    ggml_opt_dataset_t set = points();
    for (int n = 0; n < 3; n++) {
        ggml_set_param(w[n]);
        for (int i = 0; i < ggml_nelements(w[n]); i++) values[i] = 0.2f * uniform();
        ggml_backend_tensor_set(w[n], values, 0, ggml_nbytes(w[n]));
    }
    tensor hidden = ggml_silu(c, ggml_add(c, ggml_mul_mat(c, w[0], x), w[1]));
    tensor logits = ggml_mul_mat(c, w[2], ggml_rms_norm(c, hidden, 1e-5f));
    ggml_opt_fit(scheduler, c, x, logits, set, GGML_OPT_LOSS_TYPE_CROSS_ENTROPY, GGML_OPT_OPTIMIZER_TYPE_ADAMW,
                 large_steps, EPOCHS, BATCH, 0.0f, true);

    for (int n = 0; n < 3; n++) {
        ggml_backend_tensor_get(w[n], values, 0, ggml_nbytes(w[n]));
        for (int i = 0; i < ggml_nelements(w[n]); i++) printf("%g\n", values[i]);
    }
    ggml_backend_sched_free(scheduler);
    ggml_backend_free(backends[0]);
    return 0;
}
