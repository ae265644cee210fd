//! What one of ggml's devices is known to accept and then get wrong.

use ggbay_core::{DType, DeviceInfo, Op, Signature};

use crate::ggml::Meanings;

#[derive(Clone, Copy)]
pub(super) struct Quirks {
    /// ggml's Vulkan backend on lavapipe: with cooperative matrices, which it uses beyond 8 columns,
    /// a product is wrong unless its rows fill whole tiles of 8.
    partial_tiles: bool,
    /// ggml's Vulkan backend: on an operand that is less aligned than its buffers, some ops abort
    /// and some read from the wrong place.
    pub aligned_operands: bool,
    /// ggml's Vulkan backend: a group norm's last group is never shorter than the others.
    even_groups: bool,
    /// ggml's CPU backend: it rounds a product's columns by the weights' type, whatever the limit.
    pub is_cpu: bool,
    /// ggml's CPU backend until early 2026: linear attention leaves out heads if there are fewer than
    /// threads. No function reveals the repair, but numbered graphs came after it.
    lost_heads: bool,
    /// ggml's RPC client: it accepts every op, and the server aborts on one that its device lacks.
    pub accepts_all: bool,
}

impl Quirks {
    pub fn of(info: &DeviceInfo, meanings: &Meanings) -> Self {
        let vulkan = info.name.starts_with("Vulkan");
        let lavapipe = vulkan && info.description.starts_with("llvmpipe");
        let is_cpu = info.kind == ggbay_core::DeviceKind::Cpu;
        let lost_heads = is_cpu && !meanings.graphs.uid;
        Self {
            partial_tiles: lavapipe,
            aligned_operands: vulkan,
            even_groups: vulkan,
            is_cpu,
            lost_heads,
            accepts_all: false,
        }
    }

    pub fn spoil(self, signature: &Signature) -> bool {
        let [rows, columns, channels, _] = signature.dst().shape();
        match *signature.op() {
            _ if self.accepts_all && !ggmls_cpu_runs(signature) => true,
            Op::MulMat { .. } => self.partial_tiles && columns > 8 && !rows.is_multiple_of(8),
            Op::GroupNorm { groups, .. } => {
                self.even_groups && !channels.is_multiple_of(groups as usize)
            }
            Op::Rwkv6 | Op::Rwkv7 | Op::GatedLinearAttention { .. } => self.lost_heads,
            _ => false,
        }
    }
}

/// What ggml's CPU backend would answer about a node that ggml can build.
fn ggmls_cpu_runs(signature: &Signature) -> bool {
    let (dst, src) = (signature.dst(), |index| signature.src(index));
    match *signature.op() {
        Op::Copy | Op::SetRows => {
            !["iq1", "iq2", "iq3"].iter().any(|codebook| dst.dtype().name().starts_with(codebook))
        }
        Op::OutProd => {
            src(0).is_some_and(|a| a.dtype() == DType::F32 || a.shape()[2..] == dst.shape()[2..])
        }
        Op::SsmScan { snapshots: 2.. } => src(3).is_some_and(|decays| decays.shape()[0] == 1),
        _ => true,
    }
}
