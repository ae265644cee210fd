//! Operands that kernels read or write through their type's routines; see `weights/contract.cl`.

use std::sync::LazyLock;

use ggbay_core::{DType, Tensor};
use ggbay_kernels::{self as files, Source};
use ggbay_reference::__private::{Table, tables};

use super::text::Text;
use super::{Declarations, Field, Memory, Name, Passed, Pointer, Ptr, Switch};

/// What the file of a quantized type offers.
#[derive(Debug)]
pub(crate) struct Format {
    dtype: DType,
    pub(super) file: Source,
    pub(crate) repacks: bool,
    pub(crate) encodes: bool,
    /// Where its codebook starts among [`codebooks`], in bytes.
    codebook: Option<usize>,
}

static FORMATS: LazyLock<(Vec<Format>, Vec<u32>)> = LazyLock::new(|| {
    let mut words = Vec::new();
    let format = |&dtype: &DType| {
        let file = files::find(&format!("types/{}", dtype.name().to_lowercase()))?;
        let mut text = Text::default();
        text.include(file, "TY");
        let text = text.finish();
        let [repacks, encodes] =
            ["void TY_scatter(", "void TY_encode("].map(|it| text.contains(it));
        let codebook = table(dtype, |width| width > 1).map(|table| {
            let start = size_of_val(&words[..]);
            words.extend(table.words());
            start
        });
        Some(Format { dtype, file, repacks, encodes, codebook })
    };
    let formats = DType::ALL.iter().filter_map(format).collect();
    (formats, words)
});

fn table(dtype: DType, has_width: fn(usize) -> bool) -> Option<&'static Table> {
    tables(dtype).iter().find(|table| has_width(table.width))
}

/// The codebooks of all types. Constant memory would serve a warp's lookups one at a time.
pub fn codebooks() -> &'static [u32] {
    &FORMATS.1
}

impl Format {
    pub(crate) fn of(dtype: DType) -> Option<&'static Self> {
        FORMATS.0.iter().find(|format| format.dtype == dtype)
    }
}

/// How a kernel finds an operand's rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Storage {
    /// ggml's layout, with any strides.
    Strided,
    /// Floats of any width, in dense rows on 16-byte bounds.
    Aligned,
    /// The same, read as `dense.cl` weaves it.
    Woven { streamed: bool },
    /// A quantized type, repacked.
    Packed { streamed: bool },
    /// A quantized type that the kernel writes. Its divisions must round as the reference's do.
    Encoded,
    /// The kernel needs none of the type's routines.
    Opaque,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rows {
    pub(crate) tensor: Tensor,
    pub(crate) storage: Storage,
}

impl Rows {
    pub(crate) fn new(tensor: Tensor, storage: Storage) -> Self {
        Self { tensor, storage }
    }
}

fn codebook_of(dtype: DType, storage: Storage) -> Option<usize> {
    Format::of(dtype)?.codebook.filter(|_| storage != Storage::Opaque)
}

impl Field for Rows {
    fn pass(&self, to: &mut Passed) {
        let dtype = self.tensor.layout.dtype();
        to.switches.push(Switch::Rows(dtype, self.storage));
        self.tensor.pass(to);
        if let Some(offset) = codebook_of(dtype, self.storage) {
            Ptr::<u32>::from(Pointer {
                memory: Memory::Codebooks,
                offset,
                end: size_of_val(codebooks()),
            })
            .pass(to);
        }
    }

    fn declare(name: &Name, to: &mut Declarations<'_>) {
        let rows = to.next_switch();
        Tensor::declare(name, to);
        let (prefix, Switch::Rows(dtype, storage)) = (name.type_prefix(), rows) else { return };
        if storage == Storage::Opaque {
            return;
        }
        if codebook_of(dtype, storage).is_some() {
            Ptr::<u32>::declare(&name.member("codebook"), to);
        }
        let (woven, packed) =
            (matches!(storage, Storage::Woven { .. }), matches!(storage, Storage::Packed { .. }));
        let streamed = matches!(
            storage,
            Storage::Woven { streamed: true } | Storage::Packed { streamed: true }
        );
        for (what, value) in [
            ("BLOCK", dtype.block_len()),
            ("BYTES", dtype.block_bytes()),
            ("ALIGNMENT", dtype.alignment()),
            ("ALIGNED", (woven || storage == Storage::Aligned).into()),
            ("WOVEN", woven.into()),
            ("PACKED", packed.into()),
            ("STREAMED", streamed.into()),
        ] {
            to.define(&format!("{prefix}_{what}"), value);
        }
        if let Some(levels) = table(dtype, |width| width == 1) {
            let words: Vec<_> = levels.words().map(|word| format!("{word:#x}u")).collect();
            to.define(&format!("{prefix}_LEVELS"), format!("(uint4)({})", words.join(", ")));
        }
        to.readers.push((prefix, dtype));
    }
}
