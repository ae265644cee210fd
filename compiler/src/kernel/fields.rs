//! The types that arguments can have.

use std::marker::PhantomData;

use ggbay_core::Tensor;

use super::{Declarations, Field, Name, Passed, Pointer, Switch};

/// What a pointer or a vector is of.
pub(crate) trait CType {
    const NAME: &'static str;
}

macro_rules! c_types {
    ($($type:ty = $name:literal),*) => {
        $(impl CType for $type { const NAME: &'static str = $name; })*
    };
}

c_types!(u8 = "uchar", i32 = "int", u32 = "uint", u64 = "ulong", f32 = "float");
c_types!([u32; 2] = "uint2", [u32; 4] = "uint4");

macro_rules! words {
    ($($(#[$doc:meta])* $type:ty = $name:literal by $bits:expr;)*) => {$(
        $(#[$doc])*
        impl Field for $type {
            fn pass(&self, to: &mut Passed) {
                [*self].pass(to);
            }

            fn declare(name: &Name, to: &mut Declarations<'_>) {
                <[Self; 1]>::declare(name, to);
            }
        }

        impl<const N: usize> Field for [$type; N] {
            fn pass(&self, to: &mut Passed) {
                to.arguments.words.extend(self.map($bits));
            }

            fn declare(name: &Name, to: &mut Declarations<'_>) {
                let c_type = if N == 1 { $name.into() } else { format!("{}{N}", $name) };
                let value = to.words(&c_type, N);
                to.bind(name, &c_type, &value);
            }
        }
    )*};
}

words! {
    u32 = "uint" by |number| number;
    i32 = "int" by i32::cast_unsigned;
    f32 = "float" by f32::to_bits;
    /// Selecting has checked that counts fit.
    usize = "uint" by |count| count as u32;
}

impl Field for u64 {
    fn pass(&self, to: &mut Passed) {
        to.arguments.longs.push(*self);
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        let value = to.longs(1);
        to.bind(name, "ulong", &value);
    }
}

/// A pointer to global memory. It is a buffer and an offset, since sub-buffers must be aligned.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Ptr<T = u8>(Pointer, PhantomData<T>);

impl<T> From<Pointer> for Ptr<T> {
    fn from(pointer: Pointer) -> Self {
        Self(pointer, PhantomData)
    }
}

impl<T> From<Tensor> for Ptr<T> {
    fn from(tensor: Tensor) -> Self {
        Pointer::from(tensor).into()
    }
}

impl<T: CType> Field for Ptr<T> {
    fn pass(&self, to: &mut Passed) {
        to.arguments.buffers.push((self.0.memory, self.0.end));
        to.arguments.offsets.push(to.arguments.longs.len());
        to.arguments.longs.push(self.0.offset as u64);
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        let value = to.pointer(T::NAME);
        to.bind(name, &format!("global {} *", T::NAME), &value);
    }
}

/// Local memory whose size is no part of the program.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Local<T>(usize, PhantomData<T>);

impl<T> Local<T> {
    pub(crate) fn of_bytes(bytes: usize) -> Self {
        Self(bytes, PhantomData)
    }
}

impl<T: CType> Field for Local<T> {
    fn pass(&self, to: &mut Passed) {
        to.arguments.locals.push(self.0);
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        let value = to.local(T::NAME);
        to.bind(name, &format!("local {} *", T::NAME), &value);
    }
}

/// An absent tensor has one element, and the type `ABSENT`.
impl Field for Tensor {
    fn pass(&self, to: &mut Passed) {
        to.switches.push(self.layout.dtype().into());
        Ptr::<u8>::from(*self).pass(to);
        self.layout.shape().pass(to);
        to.arguments.longs.extend(self.layout.strides().map(|stride| stride as u64));
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        let dtype = format!("{}_TYPE", name.type_prefix());
        match to.next_switch() {
            Switch::Number(id) if !to.absent => to.define(&dtype, id),
            _ => to.define(&dtype, "ABSENT"),
        }
        let data = to.pointer("uchar");
        let shape = if to.absent { "(uint4)(1)".into() } else { to.words("uint4", 4) };
        let value = format!("make_tensor({data}, {shape}, {}, {dtype})", to.longs(4));
        to.bind(name, "Tensor", &value);
    }
}

/// A tensor, or only its shape, since each buffer adds to the host's time for a launch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Outline {
    Whole(Tensor),
    Shape([usize; 4]),
}

impl Field for Outline {
    fn pass(&self, to: &mut Passed) {
        to.switches.push(matches!(self, Self::Whole(_)).into());
        match self {
            Self::Whole(tensor) => tensor.pass(to),
            Self::Shape(shape) => shape.pass(to),
        }
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        if to.next_switch() == true.into() {
            return Tensor::declare(name, to);
        }
        to.define(&format!("{}_TYPE", name.type_prefix()), "ABSENT");
        let value = format!("make_tensor(0, {}, (ulong4)(0), ABSENT)", to.words("uint4", 4));
        to.bind(name, "Tensor", &value);
    }
}

impl<T: Field> Field for Option<T> {
    fn pass(&self, to: &mut Passed) {
        to.switches.push(self.is_some().into());
        self.iter().for_each(|field| field.pass(to));
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        let is_there = to.next_switch() == Switch::Number(1);
        to.define(&name.as_macro("HAS_"), u8::from(is_there));
        let outer = std::mem::replace(&mut to.absent, !is_there);
        T::declare(name, to);
        to.absent = outer;
    }
}

/// One of several copies of a group. Its macros, and the routines of its one tensor, start with
/// the name of its field.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Prefixed<T>(pub(crate) T);

impl<T: Field> Field for Prefixed<T> {
    fn pass(&self, to: &mut Passed) {
        self.0.pass(to);
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        T::declare(&name.prefixing(), to);
    }
}
