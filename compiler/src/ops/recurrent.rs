//! Ops that carry a state from token to token: Mamba's scan, the gated delta rule, and linear
//! attention.

use ggbay_core::{DType, Layout, Node, Op, Tensor};

use super::Choice;
use super::site::{Site, are_f32, is_aligned, need};
use crate::kernel::{Kernel, Ptr, group, kernel};
use crate::plan::Cost;
use crate::target::Target;

/// The longest row of a state, which 16 threads can still keep in registers.
const MAX_ROW: usize = 512;
/// The local memory for a chunk of tokens, which leaves the least of devices room for sums.
const CHUNK_BYTES: usize = 13 << 10;

group! {
    /// See `carry.cl`.
    struct Carry {
        arguments {
            from: Option<Table>,
            to: Option<Cache>,
        }
    }
}

group! {
    struct Table {
        arguments {
            id: Ptr<u32>,
            pitch: u64,
            rows: usize,
        }
    }
}

group! {
    struct Cache {
        arguments {
            data: Ptr<f32>,
            both: u32,
        }
    }
}

kernel! {
    struct SsmScan = "ssm_scan" in OPS_RECURRENT {
        switches {
            /// The length of a state's row.
            d: usize,
            lanes: usize,
            each_decays: bool,
        }
        arguments {
            dst: Ptr<f32>,
            carry: Carry,
            snapshots: u32,
            states: Tensor,
            x: Tensor,
            dt: Tensor,
            a: Tensor,
            b: Tensor,
            c: Tensor,
            ids: Tensor,
        }
    }
}

kernel! {
    struct GatedDeltaNet = "gated_delta_net" in OPS_DELTA_RULE {
        switches {
            d: usize,
            lanes: usize,
            chunk: usize,
            /// Rows of that length are dense and aligned, and fill the lanes.
            aligned: bool,
            each_decays: bool,
        }
        arguments {
            dst: Ptr<f32>,
            carry: Carry,
            snapshots: u32,
            q: Tensor,
            k: Tensor,
            v: Tensor,
            gate: Tensor,
            beta: Tensor,
            states: Tensor,
        }
    }
}

kernel! {
    struct LinearAttention = "linear_attention" in OPS_RECURRENT {
        switches {
            d: usize,
            lanes: usize,
        }
        arguments {
            dst: Ptr<f32>,
            carry: Carry,
            q: Tensor,
            k: Tensor,
            v: Tensor,
            decay: Tensor,
            bonus: Option<Tensor>,
            states: Tensor,
            scale: f32,
        }
    }
}

kernel! {
    struct Rwkv7 = "rwkv7" in OPS_RECURRENT {
        switches {
            d: usize,
            lanes: usize,
        }
        arguments {
            dst: Ptr<f32>,
            carry: Carry,
            r: Tensor,
            decay: Tensor,
            k: Tensor,
            v: Tensor,
            a: Tensor,
            b: Tensor,
            states: Tensor,
        }
    }
}

/// Tensors of `[d, heads, all tokens]`, as `[d, heads, tokens, seqs]`.
fn by_sequence<const N: usize>(mut tensors: [Tensor; N], states: Tensor) -> Option<[Tensor; N]> {
    let seqs = states.layout.shape()[1];
    for Tensor { layout, .. } in &mut tensors {
        let ([d, heads, all, _], [s0, s1, s2, _]) = (layout.shape(), layout.strides());
        let tokens = all.checked_div(seqs)?;
        let strides = [s0, s1, s2, s2.checked_mul(tokens)?];
        *layout = Layout::strided(layout.dtype(), [d, heads, tokens, seqs], strides).ok()?;
    }
    Some(tensors)
}

/// The threads that share a row of a state, if it is not too long.
fn lanes(target: &Target, length: usize) -> Option<usize> {
    need((1..=MAX_ROW).contains(&length))?;
    // A team meets at every token, which costs little only where it has shuffles.
    Some(match (target.facts.is_cpu, target.capabilities.shuffle_lanes) {
        (true, _) => 1,
        (_, 0) => length.div_ceil(16).next_power_of_two().min(16),
        (_, most) => length.div_ceil(4).next_power_of_two().min(most),
    })
}

/// A team for each element of one token's `yields`, in each sequence.
fn in_teams(site: &Site<'_>, kernel: &impl Kernel, yields: Tensor, lanes: usize) -> Option<Choice> {
    let [width, heads, _, seqs] = yields.layout.shape();
    let cost = Cost::moving(&[yields.layout, site.node.dst().layout]);
    site.ready(|out| out.cover(kernel, 64, width * heads * seqs * lanes, cost))
}

/// Where states come from and go to, if not the op's own source and result.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Ends {
    /// A table, and the one id of its row.
    pub(crate) from: Option<(Tensor, Tensor)>,
    /// A dense tensor, and whether the result needs them too.
    pub(crate) to: Option<(Tensor, bool)>,
}

/// Which source of a recurrent op has its states, and the end of its result that has the new ones.
pub(crate) fn states_of(node: &Node) -> Option<(usize, Tensor)> {
    let (source, yields) = match node.op() {
        Op::SsmScan { snapshots: 1 } => (0, 1),
        Op::GatedDeltaNet { snapshots: 1 } => (5, 2),
        Op::Rwkv6 => (5, 1),
        Op::GatedLinearAttention { .. } => (4, 1),
        Op::Rwkv7 => (6, 3),
        _ => return None,
    };
    let (Tensor { layout, mut place, .. }, before) = (node.dst(), node.src(yields)?.layout.len());
    place.offset += 4 * before;
    Some((source, Tensor::new(Layout::new(DType::F32, &[layout.len() - before]).ok()?, place)))
}

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    with_ends(site.node, site.target, Ends::default())
}

pub(crate) fn with_ends(node: &Node, target: &Target, ends: Ends) -> Option<Choice> {
    let site = &Site { node, target, is_packed: &|_, _| false };
    let table = |(table, id): (Tensor, Tensor)| {
        let (rows, pitch) = (table.layout.shape()[1], table.layout.strides()[1] as u64);
        Table { id: id.into(), pitch, rows }
    };
    let cache = |(data, both): (Tensor, bool)| Cache { data: data.into(), both: both.into() };
    let carry = Carry { from: ends.from.map(table), to: ends.to.map(cache) };
    let moved = |states: Tensor| {
        ends.from.map_or(states, |(table, _)| Tensor::new(states.layout, table.place))
    };
    let length = |tensor: Tensor| tensor.layout.shape()[0];
    let linear = |by_token, bonus, states, scale| {
        let (carry, states) = (carry.clone(), moved(states));
        let ([k, v, q, decay], dst) = (by_sequence(by_token, states)?, site.node.dst());
        need(are_f32(&[dst]))?;
        let (d, lanes, dst) = (length(k), lanes(site.target, length(k))?, dst.into());
        let kernel = LinearAttention { d, lanes, dst, carry, q, k, v, decay, bonus, states, scale };
        in_teams(site, &kernel, v, lanes)
    };
    match site.op() {
        Op::SsmScan { snapshots } => {
            let [dst, states, x, dt, a, b, c, ids] = site.operands()?;
            need(are_f32(&[dst, states, x, dt, a, b, c]))?;
            let (d, each_decays, dst) = (length(states), length(a) > 1, dst.into());
            let lanes = lanes(site.target, d)?;
            let kernel = SsmScan {
                d,
                lanes,
                each_decays,
                dst,
                carry,
                snapshots,
                states,
                x,
                dt,
                a,
                b,
                c,
                ids,
            };
            in_teams(site, &kernel, x, lanes)
        }
        Op::GatedDeltaNet { snapshots } => {
            let all @ [dst, q, k, v, gate, beta, states] = site.operands()?;
            need(are_f32(&all))?;
            let (d, each_decays, states) = (length(q), length(gate) > 1, moved(states));
            // Fewer lanes than the other ops have leave fewer sums to join.
            let lanes = lanes(target, d)?.min(d.div_ceil(16).next_power_of_two());
            let rows = [q, k, states].into_iter().chain(each_decays.then_some(gate));
            let tables = ends.from.map(|it| it.0).into_iter().chain(ends.to.map(|it| it.0));
            let aligned = rows.chain(tables).chain([dst]).all(|it| is_aligned(&it, 4, 16))
                && d.is_multiple_of(4 * lanes);
            let (threads, [_, heads, _, seqs]) = (target.threads(128), v.layout.shape());
            let chunk =
                (CHUNK_BYTES / (12 * d.next_multiple_of(4 * lanes) + 4 * threads / lanes)).min(16);
            let (cost, dst) = (Cost::moving(&[v.layout, dst.layout]), dst.into());
            let kernel = GatedDeltaNet {
                d,
                lanes,
                chunk,
                aligned,
                each_decays,
                dst,
                carry,
                snapshots,
                q,
                k,
                v,
                gate,
                beta,
                states,
            };
            site.ready(|out| {
                out.launch(&kernel, threads, d.div_ceil(threads / lanes) * heads * seqs, cost)
            })
        }
        Op::Rwkv6 => {
            let [_, k, v, r, first, decay, states] = site.floats()?;
            linear([k, v, r, decay], Some(first), states, 1.0)
        }
        Op::GatedLinearAttention { scale } => {
            let [_, k, v, q, decay, states] = site.floats()?;
            linear([k, v, q, decay], None, states, scale)
        }
        Op::Rwkv7 => {
            let [dst, by_token @ .., states] = site.floats::<8>()?;
            need(are_f32(&[dst]))?;
            let [r, decay, k, v, a, b] = by_sequence(by_token, states)?;
            let (d, lanes, dst) = (length(k), lanes(site.target, length(k))?, dst.into());
            let states = moved(states);
            in_teams(site, &Rwkv7 { d, lanes, dst, carry, r, decay, k, v, a, b, states }, v, lanes)
        }
        _ => None,
    }
}
