//! The environment's variables, read once when devices are listed.

use std::env;
use std::path::PathBuf;

use ggbay_core::__private::is_privileged;
use ggbay_core::{Error, Result};

use crate::driver::Options;

#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub(crate) platform: Option<String>,
    pub(crate) device: Option<String>,
    pub(crate) self_check: bool,
    pub(crate) options: Options,
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self> {
        let clblast = [("auto", ""), ("on", ",clblast=1"), ("off", ",clblast=0")];
        let options = Options {
            portable: choice("GGBAY_OPENCL_TIER", &[("accelerated", false), ("portable", true)])?,
            fusion: choice("GGBAY_OPENCL_FUSION", &[("on", true), ("off", false)])?,
            profile: text("GGBAY_PROFILE").is_some_and(|value| value != "0"),
            cache_dir: cache_dir(),
            knobs: text("GGBAY_OPENCL_KNOBS").unwrap_or_default()
                + choice("GGBAY_OPENCL_CLBLAST", &clblast)?,
        };
        Ok(Self {
            platform: text("GGML_OPENCL_PLATFORM"),
            device: text("GGML_OPENCL_DEVICE"),
            self_check: choice("GGBAY_OPENCL_SELF_CHECK", &[("on", true), ("off", false)])?,
            options,
        })
    }
}

/// Variables place the cache and it holds code, so a program with raised privileges has none.
fn cache_dir() -> Option<PathBuf> {
    let chosen = env::var_os("GGBAY_CACHE_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("ggbay"))).filter(|_| !is_privileged())
}

fn text(name: &str) -> Option<String> {
    Some(env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// The option that a variable names, or the first if it is unset.
fn choice<T: Copy>(name: &str, options: &[(&str, T)]) -> Result<T> {
    let Some(value) = text(name) else { return Ok(options[0].1) };
    let chosen = options.iter().find(|(option, _)| option.eq_ignore_ascii_case(&value));
    chosen.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let options: Vec<_> = options.iter().map(|&(option, _)| option).collect();
        Error::Invalid(format!("{name} is {value:?}; it must be one of: {}", options.join(", ")))
    })
}
