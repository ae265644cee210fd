//! A Whisper of one layer each way, in whisper.cpp's own file format.

use std::path::{Path, PathBuf};

use ggbay_core::DType;

use super::gguf::Section;
use super::random_weights;

const MAGIC: u32 = 0x6767_6d6c;
const VOCABULARY: usize = 51_865;
/// The tokens that the file spells out. The host names the special ones after them.
const WORDS: usize = 50_257;
const WIDTH: usize = 128;
const HEADS: usize = 2;
const AUDIO_CONTEXT: usize = 150;
const TEXT_CONTEXT: usize = 32;
const MEL_BANDS: usize = 80;
const FREQUENCIES: usize = 201;

/// Writes a speech model with random F16 weights into `folder`, with `tone.wav` for it to hear, and
/// returns the model's path.
pub fn write_whisper(folder: &Path) -> PathBuf {
    let mut model = Writer { file: Section::default(), rng: fastrand::Rng::with_seed(1) };
    model.header();
    for (name, inputs) in [("encoder.conv1", MEL_BANDS), ("encoder.conv2", WIDTH)] {
        model.random(&format!("{name}.weight"), DType::F16, &[3, inputs, WIDTH], 0.1);
        model.random(&format!("{name}.bias"), DType::F32, &[1, WIDTH], 0.3);
    }
    model.random("decoder.token_embedding.weight", DType::F16, &[WIDTH, VOCABULARY], 0.2);
    for (side, context, last_norm, attentions) in [
        ("encoder", AUDIO_CONTEXT, "ln_post", &["attn"][..]),
        ("decoder", TEXT_CONTEXT, "ln", &["attn", "cross_attn"][..]),
    ] {
        model.random(&format!("{side}.positional_embedding"), DType::F32, &[WIDTH, context], 0.5);
        model.norm(&format!("{side}.{last_norm}"));
        attentions.iter().for_each(|name| model.attention(&format!("{side}.blocks.0.{name}")));
        model.norm(&format!("{side}.blocks.0.mlp_ln"));
        model.linear(&format!("{side}.blocks.0.mlp.0"), WIDTH, 4 * WIDTH);
        model.linear(&format!("{side}.blocks.0.mlp.2"), 4 * WIDTH, WIDTH);
    }
    std::fs::write(folder.join("tone.wav"), tone()).expect("the sound is written");
    let path = folder.join("whisper.bin");
    std::fs::write(&path, model.file.bytes).expect("the model is written");
    path
}

/// Two seconds of a rising tone, as a 16 kHz mono WAV file.
fn tone() -> Vec<u8> {
    const RATE: u32 = 16_000;
    let sample = |at: u32| ((f64::from(at).powi(2) * 3e-5).sin() * 9000.0) as i16;
    let samples: Vec<_> = (0..2 * RATE).flat_map(|at| sample(at).to_le_bytes()).collect();
    let size = samples.len() as u32;
    let format = [16, 0x0001_0001, RATE, 2 * RATE, 0x0010_0002].map(u32::to_le_bytes);
    let (riff, data) = ((size + 36).to_le_bytes(), size.to_le_bytes());
    [b"RIFF", &riff[..], b"WAVEfmt ", format.as_flattened(), b"data", &data, &samples].concat()
}

struct Writer {
    file: Section,
    rng: fastrand::Rng,
}

impl Writer {
    fn counts(&mut self, counts: &[usize]) -> &mut Section {
        counts.iter().fold(&mut self.file, |file, &count| file.word(count as u32))
    }

    fn header(&mut self) {
        self.file.word(MAGIC);
        self.counts(&[VOCABULARY, AUDIO_CONTEXT, WIDTH, HEADS, 1, TEXT_CONTEXT, WIDTH, HEADS, 1]);
        self.counts(&[MEL_BANDS]).word(DType::F16.id());
        // Each mel band passes one frequency.
        self.counts(&[MEL_BANDS, FREQUENCIES]);
        for at in 0..MEL_BANDS * FREQUENCIES {
            self.file.word(f32::from(at % FREQUENCIES == 2 * (at / FREQUENCIES)).to_bits());
        }
        self.counts(&[WORDS]);
        for word in std::iter::once(" ".into()).chain((1..WORDS).map(|id| format!(" w{id}"))) {
            self.counts(&[word.len()]).raw(word.as_bytes());
        }
    }

    fn random(&mut self, name: &str, dtype: DType, shape: &[usize], deviation: f32) {
        let data = random_weights(&mut self.rng, dtype, shape.iter().product(), deviation);
        self.counts(&[shape.len(), name.len()]).word(dtype.id());
        self.counts(shape).raw(name.as_bytes()).raw(&data);
    }

    fn norm(&mut self, name: &str) {
        self.random(&format!("{name}.weight"), DType::F32, &[WIDTH], 1.0);
        self.random(&format!("{name}.bias"), DType::F32, &[WIDTH], 0.3);
    }

    fn linear(&mut self, name: &str, inputs: usize, outputs: usize) {
        let deviation = (inputs as f32).sqrt().recip();
        self.random(&format!("{name}.weight"), DType::F16, &[inputs, outputs], deviation);
        if !name.ends_with("key") {
            self.random(&format!("{name}.bias"), DType::F32, &[outputs], 0.3);
        }
    }

    fn attention(&mut self, name: &str) {
        self.norm(&format!("{name}_ln"));
        for part in ["query", "key", "value", "out"] {
            self.linear(&format!("{name}.{part}"), WIDTH, WIDTH);
        }
    }
}
