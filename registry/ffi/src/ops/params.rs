//! Where ggml keeps each op's parameters.

use std::array::from_fn;

use ggbay_core::Op;
use ggbay_core::op::{
    Attention, Binary, Glu, Norm, Patch, Pool, Rope, RopeMode, Triangle, Unary, Window,
};

use crate::abi::Params;

/// The ops that belong to no family.
pub(super) const OTHERS: &str = "CPY ADD SUB MUL DIV SCALE RMS_NORM NORM L2_NORM MUL_MAT \
    MUL_MAT_ID GET_ROWS SET_ROWS ROPE SOFT_MAX FLASH_ATTN_EXT CLAMP LEAKY_RELU FILL ARANGE ADD_ID \
    CONCAT REPEAT PAD PAD_REFLECT_1D ROLL SET ACC SUM SUM_ROWS MEAN CUMSUM ARGMAX ARGSORT TOP_K \
    GROUP_NORM IM2COL POOL_2D TRI DIAG DIAG_MASK_INF SOLVE_TRI SSM_CONV SSM_SCAN GATED_DELTA_NET";

const PRECISE: i32 = 10;
const HADAMARD_HINT: i32 = 1;
const ROPE_MODES: [(i32, RopeMode); 5] = [
    (0, RopeMode::Normal),
    (2, RopeMode::Neox),
    (8, RopeMode::Multi),
    (24, RopeMode::Vision),
    (40, RopeMode::Interleaved),
];
const POOLS: [Pool; 2] = [Pool::Max, Pool::Average];
const TRIANGLES: [Triangle; 4] =
    [Triangle::UpperDiag, Triangle::Upper, Triangle::LowerDiag, Triangle::Lower];

/// The op, if we know it and every one of its parameters.
pub(super) fn decode(name: &str, mut params: Params) -> Option<Op> {
    // Settings that do not change the result, and defaults of older hosts.
    match name {
        "MUL_MAT" if params[1] == HADAMARD_HINT => params[1] = 0,
        // Its sums are always F32, and the bound on a row's visible keys is only a hint.
        "FLASH_ATTN_EXT" if matches!(params[3], 0 | 10 | 15 | 20) => {
            (params[3], params[4]) = (PRECISE, 0);
        }
        "SET" | "ACC" if params[4] == 1 => params[4] = 0,
        "SSM_SCAN" | "GATED_DELTA_NET" if params[0] == 0 => params[0] = 1,
        _ => {}
    }
    // Whatever `read` does not understand is lost on the way back.
    read(name, &params).filter(|op| encode(op) == Some(params))
}

fn read(name: &str, p: &Params) -> Option<Op> {
    let f = |index: usize| f32::from_bits(p[index] as u32);
    // A negative count becomes 0, which then does not encode as it came.
    let u = |index: usize| p[index].max(0) as u32;
    let pair = |index: usize| [u(index), u(index + 1)];
    let patch = || Patch::new(from_fn(|dim| u(dim) as usize), u(3) as usize);
    let glu = |kind| Op::Glu { kind, swapped: p[1] != 0 };
    let norm = |kind| Op::Norm { kind, eps: f(0) };
    Some(match name {
        "MUL_MAT" => Op::MulMat { precise: p[0] == PRECISE },
        "CPY" | "CONT" | "DUP" => Op::Copy,
        "ADD" | "ADD1" => Op::Binary(Binary::Add),
        "SUB" => Op::Binary(Binary::Sub),
        "MUL" => Op::Binary(Binary::Mul),
        "DIV" => Op::Binary(Binary::Div),
        "SCALE" => Op::Scale { scale: f(0), bias: f(1) },
        "REGLU" => glu(Glu::Reglu),
        "GEGLU" => glu(Glu::Geglu),
        "SWIGLU" => glu(Glu::Swiglu),
        "GEGLU_ERF" => glu(Glu::GegluErf),
        "GEGLU_QUICK" => glu(Glu::GegluQuick),
        "SWIGLU_OAI" => glu(Glu::SwigluOai { alpha: f(2), limit: f(3) }),
        "SWIGLU_CLAMP" => glu(Glu::SwigluClamp { limit: f(3) }),
        "RMS_NORM" => norm(Norm::Rms),
        "NORM" => norm(Norm::Layer),
        "L2_NORM" => norm(Norm::L2),
        "MUL_MAT_ID" => Op::MulMatId,
        "GET_ROWS" => Op::GetRows,
        "SET_ROWS" => Op::SetRows,
        "ROPE" => {
            let (_, mode) = ROPE_MODES.into_iter().find(|&(number, _)| number == p[2])?;
            let mut rope = Rope::new(mode, u(1), f(5));
            (rope.original_context, rope.freq_scale, rope.ext_factor) = (u(4), f(6), f(7));
            (rope.attn_factor, rope.beta_fast, rope.beta_slow) = (f(8), f(9), f(10));
            (rope.sections, rope.offset) = (from_fn(|section| u(11 + section)), u(15));
            rope.exact_ramp = p[3] != 0;
            Op::Rope(rope)
        }
        "SOFT_MAX" => Op::SoftMax { scale: f(0), max_bias: f(1) },
        "FLASH_ATTN_EXT" => {
            let mut attention = Attention::new(f(0));
            (attention.max_bias, attention.softcap) = (f(1), f(2));
            Op::FlashAttention(attention)
        }
        "CLAMP" => Op::Clamp { min: f(0), max: f(1) },
        "LEAKY_RELU" => Op::LeakyRelu { slope: f(0) },
        "XIELU" => Op::Xielu { alpha_n: f(1), alpha_p: f(2), beta: f(3), eps: f(4) },
        "FILL" => Op::Fill { value: f(0) },
        "ARANGE" => Op::Arange { start: f(0), stop: f(1), step: f(2) },
        "ADD_ID" => Op::AddId,
        "CONCAT" => Op::Concat { dim: u(0) },
        "REPEAT" => Op::Repeat,
        "PAD" => Op::Pad {
            before: from_fn(|dim| u(2 * dim)),
            after: from_fn(|dim| u(2 * dim + 1)),
            circular: p[8] != 0,
        },
        "PAD_REFLECT_1D" => Op::PadReflect { before: u(0), after: u(1) },
        "ROLL" => Op::Roll { shift: from_fn(|dim| p[dim]) },
        "SET" => Op::Set(patch()),
        "ACC" => Op::Acc(patch()),
        "SUM" => Op::Sum,
        "SUM_ROWS" => Op::SumRows,
        "MEAN" => Op::Mean,
        "CUMSUM" => Op::CumSum,
        "ARGMAX" => Op::ArgMax,
        "ARGSORT" => Op::ArgSort { descending: p[0] != 0 },
        "TOP_K" => Op::TopK,
        "GROUP_NORM" => Op::GroupNorm { groups: u(0), eps: f(1) },
        "IM2COL" => Op::Im2Col { window: Window::new(pair(0), pair(2), pair(4)), two_d: p[6] != 0 },
        "POOL_2D" => Op::Pool2d {
            kind: *POOLS.get(u(0) as usize)?,
            size: pair(1),
            window: Window::new(pair(3), pair(5), [1, 1]),
        },
        "TRI" => Op::Tri(*TRIANGLES.get(u(0) as usize)?),
        "DIAG" => Op::Diag,
        "DIAG_MASK_INF" => Op::DiagMaskInf { past: u(0) },
        "SOLVE_TRI" => Op::SolveTri,
        "SSM_CONV" => Op::SsmConv,
        "SSM_SCAN" => Op::SsmScan { snapshots: u(0) },
        "GATED_DELTA_NET" => Op::GatedDeltaNet { snapshots: u(0) },
        _ => Unary::ALL.iter().map(|&kind| Op::Unary(kind)).find(|op| op.name() == name)?,
    })
}

/// Writes parameters one after the other. It is `None` once a count did not fit.
struct Writer(Option<Params>, usize);

impl Writer {
    fn ints<T: TryInto<i32>>(mut self, values: impl IntoIterator<Item = T>) -> Self {
        for value in values {
            match (&mut self.0, value.try_into()) {
                (Some(params), Ok(value)) => params[self.1] = value,
                _ => self.0 = None,
            }
            self.1 += 1;
        }
        self
    }

    fn floats<const N: usize>(self, values: [f32; N]) -> Self {
        self.ints(values.map(|value| value.to_bits() as i32))
    }
}

/// The parameters, with 0 where a family's member is named.
pub(super) fn encode(op: &Op) -> Option<Params> {
    let p = Writer(Some([0; 16]), 0);
    let written = match *op {
        Op::MulMat { precise } => p.ints([if precise { PRECISE } else { 0 }]),
        Op::Scale { scale, bias } => p.floats([scale, bias]),
        Op::Glu { kind: Glu::SwigluOai { alpha, limit }, swapped } => {
            p.ints([false, swapped]).floats([alpha, limit])
        }
        Op::Glu { kind: Glu::SwigluClamp { limit }, swapped } => {
            p.ints([false, swapped]).floats([0.0, limit])
        }
        Op::Glu { swapped, .. } => p.ints([false, swapped]),
        Op::Norm { eps, .. } => p.floats([eps]),
        Op::Rope(rope) => {
            let (mode, _) = ROPE_MODES.into_iter().find(|&(_, mode)| mode == rope.mode)?;
            p.ints([0, rope.dims, mode as u32, rope.exact_ramp.into(), rope.original_context])
                .floats([rope.freq_base, rope.freq_scale, rope.ext_factor, rope.attn_factor])
                .floats([rope.beta_fast, rope.beta_slow])
                .ints(rope.sections)
                .ints([rope.offset])
        }
        Op::SoftMax { scale, max_bias } => p.floats([scale, max_bias]),
        Op::FlashAttention(a) | Op::IndexedAttention(a) => {
            p.floats([a.scale, a.max_bias, a.softcap]).ints([PRECISE])
        }
        Op::Clamp { min, max } => p.floats([min, max]),
        Op::LeakyRelu { slope } => p.floats([slope]),
        Op::Xielu { alpha_n, alpha_p, beta, eps } => p.floats([0.0, alpha_n, alpha_p, beta, eps]),
        Op::Fill { value } => p.floats([value]),
        Op::Arange { start, stop, step } => p.floats([start, stop, step]),
        Op::Concat { dim } => p.ints([dim]),
        Op::Pad { before, after, circular } => {
            p.ints((0..4).flat_map(|dim| [before[dim], after[dim]])).ints([circular])
        }
        Op::PadReflect { before, after } => p.ints([before, after]),
        Op::Roll { shift } => p.ints(shift),
        Op::Set(patch) | Op::Acc(patch) => p.ints(patch.strides).ints([patch.offset]),
        Op::ArgSort { descending } => p.ints([descending]),
        Op::GroupNorm { groups, eps } => p.ints([groups]).floats([eps]),
        Op::Im2Col { window, two_d } => {
            p.ints(window.stride).ints(window.padding).ints(window.dilation).ints([two_d])
        }
        Op::Pool2d { kind, size, window } => {
            let kind = POOLS.iter().position(|&known| known == kind)?;
            p.ints([kind]).ints(size).ints(window.stride).ints(window.padding)
        }
        Op::Tri(part) => p.ints([TRIANGLES.iter().position(|&known| known == part)?]),
        Op::DiagMaskInf { past } => p.ints([past]),
        Op::SsmScan { snapshots } | Op::GatedDeltaNet { snapshots } => p.ints([snapshots]),
        Op::Copy
        | Op::Binary(_)
        | Op::Unary(_)
        | Op::MulMatId
        | Op::GetRows
        | Op::SetRows
        | Op::AddId
        | Op::Repeat
        | Op::Sum
        | Op::SumRows
        | Op::Mean
        | Op::CumSum
        | Op::ArgMax
        | Op::TopK
        | Op::Diag
        | Op::SolveTri
        | Op::SsmConv => p,
        _ => return None,
    };
    written.0
}
