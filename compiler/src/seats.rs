//! Makes one launch of several, by giving each its seats in a train; see `cl/lib/train.cl`.

use crate::kernel::{Arguments, Scratch, Seats, Variant};
use crate::plan::{Cost, Launch, Work};
use crate::target::Target;

/// The arguments and seats of one of the cars. With each goes the number of the first cars that
/// must have ended before it loads any weights.
fn seat(cars: &[(&Launch, usize)], index: usize) -> (Arguments, Seats) {
    let seats = |count: usize| cars[..count].iter().map(|(car, _)| car.groups).sum();
    let (car, deciding) = cars[index];
    let (first, before_weights) = (seats(index), seats(deciding));
    (car.arguments.clone(), Seats { first, count: car.groups, before_weights })
}

impl Launch {
    /// The train of these cars, as for [`seat`], if the device can launch it.
    pub(crate) fn train(cars: &[(&Self, usize)], target: &Target) -> Option<Self> {
        let seated: Vec<_> = (0..cars.len()).map(|index| seat(cars, index)).collect();
        let total = |of: fn(Cost) -> usize| {
            cars.iter().map(|(car, _)| of(car.cost)).fold(0, usize::saturating_add)
        };
        let cost = Cost { bytes: total(|it| it.bytes), flops: total(|it| it.flops), sizes: [0; 3] };
        let variant = Variant::train(cars.iter().map(|(car, _)| &car.variant));
        Self::seated(variant, Arguments::train(&seated)?, &seated, cost).fitting(&seated, target)
    }

    /// This train of `cars` with `own` in place of the one at `index`, and no seats for the others.
    pub(crate) fn with_only<'a>(
        &self,
        cars: impl Iterator<Item = &'a Self>,
        index: usize,
        own: &Self,
    ) -> Option<Self> {
        let mut seated: Vec<_> = cars.map(|car| (car.arguments.idle(), Seats::default())).collect();
        *seated.get_mut(index)? = seat(&[(own, 0)], 0);
        Some(Self::seated(self.variant.clone(), Arguments::train(&seated)?, &seated, own.cost))
    }

    fn seated(
        variant: Variant,
        arguments: Arguments,
        cars: &[(Arguments, Seats)],
        cost: Cost,
    ) -> Self {
        let groups = variant.train_groups(cars.iter().map(|(_, seats)| seats.count));
        Self { variant, arguments, groups, units: None, cost }
    }

    /// This train with no more work-groups than run at once, if it fits. Only a pair goes in laps.
    fn fitting(self, cars: &[(Arguments, Seats)], target: &Target) -> Option<Self> {
        let (most, laps) = (target.train_seats(), self.variant.is_pair());
        let fits = cars.iter().all(|(_, seats)| seats.count <= most || (laps && most > 0))
            && self.arguments.bytes() <= target.facts.parameter_bytes
            && self.arguments.local_bytes() + self.variant.pool_bytes() <= target.facts.local_bytes;
        fits.then_some(Self { groups: self.groups.min(most), ..self })
    }
}

impl Work {
    /// Makes this train its one launch.
    pub(crate) fn set_train(&mut self, train: Launch) {
        self.launches = vec![train];
        self.scratch[Scratch::Tally as usize] = size_of::<u32>();
    }

    /// Makes a train of a launch that stages columns and the product that reads them, if it can.
    pub(crate) fn couple_stage(&mut self, target: &Target) -> Option<()> {
        let [stage, product] = &self.launches[..] else { return None };
        let seated = [0, 1].map(|index| seat(&[(stage, 0), (product, 0)], index));
        let variant = Variant::pair([&stage.variant, &product.variant]);
        let train = Launch::seated(variant, Arguments::pair(&seated)?, &seated, product.cost);
        train.fitting(&seated, target).map(|train| self.set_train(train))
    }
}
