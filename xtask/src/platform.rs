//! What a target calls its files.

use std::io::{Error, Result};
use std::process::Command;

use crate::capture;

pub(crate) struct Platform {
    pub(crate) triple: String,
    /// Whether this machine runs its programs.
    pub(crate) is_native: bool,
}

impl Platform {
    pub(crate) fn new(target: Option<&str>) -> Result<Self> {
        let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
        let host = capture(Command::new(rustc).args(["--print", "host-tuple"]))?;
        let host = String::from_utf8(host).map_err(Error::other)?;
        let triple = target.unwrap_or(host.trim()).to_owned();
        Ok(Self { is_native: triple == host.trim(), triple })
    }

    pub(crate) fn arch(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    /// As in `std::env::consts::OS`.
    pub(crate) fn os(&self) -> &str {
        match self.triple.split('-').nth(2).unwrap_or_default() {
            "darwin" => "macos",
            os => os,
        }
    }

    pub(crate) fn has_glibc(&self) -> bool {
        self.triple.contains("-linux-gnu")
    }

    pub(crate) fn program(&self, name: &str) -> String {
        format!("{name}{}", if self.os() == "windows" { ".exe" } else { "" })
    }

    pub(crate) fn shared_library(&self, name: &str) -> String {
        match self.os() {
            "windows" => format!("{name}.dll"),
            "macos" => format!("lib{name}.dylib"),
            _ => format!("lib{name}.so"),
        }
    }

    pub(crate) fn static_library(&self, name: &str) -> String {
        if self.triple.ends_with("msvc") { format!("{name}.lib") } else { format!("lib{name}.a") }
    }

    /// The linker's options for a static library in `${libdir}`, and for what Rust's runtime needs.
    pub(crate) fn link_options(&self, file: &str) -> String {
        // A plain `-l` would take the plugin of the same name.
        match self.os() {
            "macos" => format!("${{libdir}}/{file}"),
            "windows" if self.triple.ends_with("msvc") => {
                format!("${{libdir}}/{file} -lntdll -luserenv -lws2_32 -ldbghelp")
            }
            "windows" => format!("-L${{libdir}} -l:{file} -lntdll -luserenv -lws2_32 -ldbghelp"),
            _ => format!("-L${{libdir}} -l:{file} -lpthread -ldl -lm"),
        }
    }

    /// The last part of a wheel's name, given the newest glibc that its files need.
    pub(crate) fn wheel_tag(&self, glibc: u32) -> String {
        match (self.os(), self.arch()) {
            ("windows", "x86_64") => "win_amd64".into(),
            ("windows", "aarch64") => "win_arm64".into(),
            ("macos", arch) => format!("macosx_11_0_{}", arch.replace("aarch64", "arm64")),
            (_, arch) if self.has_glibc() => format!("manylinux_2_{}_{arch}", glibc.max(17)),
            (os, arch) => format!("{os}_{arch}"),
        }
    }
}
