//! A model on its devices, and the tokens that it has seen.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, ensure};
use ggbay::{Device, Error, ModelFile, Scheduler, f16, fits};

use crate::llama::{Config, Llama, Pass};
use crate::load::Placement;

/// The most tokens in one pass.
const BATCH: usize = 512;
/// The context grows in steps, so that most tokens reuse the graph of the one before.
const CONTEXT_STEP: usize = 256;
/// Left free on each device for its driver and the backend's own scratch memory.
pub const HEADROOM: usize = 64 << 20;

/// A device, and the layers to put on it: that many, or else an even share of those that fit.
pub type Choice = (Arc<dyn Device>, Option<usize>);

pub struct Session {
    pub scheduler: Scheduler,
    /// The layers on each of the chosen devices, then on the CPU.
    pub counts: Vec<usize>,
    model: Llama,
    /// The last graph, and the tokens and context that it is for.
    pub pass: Pass,
    shape: (usize, usize),
    seen: usize,
}

impl Session {
    /// Loads a model for a prompt of `prompt` tokens and a text of `total`. The CPU takes the
    /// layers that the chosen devices do not.
    pub fn new(
        (file, config): (&ModelFile, Config),
        chosen: &[Choice],
        cpu: &Arc<dyn Device>,
        (prompt, total): (usize, usize),
        threads: Option<NonZeroUsize>,
    ) -> Result<Self> {
        let devices: Vec<_> =
            chosen.iter().map(|(device, _)| device).chain([cpu]).cloned().collect();
        let mut scheduler = Scheduler::new(&devices)?;
        if let Some(threads) = threads {
            scheduler.set_threads(threads);
        }
        let shape = (prompt.min(BATCH), total.next_multiple_of(CONTEXT_STEP));
        let mut caps = vec![usize::MAX; chosen.len()];
        loop {
            let counts = share(config.layers + 1, chosen, &caps);
            let mut placement = Placement::new(file, config, &devices);
            let planned = placement.model(&counts, shape.1).and_then(|model| {
                let pass = model.pass(shape.0, shape.1)?;
                Ok((scheduler.schedule(&pass.graph)?, model, pass))
            });
            let may_shed = |&home: &usize| chosen[home].1.is_none() && counts[home] > 0;
            let overfull = match planned {
                Ok((schedule, model, pass)) => {
                    let overfull = (0..chosen.len()).filter(may_shed).find(|&home| {
                        let graph = schedule.memory()[home].reserved.saturating_add(HEADROOM);
                        fits(&*devices[home], graph.saturating_add(placement.size(home)))
                            == Some(false)
                    });
                    let Some(overfull) = overfull else {
                        placement.load()?;
                        scheduler.reserve(&pass.graph)?;
                        return Ok(Self { scheduler, counts, model, pass, shape, seen: 0 });
                    };
                    overfull
                }
                // One tensor is past a device's cap. It is usually the output, which is shed first.
                Err(error) if matches!(error.downcast_ref(), Some(Error::TooLarge { .. })) => {
                    (0..chosen.len()).rfind(may_shed).ok_or(error)?
                }
                Err(error) => return Err(error),
            };
            caps[overfull] = counts[overfull] - 1;
        }
    }

    /// Takes in more tokens, and returns the logits of the next.
    pub fn feed(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        let mut logits = Vec::new();
        for batch in tokens.chunks(BATCH) {
            let places = self.seen..self.seen + batch.len();
            let context = places.end.next_multiple_of(CONTEXT_STEP);
            if self.shape != (batch.len(), context) {
                self.pass = self.model.pass(batch.len(), context)?;
                self.shape = (batch.len(), context);
            }
            let Pass { graph, inputs, logits: result } = &self.pass;
            let rows = self.model.embeddings.layout().rows();
            ensure!(batch.iter().all(|&id| (id as usize) < rows), "a token has no embedding");

            let ids: Vec<_> = batch.iter().map(|&id| id as i32).collect();
            let positions: Vec<_> = places.clone().map(|place| place as i32).collect();
            let mut mask = vec![f16::NEG_INFINITY; context * batch.len()];
            for (row, place) in mask.chunks_mut(context).zip(places.clone()) {
                row[..=place].fill(f16::ZERO);
            }
            let data = [
                inputs.tokens.with(&ids),
                inputs.positions.with(&positions),
                inputs.mask.with(&mask),
            ];
            logits = self.scheduler.run(graph, &data)?.read(*result)?;
            self.seen = places.end;
        }
        Ok(logits)
    }
}

/// The layers on each chosen device, then on the CPU.
fn share(mut layers: usize, chosen: &[Choice], caps: &[usize]) -> Vec<usize> {
    let mut counts = vec![0; chosen.len()];
    for (count, (_, wanted)) in counts.iter_mut().zip(chosen) {
        *count = wanted.unwrap_or(0).min(layers);
        layers -= *count;
    }
    while layers > 0 {
        let open = (0..chosen.len()).filter(|&i| chosen[i].1.is_none() && counts[i] < caps[i]);
        let Some(least) = open.min_by_key(|&i| counts[i]) else { break };
        (counts[least], layers) = (counts[least] + 1, layers - 1);
    }
    counts.push(layers);
    counts
}
