//! Asks of another program's ggml what a plugin would ask on loading. `ggbay host` runs this in a
//! child process.

use std::path::Path;

use crate::ggml::{CORE_SYMBOL, Ggml, Symbols};
use crate::import::{ENTRY_POINTS, RegFunction};
use crate::system::{Module, function};

/// What a ggml turned out to be.
pub struct Inspection {
    /// What it says of itself.
    pub version: Option<String>,
    /// Why a plugin would decline it.
    pub misfit: Option<String>,
}

/// Loads a `libggml-base` for good, and probes it.
///
/// # Safety
/// This runs the file's code, and trusts functions of ggml's names to be ggml's.
pub unsafe fn ggml(library: &Path) -> Result<Inspection, String> {
    // SAFETY: the caller's promise.
    unsafe {
        let symbols = Symbols::of(Module::open(library)?.keep());
        if !symbols.has(CORE_SYMBOL) {
            return Err(format!("it lacks {CORE_SYMBOL}"));
        }
        Ok(Inspection { version: symbols.version(), misfit: Ggml::new(symbols).err() })
    }
}

/// Starts a plugin as the ggml of this process would.
///
/// # Safety
/// This runs the file's code, and trusts it to keep to the interface.
pub unsafe fn start(plugin: &Path) -> Result<(), String> {
    // SAFETY: the caller's promise, and the entry point's type.
    unsafe {
        let entry = Module::open(plugin)?.keep().address(ENTRY_POINTS[1]);
        function::<RegFunction>(entry.ok_or("it has no entry point")?)();
    }
    Ok(())
}
