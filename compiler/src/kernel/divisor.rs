//! Divisions that the host prepares; see `cl/lib/divisor.cl`.

use ggbay_core::Layout;

use super::{Declarations, Field, Name, Passed, group};

/// A count. Nothing is launched over one of 0.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Divisor(pub(crate) usize);

impl Divisor {
    /// The multiplier and the shift that divide by it.
    pub(crate) fn factors(self) -> [u32; 2] {
        let (by, shift) = (self.0.max(1) as u64, self.0.next_power_of_two().ilog2());
        [((((1 << shift) - by) << 32) / by + 1) as u32, shift]
    }
}

impl Field for Divisor {
    fn pass(&self, to: &mut Passed) {
        let [multiplier, shift] = self.factors();
        [multiplier, shift, self.0 as u32].pass(to);
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        <[u32; 3]>::declare(name, to);
    }
}

group! {
    /// The first three of four dimensions.
    pub(crate) struct Grid {
        arguments {
            first: Divisor,
            second: Divisor,
            third: Divisor,
        }
    }
}

impl Grid {
    pub(crate) fn of(sizes: [usize; 3]) -> Self {
        let [first, second, third] = sizes.map(Divisor);
        Self { first, second, third }
    }

    /// That of a tensor's rows, for `row_start`.
    pub(crate) fn of_rows(layout: &Layout) -> Self {
        let [_, outer @ ..] = layout.shape();
        Self::of(outer)
    }
}

group! {
    /// How many neighbouring matrices of one tensor share one of another's.
    pub(crate) struct Sharing {
        arguments {
            planes: Divisor,
            cubes: Divisor,
        }
    }
}

impl Sharing {
    pub(crate) fn of(many: &Layout, few: &Layout) -> Self {
        let share = |dim: usize| Divisor((many.shape()[dim] / few.shape()[dim]).max(1));
        Self { planes: share(2), cubes: share(3) }
    }
}
