/* Computes one layer of a transformer with a backend, given its file or name, and prints the result. */
#include <stdio.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#if defined(WITHOUT_REGISTRY)
#include <dlfcn.h>
#elif defined(LINKED)
#include "ggbay.h"
#endif
#if defined(FORKS)
#include <sys/wait.h>
#include <unistd.h>
#endif

enum { HEAD = 64, HEADS = 4, WIDTH = HEAD * HEADS, TOKENS = 5 };
typedef struct ggml_tensor *tensor;
static struct ggml_context *c;

static tensor times_weights(tensor x) {
    return ggml_mul_mat(c, ggml_new_tensor_2d(c, GGML_TYPE_Q8_0, WIDTH, WIDTH), x);
}

static tensor heads(tensor x) { return ggml_reshape_3d(c, times_weights(x), HEAD, HEADS, TOKENS); }
static tensor by_head(tensor x) { return ggml_permute(c, x, 0, 2, 1, 3); }
static tensor cached(tensor x) { return ggml_cast(c, by_head(x), GGML_TYPE_F16); }

static tensor layer(tensor x, tensor positions) {
    tensor h = ggml_rms_norm(c, x, 1e-5f);
    tensor q = by_head(ggml_rope(c, heads(h), positions, HEAD, 0));
    tensor k = cached(ggml_rope(c, heads(h), positions, HEAD, 0));
    h = ggml_flash_attn_ext(c, q, k, cached(heads(h)), NULL, 0.125f, 0, 0);
    x = ggml_add(c, x, times_weights(ggml_reshape_2d(c, h, WIDTH, TOKENS)));
    h = ggml_rms_norm(c, x, 1e-5f);
    tensor gate = times_weights(h);
    return ggml_add(c, x, times_weights(ggml_swiglu_split(c, gate, times_weights(h))));
}

static void randomize(tensor leaf) {
    static float values[WIDTH * WIDTH], packed[WIDTH * WIDTH];
    /* rand() differs between systems. */
    static uint32_t seed = 1;
    for (int i = 0; i < ggml_nelements(leaf); i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = ((int)(seed >> 16) % 2001 - 1000) * 1e-4f;
    }
    ggml_quantize_chunk(leaf->type, values, packed, 0, leaf->ne[1], leaf->ne[0], NULL);
    ggml_backend_tensor_set(leaf, packed, 0, ggml_nbytes(leaf));
}

static ggml_backend_reg_t load(const char *file) {
#if defined(WITHOUT_REGISTRY)
    ggml_backend_reg_t (*init)(void) = dlsym(dlopen(file, RTLD_NOW), "ggml_backend_init");
    return init ? init() : NULL;
#elif defined(LINKED)
    ggml_backend_register(ggml_backend_ggbay_opencl_reg());
    ggml_backend_register(ggml_backend_ggbay_cpu_reg());
    ggml_backend_register(ggml_backend_ggbay_blas_reg());
    return ggml_backend_reg_by_name(file);
#else
    if (strchr(file, '.')) return ggml_backend_load(file);
    ggml_backend_load_all();
    return ggml_backend_reg_by_name(file);
#endif
}

int main(int argc, char **argv) {
    ggml_backend_reg_t reg = argc >= 2 ? load(argv[1]) : NULL;
    if (!reg) return 1;
    ggml_backend_t backend = ggml_backend_dev_init(ggml_backend_reg_dev_get(reg, 0), NULL);
    c = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
    tensor positions = ggml_new_tensor_1d(c, GGML_TYPE_I32, TOKENS);
    tensor y = layer(ggml_new_tensor_2d(c, GGML_TYPE_F32, WIDTH, TOKENS), positions);
    struct ggml_cgraph *graph = ggml_new_graph(c);
    ggml_build_forward_expand(graph, y);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(c, backend);

    ggml_backend_tensor_set(positions, (int[TOKENS]){0, 1, 2, 3, 9}, 0, ggml_nbytes(positions));
    for (tensor t = ggml_get_first_tensor(c); t; t = ggml_get_next_tensor(c, t))
        if (t->op == GGML_OP_NONE && t != positions) randomize(t);
    if (ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS) return 2;
#if defined(FORKS)
    int child;
    if (fork() == 0) {
        alarm(60);
        child = ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS;
        ggml_backend_buffer_free(buffer);
        ggml_backend_free(backend);
        _exit(child);
    }
    wait(&child);
    fprintf(stderr, "the child %s\n", !WIFEXITED(child) ? "died" : child ? "failed" : "computed");
#endif
    float result[WIDTH * TOKENS];
    ggml_backend_tensor_get(y, result, 0, sizeof result);
    for (int i = 0; i < WIDTH * TOKENS; i++) printf("%g\n", result[i]);
    ggml_backend_buffer_free(buffer);
    ggml_backend_free(backend);
    return 0;
}
