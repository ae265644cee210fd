//! One kernel with its compile-time choices: what a program is built from and cached under.

use std::fmt;
use std::hash::{Hash, Hasher};

use ggbay_kernels::{self as files, Source};

use super::text::Text;
use super::{Arguments, Declarations, Format, Kernel, Name, Passed, Storage, Switch};
use crate::target::{Capabilities, Language, Retarget, Target};

#[derive(Debug, Clone)]
pub struct Variant {
    pub kernel: &'static str,
    pub threads: usize,
    /// A buffer that is null stands for the first.
    pub null_repeats: bool,
    pub(super) capabilities: Capabilities,
    pub(super) exact_division: bool,
    pub(super) switches: Vec<Switch>,
    /// The kernels that it is a chain or a train of, if any.
    pub(super) links: Vec<Variant>,
    /// These two follow from `kernel`.
    pub(super) file: Source,
    pub(super) declare: fn(&Name, &mut Declarations<'_>),
}

impl Variant {
    /// The program and the arguments for a kernel, in work-groups of about `threads`.
    pub(crate) fn of<K: Kernel>(kernel: &K, threads: usize, target: &Target) -> (Self, Arguments) {
        let mut passed = Passed::default();
        kernel.pass(&mut passed);
        let Passed { switches, arguments } = passed;
        let encodes = switches.iter().any(|it| matches!(it, Switch::Rows(_, Storage::Encoded)));
        let variant = Self {
            kernel: K::NAME,
            threads: target.threads(threads),
            null_repeats: target.tuning.null_repeats == 1,
            capabilities: target.capabilities,
            exact_division: encodes && target.facts.exact_division,
            switches,
            links: Vec::new(),
            file: K::FILE,
            declare: K::declare,
        };
        (variant, arguments)
    }

    /// The program's text.
    pub fn source(&self) -> String {
        if !self.links.is_empty() {
            return if self.is_train() { self.train_source() } else { self.chain_source() };
        }
        let opening = self.opening();
        let mut own = opening.sequel();
        let parameters = self.write(Declarations::new(&self.switches), &mut own).parameters();
        format!(
            "{}#define PARAMETERS {}\n{}",
            opening.finish(),
            parameters.join(", "),
            own.finish()
        )
    }

    /// What any kernel of these capabilities and threads starts with.
    pub(super) fn opening(&self) -> Text {
        let Capabilities { vendor, shuffle_lanes, subgroups, dot_product, half_floats, .. } =
            self.capabilities;
        let mut text = Text::default();
        for (name, value) in [
            ("THREADS", self.threads),
            ("SIZED", self.registers().is_none().into()),
            ("NULL_REPEATS", self.null_repeats.into()),
            ("CHAINED", (!self.links.is_empty()).into()),
            ("IN_TRAIN", self.is_train().into()),
            ("RESIDENT", self.capabilities.resident.into()),
            ("SHUFFLE_LANES", shuffle_lanes),
            ("SUBGROUPS", subgroups.into()),
            ("DOT_PRODUCT", dot_product.into()),
            ("HALF_FLOATS", half_floats.into()),
            ("NATIVE_EXP", self.capabilities.native_exp.into()),
            ("FLUSHES_HALVES", self.capabilities.flushes_halves.into()),
        ] {
            text.define(name, value);
        }
        let intrinsics = vendor.and_then(|vendor| vendor.intrinsics);
        let common = [files::VENDOR_PORTABLE, files::LIB_TENSOR, files::LIB_BYTES, files::LIB_TEAM];
        for file in [files::LIB_BASE].into_iter().chain(intrinsics).chain(common) {
            text.include(file, "");
        }
        text
    }

    /// Adds the kernel's own switches and files.
    pub(super) fn write<'a>(
        &self,
        mut declared: Declarations<'a>,
        text: &mut Text,
    ) -> Declarations<'a> {
        declared.define(&format!("BUILD_{}", self.kernel), 1);
        (self.declare)(&Name::default(), &mut declared);
        text.push(&declared.text());
        declared.files.iter().for_each(|(file, prefix)| text.include(*file, prefix));
        for (prefix, dtype) in &declared.readers {
            match Format::of(*dtype) {
                Some(format) => {
                    text.include(files::WEIGHTS_CONTRACT, "");
                    text.include(format.file, prefix);
                    text.include(files::WEIGHTS_QUANTIZED, prefix);
                }
                None => text.include(files::WEIGHTS_DENSE, prefix),
            }
        }
        text.include(self.file, "");
        declared
    }

    fn registers(&self) -> Option<&'static str> {
        (self.capabilities.vendor?.registers)(self.kernel, self.threads)
    }

    /// The options to build it with, of which the first names the language.
    pub fn options(&self) -> String {
        let language = match self.capabilities.language {
            Language::C12 => "-cl-std=CL1.2",
            Language::C20 => "-cl-std=CL2.0",
            Language::C30 => "-cl-std=CL3.0",
        };
        let division = self.exact_division.then_some("-cl-fp32-correctly-rounded-divide-sqrt");
        let all = [language, "-w"].into_iter().chain(division).chain(self.registers());
        all.collect::<Vec<_>>().join(" ")
    }

    /// A number that grows, roughly, with the time that it takes to build.
    pub fn bulk(&self) -> usize {
        self.switches.len() + self.links.iter().map(Self::bulk).sum::<usize>()
    }

    /// The second build that a source of this variant may ask for.
    pub fn retarget(&self) -> Option<Retarget> {
        self.capabilities.vendor?.retarget
    }

    fn write_types(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.switches.iter().try_for_each(|switch| match switch {
            Switch::Rows(dtype, storage) if *storage != Storage::Opaque => write!(f, " {dtype}"),
            _ => Ok(()),
        })
    }

    fn key(&self) -> (&str, usize, &Capabilities, [bool; 2], &[Switch], &[Self]) {
        (
            self.kernel,
            self.threads,
            &self.capabilities,
            [self.exact_division, self.null_repeats],
            &self.switches,
            &self.links,
        )
    }
}

impl PartialEq for Variant {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Variant {}

impl Hash for Variant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// The kernel with its operands' types, as in `product_vector q4_K q6_K` or `train q4_K, glue`.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kernel)?;
        if self.is_train() {
            return self.links.iter().enumerate().try_for_each(|(index, car)| {
                f.write_str(if index > 0 { "," } else { "" })?;
                if car.is_product() { car.write_types(f) } else { write!(f, " {car}") }
            });
        }
        self.links.iter().try_for_each(|link| write!(f, " {}", link.kernel))?;
        self.write_types(f)
    }
}
