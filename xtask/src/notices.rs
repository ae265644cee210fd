//! The licences of the crates that the packaged files are built from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Error, Result};
use std::path::Path;

use serde_json::Value;

use crate::{capture, cargo};

const OPENING: &str = "ggbay's programs and libraries contain Rust's standard library (MIT OR \
    Apache-2.0), and code from the\ncrates below. Each is listed with its licence, and their texts \
    follow. A crate's source is at\nhttps://crates.io/crates/NAME.\n\n";

/// `selection` is the options that chose the packages and features of the build.
pub(crate) fn write(selection: &[String], triple: &str) -> Result<String> {
    let mut tree = cargo("tree");
    tree.args(selection).args([
        "--target",
        triple,
        "--edges=normal,no-proc-macro",
        "--prefix=none",
    ]);
    let tree = String::from_utf8(capture(&mut tree)?).map_err(Error::other)?;
    let used: BTreeSet<Vec<_>> = tree.lines().map(|it| it.split(' ').take(2).collect()).collect();

    let mut metadata = cargo("metadata");
    metadata.args(["--format-version=1", "--locked", "--filter-platform", triple]);
    metadata.args(selection.iter().filter(|option| option.starts_with("--features")));
    let metadata: Value = serde_json::from_slice(&capture(&mut metadata)?)?;
    let (mut notices, mut texts) = (OPENING.to_owned(), BTreeMap::<_, Vec<_>>::new());
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let field = |key: &str| package[key].as_str().unwrap_or_default();
        let (name, version) = (field("name"), format!("v{}", field("version")));
        if package["source"].is_null() || !used.contains(&vec![name, &version]) {
            continue;
        }
        notices += &format!("{name} {version}: {}\n", field("license"));
        for text in licences(&Path::new(field("manifest_path")).with_file_name(""))? {
            texts.entry(text).or_default().push(name);
        }
    }
    for (text, names) in texts {
        notices += &format!("\n{}\n{}\n\n{text}\n", "=".repeat(80), names.join(", "));
    }
    Ok(notices)
}

fn licences(folder: &Path) -> Result<BTreeSet<String>> {
    let mut texts = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        let kinds = ["LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE"];
        if kinds.iter().any(|kind| name.starts_with(kind)) && entry.path().is_file() {
            texts.insert(String::from_utf8_lossy(&fs::read(entry.path())?).trim_end().to_owned());
        }
    }
    Ok(texts)
}
