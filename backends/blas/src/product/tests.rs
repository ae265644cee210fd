use std::ffi::OsStr;

use super::*;

fn product(a: Layout, b: Layout) -> Signature {
    let ([_, outputs, ..], [_, tokens, b2, b3]) = (a.shape(), b.shape());
    let dst = Layout::new(DType::F32, &[outputs, tokens, b2, b3]).unwrap();
    Signature::new(Op::MulMat { precise: false }, dst, &[Some(a), Some(b)]).unwrap()
}

fn packed(dtype: DType, dims: &[usize]) -> Layout {
    Layout::new(dtype, dims).unwrap()
}

/// The first `len` elements of each row.
fn narrowed(layout: Layout, len: usize) -> Layout {
    let [_, rows, p, q] = layout.shape();
    Layout::strided(layout.dtype(), [len, rows, p, q], layout.strides()).unwrap()
}

fn filled(layout: &Layout) -> Vec<u8> {
    let mut bytes = vec![0; layout.extent()];
    ggbay_reference::__private::random(layout.dtype(), 0.5, 1, &mut bytes).unwrap();
    bytes
}

#[test]
fn only_products_of_many_tokens_are_claimed() {
    let claims = |dtype, tokens| {
        pays_off(&product(packed(dtype, &[512, 512]), packed(DType::F32, &[512, tokens])))
    };
    assert!(claims(DType::F16, 32) && claims(DType::Q4_0, 512));
    assert!(!claims(DType::F32, 1) && !claims(DType::Q4_0, 64));
    let transposed = Layout::strided(DType::F32, [64, 64, 1, 1], [256, 4, 16384, 16384]).unwrap();
    assert!(!is_possible(&product(packed(DType::F32, &[64, 64]), transposed)));
}

#[test]
#[ignore = "needs OpenBLAS and BLIS: run `cargo xtask test`"]
fn every_type_and_layout_agrees_with_the_reference() {
    let weights = DType::ALL.iter().filter(|dtype| dtype.is_real());
    let b = narrowed(packed(DType::F32, &[260, 5, 4, 2]), 256);
    let mut products: Vec<_> =
        weights.map(|&dtype| product(narrowed(packed(dtype, &[512, 7, 2]), 256), b)).collect();
    // More than one panel, shared among threads.
    products.push(product(
        packed(DType::Q8_0, &[4096, PANEL_FLOATS / 4096 + 3]),
        packed(DType::F32, &[4096, 2]),
    ));
    let libraries = ["openblas", "blis"]
        .map(|vendor| Arc::new(crate::vendor::find(Some(OsStr::new(vendor))).unwrap()));
    for signature in products {
        let srcs = [0, 1].map(|index| filled(signature.src(index).unwrap()));
        let srcs = [&srcs[0][..], &srcs[1]];
        let mut expected = vec![0f32; signature.dst().len()];
        ggbay_reference::run(&signature, bytemuck::cast_slice_mut(&mut expected), &srcs).unwrap();
        for library in &libraries {
            let mut got = vec![f32::NAN; expected.len()];
            let mut workspace = Workspace::new(library.clone(), NonZeroUsize::new(3).unwrap());
            workspace.run(&signature, bytemuck::cast_slice_mut(&mut got), &srcs).unwrap();
            let close = |(got, expected): (&f32, &f32)| (got - expected).abs() < 2e-3;
            assert!(got.iter().zip(&expected).all(close), "{}: {signature}", library.description);
        }
    }
}
