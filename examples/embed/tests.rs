use std::path::Path;

use ggbay_testkit::{Gguf, GgufValue, Llama, Package, run};

use super::*;

const SENTENCES: [&str; 4] = [
    "A cat sits on the mat.",
    "A kitten is resting on a rug.",
    "Prices fell by 3.5% in Zürich's cafés!",
    "The harbour wakes before the town does. Boats come in on the tide, their crews stack crates \
     along the quay, and by seven the first buyers are arguing over 40 kinds of fish.",
];

/// The published names, and llama.cpp's. The first that fits counts.
const NAMES: [(&str, &str); 12] = [
    ("embeddings.word_embeddings", "token_embd"),
    ("embeddings.position_embeddings", "position_embd"),
    ("embeddings.token_type_embeddings", "token_types"),
    ("embeddings.LayerNorm", "token_embd_norm"),
    ("attention.self.query", "attn_q"),
    ("attention.self.key", "attn_k"),
    ("attention.self.value", "attn_v"),
    ("attention.output.dense", "attn_output"),
    ("attention.output.LayerNorm", "attn_output_norm"),
    ("intermediate.dense", "ffn_up"),
    ("output.dense", "ffn_down"),
    ("output.LayerNorm", "layer_output_norm"),
];

/// Writes all-MiniLM-L6-v2 as llama.cpp takes it.
fn convert(folder: &Path, to: &Path) -> Result<()> {
    let (file, mut gguf) = (ModelFile::open(folder.join("model.safetensors"))?, Gguf::default());
    for name in file.names() {
        let Some((old, new)) = NAMES.iter().find(|(old, _)| name.contains(old)) else { continue };
        let (layout, renamed) = (file.layout(name)?, name.replace(old, new));
        let renamed = renamed.replace("encoder.layer", "blk");
        gguf.add(&renamed, layout.dtype(), &layout.shape()[..2], &file.read(name)?);
    }
    let counts = [
        ("bert.block_count", 6),
        ("bert.context_length", 512),
        ("bert.embedding_length", 384),
        ("bert.feed_forward_length", 1536),
        ("bert.attention.head_count", 12),
        ("tokenizer.ggml.token_type_count", 2),
    ];
    counts.into_iter().for_each(|(key, count)| gguf.set(key, GgufValue::Count(count)));
    gguf.set("general.architecture", GgufValue::Text("bert".into()));
    gguf.set("bert.attention.causal", GgufValue::Flag(false));
    gguf.set("bert.attention.layer_norm_epsilon", GgufValue::Real(1e-12));
    gguf.set("tokenizer.ggml.model", GgufValue::Text("bert".into()));
    // llama.cpp marks the start of a word, where BERT marks the rest.
    let respell = |word: &str| match word.strip_prefix("##") {
        Some(rest) => rest.into(),
        None if word.starts_with('[') && word.ends_with(']') => word.into(),
        None => format!("▁{word}"),
    };
    let words = std::fs::read_to_string(folder.join("vocab.txt"))?;
    gguf.set("tokenizer.ggml.tokens", GgufValue::Texts(words.lines().map(respell).collect()));
    Ok(std::fs::write(to, gguf.into_bytes())?)
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!((a.len(), b.len()), (384, 384));
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn embed_on(device: &str, sentences: &[&str]) -> Result<Vec<Vec<f32>>> {
    let sentences = sentences.iter().map(ToString::to_string).collect();
    embed(&Args { folder: Package::MINI_LM.prefix(), sentences, device: device.into() })
}

#[test]
#[ignore = "needs PoCL, stock llama.cpp and the model: run `cargo xtask test`"]
fn the_embeddings_are_those_of_llama_cpp() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let model = folder.path().join("model.gguf");
    convert(&Package::MINI_LM.prefix(), &model)?;
    let mut llama = Llama::new(Package::LLAMA_8646, &model).tool("llama-embedding");
    llama.args(["--pooling", "mean", "--embd-output-format", "array"]);
    let output = run(llama.args(["--prompt", &SENTENCES.join("\n")])).success();
    let expected: Vec<Vec<f32>> = serde_json::from_str(&output.stdout)?;
    assert_eq!(expected.len(), SENTENCES.len());
    assert!(cosine(&expected[0], &expected[1]) > 0.5 && cosine(&expected[0], &expected[2]) < 0.2);

    for device in ["cpu", "opencl"] {
        for (expected, got) in expected.iter().zip(embed_on(device, &SENTENCES)?) {
            let cosine = cosine(expected, &got);
            println!("{device}: cosine {cosine:.6}");
            assert!((0.999..1.001).contains(&cosine), "{device}: cosine {cosine}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs the model: run `cargo xtask test`"]
fn a_sentence_may_be_empty_but_not_too_long() -> Result<()> {
    let empty = embed_on("cpu", &[""])?.remove(0);
    assert!((cosine(&empty, &empty) - 1.0).abs() < 1e-4);
    let error = embed_on("cpu", &[&"word ".repeat(511)]).unwrap_err().to_string();
    assert_eq!(error, "a sentence has 513 tokens, and the model takes 512");
    Ok(())
}
