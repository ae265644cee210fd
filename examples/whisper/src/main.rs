//! Transcribes speech with whisper-rs and its static ggml, on an OpenCL device if there is one.
//!
//! ```sh
//! cargo run --release -- ggml-tiny.bin speech.wav
//! ```

use anyhow::{Context, Result, bail, ensure};
use whisper_rs::{FullParams, SamplingStrategy, WhisperContext, WhisperContextParameters};

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [model, speech] = &args[..] else { bail!("usage: transcribe MODEL WAV") };

    let devices = ggbay::register_with_ggml();
    match &devices {
        Ok(devices) => eprintln!("computing on {}", devices[0]),
        Err(reason) => eprintln!("computing on the CPU: {reason}"),
    }
    // whisper-rs looks for a GPU by itself only if it was built for one.
    let settings = WhisperContextParameters { use_gpu: devices.is_ok(), ..Default::default() };
    let whisper = WhisperContext::new_with_params(model, settings).context(model.clone())?;

    let mut settings = FullParams::new(SamplingStrategy::Greedy { best_of: 1 });
    settings.set_no_timestamps(true);
    // Without sampling, each run gives the same text.
    settings.set_temperature_inc(0.0);
    let mut state = whisper.create_state()?;
    state.full(settings, &samples(speech).context(speech.clone())?)?;
    state.as_iter().for_each(|segment| println!("{segment}"));
    Ok(())
}

fn samples(file: &str) -> Result<Vec<f32>> {
    let wav = hound::WavReader::open(file)?;
    let hound::WavSpec { channels, sample_rate, bits_per_sample, .. } = wav.spec();
    let suits = (channels, sample_rate, bits_per_sample) == (1, 16_000, 16);
    ensure!(suits, "Whisper needs one channel of 16 bits, at 16 kHz");
    wav.into_samples::<i16>().map(|sample| Ok(f32::from(sample?) / 32768.0)).collect()
}
