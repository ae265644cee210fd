//! Joins small launches into one; see `cl/lib/chain.cl`.

use std::collections::BTreeSet;
use std::fmt::Write;

use ggbay_kernels::{self as files, Source};

use super::text::Text;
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
        let mut joined = Joined::new(self);
        let runs = joined.add_links(self);
        joined.finish(&[], &format!("CHAIN({runs})"))
    }

    /// The local memory that its links share. Products need more for their sums.
    pub(crate) fn pool_bytes(&self) -> usize {
        let each = |link: &Self| match link.kernel {
            "product_vector" if self.capabilities.shuffle_lanes == 0 => 96,
            "product_narrow" => 40,
            _ => 8,
        };
        4096 + self.threads * self.links.iter().map(each).fold(0, usize::max)
    }
}

/// The text of a program whose kernels become functions.
pub(super) struct Joined<'a> {
    opening: Text,
    pub(super) declared: Declarations<'a>,
    functions: String,
    count: usize,
}

impl<'a> Joined<'a> {
    pub(super) fn new(whole: &Variant) -> Self {
        let mut opening = whole.opening();
        opening.define("POOL_BYTES", whole.pool_bytes());
        let declared = Declarations::sharing(BUFFERS);
        Self { opening, declared, functions: String::new(), count: 0 }
    }

    /// Adds a kernel, and gives its function's name.
    pub(super) fn add(&mut self, link: &'a Variant) -> String {
        let (mut text, number) = (self.opening.sequel(), self.count);
        let declared = std::mem::take(&mut self.declared).next_link(&link.switches);
        (self.declared, self.count) = (link.write(declared, &mut text), number + 1);
        let text = text.finish();
        let names: BTreeSet<_> = text.lines().filter_map(declared_name).collect();
        let renames: String =
            names.iter().map(|name| format!("#define {name} {name}_{number}\n")).collect();
        self.functions.extend([&renames[..], &text]);
        for name in renames.lines().chain(text.lines()).filter_map(macro_name) {
            let _ = writeln!(self.functions, "#undef {name}");
        }
        format!("{}_{number}", link.kernel)
    }

    /// Adds a chain's links, and gives the statements that run them.
    pub(super) fn add_links(&mut self, chain: &'a Variant) -> String {
        let run = |link: &'a Variant| {
            let (name, has_teams) = (self.add(link), link.link() != Some(Link::Threads));
            format!("RUN_LINK({name}, {}, {has_teams}) ", self.declared.words("uint3", 3))
        };
        chain.links.iter().map(run).collect()
    }

    /// The program, with some files after `chain.cl`.
    pub(super) fn finish(mut self, more: &[Source], entry: &str) -> String {
        let parameters = self.declared.parameters();
        let names: Vec<_> =
            parameters.iter().filter_map(|it| it.rsplit([' ', '*']).next()).collect();
        self.opening.define("CHAIN_PARAMETERS", parameters.join(", "));
        self.opening.define("CHAIN_ARGUMENTS", names.join(", "));
        [files::LIB_CHAIN].iter().chain(more).for_each(|&file| self.opening.include(file, ""));
        format!("{}{}{entry}\n", self.opening.finish(), self.functions)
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
            for (buffer, offset) in link.pointers() {
                let (memory, bytes) = link.buffers[buffer];
                let known = all.buffers.iter().position(|&(known, _)| known == memory);
                let index = known.unwrap_or_else(|| {
                    all.buffers.push((memory, 0));
                    all.buffers.len() - 1
                });
                all.buffers[index].1 = bytes.max(all.buffers[index].1);
                longs[offset] = (longs[offset] << 2 >> 2) | ((index as u64 % 4) << 62);
                all.located.push(all.longs.len() + offset);
            }
            all.longs.extend(longs);
            all.words.extend(link.words.iter().copied().chain(cast.map(|count| count as u32)));
            all.locals = all.locals.iter().chain(&link.locals).copied().max().into_iter().collect();
        }
        let first = *all.buffers.first().filter(|_| all.buffers.len() <= BUFFERS)?;
        all.buffers.resize(BUFFERS, first);
        Some(all)
    }

    /// For each pointer, which of the buffers it is in, and which of the longs is its offset.
    fn pointers(&self) -> impl Iterator<Item = (usize, usize)> {
        let located = self.located.iter().map(|&long| ((self.longs[long] >> 62) as usize, long));
        self.offsets.iter().copied().enumerate().chain(located)
    }

    /// The most bytes that they take among a kernel's parameters.
    pub(crate) fn bytes(&self) -> usize {
        let size =
            |argument| if let Argument::Numbers(bytes) = argument { bytes.len() } else { 16 };
        self.iter().map(size).sum()
    }
}
