//! ggbay's OpenCL backend as a static library.

ggbay_ffi::export_static!(ggml_backend_ggbay_opencl_reg, ggbay_opencl::OpenClProvider::new());
