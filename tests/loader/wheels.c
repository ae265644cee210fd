/* Opens several ggmls privately, as Python wheels do, and then has each load one plugin. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *ggml[8];
    if (argc > 8) return 2;
    for (int i = 2; i < argc; i++)
        if (!(ggml[i] = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL))) return fprintf(stderr, "%s\n", dlerror()), 1;
    for (int i = 2; i < argc; i++) {
        void *(*load)(const char *) = dlsym(ggml[i], "ggml_backend_load");
        void *(*device)(void *, size_t) = dlsym(ggml[i], "ggml_backend_reg_dev_get");
        const char *(*name)(void *) = dlsym(ggml[i], "ggml_backend_dev_name");
        void *reg = load(argv[1]);
        puts(reg ? name(device(reg, 0)) : "no registry");
    }
    return 0;
}
