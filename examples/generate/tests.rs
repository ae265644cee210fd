use std::path::Path;
use std::sync::Arc;

use ggbay::{
    Backend, BufferType, DType, Device, DeviceInfo, HostBufferType, Memory, Signature,
    normalised_error,
};
use ggbay_testkit::GgufValue::{self, Count, Real, Text};
use ggbay_testkit::{Family, Model, Package};

use super::*;
use crate::llama::Config;

/// For two layers and the output, with activations rounded to 8 bits on both sides.
const TOLERANCE: f64 = 3e-3;
const PROMPT: [u32; 9] = [1, 70, 300, 12, 388, 45, 45, 9, 101];

fn write(family: Family, folder: &Path) -> PathBuf {
    Model::new(family, &[DType::Q8_0, DType::F16, DType::Q4_K]).write(folder)
}

fn open(path: &Path) -> Result<(ModelFile, Config)> {
    let file = ModelFile::open(path)?;
    settings::read(&file).map(|config| (file, config))
}

fn cpu() -> Arc<dyn Device> {
    Registry::new().select("CPU").unwrap().device()
}

/// The logits after the prompt, fed in batches of `batch`, and the layers on each device.
fn logits(
    (file, config): &(ModelFile, Config),
    chosen: &[Choice],
    batch: usize,
) -> Result<(Vec<f32>, Vec<usize>)> {
    let mut session = Session::new((file, *config), chosen, &cpu(), (batch, PROMPT.len()), None)?;
    let all = PROMPT.chunks(batch).map(|tokens| session.feed(tokens));
    Ok((all.collect::<Result<Vec<_>>>()?.pop().unwrap(), session.counts))
}

fn run(model: &Path, more: &[&str]) -> Result<String> {
    let (start, mut out) = (["generate", model.to_str().unwrap(), "hello"], Vec::new());
    generate(&Args::parse_from([&start, more].concat()), &mut out)?;
    Ok(String::from_utf8(out)?)
}

#[test]
fn batches_single_tokens_and_both_attentions_agree() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for family in [Family::Llama, Family::Qwen2, Family::Qwen3] {
        let mut file = open(&write(family, folder.path()))?;
        let (expected, _) = logits(&file, &[], PROMPT.len())?;
        for (flash_attention, batch) in [(true, 1), (false, 4)] {
            file.1.flash_attention = flash_attention;
            let error = normalised_error(&expected, &logits(&file, &[], batch)?.0);
            assert!(error < TOLERANCE, "{family:?}: {error}");
        }
    }
    Ok(())
}

#[test]
fn text_is_streamed_and_the_run_is_exported() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [dot, trace] = ["dot", "trace"].map(|name| folder.path().join(name).display().to_string());
    let options = ["-n", "4", "-d", "CPU", "--dot", &dot, "--trace", &trace];
    let text = run(&write(Family::Llama, folder.path()), &options)?;
    assert!(text.trim().strip_prefix("hello").is_some_and(|added| !added.is_empty()), "{text:?}");
    assert!(std::fs::read_to_string(dot)?.contains("beside blk.1.ffn_down.weight"));
    assert_eq!(std::fs::read_to_string(trace)?.matches("split 0").count(), 4);
    Ok(())
}

/// The CPU, as a device with little memory of its own.
#[derive(Clone)]
struct Small {
    cpu: Arc<dyn Device>,
    free: usize,
    cap: usize,
}

impl Device for Small {
    fn info(&self) -> &DeviceInfo {
        self.cpu.info()
    }

    fn memory(&self) -> Memory {
        Memory::new(self.free, self.free)
    }

    fn buffer_type(&self) -> Arc<dyn BufferType> {
        Arc::new(self.clone())
    }

    fn supports_op(&self, signature: &Signature) -> bool {
        self.cpu.supports_op(signature)
    }

    fn supports_buffer_type(&self, buffer_type: &dyn BufferType) -> bool {
        buffer_type.name() == "small"
    }

    fn open(&self) -> ggbay::Result<Box<dyn Backend>> {
        self.cpu.open()
    }
}

impl BufferType for Small {
    fn name(&self) -> &str {
        "small"
    }

    fn alignment(&self) -> usize {
        HostBufferType.alignment()
    }

    fn max_size(&self) -> usize {
        self.cap
    }

    fn alloc(&self, size: usize) -> ggbay::Result<Arc<dyn ggbay::Buffer>> {
        HostBufferType.alloc(size)
    }
}

#[test]
fn a_device_takes_as_many_layers_as_it_holds() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = open(&Model::new(Family::Llama, &[DType::F16]).write(folder.path()))?;
    let (expected, _) = logits(&file, &[], 9)?;
    // A layer and its caches take 1.25 MiB.
    let cases = [(1, 9999, [0, 3]), (2, 9999, [1, 2]), (9, 9999, [3, 0]), (9, 200, [0, 3])];
    for (mebibytes, kibibytes, counts) in cases {
        let (free, cap) = (session::HEADROOM + (mebibytes << 20), kibibytes << 10);
        let (actual, taken) =
            logits(&file, &[(Arc::new(Small { cpu: cpu(), free, cap }), None)], 9)?;
        assert_eq!(taken, counts);
        assert!(normalised_error(&expected, &actual) < TOLERANCE);
    }
    Ok(())
}

#[test]
#[ignore = "needs OpenCL: run `cargo xtask test`"]
fn a_model_split_over_two_opencl_devices_and_the_cpu_agrees_with_the_cpu() -> Result<()> {
    const TWO: &str = "pthread pthread";
    if std::env::var("POCL_DEVICES").as_deref() != Ok(TWO) {
        let mut this = ggbay_testkit::command(std::env::current_exe()?);
        this.args(["two_opencl_devices", "--ignored"]).env("POCL_DEVICES", TWO);
        assert!(ggbay_testkit::run(&mut this).success().stdout.contains("1 passed"));
        return Ok(());
    }
    let (folder, registry) = (tempfile::tempdir()?, Registry::new());
    let file = open(&Model::new(Family::Llama, &[DType::Q8_0]).write(folder.path()))?;
    let chosen = [choose(&registry, "OpenCL0=1")?, choose(&registry, "OpenCL1=1")?];
    let (actual, counts) = logits(&file, &chosen, 1)?;
    assert_eq!(counts, [1, 1, 1]);
    assert!(normalised_error(&logits(&file, &[], 1)?.0, &actual) < TOLERANCE);
    Ok(())
}

#[test]
fn a_file_that_cannot_be_run_is_refused_by_name() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let llama = || Model::new(Family::Llama, &[DType::Q8_0]);
    let models = [
        (Model::new(Family::Mamba2, &[DType::Q8_0]), "architecture is \"mamba2\""),
        (llama().with("llama.expert_count", Count(8)), "llama.expert_count is 8"),
        (llama().with("llama.attention.value_length", Count(8)), "value_length is 8"),
        (llama().with("llama.rope.scaling.type", Text("yarn".into())), "type is \"yarn\""),
        (llama().with("llama.rope.scale_linear", Real(-1.0)), "scale_linear must be positive"),
        (llama().with("llama.block_count", Count(1)), "not supported: \"blk.1."),
    ];
    let error = |path: &Path| format!("{:#}", run(path, &[]).unwrap_err());
    for (model, message) in models {
        let error = error(&model.write(folder.path()));
        assert!(error.contains(message), "{error}");
    }
    assert!(error(folder.path()).contains("but a folder"));
    Ok(())
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_split_file_gives_the_same_text() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let whole = write(Family::Llama, folder.path());
    let mut split = ggbay_testkit::command(Package::LLAMA_9222.program("llama-gguf-split"));
    split.args(["--split", "--split-max-tensors", "12"]).arg(&whole).arg(folder.path().join("m"));
    ggbay_testkit::run(&mut split).success();
    let text = |path: &Path| run(path, &["-n", "8", "-d", "cpu"]);
    for part in ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"] {
        assert_eq!(text(&folder.path().join(part))?, text(&whole)?);
    }
    Ok(())
}

#[test]
fn each_spelling_of_a_scaling_counts() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let rope = |settings: &[(&str, GgufValue)]| {
        let with = |model: Model, (key, value): &(_, GgufValue)| {
            model.with(&format!("llama.rope.{key}"), value.clone())
        };
        let model = settings.iter().fold(Model::new(Family::Llama, &[DType::Q8_0]), with);
        let rope = open(&model.write(folder.path())).unwrap().1.rope;
        [rope.freq_scale, rope.attn_factor]
    };
    let (old, new) = (("scale_linear", Real(4.0)), ("scaling.factor", Real(2.0)));
    assert_eq!(rope(std::slice::from_ref(&old)), [0.25, 1.0]);
    assert_eq!(rope(&[old.clone(), new]), [0.5, 1.0]);
    assert_eq!(rope(&[old, ("scaling.type", Text("none".into()))]), [1.0, 1.0]);
    assert_eq!(
        rope(&[("scaling.factor", Real(0.0)), ("scaling.attn_factor", Real(2.0))]),
        [1.0, 2.0]
    );
    Ok(())
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_chat_prompt_has_the_tokens_that_llama_cpp_gives_it() -> Result<()> {
    const CHAT: &str = "<|im_start|>user\nhi<|im_end|>\n<think>so</s> <|im_";
    let folder = tempfile::tempdir()?;
    let model = write(Family::Llama, folder.path());
    let mut llama = ggbay_testkit::command(Package::LLAMA_9222.program("llama-tokenize"));
    llama.args(["--ids", "--log-disable", "--prompt", CHAT, "--model"]).arg(&model);
    let expected: Vec<u32> =
        serde_json::from_str(&ggbay_testkit::run(&mut llama).success().stdout)?;
    assert_eq!(Vocabulary::new(&ModelFile::open(model)?)?.encode(CHAT)?, expected);
    Ok(())
}

#[test]
fn the_end_of_a_turn_ends_the_text() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let model = Model::new(Family::Llama, &[DType::Q8_0]);
    let (file, config) = open(&model.write(folder.path()))?;
    let vocabulary = Vocabulary::new(&file)?;
    let is_end = |text| vocabulary.is_end(*vocabulary.encode(text).unwrap().last().unwrap());
    assert_eq!(["<|im_end|>", "</s>", "<|im_start|>"].map(is_end), [true, true, false]);

    let prompt = vocabulary.encode("hello")?;
    let logits = Session::new((&file, config), &[], &cpu(), (16, 16), None)?.feed(&prompt)?;
    let first = (0..).zip(logits).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0;
    let other = tempfile::tempdir()?;
    let ending = model.with("tokenizer.ggml.eot_token_id", Count(first)).write(other.path());
    assert_eq!(run(&ending, &["-d", "cpu"])?.trim(), "hello");
    Ok(())
}

#[test]
#[cfg(feature = "dynamic")]
#[ignore = "needs PoCL and stock llama.cpp: run `cargo xtask test`"]
fn a_model_split_over_two_servers_agrees_with_the_cpu() -> Result<()> {
    use ggbay_testkit::{Profile, Relay, RpcServer, plugin};

    let servers = [(); 2].map(|()| RpcServer::with_plugin(&plugin("opencl"), "OpenCL0"));
    let relays = servers.each_ref().map(Relay::to);
    let (folder, registry) = (tempfile::tempdir()?, Registry::new());
    registry.load(Package::LLAMA_1_0.library("libggml-rpc.so"))?;
    let endpoints = relays.each_ref().map(Relay::endpoint).join(",");
    let chosen =
        choose_all(&registry, &Args::parse_from(["generate", "-", "-", "--rpc", &endpoints]))?;

    let (file, config) = open(&Model::new(Family::Llama, &[DType::Q8_0]).write(folder.path()))?;
    let mut session = Session::new((&file, config), &chosen, &cpu(), (1, PROMPT.len()), None)?;
    assert_eq!(session.counts, [2, 1, 0]);
    PROMPT[..8].chunks(1).try_for_each(|token| session.feed(token).map(drop))?;
    let before = relays[0].traffic();
    let actual = session.feed(&PROMPT[8..])?;
    assert!(normalised_error(&logits(&(file, config), &[], 1)?.0, &actual) < TOLERANCE);
    // The graph has over a hundred tensors of 296 bytes each, and must not travel again.
    let token = relays[0].traffic().since(before);
    assert!(token.sent < 6000 && token.round_trips == 3, "{token:?}");

    drop((session, chosen, registry));
    for log in servers.iter().map(RpcServer::log) {
        assert_eq!(Profile::of("OpenCL0", &log).graphs, 9, "{log}");
    }
    Ok(())
}
