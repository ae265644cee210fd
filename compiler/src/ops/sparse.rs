//! The ops by which sparse attention picks its keys.

use ggbay_core::{Op, Tensor};

use super::Choice;
use super::panel::Panel;
use super::site::{Site, is_countable, is_floats, is_readable, need};
use crate::access::MAX_COUNT;
use crate::kernel::{Rows, kernel};
use crate::plan::Cost;

/// The cells of a mask that one work-group writes. Each goes through all of the row's picks.
const STRETCH: usize = 8192;

kernel! {
    struct ScoreKeys = "score_keys" in OPS_SPARSE {
        switches {
            depth: usize,
        }
        arguments {
            first_tile: usize,
            span: usize,
            dst: Tensor,
            q: Rows,
            k: Rows,
            weights: Tensor,
            mask: Tensor,
        }
    }
}

kernel! {
    struct KeepPicked = "keep_picked" in OPS_SPARSE {
        arguments {
            dst: Tensor,
            mask: Tensor,
            picks: Tensor,
            scores: Option<Tensor>,
            blocks: Option<Tensor>,
            extra: Option<Tensor>,
            stretch: usize,
        }
    }
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    match site.op() {
        Op::LightningIndexer => score_keys(site),
        Op::TopKMask => keep_picked(site),
        _ => None,
    }
}

fn score_keys(site: &Site<'_>) -> Option<Choice> {
    let [dst, q, k, weights, mask] = site.operands()?;
    need([dst, q, weights, mask].iter().all(is_floats))?;
    need(is_readable(&k.layout))?;
    let Panel { threads, depth, tile } = Panel::of(site.target);
    let ([d, heads, queries, seqs], keys) = (q.layout.shape(), dst.layout.shape()[0]);
    let span = heads.next_power_of_two().max(4).min(tile[1]);
    let tiles = keys.div_ceil(tile[0]) * queries.div_ceil(tile[1] / span) * seqs;
    let cost = Cost {
        sizes: [keys, d, heads * queries * seqs],
        flops: dst.layout.len().saturating_mul(2 * d * heads),
        ..Cost::moving(&[dst.layout, q.layout, k.layout, mask.layout])
    };
    let [q, k] = [q, k].map(|tensor| site.rows(tensor, 8));
    let kernel = |first_tile| ScoreKeys { depth, first_tile, span, dst, q, k, weights, mask };
    site.ready(|out| out.in_turns(kernel, threads, tiles, cost))
}

fn keep_picked(site: &Site<'_>) -> Option<Choice> {
    let ([dst, mask], picks) = (site.floats()?, site.node.src(1)?);
    let [scores, blocks, extra] = [2, 3, 4].map(|index| site.node.src(index));
    need(scores.iter().all(is_floats) && site.node.srcs().all(|src| is_countable(&src.layout)))?;
    let length = |tensor: Tensor| tensor.layout.shape()[0];
    need(length(picks).checked_mul(blocks.map_or(1, length))? <= MAX_COUNT)?;
    let kernel = KeepPicked { dst, mask, picks, scores, blocks, extra, stretch: STRETCH };
    let groups = length(dst).div_ceil(STRETCH) * dst.layout.rows();
    site.ready(|out| out.launch(&kernel, 256, groups, Cost::moving(&[dst.layout, picks.layout])))
}
