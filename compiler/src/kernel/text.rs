//! Joins files into a program, and resolves their `#include`s.

use std::collections::HashSet;
use std::fmt::{Display, Write};

use ggbay_kernels::Source;

#[derive(Default)]
pub(super) struct Text {
    text: String,
    /// Each file so far, with its prefix if it takes one.
    included: HashSet<(&'static str, String)>,
}

impl Text {
    pub(super) fn push(&mut self, lines: &str) {
        self.text += lines;
    }

    pub(super) fn define(&mut self, name: &str, value: impl Display) {
        let _ = writeln!(self.text, "#define {name} {value}");
    }

    /// An empty text that comes after this one, and so needs none of its files again.
    pub(super) fn sequel(&self) -> Self {
        Self { text: String::new(), included: self.included.clone() }
    }

    /// Adds a file with `prefix` in place of `TY`, unless it is there already.
    pub(super) fn include(&mut self, Source { name, text }: Source, prefix: &str) {
        let is_generic = code_lines(text).any(|line| line.contains("TY_"));
        if !self.included.insert((name, if is_generic { prefix.into() } else { String::new() })) {
            return;
        }
        let own = format!("{prefix}_");
        let _ = writeln!(self.text, "#line 1 \"{name}.cl\"");
        for (line, next) in text.lines().zip(2..) {
            match wanted(line) {
                Some((given, file)) => {
                    self.include(file, if given.is_empty() { prefix } else { given });
                    let _ = writeln!(self.text, "#line {next} \"{name}.cl\"");
                }
                None => {
                    let _ = writeln!(self.text, "{}", line.replace("TY_", &own));
                }
            }
        }
    }

    pub(super) fn finish(self) -> String {
        self.text
    }
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with("//"))
}

/// The prefix and the file that a line includes. One that does not exist is the driver's to report.
fn wanted(line: &str) -> Option<(&str, Source)> {
    let (prefix, file) = line.strip_prefix("#include ")?.split_once('"')?;
    Some((prefix.trim(), ggbay_kernels::find(file.strip_suffix(".cl\"")?)?))
}
