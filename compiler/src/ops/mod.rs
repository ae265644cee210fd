//! One module for each family of ops, with its kernels' structs.
//!
//! A family's `select` gives a choice for the nodes that it can compute, and nothing for any other.
//! Whether it gives one must not depend on where the operands lie. For most ops the choice is the
//! work itself. Those that others can fuse with have a description, and an `emit` for it.

pub(crate) mod attention;
pub(crate) mod chain;
mod convolution;
pub(crate) mod elementwise;
mod fold;
pub(crate) mod glue;
mod movement;
mod norm;
mod outer;
mod panel;
mod patch;
pub(crate) mod product;
pub(crate) mod recurrent;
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
use crate::emit::{Emitter, Homes};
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
    Glue(Box<glue::Stage>),
    Chain(Arc<[chain::Strand]>),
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
    pub(crate) fn emit(&self, target: &Target, homes: Homes<'_>) -> Work {
        let mut out = Emitter::new(target);
        match self {
            Self::Ready(work) => out.work = Work::clone(work),
            Self::Glue(stage) => stage.emit(&mut out, 1),
            Self::Chain(strands) => out.work.launches.extend(chain::join(strands, target, homes)),
            Self::Products(batch) => batch.emit(&mut out),
            Self::Attention(operands) => operands.emit(&mut out),
        }
        let narrower = out.work.narrower(target);
        narrower.map_or_else(|| out.work.settled(homes), |target| self.emit(&target, homes))
    }
}
