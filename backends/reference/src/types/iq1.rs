//! IQ1_S and IQ1_M: a code names eight of -1, 0 and 1, and a bit moves them up or down an eighth.

use ggbay_core::DType;
use half::f16;

use super::bits::{bits, get_half, get_u16, packed};
use super::table::{codebook, odd};
use super::{Codec, Format, Table};

pub(super) const CODECS: &[Codec] =
    &[Codec::reading::<Iq1S>(0xd4f4_6483), Codec::reading::<Iq1M>(0xcd60_6e80)];

const GRID: Table = Table { name: "IQ1_GRID", width: 8, levels: &LEVELS };
static LEVELS: [i8; 2048 * 8] = codebook(&[-1, 0, 1], 8, MEMBERS);
const MEMBERS: &str = "\
    aaa428a10540428a10a28c15610451455810540428a10a28410422a2a4a8a005404104111800104105c0540511dd\
    55500955d0004400505531410510028a10a28411010a28428a10510c10190510015410a28428a1041242aa10a280\
    3443050451640054241555451047f510101414000540421455140415010450d9109d5d15045375914575555c3ed7\
    575ddd41701d445d53cb7049404400440415515d504140100054520745dc4404d4450081028155511410448028a1\
    0aa8410490a2842aa1051040c4155c042141042a428a10450410a90a284054101d15410105124004104145164540\
    14d55410a10410410c10a20200a28428a10500428a00a28094410051415410850c28a00a28411410a28428a10440\
    400455540004488d517514155d8555150e004150104014444021004100120105570d54554304d15d44575be5d1d1\
    7615490d54554ed151223054041221021451541055041333454445f5590517154000400054151100040105d14545\
    145d0501414c505d7d1d5d7fd74505d44510515014574500854c40305f25577bf7d41574b17d7ed75feffefd67be\
    5d7b96dfe4fffd645f489787514408557d702155104d15d04175ff5d2497c101204634164f155025d40040541010\
    475548004041545065049341910941140045003101c8004110100036515555dd40657d5105534001d6e9740b4d97\
    08410874557b14a88ba520005041005141041080850441559c5d444c210590011800514546408128228a00a28435\
    410a28428a1055041455e150485410a28428a00510428a10a2800440050245440011001045105651761d55550100\
    0450414713448410220a28428a905104a8a10a28615010555454010050428a10a28415000a28428a104704114150\
    18415410554555510dd1405054550414410155501410140095114044057dd0141d10515dd24d75ff5d251f755504\
    4a14166d050c670150401410445646010450405555d45557459505451010080405514400417000a28428a1055002\
    8a10a28495600052554010a50008b02228411410a28428a000104141354f04000000555014505d04574540004112\
    901497280088d2a28a00a28015400a28428a10112410111450021000a28028a00540028a10a28";

/// An element's level, in eighths, from the low 8 and the high 3 bits of its code.
fn eighths(low: u8, high: u16, is_lowered: bool, index: usize) -> i8 {
    8 * GRID.level(u16::from(low) | (high & 7) << 8, index) + if is_lowered { -1 } else { 1 }
}

/// The scale and 32 low bytes of codes. Then each group has 16 bits: 3 more for each of its codes,
/// 3 for its factor, and its move.
struct Iq1S;

impl Format for Iq1S {
    const DTYPE: DType = DType::IQ1_S;
    const TABLES: &[Table] = &[GRID];

    fn level(block: &[u8], index: usize) -> i8 {
        let rest = get_u16(block, 34 + index / 32 * 2);
        eighths(block[2 + index / 8], rest >> (index / 8 % 4 * 3), rest >> 15 == 1, index)
    }

    fn scale(block: &[u8], group: usize) -> f32 {
        get_half(block, 0) * odd(bits(35 + 2 * group, 4, 3).get(block)) / 8.0
    }
}

/// 32 low bytes of codes, then for each code 3 more bits and its move. Every four groups have 16
/// bits: 3 for each one's factor, and 4 of the block's scale.
struct Iq1M;

impl Format for Iq1M {
    const DTYPE: DType = DType::IQ1_M;
    const GROUP: usize = 16;
    const TABLES: &[Table] = &[GRID];

    fn level(block: &[u8], index: usize) -> i8 {
        let rest = packed(32, 4, index / 8).get(block);
        eighths(block[index / 8], rest.into(), rest >= 8, index)
    }

    fn scale(block: &[u8], group: usize) -> f32 {
        let word = |quad: usize| get_u16(block, 48 + 2 * quad);
        let scale = f16::from_bits((0..4).map(|quad| word(quad) >> 12 << (4 * quad)).sum());
        scale.to_f32() * odd((word(group / 4) >> (group % 4 * 3)) as u8 & 7) / 8.0
    }

    fn set_scale(block: &mut [u8], scale: f32) {
        let scale = f16::from_f32(scale).to_bits();
        for (quad, top) in block[49..].iter_mut().step_by(2).enumerate() {
            *top = *top & 15 | ((scale >> (4 * quad)) as u8) << 4;
        }
    }
}
