//! The ops of Mamba, gated delta nets and linear attention.

use ggbay_core::DType::F32;
use ggbay_core::{Layout, Op};

use super::sampled::floats;
use crate::case::Cases;
use crate::setup::Role;

pub(super) fn add(cases: &mut Cases) {
    for (taps, tokens, seqs) in [(4, 1, 1), (4, 1, 3), (3, 37, 2), (9, 5, 1)] {
        cases
            .graph(format!("ssm_conv/taps{taps}-n{tokens}-seqs{seqs}"), move |s| {
                let x = s.floats(&[taps - 1 + tokens, 139, seqs])?;
                let srcs = [Some(x), Some(s.random(Role::Weight, F32, &[taps, 139])?)];
                s.apply(Op::SsmConv, Layout::new(F32, &[139, tokens, seqs])?, &srcs)
            })
            .quick_if(taps == 3);
    }
    for (tokens, seqs, snapshots) in [(1, 1, 1), (1, 3, 1), (19, 2, 1), (5, 2, 3)] {
        let sizes = [tokens, seqs, snapshots];
        if snapshots == 1 {
            scan(cases, "mamba", [16, 1, 70, 1], sizes);
        }
        scan(cases, "mamba2", [128, 16, 6, 2], sizes);
        scan(cases, "odd", [20, 3, 5, 1], sizes);
        for (d, key_heads, per_element) in [(128, 2, false), (32, 4, true), (20, 1, false)] {
            delta_net(cases, d, key_heads, per_element, sizes);
        }
    }
    for [d, heads, tokens, seqs] in [[64, 3, 1, 1], [64, 2, 19, 3], [128, 1, 5, 1], [20, 2, 3, 2]] {
        let (x, state) = (|| floats(&[d, heads, tokens * seqs]), || floats(&[d * d * heads, seqs]));
        let variant = &format!("seqs{seqs}");
        cases.op(Op::Rwkv6, variant, &[x(), x(), x(), floats(&[d, heads]), x(), state()]);
        cases.op(Op::GatedLinearAttention { scale: 0.3 }, variant, &[x(), x(), x(), x(), state()]);
        cases
            .op(Op::Rwkv7, variant, &[x(), x(), x(), x(), x(), x(), state()])
            .quick_if(tokens == 19);
    }
}

fn scan(
    cases: &mut Cases,
    variant: &str,
    [d, p, heads, groups]: [usize; 4],
    [tokens, seqs, snapshots]: [usize; 3],
) {
    let decays = if variant == "mamba" { d } else { 1 };
    let name = format!("ssm_scan/{variant}/n{tokens}-seqs{seqs}-snapshots{snapshots}");
    let case = cases.graph(name, move |s| {
        // A model cuts x, b and c from the rows of one tensor.
        let joint = s.floats(&[p * heads + 2 * d * groups, tokens, seqs])?;
        let [_, token_stride, seq_stride, _] = joint.layout().strides();
        let part = |len: usize, count: usize, first: usize| {
            joint.view(
                [len, count, tokens, seqs],
                [4, 4 * len, token_stride, seq_stride],
                4 * first,
            )
        };
        let srcs = [
            s.floats(&[d, p, heads, 4])?,
            part(p, heads, 0)?,
            s.floats(&[heads, tokens, seqs])?,
            s.mapped(Role::Weight, F32, &[decays, heads], |x| -0.1 - x.abs())?,
            part(d, groups, p * heads)?,
            part(d, groups, p * heads + d * groups)?,
            s.ids(&[seqs], 0..4)?,
        ];
        let result = Layout::new(F32, &[p * heads * seqs * (tokens + snapshots * d)])?;
        s.apply(Op::SsmScan { snapshots: snapshots as u32 }, result, &srcs.map(Some))
    });
    case.quick_if(variant == "mamba2" && tokens == 19);
}

fn delta_net(
    cases: &mut Cases,
    d: usize,
    key_heads: usize,
    per_element: bool,
    [tokens, seqs, snapshots]: [usize; 3],
) {
    const HEADS: usize = 4;
    let name = format!("gated_delta_net/d{d}/n{tokens}-seqs{seqs}-snapshots{snapshots}");
    let case = cases.graph(name, move |s| {
        let source = |len, heads, map: &dyn Fn(f32) -> f32| {
            s.mapped(Role::Plain, F32, &[len, heads, tokens, seqs], map)
        };
        // Keys of about unit length keep the state bounded, as a model's norm does.
        let unit = |x: f32| x / (d as f32).sqrt();
        let srcs = [
            source(d, key_heads, &unit)?,
            source(d, key_heads, &unit)?,
            source(d, HEADS + 1, &|x| x)?.slice(1, 1..HEADS + 1)?,
            source(if per_element { d } else { 1 }, HEADS, &|x| -0.3 * x.abs())?,
            source(1, HEADS, &|x| 0.5 + 0.25 * x)?,
            s.floats(&[d, d, HEADS, seqs])?,
        ];
        let result = Layout::new(F32, &[d * HEADS, (tokens + snapshots * d) * seqs])?;
        s.apply(Op::GatedDeltaNet { snapshots: snapshots as u32 }, result, &srcs.map(Some))
    });
    case.quick_if(d == 128 && tokens == 19);
}
