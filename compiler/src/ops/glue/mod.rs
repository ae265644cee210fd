//! Light ops as one expression, which is a launch of its own or makes a product's columns.

pub(crate) mod terms;
pub(crate) mod walk;

pub(crate) use terms::Glue;

use crate::emit::Emitter;
use crate::kernel::kernel;
use crate::plan::Cost;

/// Those of a work-group, here and in a chain.
pub(crate) const THREADS: usize = 256;

kernel! {
    struct Kernel = "glue" in OPS_GLUE {
        switches {
            lanes: usize,
            unit: usize,
            once: bool,
        }
        arguments {
            program: Glue,
            rows: usize,
            length: usize,
            share: usize,
        }
    }
}

/// Glue that stores all of its results.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Stage {
    pub(crate) glue: Glue,
    /// The rows that it reduces; or else each `unit` of elements is one.
    pub(crate) rows: usize,
    pub(crate) length: usize,
    /// The elements that a thread takes at a time.
    pub(crate) unit: usize,
    pub(crate) cost: Cost,
}

impl Stage {
    /// Launches work-groups that fall evenly to `parts` equal parts of the rows.
    pub(crate) fn emit(&self, out: &mut Emitter<'_>, parts: usize) {
        let Self { rows, length, unit, cost, .. } = *self;
        debug_assert!(length.is_multiple_of(unit));
        let threads = out.target.threads(THREADS);
        let lanes = (length / unit).next_power_of_two().min(threads);
        let suits = |share: &usize| parts == 1 || (rows / parts).is_multiple_of(*share);
        let share = (1..=threads / lanes).rev().find(suits).unwrap_or(1);
        let once = self.glue.reduction_turns().is_some_and(|most| most.max(length / unit) <= lanes);
        let kernel = Kernel { lanes, unit, once, program: self.glue.clone(), rows, length, share };
        out.launch(&kernel, threads, rows.div_ceil(share), cost);
    }
}
