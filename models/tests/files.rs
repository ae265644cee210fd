//! Model files, whole, split, cut and foreign.

use std::fmt::{Debug, Display};
use std::path::Path;
use std::sync::Arc;

use ggbay_core::DType::{F16, F32, I32, IQ2_XS, Q4_K, Q8_0};
use ggbay_core::{Device, Layout, Provider, Result};
use ggbay_models::{Fault, ModelFile};
use ggbay_runtime::normalised_error;
use ggbay_testkit::{Gguf, GgufValue};
use serde_json::{Value, json};

#[track_caller]
fn refused<T: Debug>(result: Result<T, impl Display>, words: &[&str]) {
    let message = result.expect_err("an error").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

fn cpu() -> Arc<dyn Device> {
    ggbay_cpu::CpuProvider::new().devices().unwrap().remove(0)
}

fn values() -> Vec<f32> {
    (0..64).map(|i| i as f32 - 20.0).collect()
}

fn data() -> Vec<u8> {
    values().into_iter().flat_map(f32::to_le_bytes).collect()
}

/// With a tensor of [`values`] for each name.
fn gguf(names: &[&str], settings: &[(&str, GgufValue)]) -> Vec<u8> {
    let mut file = Gguf::default();
    settings.iter().for_each(|(key, value)| file.set(key, value.clone()));
    names.iter().for_each(|name| file.add(name, F32, &[32, 2], &data()));
    file.into_bytes()
}

/// With the bytes of [`values`] for each name, type and shape, after a header of this remainder by 8.
fn safetensors(tensors: &[(&str, &str, Value)], remainder: usize) -> Vec<u8> {
    let mut header = json!({ "__metadata__": { "format": "pt" } });
    for (at, (name, dtype, shape)) in tensors.iter().enumerate() {
        header[name] =
            json!({ "dtype": dtype, "shape": shape, "data_offsets": [256 * at, 256 * at + 256] });
    }
    let header = header.to_string();
    let header = format!("{header:0$}", header.len().next_multiple_of(8) + remainder);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data().repeat(tensors.len())]
        .concat()
}

fn one_of_each() -> [Vec<u8>; 2] {
    let words = GgufValue::Texts(vec!["a".into(), "b".into()]);
    [gguf(&["w"], &[("words", words)]), safetensors(&[("w", "F32", json!([2, 32]))], 0)]
}

fn write(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> std::path::PathBuf {
    std::fs::write(folder.join(name), bytes).unwrap();
    folder.join(name)
}

#[test]
fn settings_have_types() -> Result<()> {
    let settings = [
        ("count", GgufValue::Count(300)),
        ("flag", GgufValue::Flag(true)),
        ("real", GgufValue::Real(0.5)),
        ("ids", GgufValue::Integers(vec![-1, 7])),
        ("words", GgufValue::Texts(vec!["é".into()])),
    ];
    let file = ModelFile::from_bytes(gguf(&[], &settings))?;
    assert_eq!((file.require("count")?, file.require("count")?), (300usize, 300.0f32));
    assert_eq!((file.require("flag")?, file.require("real")?), (true, 0.5f64));
    assert_eq!(file.require::<Vec<i64>>("ids")?, [-1, 7]);
    assert_eq!(file.require::<Vec<&str>>("words")?, ["é"]);
    assert_eq!(file.get::<u8>("absent")?, None);
    refused(file.require::<u8>("absent"), &["no setting \"absent\""]);
    refused(file.get::<u8>("count"), &["\"count\" is 300, not a whole number from 0 to 255"]);
    refused(file.get::<u32>("real"), &["is 0.5"]);
    refused(file.get::<Vec<u32>>("ids"), &["an array of 2", "each is a whole number"]);
    Ok(())
}

#[test]
fn tensors_are_mapped_where_they_can_be_and_converted_on_request() -> Result<()> {
    let (folder, cpu) = (tempfile::tempdir().unwrap(), cpu());
    for bytes in one_of_each() {
        let file = ModelFile::open(write(folder.path(), &bytes.len().to_string(), bytes))?;
        assert_eq!((file.layout("w")?, file.read("w")?), (Layout::new(F32, &[32, 2])?, values()));
        let mut loader = file.loader();
        let mapped = loader.add("w", &cpu)?;
        assert_eq!(loader.size(&cpu), 0);
        let converted = [F16, Q8_0, F16, I32].map(|dtype| loader.add_as("w", &cpu, dtype).unwrap());
        assert_eq!(loader.size(&cpu), 128 + 128 + 256);
        refused(loader.add_as("w", &cpu, Q4_K), &["\"w\" is f32[32, 2]", "blocks of 256"]);
        refused(loader.add("model.w", &cpu), &["no tensor \"model.w\", but has \"w\""]);
        let mut steps = Vec::new();
        loader.load_with(|done, total| steps.push((done, total)))?;
        assert_eq!(steps, [0, 256, 512, 768].map(|done| (done, 768)));
        drop(file);
        for tensor in converted.iter().chain([&mapped]) {
            assert!(normalised_error(&values(), &tensor.read()?) < 1e-4, "{tensor:?}");
        }
    }
    Ok(())
}

#[test]
fn odd_safetensors_load_as_far_as_they_can() -> Result<()> {
    let tensors = [
        ("bytes", "U8", json!([256])),
        ("cube", "F32", json!([2, 2, 2, 2, 4])),
        ("row", "I8", json!([256])),
    ];
    // Nothing is aligned in it.
    let file = ModelFile::from_bytes(safetensors(&tensors, 1))?;
    assert_eq!(file.names().collect::<Vec<_>>(), ["bytes", "cube", "row"]);
    assert_eq!(file.require::<&str>("format")?, "pt");
    let cube = file.load("cube", &cpu())?;
    assert_eq!((cube.layout().shape(), cube.read()?), ([4, 2, 2, 4], values()));
    refused(file.load_all(&cpu()), &["U8", "\"bytes\""]);
    refused(file.loader().add_as("row", &cpu(), IQ2_XS), &["\"row\"", "can only be read"]);
    Ok(())
}

#[test]
fn any_part_or_the_index_stands_for_a_split_model() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, bytes: &[u8]| write(folder.path(), name, bytes);
    let part = |no, name| {
        let counts = [("split.no", no), ("split.count", 2), ("split.tensors.count", 2)];
        gguf(&[name], &counts.map(|(key, count)| (key, GgufValue::Count(count))))
    };
    let shard = |name| safetensors(&[(name, "F32", json!([64]))], 0);
    let first = put("m-00001-of-00002.gguf", &part(0, "a"));
    refused(ModelFile::open(&first), &["m-00002-of-00002.gguf"]);
    let renamed = put("m.gguf", &part(1, "b"));
    refused(ModelFile::open(renamed), &["part 2 of 2", "-00002-of-00002.gguf"]);
    put("s-00002-of-00002.safetensors", &shard("b"));
    put("other.safetensors", &shard("b"));
    let index = |second| json!({ "weight_map": { "a": "a.safetensors", "b": second } }).to_string();
    put("a.safetensors", &shard("a"));
    let paths = [
        put("m-00002-of-00002.gguf", &part(1, "b")),
        put("s-00001-of-00002.safetensors", &shard("a")),
        put("model.safetensors.index.json", index("other.safetensors").as_bytes()),
    ];
    for path in paths.iter().chain([&first]) {
        let all = ModelFile::open(path)?.load_all(&cpu())?;
        assert_eq!((all.len(), all["a"].read()?, all["b"].read()?), (2, values(), values()));
    }
    let outside = put("x.index.json", index("../other.safetensors").as_bytes());
    refused(ModelFile::open(outside), &["does not name a file beside it"]);
    refused(ModelFile::open(put("m-00002-of-00002.gguf", &part(1, "a"))), &["named \"a\""]);
    refused(ModelFile::open(put("m-00001-of-99999.gguf", b"")), &["the limit is 4096"]);
    Ok(())
}

#[test]
fn a_cut_file_is_called_truncated() {
    for bytes in one_of_each() {
        for len in 9..bytes.len() {
            let fault = ModelFile::from_bytes(bytes[..len].to_vec()).unwrap_err().fault;
            assert!(matches!(fault, Fault::Truncated { .. }), "{len}: {fault}");
        }
        let needs = format!("tensor \"w\" needs {} bytes", bytes.len());
        refused(ModelFile::from_bytes(bytes[..bytes.len() - 1].to_vec()), &[&needs]);
    }
}

#[test]
fn a_foreign_file_is_named_for_what_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let counts = |tensors: u64| {
        [&b"GGUF\x03\0\0\0"[..], &tensors.to_le_bytes(), &[1, 0, 0, 0, 0, 0, 0, 0]].concat()
    };
    let huge_array = [&counts(0)[..], &[0; 8], &[9, 0, 0, 0], &[0; 4], &[0xff; 8]].concat();
    let files: [(&[u8], _); 10] = [
        (b"", "but empty"),
        (b"\x7fELF and so on", "not a GGUF or safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!doctype html>", "a web page"),
        (b"GGUF\0\0\0\x03", "big-endian"),
        (b"GGUF\x01\0\0\0", "version 1"),
        (&counts(u64::MAX), "18446744073709551615 tensors, and the limit is 1048576"),
        (&huge_array, "items in arrays, and the limit is 8388608"),
        (b"\x02\0\0\0\0\0\0\0{]", "malformed"),
        (&safetensors(&[("w", "F32", json!([65]))], 0), "malformed"),
    ];
    for (bytes, message) in files {
        refused(ModelFile::open(write(folder.path(), "model", bytes)), &["model\": ", message]);
    }
    refused(ModelFile::open(folder.path()), &["but a folder"]);
    assert!(matches!(ModelFile::open(folder.path().join("none")).unwrap_err().fault, Fault::Io(_)));
}

#[test]
fn a_damaged_header_is_refused_or_gives_tensors_within_the_file() {
    let (mut rng, mut opened) = (fastrand::Rng::with_seed(0), 0);
    for mut bytes in std::iter::repeat_n(one_of_each(), 1000).flatten() {
        let len = bytes.len();
        bytes[rng.usize(..len - 256)] = rng.u8(..);
        let Ok(file) = ModelFile::from_bytes(bytes) else { continue };
        for name in file.names().filter(|name| file.layout(name).is_ok()) {
            assert!(file.read::<u8>(name).unwrap().len() < len);
            opened += 1;
        }
    }
    assert!(opened > 50, "{opened}");
}
