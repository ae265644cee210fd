/* ggbay's backends as static libraries, for programs that link ggml.
 *
 *     ggml_backend_register(ggml_backend_ggbay_opencl_reg());
 *
 * Register a backend before loading a model, and after ggml_backend_load_all if you call that.
 * Each function returns the same registry every time. It returns NULL, with the reason on standard
 * error, if ggbay does not know the layout of the program's ggml; ggml_backend_register ignores
 * NULL. A backend that finds no device logs why, and returns a registry with none.
 */
#ifndef GGBAY_H
#define GGBAY_H

#ifdef __cplusplus
extern "C" {
#endif

/* As in ggml-backend.h, which may be included too. */
typedef struct ggml_backend_reg * ggml_backend_reg_t;

/* In libggml-opencl-ggbay.a: pkg-config --libs ggbay-opencl */
ggml_backend_reg_t ggml_backend_ggbay_opencl_reg(void);

/* In libggml-blas-ggbay.a: pkg-config --libs ggbay-blas */
ggml_backend_reg_t ggml_backend_ggbay_blas_reg(void);

/* In libggml-cpu-ggbay.a: pkg-config --libs ggbay-cpu. It does not replace ggml's CPU backend. */
ggml_backend_reg_t ggml_backend_ggbay_cpu_reg(void);

#ifdef __cplusplus
}
#endif

#endif
