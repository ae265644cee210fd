//! The terms of `cl/glue`, whose files say what each field means.

use std::fmt::Write;

use ggbay_core::DType;
use ggbay_kernels as files;

use super::walk::Spacing;
use crate::kernel::{Declarations, Field, Name, Passed, Prefixed, Ptr, Switch, group};
use crate::ops::rope::Rotation;

/// A term's number, from 1. An operand that is left out is 0.
pub(crate) type Id = usize;

group! {
    pub(crate) struct Map {
        arguments {
            start: usize,
            step: usize,
            second: Option<[u32; 3]>,
            third: Option<[u32; 3]>,
            fourth: Option<[u32; 3]>,
        }
    }
}

group! {
    pub(crate) struct Access {
        switches {
            of: Id,
            dtype: DType,
            spacing: &'static str,
            map: Id,
        }
        arguments {
            data: Ptr,
            lookup: Option<Lookup>,
        }
    }
}

group! {
    pub(crate) struct Lookup {
        switches {
            ids_type: DType,
            ids_map: Id,
        }
        arguments {
            ids: Ptr,
            pitch: u64,
            rows: usize,
        }
    }
}

group! {
    pub(crate) struct View {
        switches {
            of: Id,
            spacing: &'static str,
            map: Id,
        }
        arguments {}
    }
}

group! {
    pub(crate) struct Formula {
        switches {
            formula: &'static str,
            first: Id,
            second: Id,
        }
        arguments {
            k: Option<[f32; 4]>,
        }
    }
}

group! {
    pub(crate) struct Reduce {
        switches {
            of: Id,
            is_max: bool,
            unit: usize,
        }
        arguments {
            length: usize,
        }
    }
}

group! {
    pub(crate) struct Fold {
        switches {
            of: Id,
            count: usize,
            wide: bool,
        }
        arguments {}
    }
}

group! {
    pub(crate) struct Concat {
        switches {
            first: Id,
            second: Id,
            map: Id,
        }
        arguments {
            span: usize,
            split: usize,
        }
    }
}

group! {
    pub(crate) struct Rope {
        switches {
            of: Id,
            element: Id,
            token: Id,
        }
        arguments {
            rotation: Rotation,
        }
    }
}

macro_rules! terms {
    ($($kind:ident in $file:ident,)*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub(crate) enum Term {
            $($kind($kind),)*
        }

        $(impl From<$kind> for Term {
            fn from(term: $kind) -> Self {
                Self::$kind(term)
            }
        })*

        impl Term {
            fn pass(&self, to: &mut Passed) {
                match self {
                    $(Self::$kind(term) => {
                        to.switches.push(Switch::Text(stringify!($kind)));
                        term.pass(to);
                    })*
                }
            }

            fn declare(kind: &str, name: &Name, to: &mut Declarations<'_>) {
                $(if kind == stringify!($kind) {
                    <Prefixed<$kind>>::declare(name, to);
                    to.files.push((files::$file, name.capitals()));
                })*
            }
        }
    };
}

terms! {
    Map in GLUE_MAP,
    Access in GLUE_ACCESS,
    View in GLUE_VIEW,
    Formula in GLUE_FORMULA,
    Reduce in GLUE_REDUCE,
    Fold in GLUE_FOLD,
    Concat in GLUE_CONCAT,
    Rope in GLUE_ROPE,
}

/// Terms, each after its operands.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Glue {
    pub(crate) terms: Vec<Term>,
    /// For a product's columns: see `source.cl`.
    pub(crate) result: Id,
    pub(crate) squared: Id,
}

impl Glue {
    /// The number of this term, which is added unless it is there.
    pub(crate) fn add(&mut self, term: impl Into<Term>) -> Id {
        let term = term.into();
        let known = self.terms.iter().position(|known| *known == term);
        1 + known.unwrap_or_else(|| {
            self.terms.push(term);
            self.terms.len() - 1
        })
    }

    /// The turns that one thread would take over its longest reduction, if it has any.
    pub(crate) fn reduction_turns(&self) -> Option<usize> {
        let turns = |term: &Term| match term {
            Term::Reduce(Reduce { length, unit, .. }) => Some(length / unit),
            _ => None,
        };
        self.terms.iter().filter_map(turns).max()
    }

    /// Whether it computes any four neighbours one by one.
    pub(crate) fn gathers(&self) -> bool {
        self.terms.iter().any(|term| match term {
            Term::Access(Access { spacing, .. }) | Term::View(View { spacing, .. }) => {
                *spacing == Spacing::Apart.name()
            }
            Term::Fold(fold) => fold.wide,
            _ => false,
        })
    }

    /// The bytes that it takes among a kernel's parameters.
    pub(crate) fn bytes(&self) -> usize {
        let mut passed = Passed::default();
        self.pass(&mut passed);
        passed.arguments.bytes()
    }
}

impl Field for Glue {
    fn pass(&self, to: &mut Passed) {
        for term in &self.terms {
            term.pass(to);
            to.switches.push(matches!(term, Term::Access(access) if access.of > 0).into());
        }
        to.switches.extend([0, self.result, self.squared].map(Switch::Number));
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        if to.is_absent() {
            return;
        }
        to.group(name, "Glue");
        to.files.push((files::GLUE_PROGRAM, String::new()));
        let [mut members, mut reductions, mut stores] = [const { String::new() }; 3];
        for number in 1.. {
            let Switch::Text(kind) = to.next_switch() else { break };
            to.define(&format!("T{number}_SELF"), format!("t{number}"));
            Term::declare(kind, &name.member(format!("t{number}")), to);
            let _ = write!(members, "{kind} t{number}; ");
            let is_store = to.next_switch() == true.into();
            for (list, holds) in [(&mut reductions, kind == "Reduce"), (&mut stores, is_store)] {
                list.extend(holds.then(|| format!("EACH({number}) ")));
            }
        }
        to.define("GLUE_MEMBERS", members);
        to.define("GLUE_REDUCES", u8::from(!reductions.is_empty()));
        to.define("GLUE_REDUCTIONS(EACH)", reductions);
        to.define("GLUE_STORES(EACH)", stores);
        for switch in ["glue_result", "glue_squared"] {
            to.switch(&Name::default().member(switch));
        }
        to.files.push((files::GLUE_RUN, String::new()));
    }
}
