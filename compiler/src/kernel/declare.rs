//! Writes the lines by which a kernel sees its fields.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use ggbay_core::DType;
use ggbay_kernels::Source;

use super::Switch;
use super::arguments::{LONGS, WORDS};

/// A field's place in a kernel's struct.
#[derive(Debug, Clone, Default)]
pub(crate) struct Name {
    /// The fields that lead to it; none for the kernel itself.
    path: Vec<Cow<'static, str>>,
    /// What tells its macros from those of another copy of its group, in capitals.
    prefix: Option<String>,
}

impl Name {
    pub(crate) fn member(&self, field: impl Into<Cow<'static, str>>) -> Self {
        Self { path: [&self.path[..], &[field.into()]].concat(), prefix: self.prefix.clone() }
    }

    /// This name, for a group whose macros start with it.
    pub(super) fn prefixing(&self) -> Self {
        Self { prefix: Some(self.capitals()), ..self.clone() }
    }

    pub(crate) fn capitals(&self) -> String {
        self.path.last().map(|field| field.to_uppercase()).unwrap_or_default()
    }

    /// The name of its macro, with a word before the field's own.
    pub(super) fn as_macro(&self, word: &str) -> String {
        let prefix = self.prefix.as_ref().map(|prefix| format!("{prefix}_")).unwrap_or_default();
        format!("{prefix}{word}{}", self.capitals())
    }

    /// What the macros and routines of a tensor's type start with.
    pub(super) fn type_prefix(&self) -> String {
        self.prefix.clone().unwrap_or_else(|| self.capitals())
    }
}

/// What the fields so far have declared.
#[derive(Default)]
pub(crate) struct Declarations<'a> {
    /// The values of the switches still to come.
    switches: std::slice::Iter<'a, Switch>,
    /// Within an optional field that is left out, all is zero.
    pub(super) absent: bool,
    defines: String,
    statements: String,
    buffers: Vec<String>,
    /// These are a chain's links, whose pointers lie in any of the `buffers`.
    chained: bool,
    locals: Vec<String>,
    words: usize,
    longs: usize,
    /// Further files, with their prefixes.
    pub(crate) files: Vec<(Source, String)>,
    /// The operands that need their type's routines, by prefix.
    pub(super) readers: Vec<(String, DType)>,
}

impl<'a> Declarations<'a> {
    pub(super) fn new(switches: &'a [Switch]) -> Self {
        Self { switches: switches.iter(), ..Self::default() }
    }

    /// For the links of a chain with this many buffers.
    pub(super) fn sharing(buffers: usize) -> Self {
        let buffers = (0..buffers).map(|n| format!("global uchar *buffer{n}")).collect();
        Self { buffers, chained: true, ..Self::default() }
    }

    /// For a link whose numbers follow those so far.
    pub(super) fn next_link(self, switches: &'a [Switch]) -> Self {
        let Self { buffers, chained, locals, words, longs, .. } = self;
        Self { buffers, chained, locals, words, longs, ..Self::new(switches) }
    }

    /// A further buffer, which no link's pointer lies in.
    pub(super) fn buffer(&mut self, declaration: &str) {
        self.buffers.push(declaration.into());
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.absent
    }

    pub(crate) fn next_switch(&mut self) -> Switch {
        let present = if self.absent { None } else { self.switches.next() };
        present.copied().unwrap_or(Switch::Number(0))
    }

    pub(crate) fn define(&mut self, name: &str, value: impl Display) {
        let _ = writeln!(self.defines, "#define {name} {value}");
    }

    pub(crate) fn switch(&mut self, name: &Name) {
        let name = name.as_macro("");
        match self.next_switch() {
            Switch::Number(number) => self.define(&name, number),
            Switch::Text(text) => self.define(&name, text),
            Switch::File(file) => {
                self.files.push((file, String::new()));
                self.define(&name, 1);
            }
            Switch::Rows(dtype, _) => self.define(&name, dtype.id()),
        }
    }

    /// Starts a group. Only one that is a field of the kernel itself is a variable.
    pub(crate) fn group(&mut self, name: &Name, c_type: &str) {
        if let [variable] = &name.path[..] {
            let _ = write!(self.statements, " {c_type} {variable};");
        }
    }

    /// Gives a field its value.
    pub(super) fn bind(&mut self, name: &Name, c_type: &str, value: &str) {
        self.group(name, c_type);
        let _ = write!(self.statements, " {} = {value};", name.path.join("."));
    }

    /// The next `count` words, as one value of this type.
    pub(super) fn words(&mut self, c_type: &str, count: usize) -> String {
        let parts = take("words", WORDS, &mut self.words, count, self.absent);
        // NVIDIA's compiler spends dozens of instructions on `as_uint3`, even of a `uint3`.
        if c_type.starts_with("uint") { parts } else { format!("as_{c_type}({parts})") }
    }

    /// The next `count` longs, as one value.
    pub(super) fn longs(&mut self, count: usize) -> String {
        take("longs", LONGS, &mut self.longs, count, self.absent)
    }

    /// The next buffer and offset, as a pointer to this type.
    pub(super) fn pointer(&mut self, c_type: &str) -> String {
        if self.absent {
            return "0".into();
        }
        let (buffer, offset) = (format!("buffer{}", self.buffers.len()), self.longs(1));
        if self.chained {
            return format!("(global {c_type} *)LOCATE({offset})");
        }
        self.buffers.push(format!("global uchar *{buffer}"));
        format!("(global {c_type} *)(BUFFER({buffer}) + {offset})")
    }

    pub(super) fn local(&mut self, c_type: &str) -> String {
        if self.absent {
            return "0".into();
        }
        // Links take turns, so all that ask for some share it.
        if self.chained {
            self.locals = vec!["local uint4 *local0".into()];
            return format!("(local {c_type} *)local0");
        }
        let memory = format!("local{}", self.locals.len());
        self.locals.push(format!("local {c_type} *{memory}"));
        memory
    }

    pub(super) fn parameters(&self) -> Vec<String> {
        let words = (0..self.words.div_ceil(WORDS)).map(|n| format!("uint{WORDS} words{n}"));
        let longs = (0..self.longs.div_ceil(LONGS)).map(|n| format!("ulong{LONGS} longs{n}"));
        self.buffers.iter().chain(&self.locals).cloned().chain(words).chain(longs).collect()
    }

    /// The lines that come before the kernel's files.
    pub(super) fn text(&self) -> String {
        format!("{}#define ARGUMENTS{}\n", self.defines, self.statements.trim_end_matches(';'))
    }
}

/// The next `count` components of some vectors of `width`, as an expression.
fn take(vectors: &str, width: usize, taken: &mut usize, count: usize, absent: bool) -> String {
    let c_type = if width == WORDS { "uint" } else { "ulong" };
    let length = if count > 1 { count.to_string() } else { String::new() };
    if absent {
        return format!("({c_type}{length})(0)");
    }
    let parts =
        (*taken..*taken + count).map(|n| format!("{vectors}{}.s{:x}", n / width, n % width));
    let parts = parts.collect::<Vec<_>>().join(", ");
    *taken += count;
    format!("({c_type}{length})({parts})")
}
