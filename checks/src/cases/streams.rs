//! Hyper-connections.

use ggbay_core::Op;

use super::sampled::floats;
use crate::case::Cases;

pub(super) fn add(cases: &mut Cases) {
    for (tokens, iterations) in [(1, 1), (17, 4), (70, 20)] {
        let srcs = [floats(&[24, tokens]), floats(&[3]), floats(&[24])];
        cases.op(Op::HyperMix { eps: 1e-3, iterations }, &format!("iterations{iterations}"), &srcs);
    }
    for [len, streams, tokens] in [[1, 4, 1], [131, 4, 17], [1030, 3, 2]] {
        let (all, weights) = (floats(&[len, streams, tokens]), floats(&[streams, tokens]));
        cases.op(
            Op::HyperPre { scale: 1.0, gated: false },
            "weighted",
            &[all.clone(), weights.clone()],
        );
        cases.op(Op::HyperPre { scale: 0.25, gated: true }, "gated", &[all.clone(), all.clone()]);
        let srcs = [floats(&[len, tokens]), all, weights, floats(&[streams, streams, tokens])];
        cases.op(Op::HyperPost, "mixed", &srcs).quick_if(tokens == 17);
        cases.op(Op::HyperPost, "unmixed", &srcs[..3]);
    }
}
