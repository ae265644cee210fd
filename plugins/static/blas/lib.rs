//! ggbay's BLAS backend as a static library.

ggbay_ffi::export_static!(ggml_backend_ggbay_blas_reg, ggbay_blas::BlasProvider::new());
