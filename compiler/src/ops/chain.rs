//! Small launches as one; see `cl/lib/chain.cl`.

use super::Choice;
use super::glue::THREADS;
use crate::emit::{Emitter, Homes};
use crate::kernel::{Arguments, Variant};
use crate::plan::{Cost, Launch};
use crate::target::Target;

/// Links that run one after another. If there are several, `parts` work-groups each take that part
/// of every link, and read only what they have written themselves.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Strand {
    pub(crate) links: Vec<Choice>,
    pub(crate) parts: usize,
}

/// A choice's one launch, if it can be a link. Its work-groups are those of a chain, and fall evenly
/// to `parts` if the kernel can be cut so.
pub(crate) fn link(
    choice: &Choice,
    target: &Target,
    homes: Homes<'_>,
    parts: usize,
) -> Option<Launch> {
    let mut out = Emitter::new(target);
    match choice {
        Choice::Glue(stage) => stage.emit(&mut out, parts),
        Choice::Ready(work) if work.is_plain() => out.work.launches.clone_from(&work.launches),
        _ => return None,
    }
    let [mut launch] = out.work.settled(homes).launches.try_into().ok()?;
    let threads = target.threads(THREADS);
    launch.groups = launch.units.map_or(launch.groups, |units| units.div_ceil(threads));
    launch.variant.link().map(|_| launch)
}

/// The one launch for strands that run side by side, if its arguments fit.
pub(crate) fn join(strands: &[Strand], target: &Target, homes: Homes<'_>) -> Option<Launch> {
    let (mut links, mut groups) = (Vec::new(), 0);
    for Strand { links: choices, parts } in strands {
        let is_alone = choices.len() == 1;
        let mut count = *parts;
        for choice in choices {
            let launch = link(choice, target, homes, if is_alone { 1 } else { *parts })?;
            count = if is_alone { launch.groups } else { count };
            links.push(([groups, count, launch.groups / count], launch));
        }
        groups += count;
    }
    let arguments = Arguments::chain(links.iter().map(|(cast, link)| (&link.arguments, *cast)))?;
    (arguments.bytes() <= target.facts.parameter_bytes).then(|| {
        let threads = target.threads(THREADS);
        let variant = Variant::chain(links.iter().map(|(_, link)| &link.variant), threads);
        let bytes = links.iter().map(|(_, link)| link.cost.bytes).sum();
        Launch { variant, arguments, groups, units: None, cost: Cost { bytes, ..Cost::default() } }
    })
}
