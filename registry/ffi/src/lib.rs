//! The adapters between ggbay's traits and ggml's C interface.
//!
//! [`export_plugin!`] turns a [`Provider`](ggbay_core::Provider) into a plugin for ggml programs
//! and for ggbay's registry. The registry uses the hidden rest to go the other way; that part is
//! not a stable interface.
#![allow(unsafe_code, reason = "this whole crate is the C boundary")]

mod abi;
mod cache;
#[doc(hidden)]
pub mod export;
mod ggml;
#[doc(hidden)]
pub mod import;
#[doc(hidden)]
pub mod inspect;
mod ops;
mod system;
#[cfg(test)]
mod tests;

/// Makes a `cdylib` crate a plugin that offers the given [`Provider`](ggbay_core::Provider).
///
/// It defines ggml's entry points, `ggml_backend_init` and `ggml_backend_score`, and ggbay's own,
/// `ggbay_backend_init`. The expression is evaluated once, when a host first scores the plugin, so
/// it must start no driver: leave that to `Provider::devices`. Panics are caught and become errors,
/// and the output of the `log` crate goes to the host's log.
///
/// ```
/// use std::sync::Arc;
/// use ggbay_core::{Device, Error, Provider, Result};
///
/// struct Abacus;
///
/// impl Provider for Abacus {
///     fn name(&self) -> &str { "Abacus" }
///     fn maker(&self) -> &str { "example" }
///     fn devices(&self) -> Result<Vec<Arc<dyn Device>>> {
///         Err(Error::Unavailable("no abacus is plugged in".into()))
///     }
/// }
///
/// ggbay_ffi::export_plugin!(Abacus);
/// # fn main() { assert_eq!(Abacus.score(), 1); }
/// ```
#[macro_export]
macro_rules! export_plugin {
    ($provider:expr $(,)?) => {
        const _: () = {
            use ::std::ffi::{c_int, c_void};

            static GGBAY_PLUGIN: $crate::export::Plugin =
                $crate::export::Plugin::new(|| ::std::boxed::Box::new($provider));

            #[unsafe(no_mangle)]
            extern "C" fn ggml_backend_score() -> c_int {
                GGBAY_PLUGIN.score_for_ggml()
            }

            #[unsafe(no_mangle)]
            extern "C" fn ggml_backend_init() -> *mut c_void {
                GGBAY_PLUGIN.init_for_ggml()
            }

            #[unsafe(no_mangle)]
            extern "C" fn ggbay_backend_init(handshake: $crate::export::Call) {
                GGBAY_PLUGIN.init_for_ggbay(handshake)
            }
        };
    };
}

/// Makes a `staticlib` crate offer the given [`Provider`](ggbay_core::Provider) to the ggml that it
/// is linked with, which need not export its functions.
///
/// It defines `ggml_backend_reg_t NAME(void)`, for the program to pass to `ggml_backend_register`.
/// That returns null if it declines the program's ggml. All else is as for [`export_plugin!`].
///
/// ```
/// # use ggbay_core::{Device, Provider, Result};
/// # struct Abacus;
/// # impl Provider for Abacus {
/// #     fn name(&self) -> &str { "Abacus" }
/// #     fn maker(&self) -> &str { "example" }
/// #     fn devices(&self) -> Result<Vec<std::sync::Arc<dyn Device>>> { Ok(Vec::new()) }
/// # }
/// ggbay_ffi::export_static!(ggml_backend_abacus_reg, Abacus);
/// # fn main() { assert!(ggml_backend_abacus_reg().is_null(), "no ggml is linked in"); }
/// ```
#[macro_export]
macro_rules! export_static {
    ($name:ident, $provider:expr $(,)?) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> *mut ::std::ffi::c_void {
            static GGBAY_PLUGIN: $crate::export::Plugin =
                $crate::export::Plugin::new(|| ::std::boxed::Box::new($provider));
            GGBAY_PLUGIN.init_for_linked_ggml()
        }
    };
}
