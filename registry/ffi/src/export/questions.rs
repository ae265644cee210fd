//! Answers a host that asks whether a device runs an op, and says when work stays on the CPU.

use std::sync::Mutex;

use ggbay_core::{DType, Device, DeviceKind, Error, Layout, Result, Signature};
use log::Level;
use rustc_hash::FxHashSet;

use super::site::Site;
use super::weights::is_marked;
use super::{buffer_type, convert, logger, probes};
use crate::abi::*;
use crate::system::lock;

/// How ggml's names for the ops begin that take most of a model's time.
const HEAVY: [&str; 8] =
    ["MUL_MAT", "OUT_PROD", "FLASH_ATTN", "CONV_", "IM2COL", "SSM_SCAN", "RWKV_", "GATED_"];

pub(super) struct Questions<'a> {
    pub site: &'a Site,
    pub device: &'a dyn Device,
    /// The kinds of work that the user has been told of.
    pub told: &'a Mutex<FxHashSet<String>>,
}

/// Why an op is declined.
enum Refusal {
    Untranslatable(Error),
    Padding,
    /// A tensor has this many bytes, more than one allocation.
    Size(usize),
    Device,
}

impl Questions<'_> {
    /// # Safety
    /// The tensor's sources and their buffers are null or live.
    pub unsafe fn supports(&self, fields: &Fields) -> bool {
        // An empty result takes no work; declining it would only split the graph. An accelerator
        // splits it by accepting, and declines most ops by design.
        let accelerator = self.device.info().kind == DeviceKind::Accelerator;
        if self.site.host.numbering().is_view(fields.op) || (fields.is_empty() && !accelerator) {
            return true;
        }
        // SAFETY: the caller's promise.
        let refusal =
            match unsafe { self.signature(fields, probes::of_weight(self.site.host, fields)) } {
                Err(why) => Refusal::Untranslatable(why),
                Ok(signature) if !self.device.supports_op(&signature) => {
                    self.oversize(&signature).map_or(Refusal::Device, Refusal::Size)
                }
                Ok(signature) if !self.has_room(fields, signature.dst()) => Refusal::Padding,
                Ok(_) => return true,
            };
        if let Refusal::Untranslatable(why) = &refusal {
            log::trace!("declined: {why}");
        }
        if self.site.host.is_ggml() && !accelerator {
            // SAFETY: the caller's promise.
            unsafe { self.tell(fields, &refusal) };
        }
        false
    }

    /// # Safety
    /// As for [`Questions::supports`].
    pub unsafe fn offloads(&self, fields: &Fields) -> bool {
        // SAFETY: the caller's promise.
        let signature = unsafe { self.signature(fields, probes::of_batch(self.site.host, fields)) };
        signature.is_ok_and(|signature| self.device.offload_op(&signature))
    }

    /// What a probe means, or else the tensor's own op.
    unsafe fn signature(
        &self,
        fields: &Fields,
        meant: Option<Result<Signature>>,
    ) -> Result<Signature> {
        // SAFETY: the caller's promise.
        meant.unwrap_or_else(|| unsafe { convert::signature(self.site.host.numbering(), fields) })
    }

    /// The bytes of an operand that no allocation can hold.
    fn oversize(&self, signature: &Signature) -> Option<usize> {
        let extents =
            signature.srcs().iter().flatten().chain([signature.dst()]).map(Layout::extent);
        extents.max().filter(|&bytes| bytes > self.device.buffer_type().max_size())
    }

    /// Whether the result gets the padding that the device needs. A host that allows it none still
    /// rounds each tensor up to the alignment.
    fn has_room(&self, result: &Fields, layout: &Layout) -> bool {
        buffer_type::may_pad(self.site.host, result) || !result.view_src.is_null() || {
            let memory = self.device.buffer_type();
            memory.alloc_size(layout) <= layout.extent().next_multiple_of(memory.alignment())
        }
    }

    /// Warns of a weight or a heavy op, once for each kind.
    unsafe fn tell(&self, fields: &Fields, refusal: &Refusal) {
        let (host, abi) = (self.site.host, self.site.host.abi());
        // SAFETY: the caller's promise.
        let srcs = || fields.srcs.iter().filter_map(|src| unsafe { Some(&src.as_ref()?.fields) });
        let (mut weight, mut on_the_cpu) = (false, false);
        for buffer in srcs().map(|src| src.buffer).filter(|buffer| !buffer.is_null()) {
            // SAFETY: the caller's promise.
            unsafe {
                weight |= probes::is_stand_in(host, buffer) || is_marked(host, buffer);
                on_the_cpu |= abi.holds_host_memory(abi.get(buffer, RawBuffer::buft));
            }
        }
        let Some(op) = host.numbering().ops.get(fields.op as usize) else { return };
        // Sums over an empty operand take no time anywhere.
        let is_heavy = HEAVY.iter().any(|it| op.starts_with(it)) && !srcs().any(Fields::is_empty);
        // A host also asks about what it has chosen to keep on the CPU.
        if on_the_cpu || !(weight || is_heavy) {
            return;
        }
        let types = || srcs().map(|src| src.dtype).chain([fields.dtype]);
        let unknown = types().find(|&dtype| DType::from_id(dtype).is_none());
        let first = || host.type_name(types().next().unwrap_or_default());
        let (kind, why) = match (unknown, refusal) {
            (Some(dtype), _) => (
                format!("all work on tensors of type {}", host.type_name(dtype)),
                "this release of ggbay does not know that type; use a model file of another \
                 quantization, or update ggbay"
                    .into(),
            ),
            (_, Refusal::Untranslatable(why)) => {
                (op.clone(), format!("ggbay cannot translate it ({why}); update ggbay"))
            }
            (_, Refusal::Padding) => (
                op.clone(),
                "the backend pads its result, which this ggml forbids; update the plugin".into(),
            ),
            (_, Refusal::Size(bytes)) => (
                format!("{op} on a large {} tensor", first()),
                format!(
                    "it has {} MiB, and the driver allows {} MiB in one piece; a smaller \
                     quantization or context may fit",
                    bytes.div_ceil(1 << 20),
                    self.device.buffer_type().max_size() >> 20
                ),
            ),
            (_, Refusal::Device) => (
                format!("{op} on {}", first()),
                "the device declines these types or sizes; `ggbay ops` lists what it runs, and \
                 another type of weights or of cache may be among them"
                    .into(),
            ),
        };
        let text = format!("{}: {kind} stays on the CPU, which is slow: {why}", self.site.name);
        if logger::shows(Level::Warn) && lock(self.told).insert(kind) {
            host.log(Level::Warn, &text);
        }
    }
}
