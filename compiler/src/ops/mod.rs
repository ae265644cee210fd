//! One module for each family of ops, with its kernels' structs.
//!
//! A family's `select` gives a choice for the nodes that it can compute, and nothing for any other.
//! Whether it gives one must not depend on where the operands lie. For most ops the choice is the
//! work itself. Those that others can fuse with have a description, and an `emit` for it.

pub(crate) mod attention;
mod convolution;
pub(crate) mod elementwise;
mod fold;
mod movement;
pub(crate) mod norm;
mod outer;
mod panel;
mod patch;
pub(crate) mod product;
mod recurrent;
mod reduce;
pub(crate) mod rope;
mod rows;
mod site;
mod slide;
mod soft_max;
mod solve;
mod sort;
mod sparse;
mod streams;
mod tile;
mod training;
mod vision;
pub(crate) mod wave;
mod window;

use std::sync::Arc;

use ggbay_core::Node;
use site::{Site, need};

use crate::access::IsPacked;
use crate::emit::Emitter;
use crate::plan::Work;
use crate::target::Target;

const FAMILIES: &[fn(&Site<'_>) -> Option<Choice>] = &[
    product::select,
    elementwise::select,
    norm::select,
    rope::select,
    rows::select,
    attention::select,
    soft_max::select,
    movement::select,
    outer::select,
    patch::select,
    recurrent::select,
    reduce::select,
    solve::select,
    sort::select,
    sparse::select,
    streams::select,
    tile::select,
    training::select,
    window::select,
    convolution::select,
    fold::select,
    vision::select,
];

/// How to compute a node, with any that have been fused into it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Choice {
    Ready(Arc<Work>),
    Norm(Box<norm::Norm>),
    Rope(Box<rope::Rope>),
    Products(Box<product::Batch>),
    Attention(Box<attention::Operands>),
}

pub(crate) fn select(node: &Node, target: &Target, is_packed: IsPacked<'_>) -> Option<Choice> {
    let site = Site { node, target, is_packed };
    // Declining makes a host keep such a weight in its own memory, where allocating would fail.
    need(node.srcs().chain([node.dst()]).all(|it| it.layout.extent() <= target.facts.max_alloc))?;
    let choice = FAMILIES.iter().find_map(|select| select(&site))?;
    let narrower = if let Choice::Ready(work) = &choice { work.narrower(target) } else { None };
    narrower.map_or(Some(choice), |narrower| select(node, &narrower, is_packed))
}

impl Choice {
    pub(crate) fn emit(&self, target: &Target) -> Arc<Work> {
        let mut out = Emitter::new(target);
        match self {
            Self::Ready(work) => return work.clone(),
            Self::Norm(norm) => norm.emit(&mut out),
            Self::Rope(rope) => rope.emit(&mut out),
            Self::Products(batch) => batch.emit(&mut out),
            Self::Attention(operands) => operands.emit(&mut out),
        }
        out.work.narrower(target).map_or_else(|| Arc::new(out.work), |target| self.emit(&target))
    }
}
