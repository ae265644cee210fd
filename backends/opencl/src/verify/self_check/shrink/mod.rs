//! Finds a small copy of a step's nodes that is planned with the same kernels.
//!
//! The search knows no op's shapes. It divides a size wherever it occurs, with up to three other
//! sizes if it must, and keeps the change if the nodes still fit together and need those kernels.
//! A result may take the shape that its op infers. Odd float parameters become ordinary
//! ones, since a verdict stands for every caller.

mod places;

use ggbay_compiler::{Apart, IsPacked, Matrix, Plan, Target, accesses};
use ggbay_core::__private::{infer, ordinary};
use ggbay_core::{Error, Graph, Node, Op, Result, Signature, Tensor};
use places::{Resized, place};

use super::Kernels;

/// Sizes above the first number shrink until the work is below the second. A size stays as wide
/// as the widest tile unless that leaves far too much work.
const ROUNDS: [(usize, usize); 3] = [(256, 1 << 17), (128, 1 << 22), (2, 1 << 24)];
const MAX_WORK: usize = 1 << 26;
/// Sizes shrink for memory down to the first, and a sample that cannot is tried up to the second.
const GOOD_BYTES: usize = 32 << 20;
const MAX_BYTES: usize = 96 << 20;

/// Nodes in one buffer, with their plan.
pub(super) struct Sample {
    pub(super) graph: Graph,
    pub(super) plan: Plan,
    pub(super) packed: Vec<Matrix>,
    pub(super) bytes: usize,
}

/// A size, and whether products sum along it. That one often equals their number of rows.
type Size = (usize, bool);

struct Search<'a> {
    step: &'a Apart,
    target: &'a Target,
    wanted: &'a Kernels<'a>,
    /// For each access of the nodes, whether it finds its matrix repacked.
    packed: Vec<bool>,
    /// Each operand, with its sizes as indices into `sizes`.
    operands: Vec<(Tensor, [usize; 4])>,
    sizes: Vec<Size>,
}

impl Sample {
    pub(super) fn find(
        step: &Apart,
        target: &Target,
        is_packed: IsPacked<'_>,
        wanted: &Kernels<'_>,
    ) -> Result<Self> {
        let search = Search::new(step, target, is_packed, wanted)?;
        let mut values: Vec<_> = search.sizes.iter().map(|&(value, _)| value).collect();
        let no_sample = |why: &str| Error::Unsupported(format!("its nodes {why}"));
        let mut sample = search.build(&values).ok_or_else(|| no_sample("cannot be set apart"))?;
        for (floor, budget) in ROUNDS {
            let mut stuck = vec![false; values.len()];
            while sample.work() > budget || sample.bytes > GOOD_BYTES {
                let open = (0..values.len()).filter(|&size| !stuck[size] && values[size] > floor);
                let Some(largest) = open.max_by_key(|&size| values[size]) else { break };
                let build = |next: Vec<usize>| Some((search.build(&next)?, next));
                let smaller = moves(&values, largest).find_map(build);
                match smaller {
                    Some(smaller) => (sample, values) = smaller,
                    None => stuck[largest] = true,
                }
            }
        }
        if sample.work() > MAX_WORK || sample.bytes > MAX_BYTES {
            Err(no_sample("do not shrink"))
        } else {
            Ok(sample)
        }
    }

    /// The reference's time, in elements touched.
    fn work(&self) -> usize {
        let operands = self.graph.nodes().iter().flat_map(|node| node.srcs().chain([node.dst()]));
        // With few rows, fetching the columns takes longer than the sums. Patches are no operand.
        let costs = self.plan.launches().map(|launch| launch.cost);
        let flops = costs.map(|cost| cost.flops / (2 * cost.sizes[0]).clamp(1, 128));
        operands.map(|tensor| tensor.layout.len()).chain(flops).fold(0, usize::saturating_add)
    }
}

/// The ways to make one value smaller, those that change the fewest others first.
fn moves(values: &[usize], leader: usize) -> impl Iterator<Item = Vec<usize>> {
    let value = values[leader];
    // Whole blocks, for a value with a large prime factor.
    let mut rounded = values.to_vec();
    rounded[leader] = value.div_ceil(2).next_multiple_of(1 << value.trailing_zeros().min(8));
    let divisors = [2, 3, 5, 7].into_iter().filter(move |&divisor| value.is_multiple_of(divisor));
    let divided = (0..=3).flat_map(move |count| {
        divisors.clone().flat_map(move |divisor| {
            let divides = |&other: &usize| other != leader && values[other].is_multiple_of(divisor);
            let others: Vec<_> = (0..values.len()).filter(divides).take(12).collect();
            let sets = (0u32..1 << others.len()).filter(move |set| set.count_ones() == count);
            sets.map(move |set| {
                let chosen = others.iter().enumerate().filter(|(bit, _)| set >> bit & 1 == 1);
                let mut next = values.to_vec();
                chosen
                    .map(|(_, &size)| size)
                    .chain([leader])
                    .for_each(|size| next[size] /= divisor);
                next
            })
        })
    });
    // An area, with its side.
    let side = values.iter().position(|&side| side > 1 && side.checked_mul(side) == Some(value));
    let squared = side.map(|side| {
        let mut next = values.to_vec();
        next[side] /= 2;
        next[leader] = next[side].pow(2);
        next
    });
    (rounded[leader] < value).then_some(rounded).into_iter().chain(divided).chain(squared)
}

impl<'a> Search<'a> {
    fn new(
        step: &'a Apart,
        target: &'a Target,
        is_packed: IsPacked<'_>,
        wanted: &'a Kernels<'a>,
    ) -> Result<Self> {
        let nodes = &step.nodes;
        let all = accesses(&Graph::new(nodes.clone())?);
        let packed = all.iter().map(|a| a.matrix.is_some_and(|m| is_packed(a.slot, &m)));
        let is_product = |node: &Node| matches!(node.op(), Op::MulMat { .. } | Op::MulMatId);
        let first_product = nodes.iter().position(is_product).unwrap_or(0);

        let (mut operands, mut sizes) = (Vec::new(), Vec::new());
        for (at, node) in nodes.iter().enumerate() {
            for (index, tensor) in node.srcs().chain([node.dst()]).enumerate() {
                let is_summed = at < first_product || (is_product(node) && index < 2);
                let indices = std::array::from_fn(|dim| {
                    let size = (tensor.layout.shape()[dim], is_summed && dim == 0);
                    sizes.iter().position(|known| *known == size).unwrap_or_else(|| {
                        sizes.push(size);
                        sizes.len() - 1
                    })
                });
                operands.push((tensor, indices));
            }
        }
        Ok(Self { step, target, wanted, packed: packed.collect(), operands, sizes })
    }

    /// The operands at these sizes. A result takes the shape that its op infers, if it has another.
    fn resize(&self, values: &[usize]) -> Option<Vec<Resized>> {
        let (mut all, mut results) = (Vec::<Resized>::new(), Vec::<usize>::new());
        let mut operands =
            self.operands.iter().map(|(old, sizes)| (*old, sizes.map(|it| values[it])));
        for node in &self.step.nodes {
            let mut srcs = Vec::new();
            for is_present in node.signature().srcs().iter().map(Option::is_some) {
                let Some((old, shape)) = is_present.then(|| operands.next()).flatten() else {
                    srcs.push(None);
                    continue;
                };
                let result = results.iter().rev().find(|&&it| all[it].old.overlaps(&old));
                let view = result.and_then(|&it| Resized::within(old, shape, it, &all[it]));
                all.push(view.or_else(|| Resized::new(old, shape))?);
                srcs.push(all.last().map(|it| it.layout));
            }
            let (old, mut shape) = operands.next()?;
            if Signature::new(*node.op(), Resized::new(old, shape)?.layout, &srcs).is_err() {
                shape = infer(node.op(), &srcs, Some(shape)).ok()?.shape();
            }
            results.push(all.len());
            all.push(Resized::new(old, shape)?);
        }
        Some(all)
    }

    /// The nodes with these values for their sizes, if they still need the wanted kernels.
    fn build(&self, values: &[usize]) -> Option<Sample> {
        let results: Vec<_> = self.step.nodes.iter().map(Node::dst).collect();
        let placed = place(&self.resize(values)?, &results);
        let mut tensors = placed.iter().copied();
        let nodes = self.step.nodes.iter().map(|old| {
            let present = old.signature().srcs().iter();
            let srcs: Vec<_> = present.map(|src| src.and_then(|_| tensors.next())).collect();
            let node = Node::new(ordinary(old.op()), tensors.next()?, &srcs).ok()?;
            let node = old.readers().into_iter().fold(node, Node::with_readers);
            // Writes to the same row would race.
            let rows = |tensor: Tensor| tensor.layout.shape()[1];
            if *node.op() == Op::SetRows && rows(node.src(0)?) > rows(node.dst()) {
                return None;
            }
            Some(node.with_precision(old.signature().precision()))
        });
        let graph = Graph::new(nodes.collect::<Option<_>>()?).ok()?;

        let all = accesses(&graph).into_iter().zip(&self.packed);
        let packed: Vec<_> = all.filter_map(|(a, &is)| a.matrix.filter(|_| is)).collect();
        // Tiles are chosen to keep the device busy, so less work needs a smaller device. The
        // smallest also makes work-groups go round their loops most often.
        let units = self.target.facts.compute_units;
        let plan = (0..=units.ilog2()).rev().find_map(|halvings| {
            let mut target = self.target.clone();
            target.facts.compute_units = units >> halvings;
            let plan = self.step.compile(&graph, &target, &|_, it| packed.contains(it));
            self.is_served_by(&plan).then_some(plan)
        })?;
        let bytes = placed.iter().map(|tensor| tensor.range().end).max()?;
        Some(Sample { graph, plan, packed, bytes })
    }

    /// A step may lean on an earlier one's launch, so its plan alone may have more kernels. But
    /// another variant of one of its own would be built for this trial alone.
    fn is_served_by(&self, plan: &Plan) -> bool {
        let [step] = &plan.steps[..] else { return false };
        let (found, wanted) = (Kernels::of(&step.work), &self.wanted.variants);
        let mut others = found.variants.iter().filter(|variant| !wanted.contains(variant));
        found.call == self.wanted.call
            && wanted.iter().all(|variant| found.variants.contains(variant))
            && others.all(|other| wanted.iter().all(|own| own.kernel != other.kernel))
    }
}

#[cfg(test)]
mod tests;
