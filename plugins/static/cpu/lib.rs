//! ggbay's CPU backend as a static library.

ggbay_ffi::export_static!(ggml_backend_ggbay_cpu_reg, ggbay_cpu::CpuProvider::new());
