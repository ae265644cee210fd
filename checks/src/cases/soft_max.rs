//! Soft-max with masks, ALiBi and sinks.

use ggbay_core::DType::{F16, F32};
use ggbay_core::Op;

use crate::case::Cases;
use crate::setup::{Role, visible};

pub(super) fn add(cases: &mut Cases) {
    for len in [1, 7, 64, 255, 1025, 5000] {
        for mask in [None, Some(F32), Some(F16)] {
            let variant = mask.map_or("no", |dtype| dtype.name());
            cases.graph(format!("soft_max/{variant}-mask/len{len}"), move |s| {
                let causal = |key, row| visible(key + 2 <= len + row || key == 0);
                let mask = mask.map(|dtype| s.mask(dtype, &[len, 3], causal)).transpose()?;
                s.soft_max(s.mapped(Role::Plain, F32, &[len, 3, 2], |x| 8.0 * x)?, mask, 0.3)
            });
        }
    }
    let variants = [("alibi", 8.0, false), ("sinks", 0.0, true), ("alibi-sinks", 8.0, true)];
    for (variant, max_bias, sinks) in variants {
        // 6 heads, since ALiBi's slopes change rule past a power of two.
        cases
            .graph(format!("soft_max/{variant}"), move |s| {
                let x = s.random(Role::Input, F32, &[37, 3, 6, 2])?;
                let mask = s.mask(F32, &[37, 3], |key, row| -(key.abs_diff(34 + row) as f32))?;
                let sinks = sinks.then(|| s.mapped(Role::Weight, F32, &[6], |x| 3.0 * x));
                let srcs = [Some(x), Some(mask), sinks.transpose()?];
                s.apply(Op::SoftMax { scale: 0.7, max_bias }, *x.layout(), &srcs)
            })
            .quick_if(variant == "alibi-sinks");
    }
    cases.graph("soft_max/padded-shared-mask", |s| {
        let mask =
            s.mask(F32, &[33, 8, 2, 1], |key, row| visible(key == 0 || (key + row) % 3 > 0))?;
        s.soft_max(s.floats(&[33, 5, 4, 2])?, Some(mask), 1.0)
    });
    cases
        .graph("soft_max/halves", |s| s.soft_max(s.random(Role::Plain, F16, &[70, 3])?, None, 1.0));
    cases.graph("soft_max/above-65504", |s| {
        s.soft_max(s.mapped(Role::Plain, F32, &[300, 4], |x| 1e5 * x)?, None, 1.0)
    });
    cases.graph("soft_max/far-below-zero", |s| {
        s.soft_max(s.mapped(Role::Plain, F32, &[300, 4], |x| x - 200.0)?, None, 1.0)
    });
    // Unlike minus infinity, this hides nothing: the row sums to 1.
    for len in [70, 1025, 5000] {
        cases.graph(format!("soft_max/lowest-float-mask/len{len}"), move |s| {
            let mask = s.mask(F32, &[len, 3], |_, _| f32::MIN)?;
            s.soft_max(s.floats(&[len, 3, 2])?, Some(mask), 1.0)
        });
    }
    // ggml's CPU backend gives NaN in the masked row and the reference 0, so either may stand.
    cases.graph("soft_max/beside-a-masked-row", |s| {
        let mask = s.mask(F32, &[70, 3], |_, row| visible(row != 1))?;
        let result = s.soft_max(s.floats(&[70, 3, 2])?, Some(mask), 1.0)?;
        s.also_compare(result.slice(1, 0..1)?);
        result.slice(1, 2..3)
    });
}
