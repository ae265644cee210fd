//! What ggbay's tests share: stock hosts, generated models, and the workspace's own binaries.
//!
//! Everything here panics with the reason when it cannot do its job, which fails the test.
//!
//! | variable | effect |
//! |---|---|
//! | `GGBAY_TEST_CACHE` | where stock hosts and compiled kernels are kept |
//! | `GGBAY_TEST_ARTIFACTS` | a folder of plugins and programs to test instead of building them |

mod artifact;
mod llama;
mod logits;
mod model;
mod package;
mod process;
mod profile;
mod program;
mod relay;
mod rpc;

use std::ffi::OsString;
use std::path::PathBuf;

pub use artifact::{binary, cdylib, dist, plugin, workspace_root};
pub use llama::{KL_BOUND, Llama, Scored};
pub use logits::Logits;
pub use model::{Family, Gguf, Model, Value as GgufValue, write_whisper};
pub use package::Package;
pub use process::{Output, Running, command, run};
pub use profile::Profile;
pub use program::GgmlProgram;
pub use relay::{Relay, Traffic};
pub use rpc::{RpcServer, free_address};

/// The folder that keeps stock hosts and compiled kernels between runs.
pub fn cache_dir() -> PathBuf {
    std::env::var_os("GGBAY_TEST_CACHE").map_or_else(
        || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("ggbay-tests"),
        PathBuf::from,
    )
}

/// Variables that keep compiled kernels in [`cache_dir`], since compiling is most of the tests' time.
pub fn kernel_caches() -> [(&'static str, OsString); 3] {
    [
        ("POCL_CACHE_DIR", cache_dir().join("pocl").into()),
        ("GGBAY_CACHE_DIR", cache_dir().join("ggbay").into()),
        // PoCL would compile each kernel a second time, for its work-group size.
        ("POCL_WORK_GROUP_SPECIALIZATION", "0".into()),
    ]
}
