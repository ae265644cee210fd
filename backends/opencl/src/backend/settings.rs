//! The environment's variables, read once when devices are listed.

use std::path::PathBuf;

use ggbay_compiler::Tier;
use ggbay_compiler::vendor::made_up;
use ggbay_core::__private::is_privileged;
use ggbay_core::__private::settings::{choice, path, switch, text};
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
        let tiers =
            [("accelerated", Tier::Accelerated), ("dot", Tier::Dot), ("portable", Tier::Portable)];
        let options = Options {
            tier: choice("GGBAY_OPENCL_TIER", &tiers)?,
            fusion: choice("GGBAY_OPENCL_FUSION", &[("on", true), ("off", false)])?,
            profile: switch("GGBAY_PROFILE")?,
            cache_dir: cache_dir()?,
            knobs: knobs()? + choice("GGBAY_OPENCL_CLBLAST", &clblast)?,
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
fn cache_dir() -> Result<Option<PathBuf>> {
    let chosen = path("GGBAY_CACHE_DIR")?.or_else(|| Some(dirs::cache_dir()?.join("ggbay")));
    Ok(chosen.filter(|_| !is_privileged()))
}

/// Checked now, since a device starts long after it is listed. Every device has the same knobs.
fn knobs() -> Result<String> {
    const NAME: &str = "GGBAY_OPENCL_KNOBS";
    let knobs = text(NAME).unwrap_or_default();
    match made_up::portable().tuning.with(&knobs) {
        Ok(_) => Ok(knobs),
        Err(why) => Err(Error::Invalid(format!("{NAME} is {knobs:?}; {why}"))),
    }
}
