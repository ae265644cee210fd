//! Finds a device's features by building and running a kernel that uses each.

use ggbay_kernels as files;

use crate::cache::Cache;
use crate::cl::{ClResult, Context, KernelArg, Queue};
use crate::facts::{
    Extensions, Facts, Features, Language, TENSOR_LOCAL_BYTES, WARP_GROUP_LOCAL_BYTES,
};
use crate::programs;
use crate::variant::Variant;

/// Four warps.
const THREADS: usize = 128;

/// Turns one feature on.
type Adding = fn(&mut Features);

pub(crate) struct Prober<'a> {
    pub(crate) context: &'a Context,
    pub(crate) queue: &'a Queue,
    pub(crate) cache: &'a Cache,
}

impl Prober<'_> {
    /// The best set of features that works. Extensions only say what is worth a try: a compiler
    /// for another processor prints errors about PTX, or dies of it.
    pub(crate) fn features(&self, facts: &Facts, extensions: &Extensions) -> ClResult<Features> {
        let none = Features::default();
        if extensions.has("cl_nv_compiler_options") && facts.max_threads >= 1024 {
            for (tensor_cores, warp_groups) in [(true, true), (true, false), (false, false)] {
                let features = Features { ptx: true, tensor_cores, warp_groups, ..none };
                if self.works(features, THREADS)? {
                    return Ok(features);
                }
            }
        }

        let standard: [(&str, Adding, &[Language]); 3] = [
            ("cl_khr_fp16", |f| f.half_floats = true, &[Language::C12]),
            ("cl_khr_subgroup_shuffle", |f| f.subgroups = true, &[Language::C30, Language::C20]),
            (
                "cl_khr_integer_dot_product",
                |f| f.dot_extension = true,
                &[Language::C30, Language::C20],
            ),
        ];
        let mut found = none;
        for (_, add, languages) in standard.into_iter().filter(|(name, ..)| extensions.has(name)) {
            for &language in languages {
                let mut more = Features { language, ..found };
                add(&mut more);
                if self.works(more, facts.max_threads.min(THREADS / 2))? {
                    found = more;
                    break;
                }
            }
        }
        Ok(found)
    }

    fn works(&self, features: Features, threads: usize) -> ClResult<bool> {
        let variant = variant(features, threads);
        let entry = Cache::entry("probe", &variant.source());
        if let Some(verdict) = self.cache.load(&entry) {
            return Ok(verdict == [1]);
        }
        let works = match self.run(&variant) {
            Ok(right) => right,
            Err(error) if error.is_out_of_memory() => return Err(error),
            Err(error) => {
                log::debug!("no {features:?}: {error}");
                // Any other failure may pass, so it must not be remembered.
                if !error.is_refusal_to_build() {
                    return Ok(false);
                }
                false
            }
        };
        self.cache.store(&entry, &[works.into()]);
        Ok(works)
    }

    fn run(&self, variant: &Variant) -> ClResult<bool> {
        let program = programs::compile(self.context, variant, &variant.source())?;
        let mut kernel = program.kernel(variant.kernel)?;
        let mut verdicts = [0u32; THREADS];
        let (out, ones) = (self.context.alloc(size_of_val(&verdicts))?, self.context.alloc(1024)?);
        self.queue.fill(&out, 0..out.size(), 0)?;
        self.queue.write(&ones, 0, bytemuck::bytes_of(&[half::f16::ONE; 512]))?;
        kernel.set(0, KernelArg::Buffer(Some(&out)))?;
        kernel.set(1, KernelArg::Buffer(Some(&ones)))?;
        self.queue.launch(&kernel, 1, variant.threads, false)?;
        self.queue.read(&out, 0, bytemuck::bytes_of_mut(&mut verdicts))?;
        Ok(verdicts[..variant.threads].iter().all(|&verdict| verdict == 1))
    }
}

fn variant(features: Features, threads: usize) -> Variant {
    let mut variant = Variant::new("probe", threads, features);
    if features.tensor_cores {
        let local = if features.warp_groups { WARP_GROUP_LOCAL_BYTES } else { TENSOR_LOCAL_BYTES };
        variant
            .define("TENSOR_CORES", true)
            .define("LOCAL_BYTES", local)
            .include(&[files::TENSOR_CORE]);
    }
    if features.warp_groups {
        variant.define("WARP_GROUPS", true).define("FRAGS_N", 8usize).include(&[files::WARP_GROUP]);
    }
    variant.include(&[files::PROBE]);
    variant
}
