//! The search behind `ggbay tune`.
//!
//! Knobs are tried one at a time on the workload that they bear on. A value wins if it gives the
//! same results and is clearly faster.

mod builder;
#[cfg(test)]
mod tests;
mod trial;
mod workload;

use std::path::PathBuf;
use std::time::Duration;

use ggbay_compiler::Facts;
use ggbay_core::{DType, Device, Error, Result};
use trial::Trials;
use workload::Model;

use crate::memory::Shared;

/// The share of the best time so far that a value must get under. Less is noise.
const CLEARLY_FASTER: f64 = 0.98;

/// A workload and the knobs that it tunes.
struct Round {
    name: &'static str,
    dtype: DType,
    has_experts: bool,
    tokens: usize,
    context: usize,
    knobs: &'static [&'static str],
}

const fn round(
    name: &'static str,
    tokens: usize,
    context: usize,
    knobs: &'static [&'static str],
) -> Round {
    Round { name, dtype: DType::Q4_K, has_experts: false, tokens, context, knobs }
}

const fn of_experts(name: &'static str, tokens: usize, knobs: &'static [&'static str]) -> Round {
    Round { has_experts: true, ..round(name, tokens, 200, knobs) }
}

const ROUNDS: &[Round] = &[
    round(
        "one token",
        1,
        200,
        &[
            "vector_local",
            "vector_integer",
            "vector_threads",
            "vector_lanes",
            "vector_pairs",
            "vector_depth",
            "vector_bytes",
            "vector_occupancy",
            "vector_early",
            "vector_fill",
            "attention_threads",
            "attention_keys",
            "trains",
        ],
    ),
    round("one token, longer context", 1, 1000, &["attention_whole"]),
    round("four tokens", 4, 200, &["vector_columns_tensor", "narrow_local", "attention_rows"]),
    round("twelve tokens", 12, 200, &["vector_columns", "narrow_threads"]),
    round("40 tokens", 40, 200, &["narrow_columns", "narrow_repeats", "tensor_ways"]),
    round(
        "a prompt",
        256,
        256,
        &[
            "tensor_warp_groups",
            "tiled_first",
            "tiled_unroll",
            "tiled_integer",
            "planar_first",
            "planar_groups",
            "attention_tiled",
            "attention_sums",
            "attention_halves",
            "attention_unroll",
            "attention_tensor_threads",
        ],
    ),
    Round { dtype: DType::F32, ..round("a prompt in F32", 256, 256, &["clblast"]) },
    of_experts("one token, with experts", 1, &["vector_set_lanes"]),
    of_experts(
        "eight tokens, with experts",
        8,
        &["vector_choices", "narrow_expert_threads", "chain_turns"],
    ),
    of_experts("96 tokens, with experts", 96, &["narrow_expert_columns"]),
];

impl Round {
    /// A model of the size that the device would run, with more weights than its cache holds.
    fn model(&self, facts: &Facts, free: usize) -> Model {
        let Self { dtype, has_experts, tokens, context, .. } = *self;
        let (width, layers) = match facts.is_cpu {
            true => (512, 1),
            false if free < 3 << 30 || dtype == DType::F32 => (2048, 1 + usize::from(tokens == 1)),
            false => (4096, if tokens == 1 { 4 } else { 2 }),
        };
        Model { dtype, width, has_experts, layers, tokens, context }
    }
}

/// What tuning did for one workload.
#[derive(Debug, Clone)]
pub struct Gain {
    /// The workload.
    pub workload: &'static str,
    /// Its time before its knobs were tuned.
    pub before: Duration,
    /// Its time after.
    pub after: Duration,
}

/// What a search found.
#[derive(Debug, Clone)]
pub struct Tuned {
    /// One for each workload.
    pub gains: Vec<Gain>,
    /// The knobs that left their defaults, as `GGBAY_OPENCL_KNOBS` would set them.
    pub knobs: String,
    /// Where they are stored.
    pub path: PathBuf,
}

pub(crate) struct Search {
    /// The knobs to search; none means all.
    only: Vec<String>,
}

impl Search {
    pub(crate) fn new(only: &[String]) -> Result<Self> {
        let knobs: Vec<_> = ROUNDS.iter().flat_map(|round| round.knobs).copied().collect();
        if let Some(unknown) = only.iter().find(|knob| !knobs.contains(&knob.as_str())) {
            let knobs = knobs.join(", ");
            return Err(Error::Invalid(format!("{unknown:?} is none of the knobs: {knobs}")));
        }
        Ok(Self { only: only.into() })
    }

    fn knobs(&self, round: &Round) -> Vec<&'static str> {
        let wanted = |knob: &&str| self.only.is_empty() || self.only.iter().any(|k| k == knob);
        round.knobs.iter().copied().filter(wanted).collect()
    }

    /// How many knobs it tries.
    pub(crate) fn steps(&self) -> usize {
        ROUNDS.iter().map(|round| self.knobs(round).len()).sum()
    }

    /// Searches, and stores the winners for later starts. A search of all knobs starts from the
    /// defaults, and one of some from what is stored. `report` gets each knob before it is tried.
    pub(crate) fn run(
        &self,
        device: &dyn Device,
        shared: &Shared,
        mut report: impl FnMut(&str),
    ) -> Result<Tuned> {
        let session = shared.session();
        let defaults = session.target.default_tuning();
        let mut best =
            if self.only.is_empty() { defaults.clone() } else { session.stored_tuning() };
        let mut gains = Vec::new();
        for round in ROUNDS.iter().filter(|round| !self.knobs(round).is_empty()) {
            let model = round.model(&session.target.facts, shared.heap.free());
            let trials = Trials::new(device, shared, &model)?;
            let start = best.clone();
            for knob in self.knobs(round) {
                report(knob);
                let mut candidates = vec![best.clone()];
                candidates.extend(best.alternatives(knob));
                let times = trials.run(&candidates);
                let mut bar = times[0].clone()?.mul_f64(CLEARLY_FASTER);
                for (candidate, time) in candidates.into_iter().zip(times) {
                    log::debug!("{}: {time:?}", candidate.changes_from(&defaults));
                    // Of values with the same plan the nearest wins, as it changes least elsewhere.
                    if let Some(time) = time.ok().filter(|time| *time < bar) {
                        (best, bar) = (candidate, time);
                    }
                }
            }
            let times = trials.run(&[start, best.clone()]);
            gains.push(Gain {
                workload: round.name,
                before: times[0].clone()?,
                after: times[1].clone()?,
            });
        }
        let knobs = best.changes_from(&defaults);
        let path = session.store_tuning(&knobs).map_err(|error| {
            Error::Invalid(format!("the tuning ({knobs}) could not be stored: {error}"))
        })?;
        Ok(Tuned { gains, knobs, path })
    }
}
