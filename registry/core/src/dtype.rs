use std::fmt;

macro_rules! dtypes {
    ($($variant:ident = $id:literal, $name:literal, $len:literal, $bytes:literal, $align:literal;)*) => {
        /// The type of a tensor's elements. Quantized types store them in blocks.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(non_camel_case_types, reason = "these are ggml's names")]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`: ", $len, " in ", $bytes, " bytes.")] $variant = $id,)*
        }

        impl DType {
            /// Every type, in ggml's order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The type that ggml and GGUF give this number.
            pub const fn from_id(id: u32) -> Option<Self> {
                match id {
                    $($id => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// ggml's name for the type.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Elements in one block; 1 for plain types.
            pub const fn block_len(self) -> usize {
                match self { $(Self::$variant => $len,)* }
            }

            /// Bytes in one block.
            pub const fn block_bytes(self) -> usize {
                match self { $(Self::$variant => $bytes,)* }
            }

            /// What offsets and strides must be a multiple of, in bytes.
            pub const fn alignment(self) -> usize {
                match self { $(Self::$variant => $align,)* }
            }
        }
    };
}

dtypes! {
    F32 = 0, "f32", 1, 4, 4;
    F16 = 1, "f16", 1, 2, 2;
    Q4_0 = 2, "q4_0", 32, 18, 2;
    Q4_1 = 3, "q4_1", 32, 20, 2;
    Q5_0 = 6, "q5_0", 32, 22, 2;
    Q5_1 = 7, "q5_1", 32, 24, 2;
    Q8_0 = 8, "q8_0", 32, 34, 2;
    Q2_K = 10, "q2_K", 256, 84, 2;
    Q3_K = 11, "q3_K", 256, 110, 2;
    Q4_K = 12, "q4_K", 256, 144, 2;
    Q5_K = 13, "q5_K", 256, 176, 2;
    Q6_K = 14, "q6_K", 256, 210, 2;
    IQ2_XXS = 16, "iq2_xxs", 256, 66, 2;
    IQ2_XS = 17, "iq2_xs", 256, 74, 2;
    IQ3_XXS = 18, "iq3_xxs", 256, 98, 2;
    IQ1_S = 19, "iq1_s", 256, 50, 2;
    IQ4_NL = 20, "iq4_nl", 32, 18, 2;
    IQ3_S = 21, "iq3_s", 256, 110, 2;
    IQ2_S = 22, "iq2_s", 256, 82, 2;
    IQ4_XS = 23, "iq4_xs", 256, 136, 2;
    I8 = 24, "i8", 1, 1, 1;
    I16 = 25, "i16", 1, 2, 2;
    I32 = 26, "i32", 1, 4, 4;
    I64 = 27, "i64", 1, 8, 8;
    IQ1_M = 29, "iq1_m", 256, 56, 2;
    BF16 = 30, "bf16", 1, 2, 2;
    TQ1_0 = 34, "tq1_0", 256, 54, 2;
    TQ2_0 = 35, "tq2_0", 256, 66, 2;
    MXFP4 = 39, "mxfp4", 32, 17, 1;
    NVFP4 = 40, "nvfp4", 64, 36, 1;
    Q1_0 = 41, "q1_0", 128, 18, 2;
    Q2_0 = 42, "q2_0", 64, 18, 2;
    F8_E4M3 = 43, "f8_e4m3", 1, 1, 1;
}

impl DType {
    /// The type's number in ggml and GGUF.
    pub const fn id(self) -> u32 {
        self as u32
    }

    /// Whether elements come in blocks that share a scale.
    pub const fn is_quantized(self) -> bool {
        self.block_len() > 1
    }

    /// Whether this is F32, F16 or BF16.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::BF16)
    }

    /// Whether elements stand for real numbers, as those of weights and caches do. That is every
    /// type but the integers: 8-bit floats too, which are neither [float](Self::is_float) nor
    /// [quantized](Self::is_quantized).
    pub const fn is_real(self) -> bool {
        !matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
