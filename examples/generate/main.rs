//! Continues a text with a Llama-family model, on as many devices as it is given.
//!
//! `cargo run --release --example generate -- MODEL.gguf "The capital of France is"`

mod llama;
mod load;
mod session;
mod settings;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ggbay::{ModelFile, Registry};

use session::{Choice, Session};
use vocabulary::Vocabulary;

/// Continues a text with a Llama, Qwen 2 or Qwen 3 model, taking the likeliest token each time.
#[derive(Parser)]
struct Args {
    /// A GGUF file, or any part of a split one
    model: PathBuf,
    /// The text to continue, which may spell out special tokens
    prompt: String,
    /// The most tokens to add
    #[arg(short = 'n', long, default_value_t = 32, value_parser = clap::value_parser!(u32).range(..=1 << 20))]
    tokens: u32,
    /// A device, with how many layers it takes. Devices without a number share the layers that fit
    /// in them, and the CPU takes the rest. The output counts as a layer [default: those of the
    /// servers, or else the best]
    #[arg(short, long = "device", value_name = "NAME[=LAYERS]")]
    devices: Vec<String>,
    /// An RPC server whose devices to add. ggml's RPC library must be in GGML_BACKEND_PATH
    #[cfg(feature = "dynamic")]
    #[arg(long = "rpc", value_name = "HOST:PORT", value_delimiter = ',')]
    servers: Vec<String>,
    /// Threads for the CPU
    #[arg(short, long)]
    threads: Option<NonZeroUsize>,
    /// Compute attention as two products and a soft-max
    #[arg(long)]
    no_flash_attention: bool,
    /// Write the last pass's schedule, for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Write a trace of the run, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn main() -> ExitCode {
    match generate(&Args::parse(), &mut std::io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn generate(args: &Args, out: &mut dyn Write) -> Result<()> {
    let (file, path) = (ModelFile::open(&args.model)?, || format!("{:?}", args.model));
    let mut config = settings::read(&file).with_context(path)?;
    config.flash_attention = !args.no_flash_attention;
    let vocabulary = Vocabulary::new(&file).with_context(path)?;
    let prompt = vocabulary.encode(&args.prompt)?;
    ensure!(!prompt.is_empty(), "the prompt is empty");

    let registry = Registry::new();
    let (chosen, cpu) = (choose_all(&registry, args)?, registry.select("cpu")?.device());
    let lengths = (prompt.len(), prompt.len() + args.tokens as usize);
    let mut session = Session::new((&file, config), &chosen, &cpu, lengths, args.threads)?;
    let devices = chosen.iter().map(|(device, _)| device).chain([&cpu]);
    for (device, count) in devices.zip(&session.counts).filter(|(_, count)| **count > 0) {
        eprintln!("{}: {count} of {} layers", device.info().name.escape_debug(), config.layers + 1);
    }

    if args.trace.is_some() {
        session.scheduler.start_trace();
    }
    stream(&vocabulary, &mut session, prompt, args.tokens, out)?;
    let save =
        |path: &PathBuf, text| std::fs::write(path, text).with_context(|| format!("{path:?}"));
    if let Some(path) = &args.trace {
        save(path, session.scheduler.finish_trace())?;
    }
    if let Some(path) = &args.dot {
        save(path, session.scheduler.schedule(&session.pass.graph)?.to_dot())?;
    }
    Ok(())
}

fn choose_all(registry: &Registry, args: &Args) -> Result<Vec<Choice>> {
    #[cfg(feature = "dynamic")]
    args.servers.iter().try_for_each(|server| registry.connect(server).map(drop))?;
    let mut names = args.devices.clone();
    if names.is_empty() {
        let served = registry.devices().into_iter().filter(|device| device.backend() == "RPC");
        names.extend(served.map(|device| device.info().name.clone()));
    }
    names.extend(names.is_empty().then(|| "best".into()));
    names.iter().map(|name| choose(registry, name)).collect()
}

fn choose(registry: &Registry, text: &str) -> Result<Choice> {
    let (name, count) = text.split_once('=').map_or((text, None), |(name, n)| (name, Some(n)));
    let count = count.map(str::parse).transpose();
    Ok((registry.select(name)?.device(), count.with_context(|| format!("layers in {text:?}"))?))
}

/// Writes the prompt, and then each token as it comes.
fn stream(
    vocabulary: &Vocabulary,
    session: &mut Session,
    mut tokens: Vec<u32>,
    limit: u32,
    out: &mut dyn Write,
) -> Result<()> {
    let mut written = 0;
    let mut show = |tokens: &[u32]| -> Result<()> {
        let text = vocabulary.decode(tokens)?;
        // A character may take several tokens, and reads as a replacement until it is whole.
        let whole = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
        let is_shown = |c: &char| !c.is_control() || c.is_whitespace();
        let new: String =
            whole.get(written..).unwrap_or_default().chars().filter(is_shown).collect();
        written = written.max(whole.len());
        out.write_all(new.as_bytes())?;
        Ok(out.flush()?)
    };
    show(&tokens)?;

    let (mut fed, mut times) = (0, Vec::new());
    for _ in 0..limit {
        let started = Instant::now();
        let logits = session.feed(&tokens[fed..])?;
        times.push(started.elapsed().as_secs_f64());
        ensure!(logits.iter().all(|logit| !logit.is_nan()), "the model gave NaN");
        let next = (0..).zip(&logits).max_by(|a, b| a.1.total_cmp(b.1)).context("no logits")?.0;
        if vocabulary.is_end(next) {
            break;
        }
        fed = tokens.len();
        tokens.push(next);
        show(&tokens)?;
    }
    writeln!(out)?;
    if let [prompt, rest @ ..] = &mut times[..]
        && !rest.is_empty()
    {
        rest.sort_by(f64::total_cmp);
        eprintln!("prompt in {prompt:.2} s, then {:.1} tokens/s", rest[rest.len() / 2].recip());
    }
    Ok(())
}
