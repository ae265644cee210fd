/* Runs each model under four placements, and writes all logits to the model's path plus a suffix.
   Arguments: the folder of llama.cpp's backends, that suffix, how many placements, and the models. */
#include <stdio.h>
#include <stdlib.h>

#include "llama.h"

enum { WHOLE, AGAIN, WATCHED, PARTIAL };
static const int BATCHES[] = {19, 3, 1, 1};

/* A graph is cut after each node that is watched, so a prime cuts through all kinds of fusion. */
static bool watch(struct ggml_tensor *node, bool ask, void *count) {
    return !ask || ++*(int *)count % 13 == 0;
}

static void compute(struct llama_context *context, enum llama_process_type type, int first, int count, int words, FILE *out) {
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    for (int at = first; at < first + count; at++) {
        const int index = llama_batch_ext_add_token(batch, 0, (7 * at * at + 3) % words);
        llama_batch_ext_set_pos(batch, index, (llama_pos[]){at, at, at, at});
        llama_batch_ext_set_output_logits(batch, index, true);
    }
    if (llama_process(context, type, batch)) exit(1);
    for (int i = 0; out && i < count; i++) fwrite(llama_get_logits_ith(context, i), sizeof(float), words, out);
    llama_batch_ext_free(batch);
}

/* Gives the model's layers. */
static int run(const char *file, int on_device, bool watched, FILE *out) {
    struct llama_model_params loading = llama_model_default_params();
    loading.n_gpu_layers = on_device;
    struct llama_model *model = llama_model_load_from_file(file, loading);
    if (!model) exit(1);
    int nodes = 0;
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = params.n_ubatch = 64;
    params.n_threads = params.n_threads_batch = 1;
    params.cb_eval = watched ? watch : NULL;
    params.cb_eval_user_data = &nodes;
    struct llama_context *context = llama_init_from_model(model, params);
    if (!context) exit(1);

    const int words = llama_vocab_n_tokens(llama_model_get_vocab(model)), layers = llama_model_n_layer(model);
    if (llama_model_has_encoder(model)) compute(context, LLAMA_PROCESS_TYPE_ENCODE, 0, BATCHES[0], words, NULL);
    for (int i = 0, first = 0; i < 4; first += BATCHES[i++]) {
        nodes = 0;
        compute(context, LLAMA_PROCESS_TYPE_DECODE, first, BATCHES[i], words, out);
    }
    llama_free(context);
    llama_model_free(model);
    return layers;
}

int main(int argc, char **argv) {
    if (argc < 5) return 1;
    ggml_backend_load_all_from_path(argv[1]);
    for (int n = 4; n < argc; n++) {
        char path[4096];
        snprintf(path, sizeof path, "%s%s", argv[n], argv[2]);
        FILE *out = fopen(path, "wb");
        if (!out) return 1;
        /* The output counts as a layer. */
        for (int placement = WHOLE, layers = 0; placement < atoi(argv[3]); placement++) {
            layers = run(argv[n], placement == PARTIAL ? layers / 2 + 1 : 999, placement == WATCHED, out);
        }
        fclose(out);
    }
    return 0;
}
