//! The reference on every op of the table, with sampled sources.

use ggbay_core::__private::{examples, infer, updated};
use ggbay_core::op::{Pool, Window};
use ggbay_core::{DType, Error, Layout, Op, Result, Signature};
use ggbay_reference::__private::{computes, run_writing, sample};
use ggbay_reference::{dequantize, supports};

/// The result, after a run on sampled sources.
fn compute(signature: &Signature) -> Result<Vec<u8>> {
    let source = |(index, layout): (usize, &Option<Layout>)| {
        let mut bytes = vec![0; layout.map_or(0, |layout| layout.extent())];
        layout.map(|_| sample(signature, index, 7, &mut bytes)).transpose().map(|_| bytes)
    };
    let srcs = signature.srcs().iter().enumerate().map(source).collect::<Result<Vec<_>>>()?;
    let mut writes = vec![vec![0; signature.dst().extent()]];
    writes.extend(updated(signature.op()).map(|index| srcs[index].clone()));
    let srcs: Vec<_> = srcs.iter().map(Vec::as_slice).collect();
    run_writing(signature, writes.iter_mut().map(Vec::as_mut_slice), &srcs)?;
    Ok(writes.swap_remove(0))
}

#[test]
fn every_example_is_computed_in_exactly_the_types_that_are_claimed() {
    for example in examples() {
        assert!(computes(&example.signature(DType::F32).unwrap()), "{:?}", example.op);
        for signature in DType::ALL.iter().filter_map(|&dtype| example.signature(dtype).ok()) {
            assert_eq!(supports(&signature), computes(&signature) && example.op != Op::AdamW);
            let dst = signature.dst();
            match compute(&signature) {
                Ok(bytes) => {
                    let mut values = vec![0.0; dst.len()];
                    dequantize(dst.dtype(), &bytes, &mut values).unwrap();
                    assert!(
                        computes(&signature) && !values.iter().any(|x| x.is_nan()),
                        "{signature}"
                    );
                }
                Err(error) => assert!(!computes(&signature), "{signature}: {error}"),
            }
        }
    }
}

/// What the shape rules pass must be safe to index.
#[test]
fn any_sizes_that_the_rules_pass_are_computed() {
    let mut rng = fastrand::Rng::with_seed(1);
    for example in examples() {
        let (original, mut passed) = (example.signature(DType::F32).unwrap(), 0);
        let all = || original.srcs().iter().flatten().chain([original.dst()]);
        let sizes: Vec<_> = all().flat_map(Layout::shape).collect();
        for round in 0..100 {
            // One size changes wherever it occurs, or only in some places.
            let from = sizes[rng.usize(..sizes.len())];
            let to = [0, 1, 2, from + 1, from - 1, 2 * from][rng.usize(..6)];
            let mut changed = |layout: &Layout| {
                let mut hit = |n| n == from && ((round % 2 == 0 && from > 1) || rng.u8(..4) == 0);
                layout.shape().map(|n| if hit(n) { to } else { n })
            };
            let srcs =
                original.srcs().iter().map(|x| Layout::new((*x)?.dtype(), &changed(&(*x)?)).ok());
            let srcs: Vec<_> = srcs.collect();
            let Ok(dst) = infer(&example.op, &srcs, Some(changed(original.dst()))) else {
                continue;
            };
            let dst = Layout::new(original.dst().dtype(), &dst.shape()).unwrap();
            let signature = Signature::new(example.op, dst, &srcs).unwrap();
            // Ids fail where there is nothing for them to name.
            let outcome = compute(&signature);
            assert!(matches!(outcome, Ok(_) | Err(Error::Invalid(_))), "{signature}: {outcome:?}");
            passed += 1;
        }
        assert!(passed > 0, "{original}");
    }
}

#[test]
fn a_vast_window_on_a_small_source_is_declined() {
    let window = Window::new([1; 2], [1 << 20; 2], [1; 2]);
    let pool = Op::Pool2d { kind: Pool::Max, size: [(1 << 21) + 1; 2], window };
    let one = Layout::new(DType::F32, &[1]).unwrap();
    assert!(!supports(&Signature::new(pool, one, &[Some(one)]).unwrap()));
}

#[test]
fn a_sample_leaves_the_gaps_of_a_view_alone() {
    let view = Layout::strided(DType::Q8_0, [32, 2, 1, 1], [34, 68, 136, 136]).unwrap();
    let copy = Signature::new(Op::Copy, Layout::new(DType::F32, &[32, 2]).unwrap(), &[Some(view)]);
    let (copy, mut bytes) = (copy.unwrap(), [0x55; 102]);
    sample(&copy, 0, 1, &mut bytes).unwrap();
    let untouched: Vec<_> = bytes.chunks(34).map(|block| block == [0x55; 34]).collect();
    assert_eq!(untouched, [false, true, false]);
    assert!(sample(&copy, 1, 1, &mut bytes).is_err());
}
