//! The ggbay backend for the host's processor.
//!
//! It computes all that the reference does. Hot ops run on all cores, with the best vector
//! instructions that the processor turns out to have.
//!
//! ```
//! use ggbay_core::Provider;
//! use ggbay_cpu::CpuProvider;
//!
//! let devices = CpuProvider::new().devices()?;
//! assert_eq!(devices[0].info().name, "CPU");
//! let mut backend = devices[0].open()?;
//! backend.set_threads(4.try_into().unwrap());
//! # Ok::<(), ggbay_core::Error>(())
//! ```

mod backend;
mod device;
mod kernels;
mod level;
mod machine;
mod ops;
mod results;
mod scratch;
mod simd;
#[cfg(test)]
mod tests;
mod view;

pub use device::CpuProvider;
pub use level::Level;
