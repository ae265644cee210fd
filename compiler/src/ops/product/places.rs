//! Where the columns of a many-column product stand among its tiles; see `places.cl`.

use ggbay_core::Tensor;

use super::batch::Batch;
use crate::emit::Emitter;
use crate::kernel::{Local, Pointer, Ptr, Scratch, group, kernel};
use crate::plan::Cost;

/// `route.cl` counts each expert's choices in local memory.
pub(super) const MAX_EXPERTS: usize = 1024;

group! {
    pub(super) struct Places {
        arguments {
            /// The places of each batch.
            padded: usize,
            experts: Option<Experts>,
        }
    }
}

group! {
    pub(super) struct Experts {
        arguments {
            routes: Ptr<u32>,
            choices: usize,
        }
    }
}

kernel! {
    struct SortChoices = "route" in PRODUCT_ROUTE {
        arguments {
            routes: Ptr<u32>,
            ids: Tensor,
            experts: usize,
            padded: usize,
            width: usize,
            counts: Local<u32>,
        }
    }
}

/// How a product's columns fall to its matrices.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spread {
    /// The columns of a batch; or, with experts, all choices.
    pub(super) columns: usize,
    pub(super) batches: usize,
    /// The choices, and the number of experts.
    experts: Option<(Tensor, usize)>,
}

impl Spread {
    pub(super) fn new(weights: Tensor, x: Tensor, ids: Option<Tensor>) -> Self {
        let [_, columns, planes, cubes] = x.layout.shape();
        match ids {
            Some(ids) => Self {
                columns: ids.layout.len(),
                batches: 1,
                experts: Some((ids, weights.layout.shape()[2])),
            },
            None => Self { columns, batches: planes * cubes, experts: None },
        }
    }

    /// Columns of one matrix.
    pub(super) fn plain(columns: usize) -> Self {
        Self { columns, batches: 1, experts: None }
    }

    pub(super) fn of(batch: &Batch) -> Self {
        Self::new(batch.parts[0].weights, batch.columns.x, batch.experts)
    }

    pub(super) fn has_experts(&self) -> bool {
        self.experts.is_some()
    }

    pub(super) fn experts(&self) -> usize {
        self.experts.map_or(1, |(_, count)| count)
    }

    /// The columns that one matrix gets, on average.
    pub(super) fn typical(&self) -> usize {
        self.columns.div_ceil(self.experts())
    }

    /// The tiles of `width` that a batch's columns need at most.
    pub(super) fn tiles(&self, width: usize) -> usize {
        // Choices of no expert have tiles of their own.
        let owners = self.experts.map_or(1, |(_, count)| count + 1);
        (self.columns + owners.min(self.columns) * (width - 1)) / width
    }

    /// About how many of those have any column.
    pub(super) fn busy_tiles(&self, width: usize) -> usize {
        self.experts().min(self.columns).max(self.columns.div_ceil(width))
    }

    /// The bytes that the experts' routes take.
    fn route_bytes(&self, width: usize) -> usize {
        self.experts.map_or(0, |_| 4 * (width + 1) * self.tiles(width))
    }

    /// Lays the columns out in tiles of `width`, and sets `extra` bytes of scratch memory aside.
    pub(super) fn place(
        &self,
        out: &mut Emitter<'_>,
        width: usize,
        extra: usize,
    ) -> (Places, Pointer) {
        let extra = extra.next_multiple_of(4);
        let start = out.scratch(Scratch::Work, extra + self.route_bytes(width));
        (self.sort(out, width, start.plus(extra), false), start)
    }

    /// Lays them out where later steps find the routes, unless an earlier one `has`.
    pub(super) fn share(&self, out: &mut Emitter<'_>, width: usize, has: bool) -> Places {
        let start = out.scratch(Scratch::Routes, self.route_bytes(width));
        self.sort(out, width, start, has)
    }

    fn sort(&self, out: &mut Emitter<'_>, width: usize, to: Pointer, is_done: bool) -> Places {
        let (padded, routes) = (self.tiles(width) * width, to.into());
        let sort = |(ids, experts): (Tensor, usize)| {
            let (experts, counts) = (experts + 1, Local::of_bytes(4 * (experts + 3)));
            let kernel = SortChoices { routes, ids, experts, padded, width, counts };
            out.launch(
                &kernel,
                256,
                if is_done { 0 } else { experts },
                Cost::moving(&[ids.layout]),
            );
            Experts { routes, choices: ids.layout.shape()[0] }
        };
        Places { padded, experts: self.experts.map(sort) }
    }
}
