//! Repeats and concatenations, of any type.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::site::{Site, is_countable, need, words_of};
use crate::kernel::kernel;
use crate::plan::Cost;

kernel! {
    struct Tile = "tile" in OPS_TILE {
        switches {
            /// The elements of a block, and what it is made of.
            block: usize,
            word: &'static str,
            words: usize,
        }
        arguments {
            dst: Tensor,
            a: Tensor,
            b: Option<Tensor>,
            /// Where `b` starts, in blocks.
            seam: [usize; 4],
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let [dst, a] = site.operands()?;
    let (block, mut seam) = (dst.layout.dtype().block_len(), [0; 4]);
    match site.op() {
        Op::Concat { dim } => seam[dim as usize] = a.layout.shape()[dim as usize],
        Op::Repeat => {}
        _ => return None,
    }
    seam[0] /= block;
    need(is_countable(&dst.layout))?;
    let (word, words) = words_of(dst.layout.dtype());
    let kernel = Tile { block, word, words, dst, a, b: site.node.src(1), seam };
    site.ready(|out| {
        out.cover(&kernel, 256, dst.layout.len() / block, Cost::moving(&[dst.layout; 2]))
    })
}
