//! Small models with random weights, which stock hosts run.

mod family;
mod gguf;
mod weights;
mod whisper;

use std::path::{Path, PathBuf};

use ggbay_core::DType;

pub use family::Family;
pub use gguf::{Gguf, Value};
use weights::random_weights;
pub use whisper::write_whisper;

/// A recipe for a model of two layers. The same recipe always gives the same file.
#[derive(Debug, Clone)]
pub struct Model {
    family: Family,
    types: Vec<DType>,
    settings: Vec<(String, Value)>,
}

impl Model {
    /// Four special tokens, the 256 bytes, three of a chat, and filler up to a count that no tile
    /// size divides.
    pub const VOCABULARY: usize = 389;

    /// The types that most published models are made of.
    pub const COMMON_TYPES: [DType; 12] = {
        use DType::*;
        [F32, F16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K]
    };

    /// A model whose matrices take these types in turn. A Llama has 16 of them.
    pub fn new(family: Family, types: &[DType]) -> Self {
        assert!(!types.is_empty(), "a model needs a weight type");
        Self { family, types: types.to_vec(), settings: Vec::new() }
    }

    /// The same with one more setting, or another value for one.
    #[must_use]
    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.settings.push((key.into(), value));
        self
    }

    /// Writes it into `folder`, and returns the file's path.
    pub fn write(&self, folder: &Path) -> PathBuf {
        let mut builder = Builder {
            gguf: Gguf::default(),
            architecture: self.family.architecture(),
            types: self.types.iter().copied().cycle(),
            rng: fastrand::Rng::with_seed(1),
        };
        builder.gguf.set("general.architecture", Value::Text(builder.architecture.into()));
        builder.tokenizer();
        self.family.build(&mut builder);
        self.settings.iter().for_each(|(key, value)| builder.gguf.set(key, value.clone()));
        let types: Vec<_> = self.types.iter().map(|dtype| dtype.name()).collect();
        let path = folder.join(format!("{}-{}.gguf", builder.architecture, types.join("-")));
        std::fs::write(&path, builder.gguf.into_bytes()).expect("the model is written");
        path
    }
}

/// Adds settings and tensors, scaled so that activations stay near unit size.
struct Builder<'a> {
    gguf: Gguf,
    architecture: &'static str,
    types: std::iter::Cycle<std::iter::Copied<std::slice::Iter<'a, DType>>>,
    rng: fastrand::Rng,
}

impl Builder<'_> {
    fn count(&mut self, key: &str, value: usize) {
        self.gguf.set(&format!("{}.{key}", self.architecture), Value::Count(value as u32));
    }

    fn real(&mut self, key: &str, value: f32) {
        self.gguf.set(&format!("{}.{key}", self.architecture), Value::Real(value));
    }

    /// A weight of the next type, whose products are `gain` times the size of its inputs.
    fn matrix(&mut self, name: &str, shape: &[usize], gain: f32) {
        let dtype = self.types.next().expect("the types repeat");
        let deviation = gain / (shape[0] as f32).sqrt();
        let data = random_weights(&mut self.rng, dtype, shape.iter().product(), deviation);
        self.gguf.add(&format!("{name}.weight"), dtype, shape, &data);
    }

    /// An F32 tensor with values within `spread` of `centre`.
    fn floats(&mut self, name: &str, shape: &[usize], centre: f32, spread: f32) {
        let values =
            (0..shape.iter().product()).map(|_| centre + spread * (2.0 * self.rng.f32() - 1.0));
        let data: Vec<_> = values.flat_map(f32::to_le_bytes).collect();
        self.gguf.add(name, DType::F32, shape, &data);
    }

    fn norm(&mut self, name: &str, width: usize) {
        self.floats(&format!("{name}.weight"), &[width], 1.0, 0.5);
    }

    fn bias(&mut self, name: &str, width: usize) {
        self.floats(&format!("{name}.bias"), &[width], 0.0, 0.5);
    }

    /// A vocabulary of plain bytes, which spells any text.
    fn tokenizer(&mut self) {
        const NORMAL: i32 = 1;
        const UNKNOWN: i32 = 2;
        const CONTROL: i32 = 3;
        const USER_DEFINED: i32 = 4;
        const BYTE: i32 = 6;
        let special = [("<unk>", UNKNOWN), ("<s>", CONTROL), ("</s>", CONTROL), ("▁", NORMAL)];
        let special = special.into_iter().map(|(text, kind)| (text.to_string(), kind));
        let bytes = (0..=255).map(|byte| (format!("<0x{byte:02X}>"), BYTE));
        let chat = [("<|im_start|>", CONTROL), ("<|im_end|>", CONTROL), ("<think>", USER_DEFINED)];
        let bytes = bytes.chain(chat.map(|(text, kind)| (text.to_string(), kind)));
        let filler = (0..).map(|index| (format!("▁word{index}"), NORMAL));
        let (tokens, kinds) = special.chain(bytes).chain(filler).take(Model::VOCABULARY).unzip();
        self.gguf.set("tokenizer.ggml.model", Value::Text("llama".into()));
        self.gguf.set("tokenizer.ggml.tokens", Value::Texts(tokens));
        self.gguf.set("tokenizer.ggml.token_type", Value::Integers(kinds));
    }
}
