//! The kernels that a device is given for some workloads.

use std::collections::HashSet;
use std::io::{self, Result};

use ggbay_checks::bench::workloads;
use ggbay_compiler::{Launch, Plan, Target, probe};
use ggbay_core::Graph;

use crate::recorder::{patch, recorded};

pub(crate) fn graphs(filter: &str) -> Result<Vec<Graph>> {
    let workloads = workloads(filter);
    if workloads.is_empty() {
        return Err(io::Error::other(format!("no workload of `ggbay bench` matches {filter:?}")));
    }
    Ok(recorded(|device| {
        workloads.iter().for_each(|it| drop(it.measure(std::slice::from_ref(device), None)));
    }))
}

/// The probe, then one launch of each variant. A `sample` has one for each kernel and first type.
pub(crate) fn launches(target: &Target, graphs: &[Graph], sample: bool) -> Vec<Launch> {
    let plans = graphs.iter().map(|graph| patch(target, graph, &Plan::default()));
    let mut launches = vec![probe::launch(&target.facts, target.capabilities)];
    plans.for_each(|plan| launches.extend(plan.launches().cloned()));
    let (mut variants, mut kinds) = (HashSet::new(), HashSet::new());
    launches.retain(|Launch { variant, .. }| {
        let kind: String = variant.to_string().split(' ').take(2).collect();
        variants.insert(variant.clone()) && (kinds.insert(kind) || !sample)
    });
    launches
}
