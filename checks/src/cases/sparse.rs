//! The ops by which sparse attention picks its keys.

use ggbay_core::DType::{BF16, F16, F32, I32, IQ4_NL, Q4_0, Q8_0};
use ggbay_core::Op;

use super::sampled::{floats, of};
use crate::case::Cases;
use crate::setup::Role;

pub(super) fn add(cases: &mut Cases) {
    for dtype in [F32, F16, BF16, Q8_0, Q4_0, IQ4_NL] {
        for [heads, queries, seqs, masks] in [[4, 1, 1, 1], [32, 19, 4, 2]] {
            let srcs = [
                floats(&[128, heads, queries, seqs]),
                of(dtype, &[128, 1, 75, seqs]),
                floats(&[heads, queries, 1, seqs]),
                of(F16, &[75, queries, 1, masks]),
            ];
            cases
                .op(Op::LightningIndexer, &format!("{dtype}-keys"), &srcs)
                .quick_if((dtype, queries) == (F16, 19));
        }
    }
    // Fewer heads than a thread takes, and more than a work-group does.
    for [d, heads] in [[20, 3], [13, 9], [64, 70]] {
        let (q, weights) = (floats(&[d, heads, 21]), floats(&[heads, 21]));
        let srcs = [q, floats(&[d, 1, 70]), weights, of(F16, &[70, 21])];
        cases.op(Op::LightningIndexer, "odd", &srcs);
    }
    cases.op(Op::TopKMask, "long", &[of(F16, &[20_000, 2]), of(I32, &[700, 2])]);
    for dtype in [F32, F16] {
        for [scores, blocks, extra] in (0..8).map(|set| [1, 2, 4].map(|bit| set & bit != 0)) {
            let srcs = [
                of(dtype, &[131, 5]),
                of(I32, &[9, 5, 2, 3]),
                floats(&[30, 5, 2, 3]).filter(|_| scores),
                of(I32, &[4, 30]).filter(|_| blocks),
                of(I32, &[3, 5, 2, 3]).filter(|_| extra),
            ];
            let used =
                [(true, "picks"), (scores, "-scores"), (blocks, "-blocks"), (extra, "-extra")];
            let variant: String = used.iter().filter(|part| part.0).map(|part| part.1).collect();
            cases.op(Op::TopKMask, &variant, &srcs);
        }
    }
    cases.graph("top_k_mask/out-of-range", |s| {
        let ids = |dims: &[usize], ids: &[f32]| s.exactly(Role::Input, I32, dims, ids).map(Some);
        let (picks, extra) = (ids(&[4], &[-1.0, 2.0, 1.0, 1e6])?, ids(&[3], &[-7.0, 8.0, 0.0])?);
        let blocks = ids(&[2, 2], &[1.0, 2.0, 5.0, 8.0])?;
        s.op(Op::TopKMask, &[Some(s.floats(&[8])?), picks, None, blocks, extra])
    });
}
