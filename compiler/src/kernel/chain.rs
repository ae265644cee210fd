//! Joins small launches into one; see `cl/lib/chain.cl`.

use std::fmt::Write;

use ggbay_kernels as files;

use super::{Argument, Arguments, Declarations, Variant};

/// The buffers that all links share.
const BUFFERS: usize = 4;

/// The kernels that can be links, and whether their threads work together.
const LINKS: &[(&str, bool)] = &[
    ("elementwise", false),
    ("copy", false),
    ("get_rows", false),
    ("set_rows", false),
    ("tile", false),
    ("add_id", false),
    ("norm", true),
    ("rope", true),
    ("soft_max", true),
    ("sum_rows", true),
    ("sort_runs", true),
];

impl Variant {
    /// Whether its threads work together, if it can be a link.
    pub(crate) fn has_teams(&self) -> Option<bool> {
        let link = LINKS.iter().find(|(kernel, _)| *kernel == self.kernel)?;
        (!self.exact_division).then_some(link.1)
    }

    /// The variant that runs `links`, of which there is one at least, in a work-group of `threads`.
    pub(crate) fn chain<'a>(links: impl Iterator<Item = &'a Self>, threads: usize) -> Self {
        let links: Vec<_> = links.map(|link| Self { threads, ..link.clone() }).collect();
        let first = links[0].clone();
        Self { kernel: "chain", switches: Vec::new(), links, ..first }
    }

    pub(super) fn chain_source(&self) -> String {
        let (mut opening, mut declared) = (self.opening(), Declarations::sharing(BUFFERS));
        let (mut links, mut runs) = (String::new(), String::new());
        for (number, link) in self.links.iter().enumerate() {
            let mut text = opening.sequel();
            declared = link.write(declared.next_link(&link.switches), &mut text);
            let text = text.finish();
            let renames = text.lines().filter_map(declared_name);
            let renames: String =
                renames.map(|name| format!("#define {name} {name}_{number}\n")).collect();
            links.extend([&renames[..], &text]);
            for name in renames.lines().chain(text.lines()).filter_map(macro_name) {
                let _ = writeln!(links, "#undef {name}");
            }
            let (groups, has_teams) = (declared.words("uint", 1), link.has_teams() == Some(true));
            let _ = write!(runs, "RUN_LINK({}_{number}, {groups}, {has_teams}) ", link.kernel);
        }
        let parameters = declared.parameters();
        let names: Vec<_> =
            parameters.iter().filter_map(|it| it.rsplit([' ', '*']).next()).collect();
        opening.define("CHAIN_PARAMETERS", parameters.join(", "));
        opening.define("CHAIN_ARGUMENTS", names.join(", "));
        opening.include(files::LIB_CHAIN, "");
        format!("{}{links}CHAIN({runs})\n", opening.finish())
    }
}

fn leading_name(text: &str) -> Option<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next()
}

fn macro_name(line: &str) -> Option<&str> {
    leading_name(line.strip_prefix("#define ")?)
}

/// The function or type that a line at the top level of a file declares.
fn declared_name(line: &str) -> Option<&str> {
    let end = match line.split(' ').next()? {
        "INLINE" | "KERNEL" => '(',
        "}" | "typedef" => ';',
        _ => return None,
    };
    line.split_once(end)?.0.rsplit([' ', '*']).next()
}

impl Arguments {
    /// Those of a chain, from each link's and its count of work-groups, if they need few enough buffers.
    pub(crate) fn chain<'a>(links: impl Iterator<Item = (&'a Self, usize)>) -> Option<Self> {
        let mut all = Self::default();
        for (link, groups) in links {
            let mut longs = link.longs.clone();
            for (&(memory, bytes), &offset) in link.buffers.iter().zip(&link.offsets) {
                let known = all.buffers.iter().position(|&(known, _)| known == memory);
                let index = known.unwrap_or_else(|| {
                    all.buffers.push((memory, 0));
                    all.buffers.len() - 1
                });
                all.buffers[index].1 = bytes.max(all.buffers[index].1);
                longs[offset] |= (index as u64 % 4) << 62;
            }
            all.longs.extend(longs);
            all.words.extend(link.words.iter().chain([&(groups as u32)]));
        }
        let first = *all.buffers.first().filter(|_| all.buffers.len() <= BUFFERS)?;
        all.buffers.resize(BUFFERS, first);
        Some(all)
    }

    /// The most bytes that they take among a kernel's parameters.
    pub(crate) fn bytes(&self) -> usize {
        let size =
            |argument| if let Argument::Numbers(bytes) = argument { bytes.len() } else { 16 };
        self.iter().map(size).sum()
    }
}
