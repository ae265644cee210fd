//! Cases of one op, on the data that the roles of its sources ask for.

use ggbay_core::__private::{infer, updated};
use ggbay_core::{DType, Layout, Op, Signature};
use ggbay_reference::__private::sample;

use super::{family, label};
use crate::case::{Case, Cases};
use crate::setup::Role;

/// A source's type and shape, or `None` if it is left out.
pub(super) type Source = Option<(DType, Vec<usize>)>;

pub(super) fn of(dtype: DType, dims: &[usize]) -> Source {
    Some((dtype, dims.into()))
}

pub(super) fn floats(dims: &[usize]) -> Source {
    of(DType::F32, dims)
}

impl Cases {
    /// Adds an op whose result follows from its sources. The name ends in the first one's type and
    /// shape.
    pub(super) fn op(&mut self, op: Op, variant: &str, srcs: &[Source]) -> &mut Case {
        self.sampled(op, variant, None, srcs)
    }

    /// As [`Cases::op`], with the sizes that the sources leave open.
    pub(super) fn op_sized(
        &mut self,
        op: Op,
        variant: &str,
        asked: [usize; 4],
        srcs: &[Source],
    ) -> &mut Case {
        self.sampled(op, &format!("{variant}/to-{}", label(&asked)), Some(asked), srcs)
    }

    fn sampled(
        &mut self,
        op: Op,
        variant: &str,
        asked: Option<[usize; 4]>,
        srcs: &[Source],
    ) -> &mut Case {
        let first =
            srcs.iter().flatten().take(1).map(|(dtype, dims)| format!("{dtype}/{}", label(dims)));
        let (name, srcs) =
            (format!("{}/{variant}/{}", family(op), first.collect::<String>()), srcs.to_vec());
        self.graph(name, move |s| {
            let layout = |src: &Source| {
                src.as_ref().map(|(dtype, dims)| Layout::new(*dtype, dims)).transpose()
            };
            let layouts = srcs.iter().map(layout).collect::<Result<Vec<_>, _>>()?;
            let signature = Signature::new(op, infer(&op, &layouts, asked)?, &layouts)?;
            let mut values = vec![None; layouts.len()];
            for (index, layout) in layouts.iter().enumerate() {
                let Some(layout) = layout else { continue };
                let mut bytes = vec![0; layout.extent()];
                sample(&signature, index, s.pick(0..1 << 30) as u64, &mut bytes)?;
                values[index] =
                    Some(s.with_bytes(Role::Plain, layout.dtype(), &layout.shape(), bytes)?);
            }
            updated(&op).filter_map(|index| values[index]).for_each(|value| s.also_compare(value));
            s.op_sized(op, &signature.dst().shape(), &values)
        })
    }
}
