//! Finds the hot loop in a listing of AMD's or Intel's assembly.

use std::collections::HashMap;
use std::ops::RangeInclusive;

/// What a loop holds, without the loops within it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Mix {
    /// Instructions of the vector unit, with those below.
    pub(crate) vector: usize,
    pub(crate) matrices: usize,
    /// Dot products of bytes.
    pub(crate) dots: usize,
    /// Multiply-adds of floats or halves.
    pub(crate) floats: usize,
}

/// How an instruction set names things.
pub(crate) struct Dialect {
    pub(crate) comment: &'static str,
    pub(crate) is_vector: fn(&str) -> bool,
    pub(crate) matrices: &'static [&'static str],
    pub(crate) dots: &'static [&'static str],
    pub(crate) floats: &'static [&'static str],
}

pub(crate) const AMD: Dialect = Dialect {
    comment: ";",
    is_vector: |name| name.starts_with("v_"),
    matrices: &["v_wmma"],
    dots: &["v_dot4"],
    floats: &["v_fma", "v_dual_fma", "v_mac", "v_pk_fma", "v_dot2", "v_dual_dot2"],
};

pub(crate) const INTEL: Dialect = Dialect {
    comment: "//",
    is_vector: |name| {
        let others = ["send", "sync", "jmpi", "goto", "join", "while", "nop", "wait"];
        !others.iter().any(|other| name.starts_with(other))
    },
    matrices: &["dpas"],
    dots: &["dp4a"],
    floats: &["mad"],
};

impl Dialect {
    /// The loop that multiplies most.
    pub(crate) fn hot_loop(&self, listing: &str) -> Option<Mix> {
        let code = listing.lines().filter_map(|line| Some(line.split(self.comment).next()?.trim()));
        let lines: Vec<_> = code.collect();
        let loops = loops(&lines);
        let mixes = loops.iter().map(|outer| {
            let is_nested = |inner: &&RangeInclusive<usize>| {
                *inner != outer && outer.contains(inner.start()) && outer.contains(inner.end())
            };
            let nested: Vec<_> = loops.iter().filter(is_nested).collect();
            let own = outer.clone().filter(|at| !nested.iter().any(|inner| inner.contains(at)));
            self.mix(&own.filter_map(|at| mnemonic(lines[at])).collect::<Vec<_>>())
        });
        mixes.max_by_key(|mix| (mix.matrices, mix.dots, mix.floats, mix.vector))
    }

    fn mix(&self, names: &[&str]) -> Mix {
        let count = |starts: &[&str]| {
            names.iter().filter(|name| starts.iter().any(|start| name.starts_with(start))).count()
        };
        Mix {
            vector: names.iter().filter(|name| (self.is_vector)(name)).count(),
            matrices: count(self.matrices),
            dots: count(self.dots),
            floats: count(self.floats),
        }
    }
}

/// The lines from each label to the last jump back to it.
fn loops(lines: &[&str]) -> Vec<RangeInclusive<usize>> {
    let (mut labels, mut ends) = (HashMap::new(), HashMap::new());
    for (at, line) in lines.iter().enumerate() {
        if let Some(label) = line.strip_suffix(':') {
            labels.insert(label, at);
        } else if mnemonic(line).is_some() {
            let starts = line.split_whitespace().filter_map(|word| labels.get(word));
            ends.extend(starts.map(|&start| (start, at)));
        }
    }
    ends.into_iter().map(|(start, end)| start..=end).collect()
}

/// An instruction's name, past Intel's predicate in brackets. Labels and directives have none.
fn mnemonic(line: &str) -> Option<&str> {
    let name = line.split_whitespace().find(|word| !word.starts_with('('))?;
    (!name.starts_with('.') && !name.ends_with(':')).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hot_loop_is_the_one_that_multiplies_most_by_itself() {
        let listing = "v_dot4 v0\n.L1: ; outer\nv_fma v0\nv_fma v0\n.L2:\nv_dot4 v0\nv_and v0\n\
                       ds_read v0\ns_cbranch .L2\ns_cbranch .L3\ns_branch .L1\n.L3:\n.size .L3";
        assert_eq!(AMD.hot_loop(listing), Some(Mix { vector: 2, dots: 1, ..Mix::default() }));
        assert_eq!(AMD.hot_loop("v_dot4 v0\ns_branch .L1\n.L1:"), None);
    }

    #[test]
    fn intel_predicates_and_messages_are_passed_over() {
        let listing = "_0_1:\n(W) dpas.8x8 (8|M0) r1\nsend.ugm r2\n(W&f0.0) jmpi _0_1 // back";
        let mix = Mix { vector: 1, matrices: 1, ..Mix::default() };
        assert_eq!(INTEL.hot_loop(listing), Some(mix));
    }
}
