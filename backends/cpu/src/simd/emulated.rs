//! AVX-512 VNNI's width and arithmetic in plain Rust, so that tests take the kernels down its paths
//! on any processor.

use std::array::from_fn;

use bytemuck::cast;

use super::portable::Portable;
use super::{Lanes, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Emulated;

type Floats = [[f32; 4]; 4];
type Ints = [[i32; 4]; 4];

/// Defines methods by what they give for each lane.
macro_rules! by_lane {
    ($lane:ident: $(fn $name:ident($($arg:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(never)]
        #[allow(unused_variables, reason = "some give every lane the same")]
        fn $name(self, $($arg: $type),*) -> $result {
            from_fn(|$lane| $body)
        }
    )*};
}

impl Simd for Emulated {
    type F = Floats;
    type I = Ints;

    const LANES: usize = 4;
    const MANY_REGISTERS: bool = true;
    const SIGNED_PRODUCTS: bool = false;

    fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    fn store(self, to: &mut [f32], v: Floats) {
        to[..16].copy_from_slice(v.as_flattened());
    }

    fn store_f16(self, to: &mut [u8], v: Floats) {
        (0..4).for_each(|l| Portable.store_f16(&mut to[8 * l..], v[l]));
    }

    #[inline(never)]
    fn zip(self, a: Ints, b: Ints) -> [Ints; 2] {
        from_fn(|half| from_fn(|l| Portable.zip(a[l], b[l])[half]))
    }

    fn accumulate_signed(self, _: Ints, _: Ints, _: Ints) -> Ints {
        unreachable!("SIGNED_PRODUCTS is false")
    }

    by_lane! { l:
        fn splat(x: f32) -> Floats { [x; 4] }
        fn load(from: &[f32]) -> Floats { Portable.load(&from[4 * l..]) }
        fn load_f16(from: &[u8]) -> Floats { Portable.load_f16(&from[8 * l..]) }
        fn load_bf16(from: &[u8]) -> Floats { Portable.load_bf16(&from[8 * l..]) }
        fn add(a: Floats, b: Floats) -> Floats { Portable.add(a[l], b[l]) }
        fn mul(a: Floats, b: Floats) -> Floats { Portable.mul(a[l], b[l]) }
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats { Portable.mul_add(a[l], b[l], c[l]) }
        fn to_float(v: Ints) -> Floats { Portable.to_float(v[l]) }
        fn to_bits(v: Floats) -> Ints { cast(v[l]) }
        fn with_bits(v: Ints) -> Floats { cast(v[l]) }
        fn gather(lanes: &Lanes<'_>, at: usize) -> Ints { Portable.repeat(&lanes[l][at..]) }
        fn repeat(from: &[u8]) -> Ints { Portable.repeat(from) }
        fn and(a: Ints, b: Ints) -> Ints { Portable.and(a[l], b[l]) }
        fn xor(a: Ints, b: Ints) -> Ints { Portable.xor(a[l], b[l]) }
        fn shift_right(v: Ints, by: usize) -> Ints { Portable.shift_right(v[l], by) }
        fn shift_left(v: Ints, by: usize) -> Ints { Portable.shift_left(v[l], by) }
        fn min_bytes(a: Ints, b: Ints) -> Ints { Portable.min_bytes(a[l], b[l]) }
        fn look_up(table: Ints, indices: Ints) -> Ints { Portable.look_up(table[l], indices[l]) }
        fn add_ints(a: Ints, b: Ints) -> Ints { Portable.add_ints(a[l], b[l]) }
        fn mul_halves(a: Ints, b: Ints) -> Ints { Portable.mul_halves(a[l], b[l]) }
        fn pair_sums(a: Ints, b: Ints, bound: usize) -> Ints { Portable.pair_sums(a[l], b[l], bound) }
        fn settle(partial: Ints) -> Ints { partial[l] }
        fn accumulate(partial: Ints, codes: Ints, x: Ints) -> Ints {
            let (codes, x): ([u8; 16], [i8; 16]) = (cast(codes[l]), cast(x[l]));
            let product = |byte: usize| i32::from(codes[byte]) * i32::from(x[byte]);
            from_fn(|word| partial[l][word] + (4 * word..4 * word + 4).map(product).sum::<i32>())
        }
    }
}
