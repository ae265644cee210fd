//! The macros that turn the table into [`Op`](super::Op) and its methods.
//!
//! An entry is a variant, and then these keys in this order. The variant's fields are in scope in
//! all but `examples`, and the sources' layouts, under their names, in `shape` and `stock`.
//!
//! | key | what | if left out |
//! |---|---|---|
//! | `name` | ggml's name | |
//! | `traits` | the [`Traits`](super::traits::Traits) that differ from the default | none do |
//! | `slots` | ggml's parameters, in order: see [`Slots`](super::slots::Slots) | there are none |
//! | `sources` | each one's name and [`Role`](super::source::Role) | |
//! | `shape` | the result's shape, or the rule that is broken | |
//! | `stock` | what ggml demands besides: see [`Stock`](super::stock::Stock) | it is declined |
//! | `examples` | typical uses, one for each name at least | |
//!
//! `shape` may take the shape that the caller asks for, if the sources leave it open. What it
//! passes can be indexed without further checks.

/// Keeps one file's entries, as a macro of the family's name, until `table!` collects them.
#[rustfmt::skip] // It would indent the inner macro further at each run.
macro_rules! family {
    ($name:ident $entries:tt) => {
        macro_rules! $name {
            ($collected:tt) => {
                table!($collected $entries);
            };
        }
    };
}

/// Collects the entries of the listed families, one after the other, and declares them.
macro_rules! table {
    ($($family:ident),*) => {
        table!([[$($family)*]] {});
    };
    ([[$next:ident $($later:ident)*] $($entries:tt)*] { $($more:tt)* }) => {
        $next!([[$($later)*] $($entries)* $($more)*]);
    };
    ([[] $($entries:tt)*] { $($more:tt)* }) => {
        declare!($($entries)* $($more)*);
    };
}

/// Gives each source's layout its name.
macro_rules! bind {
    ($srcs:expr, $($source:ident: $role:expr),*) => {
        let mut rest = $srcs.iter().copied();
        $(let $source = $role.bind(rest.next().flatten())?;)*
        need(rest.all(|src| src.is_none()), "too many sources")?;
    };
}

macro_rules! declare {
    ($(
        $(#[$doc:meta])*
        $variant:ident
        $(($only:ident: $only_type:ty))?
        $({ $($(#[$field_doc:meta])* $field:ident: $field_type:ty,)* })?
        => {
            name: $name:expr,
            $(traits: { $($trait:ident: $value:expr),* },)?
            $(slots: |$p:ident| $slots:expr,)?
            sources: { $($source:ident: $role:expr),* $(,)? },
            shape $(($asked:ident))?: $shape:expr,
            $(stock: |$s:ident| $stock:expr,)?
            examples: $examples:expr,
        }
    )*) => {
        /// An operation. Each variant lists its sources in order; those in brackets are optional.
        #[derive(Debug, Clone, Copy, PartialEq)]
        #[non_exhaustive]
        pub enum Op {$(
            $(#[$doc])*
            $variant $(($only_type))? $({ $($(#[$field_doc])* $field: $field_type,)* })?,
        )*}

        #[allow(unused_variables, reason = "each key uses only some of an entry's names")]
        impl Op {
            /// ggml's name for the op, or for its unary or gated variant.
            pub const fn name(&self) -> &'static str {
                match *self {
                    $(Self::$variant $(($only))? $({ $($field),* })? => $name,)*
                }
            }

            pub(crate) const fn traits(&self) -> Traits {
                match *self {$(
                    Self::$variant $(($only))? $({ $($field),* })? => {
                        Traits { $($($trait: $value,)*)? ..Traits::DEFAULT }
                    }
                )*}
            }

            pub(crate) fn visit_slots(&mut self, slots: &mut Slots<'_>) {
                match self {$(
                    Self::$variant $(($only))? $({ $($field),* })? => {
                        $(let $p = slots; $slots;)?
                    }
                )*}
            }

            pub(crate) fn source(&self, index: usize) -> Option<Source> {
                match *self {$(
                    Self::$variant $(($only))? $({ $($field),* })? => {
                        [$($role.named(stringify!($source))),*].get(index).copied()
                    }
                )*}
            }

            pub(crate) fn shape(&self, srcs: &[Option<Layout>], asked: Rule<Shape>) -> Rule<Shape> {
                match *self {$(
                    Self::$variant $(($only))? $({ $($field),* })? => {
                        bind!(srcs, $($source: $role),*);
                        $(let $asked = asked;)?
                        $shape
                    }
                )*}
            }

            pub(crate) fn suits(&self, stock: &Stock<'_>) -> Rule<bool> {
                match *self {$(
                    Self::$variant $(($only))? $({ $($field),* })? => {
                        bind!(stock.srcs, $($source: $role),*);
                        Ok([$({ let $s = stock; $stock })?].contains(&true))
                    }
                )*}
            }

            pub(crate) fn examples() -> Vec<Example> {
                let mut all = Vec::new();
                $(all.extend($examples);)*
                all
            }
        }
    };
}
