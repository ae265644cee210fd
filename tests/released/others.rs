mod checks_case {
    use crate::*;
    fn name<'s>(this: &'s ggbay_checks::Case) -> &'s str { ggbay_checks::Case::name(this) }
    fn run<'s>(this: &'s ggbay_checks::Case, device: &Arc<dyn ggbay::Device>) -> ggbay_checks::Outcome { ggbay_checks::Case::run(this, device) }
    fn traits() where ggbay_checks::Case: Send + Sync + Unpin + Debug {}
}

mod checks_suite {
    use crate::*;
    fn variants(x: ggbay_checks::Suite) {
        use ggbay_checks::Suite::*;
        let _ = [Quick, Full, BadInput];
    }
    fn traits() where ggbay_checks::Suite: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq {}
}

mod checks_cases {
    use crate::*;
    fn cases(suite: ggbay_checks::Suite, filter: &str) -> Vec<ggbay_checks::Case> { ggbay_checks::cases(suite, filter) }
}

mod checks_matches_filter {
    use crate::*;
    fn matches_filter(name: &str, filter: &str) -> bool { ggbay_checks::matches_filter(name, filter) }
}

mod checks_run {
    use crate::*;
    fn run(device: &Arc<dyn ggbay::Device>, suite: ggbay_checks::Suite, filter: &str) -> ggbay_checks::Report { ggbay_checks::run(device, suite, filter) }
}

mod checks_reference_device {
    use crate::*;
    fn reference_device() -> Arc<dyn ggbay::Device> { ggbay_checks::reference_device() }
}

mod checks_outcome {
    use crate::*;
    fn variants(x: ggbay_checks::Outcome) {
        use ggbay_checks::Outcome::*;
        let _ = |a0: f64| Passed(a0);
        let _ = |a0: String| Declined(a0);
        let _ = |a0: String| Failed(a0);
        let (Passed { .. } | Declined { .. } | Failed { .. }) = x;
    }
    fn traits() where ggbay_checks::Outcome: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + PartialEq {}
}

mod checks_report {
    use crate::*;
    fn outcomes<'s>(this: &'s ggbay_checks::Report) -> &'s [(String, ggbay_checks::Outcome)] { ggbay_checks::Report::outcomes(this) }
    fn passed<'s>(this: &'s ggbay_checks::Report) -> usize { ggbay_checks::Report::passed(this) }
    fn declined<'s>(this: &'s ggbay_checks::Report) -> usize { ggbay_checks::Report::declined(this) }
    fn failed<'s>(this: &'s ggbay_checks::Report) -> usize { ggbay_checks::Report::failed(this) }
    fn succeeded<'s>(this: &'s ggbay_checks::Report) -> bool { ggbay_checks::Report::succeeded(this) }
    fn traits() where ggbay_checks::Report: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Default + PartialEq + FromIterator<(String, ggbay_checks::Outcome)> + Display {}
}

mod reference_supports {
    use crate::*;
    fn supports(signature: &ggbay::Signature) -> bool { ggbay_reference::supports(signature) }
}

mod reference_run {
    use crate::*;
    fn run(signature: &ggbay::Signature, dst: &mut [u8], srcs: &[&[u8]]) -> ggbay::Result<()> { ggbay_reference::run(signature, dst, srcs) }
}

mod reference_quantize {
    use crate::*;
    fn quantize(dtype: ggbay::DType, values: &[f32], bytes: &mut [u8]) -> ggbay::Result<()> { ggbay_reference::quantize(dtype, values, bytes) }
}

mod reference_dequantize {
    use crate::*;
    fn dequantize(dtype: ggbay::DType, bytes: &[u8], values: &mut [f32]) -> ggbay::Result<()> { ggbay_reference::dequantize(dtype, bytes, values) }
}

mod cpu_cpu_provider {
    use crate::*;
    fn new() -> ggbay_cpu::CpuProvider { ggbay_cpu::CpuProvider::new() }
    fn with_level(level: ggbay_cpu::Level) -> ggbay::Result<ggbay_cpu::CpuProvider> { ggbay_cpu::CpuProvider::with_level(level) }
    fn traits() where ggbay_cpu::CpuProvider: Send + Sync + Unpin + Default + ggbay::Provider {}
}

mod cpu_level {
    use crate::*;
    fn variants(x: ggbay_cpu::Level) {
        use ggbay_cpu::Level::*;
        let _ = [Portable, Avx2, Avx512Vnni, Neon, NeonDot];
    }
    fn available() -> Vec<ggbay_cpu::Level> { ggbay_cpu::Level::available() }
    fn traits() where ggbay_cpu::Level: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + Clone + Copy + PartialEq + Eq + Hash + Display {}
}

mod blas_blas_provider {
    use crate::*;
    fn new() -> ggbay_blas::BlasProvider { ggbay_blas::BlasProvider::new() }
    fn traits() where ggbay_blas::BlasProvider: Send + Sync + Unpin + Default + ggbay::Provider {}
}

mod opencl_open_cl_provider {
    use crate::*;
    fn new() -> ggbay_opencl::OpenClProvider { ggbay_opencl::OpenClProvider::new() }
    fn traits() where ggbay_opencl::OpenClProvider: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Default + ggbay::Provider {}
}
