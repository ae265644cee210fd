use std::array::from_fn;

use bytemuck::cast;
use half::f16;

use super::{Lanes, Simd};

/// One lane in plain Rust, for any processor.
#[derive(Clone, Copy)]
pub(crate) struct Portable;

type Floats = [f32; 4];
type Ints = [i32; 4];
type Bytes = [u8; 16];

fn half(from: &[u8], index: usize) -> u16 {
    u16::from_le_bytes([from[2 * index], from[2 * index + 1]])
}

fn both<T: Copy, const N: usize>(a: [T; N], b: [T; N], f: impl Fn(T, T) -> T) -> [T; N] {
    from_fn(|i| f(a[i], b[i]))
}

/// Defines methods that the compiler should consider inlining.
macro_rules! plain {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline]
        fn $name(self, $($arg: $type),*) $(-> $result)? $body
    )*};
}

impl Simd for Portable {
    type F = Floats;
    type I = Ints;

    const LANES: usize = 1;
    const MANY_REGISTERS: bool = false;

    fn enter<R>(self, f: impl FnOnce() -> R) -> R {
        f()
    }

    plain! {
        fn splat(x: f32) -> Floats { [x; 4] }
        fn load(from: &[f32]) -> Floats { from_fn(|i| from[..4][i]) }
        fn load_f16(from: &[u8]) -> Floats { from_fn(|i| f16::from_bits(half(from, i)).to_f32()) }
        fn load_bf16(from: &[u8]) -> Floats {
            from_fn(|i| f32::from_bits(u32::from(half(from, i)) << 16))
        }
        fn store(to: &mut [f32], v: Floats) { to[..4].copy_from_slice(&v) }
        fn store_f16(to: &mut [u8], v: Floats) {
            to[..8].copy_from_slice(v.map(|x| f16::from_f32(x).to_le_bytes()).as_flattened())
        }
        fn add(a: Floats, b: Floats) -> Floats { both(a, b, |a, b| a + b) }
        fn mul(a: Floats, b: Floats) -> Floats { both(a, b, |a, b| a * b) }
        fn mul_add(a: Floats, b: Floats, c: Floats) -> Floats { from_fn(|i| a[i] * b[i] + c[i]) }
        fn to_float(v: Ints) -> Floats { v.map(|x| x as f32) }
        fn to_bits(v: Floats) -> Ints { cast(v) }
        fn with_bits(v: Ints) -> Floats { cast(v) }

        fn gather(lanes: &Lanes<'_>, at: usize) -> Ints { Portable.repeat(&lanes[0][at..]) }
        fn repeat(from: &[u8]) -> Ints { bytemuck::pod_read_unaligned(&from[..16]) }
        fn and(a: Ints, b: Ints) -> Ints { both(a, b, |a, b| a & b) }
        fn xor(a: Ints, b: Ints) -> Ints { both(a, b, |a, b| a ^ b) }
        fn shift_right(v: Ints, by: usize) -> Ints { v.map(|x| (x as u32 >> by) as i32) }
        fn shift_left(v: Ints, by: usize) -> Ints { v.map(|x| x << by) }
        fn min_bytes(a: Ints, b: Ints) -> Ints { cast(both::<u8, 16>(cast(a), cast(b), u8::min)) }
        fn look_up(table: Ints, indices: Ints) -> Ints {
            let (table, indices): (Bytes, Bytes) = (cast(table), cast(indices));
            cast(indices.map(|index| table.get(usize::from(index)).copied().unwrap_or(0)))
        }
        fn zip(a: Ints, b: Ints) -> [Ints; 2] {
            [[a[0], b[0], a[1], b[1]], [a[2], b[2], a[3], b[3]]]
        }
        fn add_ints(a: Ints, b: Ints) -> Ints { both(a, b, i32::wrapping_add) }
        fn mul_halves(a: Ints, b: Ints) -> Ints {
            cast(both::<u16, 8>(cast(a), cast(b), u16::wrapping_mul))
        }
        fn pair_sums(a: Ints, b: Ints, _bound: usize) -> Ints {
            Portable.add_ints([a[0], a[2], b[0], b[2]], [a[1], a[3], b[1], b[3]])
        }

        fn accumulate(partial: Ints, codes: Ints, x: Ints) -> Ints {
            Portable.accumulate_signed(partial, codes, x)
        }
        fn settle(partial: Ints) -> Ints { partial }
        // In 16-bit halves, which the oldest vector units can multiply.
        fn accumulate_signed(sum: Ints, codes: Ints, x: Ints) -> Ints {
            let pair = |a: i16, b: i16| ((a >> 8) * (b >> 8)).wrapping_add((a << 8 >> 8) * (b << 8 >> 8));
            let pairs: Ints = cast(both::<i16, 8>(cast(codes), cast(x), pair));
            Portable.add_ints(sum, pairs.map(|two| (two >> 16) + (two << 16 >> 16)))
        }
    }
}
