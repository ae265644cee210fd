//! The order of backends, and of devices by merit.

use crate::{DeviceHandle, DeviceKind};

/// The maker of ggbay's own backends.
pub(crate) const OWN_MAKER: &str = "ggbay";

/// ggml's names for its backends, in the order that it loads them.
pub(crate) const NAMES: [&str; 16] = [
    "blas", "zendnn", "zdnn", "cann", "cuda", "hip", "metal", "rpc", "sycl", "vulkan", "virtgpu",
    "opencl", "hexagon", "musa", "openvino", "cpu",
];

/// A name's place in that order. Other names come last.
pub(crate) fn rank(name: &str) -> usize {
    NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)).unwrap_or(NAMES.len())
}

/// The lower the better. An accelerator runs only a few ops, so it is never the best.
pub(crate) fn demerit(device: &DeviceHandle) -> Option<u8> {
    let cpu_backend = device.backend().eq_ignore_ascii_case("cpu");
    match device.info().kind {
        DeviceKind::Gpu => Some(0),
        DeviceKind::IntegratedGpu => Some(1),
        DeviceKind::Cpu if cpu_backend && device.maker() == OWN_MAKER => Some(2),
        DeviceKind::Cpu if cpu_backend => Some(3),
        DeviceKind::Cpu => Some(4),
        _ => None,
    }
}
