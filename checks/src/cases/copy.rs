//! Copies that convert, dequantize, quantize and reorder.

use ggbay_core::DType::{
    self, BF16, F8_E4M3, F16, F32, I32, IQ4_NL, Q4_0, Q4_1, Q4_K, Q5_0, Q5_1, Q8_0,
};
use ggbay_core::op::{Rope, RopeMode};
use ggbay_core::{Layout, Op};

use super::weight_types;
use crate::case::Cases;
use crate::setup::{Role, visible};

/// The types that a key and value cache can have.
pub(super) const CACHE_TYPES: [DType; 10] =
    [F32, F16, BF16, F8_E4M3, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, IQ4_NL];

pub(super) fn add(cases: &mut Cases) {
    for dtype in weight_types() {
        for role in [Role::Plain, Role::Weight] {
            cases
                .graph(format!("copy/{dtype}-to-f32/{}", role.name()), move |s| {
                    s.cast(s.random(role, dtype, &[768, 5, 2])?, F32)
                })
                .quick_if(dtype == Q4_K && role == Role::Plain);
        }
    }
    for dtype in CACHE_TYPES.into_iter().skip(1) {
        cases
            .graph(format!("copy/f32-to-{dtype}"), move |s| s.cast(s.floats(&[96, 7, 2])?, dtype))
            .quick_if(dtype == F16);
    }
    // A host shifts the positions of cached keys by turning them, as floats.
    for dtype in CACHE_TYPES {
        let case = cases.graph(format!("copy/shifted-cache/{dtype}"), move |s| {
            let cache = s.random(Role::Plain, dtype, &[192, 23])?;
            let cells = cache.slice(1, 2..21)?;
            let keys = s.cast(cells, F32)?.reshape(&[48, 4, 19])?;
            let turn = Op::Rope(Rope::new(RopeMode::Neox, 48, 1e4));
            s.copy_into(cells, s.op(turn, &[Some(keys), Some(s.ids(&[19], 0..9)?)])?)?;
            Ok(cache)
        });
        // A value may round to the next level.
        case.within(if dtype.is_float() { 1e-5 } else { 2e-3 });
    }
    for dtype in [F16, BF16, I32, Q8_0] {
        cases.graph(format!("copy/{dtype}-to-{dtype}"), move |s| {
            s.cast(s.mapped(Role::Plain, dtype, &[96, 7], |x| 50.0 * x)?, dtype)
        });
    }
    for (from, to) in [(F32, F32), (F32, F16), (F16, F16), (F16, F32)] {
        for axes in [[0, 2, 1, 3], [1, 0, 2, 3], [2, 0, 3, 1]] {
            let order: String = axes.iter().map(usize::to_string).collect();
            cases
                .graph(format!("copy/{from}-to-{to}/permuted-{order}"), move |s| {
                    s.cast(s.random(Role::Plain, from, &[33, 18, 5, 2])?.permute(axes)?, to)
                })
                .quick_if((from, to, axes[0]) == (F32, F32, 1));
        }
        cases.graph(format!("copy/{from}-to-{to}/reshaped"), move |s| {
            let x = s.random(Role::Plain, from, &[10, 6, 7])?.permute([0, 2, 1, 3])?;
            s.apply(Op::Copy, Layout::new(to, &[35, 12])?, &[Some(x)])
        });
        cases.graph(format!("copy/{from}-to-{to}/into-transposed"), move |s| {
            let cache = s.random(Role::Plain, to, &[40, 19])?;
            let x = s.random(Role::Plain, from, &[19, 5])?;
            s.copy_into(cache.slice(0, 7..12)?.transpose()?, x)?;
            Ok(cache)
        });
    }
    cases.graph("copy/f32-to-f16/mask", |s| {
        s.cast(s.mask(F32, &[37, 5], |key, token| visible(key <= 30 + token))?, F16)
    });
    cases.graph("copy/f32-to-f16/overflow", |s| {
        let values = [7e4, -7e4, 65504.0, 1e-7, -0.0, 1.0];
        s.cast(s.exactly(Role::Plain, F32, &[values.len()], &values)?, F16)
    });
    cases.graph("copy/f32-to-q8_0/zeros", |s| {
        s.cast(s.mapped(Role::Plain, F32, &[64, 3], |_| 0.0)?, Q8_0)
    });
    cases.graph("copy/f32-to-f16/empty", |s| s.cast(s.floats(&[32, 0])?, F16)).quick_if(true);
}
