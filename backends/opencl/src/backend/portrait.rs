//! What `ggbay report` says of a device. Nothing here tells one machine from another of its kind.

use std::sync::Arc;

use ggbay_compiler::Capabilities;
use ggbay_core::{Device, Result};

use super::OpenClProvider;
use super::device::ClDevice;

/// Describes one device.
pub struct Portrait(Arc<ClDevice>);

impl Portrait {
    /// Of the device with this name.
    pub fn new(provider: &OpenClProvider, name: &str) -> Result<Self> {
        provider.named(name).map(Self)
    }

    /// The device itself.
    pub fn device(&self) -> Arc<dyn Device> {
        self.0.clone()
    }

    /// What its driver says.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let hardware = self.0.hardware();
        let (facts, mib) = (&hardware.facts, |bytes: usize| format!("{} MiB", bytes >> 20));
        let names = ["platform", "platform version", "device", "device version", "driver version"];
        let mut rows: Vec<_> =
            names.into_iter().zip(hardware.driver.lines().map(Into::into)).collect();
        rows.extend([
            ("kind", hardware.kind.to_string()),
            ("compute units", facts.compute_units.to_string()),
            ("largest work-group", facts.max_threads.to_string()),
            ("local memory", format!("{} KiB", facts.local_bytes >> 10)),
            ("memory", mib(facts.total_memory)),
            ("largest allocation", mib(facts.max_alloc)),
            ("extensions", hardware.attributes.extensions.clone()),
        ]);
        rows
    }

    /// What the probes and the self-check have found by now, and the settings in force.
    pub fn features(&self) -> Result<Vec<(&'static str, String)>> {
        let (shared, options) = (self.0.shared()?, self.0.options());
        let target = shared.session().limited_target();
        let found @ Capabilities { vendor, matrix_unit, fragments, .. } = target.capabilities;
        let yes = |holds: bool| String::from(if holds { "yes" } else { "no" });
        let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
        let shuffles = match found.shuffle_lanes {
            0 if found.subgroups => "in subgroups".into(),
            0 => yes(false),
            lanes => format!("in {lanes} lanes"),
        };
        let unit = matrix_unit.map(|unit| unit.warp_groups.unwrap_or(unit.warps));
        let matrices = unit.or(fragments.map(|it| it.file)).map_or("no", |file| file.name);
        let limits = target.facts.kernel_limits.iter().map(|(name, most)| format!("{name} {most}"));
        let faults = self.0.verdicts().map(|verdicts| or_none(verdicts.faults().join(";\n")));
        Ok(vec![
            ("tier", format!("{:?}", options.tier).to_lowercase()),
            ("intrinsics", vendor.map_or("none", |vendor| vendor.name).into()),
            ("shuffles", shuffles),
            ("dot products", yes(found.dot_product)),
            ("packed halves", yes(found.packed_halves)),
            ("matrix instructions", matrices.into()),
            ("flushes subnormal halves", yes(found.flushes_halves)),
            ("fusion", yes(target.fusion)),
            ("changed knobs", or_none(target.tuning.changes_from(&target.default_tuning()))),
            ("kernels with smaller work-groups", or_none(limits.collect::<Vec<_>>().join(", "))),
            ("faults that the self-check found", faults.unwrap_or("it is off".into())),
        ])
    }
}
