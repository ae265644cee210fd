//! The kernels of `cl/attention`, whose files say what each field means.

use ggbay_core::Tensor;
use ggbay_kernels::Source;

use crate::kernel::{Grid, Ptr, Rows, Sharing, group, kernel};
use crate::ops::soft_max::Alibi;

group! {
    pub(super) struct Attention {
        switches {
            dk: usize,
            dv: usize,
            v_in_k: bool,
            split: bool,
        }
        arguments {
            dst: Ptr<f32>,
            q: Rows,
            k: Rows,
            v: Rows,
            mask: Option<Tensor>,
            scale: f32,
            cap: Option<f32>,
            alibi: Alibi,
            sinks: Option<Ptr<f32>>,
            spans: Option<Ptr<[u32; 2]>>,
            cells: Option<Ptr<u32>>,
            splits: usize,
            sharing: usize,
            of_keys: Sharing,
            of_values: Sharing,
        }
    }
}

kernel! {
    pub(super) struct Vector = "attention_vector" in ATTENTION_VECTOR {
        switches {
            lanes: usize,
            heads: usize,
            keys: usize,
        }
        arguments {
            jobs: Grid,
            a: Attention,
        }
    }
}

kernel! {
    pub(super) struct Narrow = "attention_narrow" in ATTENTION_NARROW {
        switches {
            warps: Option<Source>,
            bfloat: bool,
            keys: usize,
        }
        arguments {
            heads: usize,
            a: Attention,
        }
    }
}

kernel! {
    pub(super) struct OnMatrixUnit = "attention_tensor" in ATTENTION_TENSOR {
        switches {
            warps: Option<Source>,
            bfloat: bool,
            tile: usize,
            shares: usize,
            /// The mask is F16, and can be read two keys at a time.
            mask_pairs: bool,
        }
        arguments {
            a: Attention,
        }
    }
}

kernel! {
    pub(super) struct Merge = "attention_merge" in ATTENTION_MERGE {
        arguments {
            dst: Ptr<f32>,
            parts: Ptr<f32>,
            sinks: Option<Ptr<f32>>,
            length: usize,
            heads: usize,
            splits: usize,
        }
    }
}

kernel! {
    pub(super) struct Spans = "mask_spans" in ATTENTION_SPANS {
        arguments {
            spans: Ptr<[u32; 2]>,
            mask: Tensor,
        }
    }
}

kernel! {
    pub(super) struct Decode = "attention_decode" in ATTENTION_DECODE {
        arguments {
            halves: Ptr,
            cache: Rows,
        }
    }
}
