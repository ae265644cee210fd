//! A kernel is declared once, as a struct of its switches and its arguments.
//!
//! Each field both passes its value for a launch and declares itself in the program's text, so
//! the two cannot disagree. `cl/lib/base.cl` says what a kernel sees.

mod arguments;
mod chain;
mod declare;
mod divisor;
mod fields;
mod rows;
mod text;
mod train;
mod variant;

pub use arguments::{Argument, Arguments, Memory, Pointer, Scratch};
pub(crate) use chain::Link;
pub(crate) use declare::{Declarations, Name};
pub(crate) use divisor::{Divisor, Grid, Sharing};
pub(crate) use fields::{Local, Outline, Prefixed, Ptr};
use ggbay_core::DType;
use ggbay_kernels::Source;
pub use rows::codebooks;
pub(crate) use rows::{Format, Rows, Storage};
pub(crate) use train::Seats;
pub use variant::Variant;

/// What a program is built with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Switch {
    Number(usize),
    Text(&'static str),
    /// A further file, before the kernel's own. Its name is defined as 1.
    File(Source),
    /// An operand whose type's routines are included.
    Rows(DType, Storage),
}

impl From<usize> for Switch {
    fn from(number: usize) -> Self {
        Self::Number(number)
    }
}

impl From<bool> for Switch {
    fn from(flag: bool) -> Self {
        Self::Number(flag.into())
    }
}

impl From<DType> for Switch {
    fn from(dtype: DType) -> Self {
        Self::Number(dtype.id() as usize)
    }
}

impl From<&'static str> for Switch {
    fn from(text: &'static str) -> Self {
        Self::Text(text)
    }
}

impl From<Option<Source>> for Switch {
    fn from(file: Option<Source>) -> Self {
        file.map_or(Self::Number(0), Self::File)
    }
}

/// The switches and the arguments of one launch.
#[derive(Default)]
pub(crate) struct Passed {
    pub(crate) switches: Vec<Switch>,
    pub(crate) arguments: Arguments,
}

/// An argument, or a group of switches and arguments. Both methods go over them in one order.
pub(crate) trait Field {
    fn pass(&self, to: &mut Passed);
    fn declare(name: &Name, to: &mut Declarations<'_>);
}

pub(crate) trait Kernel: Field {
    const NAME: &'static str;
    const FILE: Source;
}

/// Declares switches and arguments that several kernels share, or that are optional together.
/// The arguments fill a struct of the same name and members in the kernel.
macro_rules! group {
    (
        $(#[$doc:meta])*
        $vis:vis struct $name:ident {
            $(switches { $($(#[$switch_doc:meta])* $switch:ident: $switch_type:ty,)* })?
            arguments { $($(#[$argument_doc:meta])* $argument:ident: $argument_type:ty,)* }
        }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        $vis struct $name {
            $($($(#[$switch_doc])* $vis $switch: $switch_type,)*)?
            $($(#[$argument_doc])* $vis $argument: $argument_type,)*
        }

        impl $crate::kernel::Field for $name {
            fn pass(&self, to: &mut $crate::kernel::Passed) {
                $($(to.switches.push(self.$switch.into());)*)?
                $($crate::kernel::Field::pass(&self.$argument, to);)*
            }

            fn declare(name: &$crate::kernel::Name, to: &mut $crate::kernel::Declarations<'_>) {
                to.group(name, stringify!($name));
                $($(to.switch(&name.member(stringify!($switch)));)*)?
                $(<$argument_type as $crate::kernel::Field>::declare(&name.member(stringify!($argument)), to);)*
            }
        }
    };
}

/// Declares the kernel of this name, in this file of `ggbay_kernels`.
macro_rules! kernel {
    ($(#[$doc:meta])* $vis:vis struct $name:ident = $kernel:literal in $file:ident { $($body:tt)* }) => {
        $crate::kernel::group! { $(#[$doc])* $vis struct $name { $($body)* } }

        impl $crate::kernel::Kernel for $name {
            const NAME: &'static str = $kernel;
            const FILE: ggbay_kernels::Source = ggbay_kernels::$file;
        }
    };
}

pub(crate) use {group, kernel};
