//! Couples steps of one launch into trains, which take one for all; see `cl/lib/train.cl`.
//!
//! The steps keep their order and their memory, so this is the last pass and may be left out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::ops::Choice;
use crate::ops::product::{Batch, Route};
use crate::plan::Launch;
use crate::steps::{Plan, Step};
use crate::target::{Target, Way};

/// Each adds to the time for building the program.
const MAX_CARS: usize = 8;
/// How often, on average, a plan's programs may hold the same kernel.
const MAX_REPEATS: usize = 3;
/// One in this many weights may meet several columns for one token, as those that rotate each head do.
const BATCHED_SHARE: usize = 32;

fn product(step: &Step) -> Option<&Batch> {
    if let Some(Choice::Products(batch)) = &step.choice { Some(batch) } else { None }
}

/// The one launch of a car or a train.
fn launch(step: &Step) -> &Launch {
    &step.work.launches[0]
}

/// Whether a step is one launch, of a kernel that can be a car.
fn is_car(step: &Step, target: &Target) -> bool {
    let can = || match &step.choice {
        Some(Choice::Products(batch)) => matches!(batch.route, Route::Vector { .. }),
        Some(Choice::Chain(_)) => true,
        _ => launch(step).variant.link().is_some(),
    };
    let is_single = step.way == Way::Fused && step.work.is_plain();
    is_single && launch(step).groups <= target.train_seats() && can()
}

/// Whether `earlier` writes a product's matrices, or its choices among them.
fn decides_weights(earlier: &Step, step: &Step) -> bool {
    let Some(batch) = product(step) else { return false };
    let twins = batch.parts.iter().filter_map(|part| Some(part.twin?.weights));
    let mut all = batch.parts.iter().map(|part| part.weights).chain(twins).chain(batch.experts);
    all.any(|read| earlier.writes.iter().any(|it| it.overlaps(&read)))
}

/// These steps as one, if the device can launch that.
fn join(cars: &[Arc<Step>], target: &Target) -> Option<Step> {
    let after = |index: usize| {
        let deciding = cars[..index].iter().rposition(|it| decides_weights(it, &cars[index]));
        (launch(&cars[index]), deciding.map_or(0, |last| last + 1))
    };
    let launches: Vec<_> = (0..cars.len()).map(after).collect();
    let step = Step::of_cars(cars, Launch::train(&launches, target)?);
    step.work.narrower(target).is_none().then_some(step)
}

/// With more tokens, trains gain next to nothing, and each batch size would need its own programs.
fn is_one_token(steps: &[Arc<Step>]) -> bool {
    let (mut all, mut batched) = (0usize, 0usize);
    for batch in steps.iter().filter_map(|step| product(step)) {
        let weights = batch.parts.iter().fold(0usize, |sum, part| {
            sum.saturating_add(part.weights.layout.len().saturating_mul(part.matrices()))
        });
        all = all.saturating_add(weights);
        if batch.experts.unwrap_or(batch.columns.x).layout.shape()[1] > 1 {
            batched = batched.saturating_add(weights);
        }
    }
    batched <= all / BATCHED_SHARE
}

/// The sizes of the products whose weights have other types in other layers.
fn varying(steps: &[Arc<Step>]) -> HashSet<[usize; 3]> {
    let mut seen = HashMap::new();
    let differs = |step: &Arc<Step>| {
        let (batch, sizes) = (product(step)?, step.work.launches.last()?.cost.sizes);
        let types: Vec<_> = batch.parts.iter().map(|it| it.weights.layout.dtype()).collect();
        (*seen.entry(sizes).or_insert_with(|| types.clone()) != types).then_some(sizes)
    };
    steps.iter().filter_map(differs).collect()
}

/// The most of the first steps that may be a train.
fn longest(steps: &[Arc<Step>], target: &Target, varying: &HashSet<[usize; 3]>) -> usize {
    let cars = steps.iter().take(MAX_CARS).take_while(|step| is_car(step, target)).count();
    let suits = |&count: &usize| {
        let most = steps[..count].iter().map(|step| launch(step).variant.threads).max();
        let products =
            || steps[..count].iter().filter(|it| product(it).is_some()).map(|it| launch(it));
        // Each mix of types would be a program of its own.
        let mixes = products().filter(|it| varying.contains(&it.cost.sizes)).count() > 1;
        // Links run in larger work-groups than their own too, but a product does not.
        !mixes && products().map(|it| it.variant.threads).min() == most
    };
    (2..=cars).rfind(suits).unwrap_or(0)
}

/// Whether the trains are so unlike each other that building them would take much longer.
fn is_repetitive(steps: &[Arc<Step>]) -> bool {
    let trains = steps.iter().filter(|step| !step.cars.is_empty());
    let programs: HashMap<_, _> = trains.map(|step| (&launch(step).variant, &step.cars)).collect();
    let cars = || programs.values().copied().flatten().map(|car| &launch(car).variant);
    cars().count() > MAX_REPEATS * cars().collect::<HashSet<_>>().len().max(MAX_CARS)
}

/// Whether this is a train with a program of its own, after layers whose trains are alike.
fn is_odd_one(last: &Step, others: &[Arc<Step>]) -> bool {
    let trains: Vec<_> = others.iter().filter(|step| !step.cars.is_empty()).collect();
    let programs: HashSet<_> = trains.iter().map(|step| &launch(step).variant).collect();
    !last.cars.is_empty()
        && programs.len() < trains.len()
        && !programs.contains(&launch(last).variant)
}

/// The steps with trains in place of their cars. Those of `base` that stay the same are shared.
pub(crate) fn couple(steps: Vec<Arc<Step>>, target: &Target, base: &Plan) -> Vec<Arc<Step>> {
    if target.train_seats() == 0 || !target.fusion || !is_one_token(&steps) {
        return steps;
    }
    let varying = varying(&steps);
    let trains = base.steps.iter().filter_map(|step| Some((Arc::as_ptr(step.cars.first()?), step)));
    let known: HashMap<_, _> = trains.collect();
    let train = |cars: &[Arc<Step>]| {
        let is_same =
            |old: &&&Arc<Step>| old.cars.iter().map(Arc::as_ptr).eq(cars.iter().map(Arc::as_ptr));
        let old = known.get(&Arc::as_ptr(&cars[0])).filter(is_same);
        old.map(|&old| old.clone()).or_else(|| join(cars, target).map(Arc::new))
    };
    let (mut coupled, mut rest) = (Vec::new(), &steps[..]);
    while let [first, ..] = rest {
        let found =
            (2..=longest(rest, target, &varying)).rev().find_map(|count| train(&rest[..count]));
        let step = found.unwrap_or_else(|| first.clone());
        rest = &rest[step.cars.len().max(1)..];
        coupled.push(step);
    }
    // Prompts need the last layer's kernels anyway, for their last token.
    if let [others @ .., last] = &coupled[..]
        && is_odd_one(last, others)
    {
        coupled = [others, &last.cars].concat();
    }
    if is_repetitive(&coupled) { steps } else { coupled }
}

impl Step {
    /// A plan of one step with this train's program in its place, where that step is like the car at
    /// `index`. No other car has work.
    pub fn carry(&self, index: usize, plan: &Plan) -> Option<Plan> {
        let ([step], [train]) = (&plan.steps[..], &self.work.launches[..]) else { return None };
        let [own] = &step.work.launches[..] else { return None };
        let cars = self.cars.iter().map(|car| launch(car));
        let step = Self::of_cars(std::slice::from_ref(step), train.with_only(cars, index, own)?);
        Some(Plan { steps: vec![step.into()], ..plan.clone() })
    }
}
