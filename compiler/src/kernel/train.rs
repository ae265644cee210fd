//! Joins the programs and the arguments of cars; see `cl/lib/train.cl`.

use ggbay_kernels as files;

use super::chain::Joined;
use super::{Arguments, Declarations, Memory, Scratch, Switch, Variant};

const TRAIN: &str = "train";
/// The one switch that a train may have.
const PAIR: Switch = Switch::Number(1);

/// A car's work-groups.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Seats {
    pub(crate) first: usize,
    pub(crate) count: usize,
    /// Those of earlier cars that must have ended before it loads any weights.
    pub(crate) before_weights: usize,
}

impl Seats {
    fn words(&self) -> [usize; 3] {
        [self.first, self.count, self.before_weights]
    }
}

impl Variant {
    pub fn is_train(&self) -> bool {
        self.kernel == TRAIN
    }

    /// In a train, such a kernel waits by itself, as late as it can.
    pub(super) fn is_product(&self) -> bool {
        self.kernel.starts_with("product")
    }

    /// The variant that runs `cars`, of which there is one at least, in their largest work-group.
    pub(crate) fn train<'a>(cars: impl Iterator<Item = &'a Self>) -> Self {
        let links: Vec<_> = cars.cloned().collect();
        let threads = links.iter().map(|car| car.threads).fold(1, usize::max);
        let (first, exact_division) = (links[0].clone(), links.iter().any(|it| it.exact_division));
        Self { kernel: TRAIN, threads, switches: Vec::new(), links, exact_division, ..first }
    }

    /// The train of two kernels that keep their own buffers, in the second one's work-groups.
    /// Finding a pointer among shared buffers takes registers.
    pub(crate) fn pair([first, second]: [&Self; 2]) -> Self {
        let first = Self { threads: second.threads, ..first.clone() };
        Self { switches: vec![PAIR], ..Self::train([&first, second].into_iter()) }
    }

    pub(crate) fn is_pair(&self) -> bool {
        self.switches == [PAIR]
    }

    /// The work-groups that a train needs for cars with these counts of seats.
    pub(crate) fn train_groups(&self, seats: impl Iterator<Item = usize>) -> usize {
        if self.capabilities.resident { seats.max().unwrap_or(0) } else { seats.sum() }
    }

    pub(super) fn train_source(&self) -> String {
        let (mut joined, mut cars) = (Joined::new(self), String::new());
        if self.is_pair() {
            joined.declared = Declarations::default();
        }
        let turns = if self.is_pair() { "IN_LAPS" } else { "IN_ONE_LAP" };
        for car in &self.links {
            let work = match &car.links[..] {
                [] if car.is_product() => format!("RUN_KERNEL({})", joined.add(car)),
                [] => format!("IN_TURN(RUN_KERNEL({}))", joined.add(car)),
                _ => format!("IN_TURN({})", joined.add_links(car)),
            };
            cars += &format!("CAR({}, {turns}, {work}) ", joined.declared.words("uint3", 3));
        }
        joined.declared.buffer("global uint *tally");
        let last = joined.declared.words("uint", 1);
        joined.finish(&[files::LIB_TRAIN], &format!("TRAIN({last}, {cars})"))
    }
}

impl Arguments {
    /// Those of a train, if its cars need few enough buffers.
    pub(crate) fn train(cars: &[(Self, Seats)]) -> Option<Self> {
        Self::chain(cars.iter().map(|(car, seats)| (car, seats.words())))?.with_tally(cars)
    }

    /// Those of a [`Variant::pair`].
    pub(crate) fn pair(cars: &[(Self, Seats); 2]) -> Option<Self> {
        let mut all = Self::default();
        for (car, seats) in cars {
            all.buffers.extend(&car.buffers);
            all.offsets.extend(car.offsets.iter().map(|offset| all.longs.len() + offset));
            all.locals.extend(&car.locals);
            all.words.extend(car.words.iter().copied().chain(seats.words().map(|it| it as u32)));
            all.longs.extend(&car.longs);
        }
        all.with_tally(cars)
    }

    fn with_tally(mut self, cars: &[(Self, Seats)]) -> Option<Self> {
        let seats: usize = cars.iter().map(|(_, seats)| seats.count).sum();
        self.buffers.push((Memory::Scratch(Scratch::Tally), size_of::<u32>()));
        self.words.push(u32::try_from(seats.checked_sub(1)?).ok()?);
        Some(self)
    }

    /// As many, for a car without work-groups. They name no memory.
    pub(crate) fn idle(&self) -> Self {
        Self { buffers: Vec::new(), offsets: Vec::new(), located: Vec::new(), ..self.clone() }
    }

    /// The local memory that they ask for.
    pub(crate) fn local_bytes(&self) -> usize {
        self.locals.iter().sum()
    }
}
