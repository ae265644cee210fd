//! Reaches a ggml that is linked into the same program and exports nothing.
//!
//! The linker fills a table with weak references, so a function that this ggml lacks is null. Where
//! the object format has no such references, the process is searched as a plugin would search it.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::{CORE_SYMBOL, Symbols};

macro_rules! table {
    ($($name:ident)*) => {
        /// Every function that the export adapter asks for. A test keeps the list whole.
        pub(crate) const NAMES: &[&str] = &[$(stringify!($name)),*];

        // Its symbol is weak too, as each of two static libraries may bring a copy.
        #[cfg(all(unix, not(target_vendor = "apple")))]
        std::arch::global_asm!(
            ".pushsection .data.rel.ro.ggbay_ggml, \"aw\"",
            ".balign 8",
            concat!(".weak ", symbol!()),
            concat!(".hidden ", symbol!()),
            concat!(symbol!(), ":"),
            $(concat!(".weak ", stringify!($name), "\n.dc.a ", stringify!($name)),)*
            ".popsection",
        );
        // An archive's index would list a plain weak reference as a definition, and so the linker
        // would take this object from each of our libraries.
        #[cfg(all(windows, target_env = "gnu"))]
        std::arch::global_asm!(
            ".section .rdata$ggbay_ggml, \"dr\"",
            ".balign 8",
            concat!(".globl ", symbol!()),
            concat!(symbol!(), ":"),
            $(concat!(".weak_anti_dep ", stringify!($name), "\n.dc.a ", stringify!($name)),)*
            ".text",
        );
    };
}

/// Another release has another list.
#[allow(unused_macros, reason = "some systems have no table")]
macro_rules! symbol {
    () => {
        concat!(
            "ggbay_ggml_",
            env!("CARGO_PKG_VERSION_MAJOR"),
            "_",
            env!("CARGO_PKG_VERSION_MINOR"),
            "_",
            env!("CARGO_PKG_VERSION_PATCH")
        )
    };
}

table! {
    ggml_version ggml_log_internal ggml_type_name ggml_op_name ggml_unary_op_name ggml_glu_op_name
    ggml_init ggml_free ggml_graph_overhead_custom ggml_new_graph_custom ggml_build_forward_expand
    ggml_graph_nodes ggml_tensor_overhead ggml_new_tensor_4d ggml_scale ggml_view_1d ggml_set_output
    ggml_get_name ggml_set_name ggml_get_data ggml_nbytes

    // Those whose presence tells what ops and meanings there are.
    ggml_abs ggml_sgn ggml_neg ggml_step ggml_tanh ggml_elu ggml_relu ggml_sigmoid ggml_gelu
    ggml_gelu_quick ggml_gelu_erf ggml_silu ggml_hardswish ggml_hardsigmoid ggml_exp ggml_expm1
    ggml_softplus ggml_xielu ggml_floor ggml_ceil ggml_round ggml_trunc
    ggml_reglu ggml_geglu ggml_swiglu ggml_swiglu_oai ggml_geglu_erf ggml_geglu_quick
    ggml_swiglu_clamp ggml_sleep ggml_sigmoid_back
    ggml_pad_circular ggml_rope_set_offset ggml_prec_set_acc ggml_rope_set_truncate
    ggml_flash_attn_ext_rows ggml_op_alloc_size_may_expand ggml_backend_op_alloc_size_may_expand

    // ggml's registry.
    ggml_backend_register ggml_backend_reg_count ggml_backend_reg_get ggml_backend_load_all
    ggml_backend_dev_by_name

    // The buffers' life, and the witnesses of the table of layouts.
    ggml_backend_buffer_init ggml_backend_buffer_free ggml_backend_cpu_buffer_type
    ggml_backend_dev_get_props ggml_backend_tensor_set_2d ggml_backend_reg_name
    ggml_backend_reg_dev_count ggml_backend_reg_dev_get ggml_backend_reg_get_proc_address
    ggml_backend_dev_name ggml_backend_dev_description ggml_backend_dev_type ggml_backend_dev_init
    ggml_backend_dev_buffer_type ggml_backend_dev_host_buffer_type ggml_backend_dev_supports_op
    ggml_backend_dev_supports_buft ggml_backend_dev_offload_op ggml_backend_event_new
    ggml_backend_event_free ggml_backend_event_synchronize ggml_backend_dev_backend_reg
    ggml_backend_buft_name ggml_backend_buft_alloc_buffer ggml_backend_buft_alloc_buffer_n
    ggml_backend_buft_get_alignment ggml_backend_buft_get_max_size
    ggml_backend_buft_get_alloc_size_n ggml_backend_buft_is_host ggml_backend_buft_get_device
    ggml_backend_buffer_init_tensor ggml_backend_tensor_memset ggml_backend_tensor_set
    ggml_backend_tensor_get ggml_backend_buffer_copy_tensor ggml_backend_buffer_clear
    ggml_backend_buffer_reset ggml_backend_tensor_set_n ggml_backend_tensor_get_n
    ggml_backend_buffer_get_type ggml_backend_buffer_get_size ggml_backend_buffer_get_usage
    ggml_backend_guid ggml_backend_name ggml_backend_free ggml_backend_tensor_set_async
    ggml_backend_tensor_get_async ggml_backend_synchronize ggml_backend_graph_compute_async
    ggml_backend_event_record ggml_backend_event_wait ggml_backend_get_device
}

#[cfg(any(all(unix, not(target_vendor = "apple")), all(windows, target_env = "gnu")))]
fn address(index: usize) -> Option<NonNull<c_void>> {
    unsafe extern "C" {
        #[link_name = symbol!()]
        static TABLE: [Option<NonNull<c_void>>; NAMES.len()];
    }
    // SAFETY: the table is defined above with a word for each name, and never changes.
    unsafe { TABLE[index] }
}

#[cfg(not(any(all(unix, not(target_vendor = "apple")), all(windows, target_env = "gnu"))))]
fn address(_: usize) -> Option<NonNull<c_void>> {
    None
}

/// The ggml that was linked with this code, or else any that the process has.
pub(crate) fn symbols() -> Option<Symbols> {
    let lookup = |name: &str| address(NAMES.iter().position(|listed| *listed == name)?);
    Some(Symbols(Box::new(lookup))).filter(|it| it.has(CORE_SYMBOL)).or_else(Symbols::of_process)
}
