//! A backend's kernel objects, which its plans share.

use std::collections::HashMap;

use ggbay_compiler::{Plan, Variant};

use crate::driver::{ClResult, Loaded, Session};

/// The objects of one variant, at most. Launches that share one only set more arguments, and some
/// drivers search all of a program's objects to release each.
const MAX_COPIES: u64 = 1024;

#[derive(Default)]
pub(crate) struct Kernels {
    objects: Vec<Loaded>,
    /// For each variant, the index of each copy that exists.
    copies: HashMap<Variant, HashMap<u64, usize>>,
}

impl Kernels {
    /// An object for each launch that a plan may make, in order. Plans of one `structure` get the
    /// same ones, so going from one to the next sets only the arguments that differ.
    pub(super) fn assign(
        &mut self,
        session: &Session,
        plan: &Plan,
        structure: u64,
    ) -> ClResult<Vec<usize>> {
        let variants = || plan.launches().map(|launch| &launch.variant);
        session
            .programs
            .prepare(variants().filter(|variant| !self.copies.contains_key(variant)))?;
        let mut next = HashMap::new();
        let assign = |variant| {
            let copy = next.entry(variant).or_insert(structure);
            *copy = (*copy % MAX_COPIES) + 1;
            if let Some(&index) = self.copies.get(variant).and_then(|copies| copies.get(copy)) {
                return Ok(index);
            }
            self.objects.push(session.programs.load(variant)?);
            self.copies
                .entry(Variant::clone(variant))
                .or_default()
                .insert(*copy, self.objects.len() - 1);
            Ok(self.objects.len() - 1)
        };
        variants().map(assign).collect()
    }

    pub(super) fn get(&mut self, index: usize) -> &mut Loaded {
        &mut self.objects[index]
    }
}

impl Drop for Kernels {
    /// The newest first, which is where such a search starts.
    fn drop(&mut self) {
        self.objects.reverse();
    }
}
