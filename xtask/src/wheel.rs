//! The Python wheel: the package in `python`, with the program and the OpenCL plugin inside it.

use std::io::Result;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use crate::bundle::{Bundle, read};
use crate::dist::{Built, LICENCES, NOTICES};
use crate::{VERSION, glibc, workspace_root};

const MODULES: [&str; 4] = ["__init__.py", "__main__.py", "_loader.py", "py.typed"];

pub(crate) fn write(built: &Built, folder: &Path) -> Result<PathBuf> {
    let (mut wheel, platform, root) = (Bundle::default(), &built.platform, workspace_root());
    let (program, plugin) = (built.program()?, built.plugin("opencl")?);
    let glibc = glibc::needed_by(&program).max(glibc::needed_by(&plugin));
    let tag = format!("py3-none-{}", platform.wheel_tag(glibc));
    let plugin_name = platform.shared_library("ggml-opencl-ggbay").replace(".dylib", ".so");
    wheel.add_executable(format!("ggbay/bin/{}", platform.program("ggbay")), program);
    wheel.add_executable(format!("ggbay/lib/{plugin_name}"), plugin);
    for module in MODULES {
        wheel.add_data(format!("ggbay/{module}"), read(&root.join("python/ggbay").join(module))?);
    }

    let info = format!("ggbay-{VERSION}.dist-info");
    let mut add = |name: &str, bytes: Vec<u8>| wheel.add_data(format!("{info}/{name}"), bytes);
    let mut metadata = format!(
        "Metadata-Version: 2.4\nName: ggbay\nVersion: {VERSION}\n\
         Summary: An OpenCL backend for Python's bindings of ggml\nRequires-Python: >=3.9\n\
         License-Expression: {}\nClassifier: Typing :: Typed\n\
         Description-Content-Type: text/markdown\nLicense-File: {NOTICES}\n",
        env!("CARGO_PKG_LICENSE")
    );
    add(&format!("licenses/{NOTICES}"), built.notices.clone().into());
    for licence in LICENCES {
        metadata += &format!("License-File: {licence}\n");
        add(&format!("licenses/{licence}"), read(&root.join(licence))?);
    }
    let description = read(&root.join("python/README.md"))?;
    add("METADATA", [metadata.as_bytes(), b"\n", &description].concat());
    let format = "Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false";
    add("WHEEL", format!("{format}\nTag: {tag}\n").into());
    add("entry_points.txt", "[console_scripts]\nggbay = ggbay.__main__:main\n".into());

    let record = wheel.files().map(|(path, bytes)| {
        let digest = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
        format!("{path},sha256={digest},{}\n", bytes.len())
    });
    let record = record.collect::<String>() + &format!("{info}/RECORD,,\n");
    wheel.add_data(format!("{info}/RECORD"), record.into());
    let path = folder.join(format!("ggbay-{VERSION}-{tag}.whl"));
    wheel.zip(&path, "").map(|()| path)
}
