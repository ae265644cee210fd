//! Reads GGUF and safetensors files, and loads their tensors onto devices.
//!
//! A [`ModelFile`] has a model's settings and tensors. A [`Loader`] puts those on several devices,
//! in other types, or with a progress bar.

mod error;
mod file;
mod gguf;
mod header;
mod loader;
mod parts;
mod safetensors;
mod setting;

pub use error::{Fault, FileError};
pub use file::ModelFile;
pub use loader::Loader;
pub use setting::{FromSetting, Setting};
