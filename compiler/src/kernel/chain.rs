//! Joins small launches into one; see `cl/lib/chain.cl`.

use std::fmt::Write;

use ggbay_kernels as files;

use super::{Argument, Arguments, Declarations, Variant};

/// The buffers that all links share.
const BUFFERS: usize = 4;

/// How a kernel's threads work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Link {
    /// Each alone.
    Threads,
    /// In teams.
    Teams,
    /// A work-group for each row of the first source and the result, or for each run of one.
    Rows,
}

/// The kernels that can be links.
const LINKS: &[(&str, Link)] = &[
    ("elementwise", Link::Threads),
    ("copy", Link::Threads),
    ("get_rows", Link::Threads),
    ("set_rows", Link::Threads),
    ("tile", Link::Threads),
    ("add_id", Link::Threads),
    ("rope", Link::Threads),
    ("glue", Link::Teams),
    ("norm", Link::Rows),
    ("soft_max", Link::Rows),
    ("sum_rows", Link::Rows),
    ("sort_runs", Link::Rows),
];

impl Variant {
    /// What kind of link it can be, if any.
    pub(crate) fn link(&self) -> Option<Link> {
        LINKS.iter().find(|(kernel, _)| *kernel == self.kernel).map(|&(_, link)| link)
    }

    /// The variant that runs `links`, of which there is one at least, in work-groups of `threads`.
    pub(crate) fn chain<'a>(links: impl Iterator<Item = &'a Self>, threads: usize) -> Self {
        let links: Vec<_> = links.map(|link| Self { threads, ..link.clone() }).collect();
        let (first, exact_division) = (links[0].clone(), links.iter().any(|it| it.exact_division));
        Self { kernel: "chain", switches: Vec::new(), links, exact_division, ..first }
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
            let (cast, has_teams) =
                (declared.words("uint3", 3), link.link() != Some(Link::Threads));
            let _ = write!(runs, "RUN_LINK({}_{number}, {cast}, {has_teams}) ", link.kernel);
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
    /// Those of a chain, from each link's and the work-groups that play it, if they need few enough buffers.
    pub(crate) fn chain<'a>(links: impl Iterator<Item = (&'a Self, [usize; 3])>) -> Option<Self> {
        let mut all = Self::default();
        for (link, cast) in links {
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
            all.words.extend(link.words.iter().copied().chain(cast.map(|count| count as u32)));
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
