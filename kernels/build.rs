//! Lists the files under `cl/`, so that a new one needs no line of Rust.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cl");
    let mut names = Vec::new();
    let entries = fs::read_dir("cl")?.collect::<io::Result<Vec<_>>>()?;
    for folder in entries.iter().filter(|entry| entry.path().is_dir()) {
        for file in fs::read_dir(folder.path())? {
            if let Some(stem) = file?.file_name().to_string_lossy().strip_suffix(".cl") {
                names.push(format!("{}/{stem}", folder.file_name().display()));
            }
        }
    }
    names.sort();
    let rows = names.iter().fold(String::new(), |mut rows, name| {
        let _ = writeln!(rows, "{} = {name:?},", name.replace('/', "_").to_uppercase());
        rows
    });
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("sources.rs"), format!("sources! {{\n{rows}}}\n"))
}
