//! Ops that carry a state from token to token: Mamba's scan, the gated delta rule, and linear
//! attention.

use ggbay_core::{Layout, Op, Tensor};

use super::Choice;
use super::site::{Site, are_f32, need};
use crate::kernel::{Kernel, Ptr, kernel};
use crate::plan::Cost;
use crate::target::Target;

/// The longest row of a state, which 16 threads can still keep in registers.
const MAX_ROW: usize = 512;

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
    struct GatedDeltaNet = "gated_delta_net" in OPS_RECURRENT {
        switches {
            d: usize,
            lanes: usize,
            each_decays: bool,
        }
        arguments {
            dst: Ptr<f32>,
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

pub(super) fn select(site: &Site<'_>) -> Option<Choice> {
    let length = |tensor: Tensor| tensor.layout.shape()[0];
    let linear = |by_token, bonus, states, scale| {
        let ([k, v, q, decay], dst) = (by_sequence(by_token, states)?, site.node.dst());
        need(are_f32(&[dst]))?;
        let (d, lanes, dst) = (length(k), lanes(site.target, length(k))?, dst.into());
        let kernel = LinearAttention { d, lanes, dst, q, k, v, decay, bonus, states, scale };
        in_teams(site, &kernel, v, lanes)
    };
    match site.op() {
        Op::SsmScan { snapshots } => {
            let [dst, states, x, dt, a, b, c, ids] = site.operands()?;
            need(are_f32(&[dst, states, x, dt, a, b, c]))?;
            let (d, each_decays, dst) = (length(states), length(a) > 1, dst.into());
            let lanes = lanes(site.target, d)?;
            let kernel =
                SsmScan { d, lanes, each_decays, dst, snapshots, states, x, dt, a, b, c, ids };
            in_teams(site, &kernel, x, lanes)
        }
        Op::GatedDeltaNet { snapshots } => {
            let all @ [dst, q, k, v, gate, beta, states] = site.operands()?;
            need(are_f32(&all))?;
            let (d, each_decays, dst) = (length(q), length(gate) > 1, dst.into());
            let lanes = lanes(site.target, d)?;
            let kernel = GatedDeltaNet {
                d,
                lanes,
                each_decays,
                dst,
                snapshots,
                q,
                k,
                v,
                gate,
                beta,
                states,
            };
            in_teams(site, &kernel, v, lanes)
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
            in_teams(site, &Rwkv7 { d, lanes, dst, r, decay, k, v, a, b, states }, v, lanes)
        }
        _ => None,
    }
}
