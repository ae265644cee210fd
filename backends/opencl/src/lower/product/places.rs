//! Where the columns of a many-column product stand among its tiles; see `columns.cl`.

use ggbay_core::{Node, Tensor};
use ggbay_kernels as files;

use super::Batch;
use crate::lower::{Lowering, sources};
use crate::plan::{Arg, Cost, Launch, Pointer, Scratch};
use crate::variant::Variant;

/// `route.cl` counts each expert's choices in local memory.
pub(super) const MAX_EXPERTS: usize = 1024;

/// How a product's columns fall to its matrices.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spread {
    /// The columns of a batch; or, with experts, all choices.
    columns: usize,
    pub(super) batches: usize,
    /// The choices, and the number of experts.
    experts: Option<(Tensor, usize)>,
}

impl Spread {
    fn new(weights: Tensor, x: Tensor, ids: Option<Tensor>) -> Self {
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

    pub(super) fn of_node(node: &Node) -> Self {
        let [weights, x] = sources(node);
        Self::new(weights, x, node.src(2))
    }

    pub(super) fn of(batch: &Batch) -> Self {
        Self::new(batch.parts[0].weights, batch.columns.x, batch.experts)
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

    /// Lays the columns out in tiles of `width`, and sets `extra` bytes of scratch memory aside.
    pub(super) fn place(&self, lowering: &mut Lowering<'_>, width: usize, extra: usize) -> Places {
        let padded = self.tiles(width) * width;
        let Some((ids, experts)) = self.experts else {
            let extra = lowering.scratch(Scratch::Work, extra);
            return Places { padded, choices: 0, routes: Pointer::NULL, extra };
        };
        let (extra, experts) = (extra.next_multiple_of(4), experts + 1);
        let start = lowering.scratch(Scratch::Work, extra + 4 * (padded + self.tiles(width)));
        let routes = start.plus(extra);
        let mut variant = lowering.variant("route", 256);
        variant.include(&[files::PRODUCT_ROUTE]);
        let launch =
            Launch::new(variant, experts, Cost::moving(&[ids.layout])).pointer(routes).tensor(ids);
        lowering.push(
            launch.count(experts).count(padded).count(width).arg(Arg::Local(4 * (experts + 1))),
        );
        Places { padded, choices: ids.layout.shape()[0], routes, extra: start }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Places {
    /// The places of each batch.
    pub(super) padded: usize,
    /// The choices of each token; 0 without experts.
    pub(super) choices: usize,
    pub(super) routes: Pointer,
    pub(super) extra: Pointer,
}

impl Places {
    pub(super) fn define(&self, variant: &mut Variant) {
        variant
            .define("EXPERTS", self.choices > 0)
            .include(&[files::PRODUCT_OUTPUT, files::PRODUCT_COLUMNS]);
    }
}
