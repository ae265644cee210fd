//! The settings and tensors of each model architecture.

use super::{Builder, Model, Value};

const LAYERS: usize = 2;
const CONTEXT: usize = 2048;
const FEED_FORWARD: usize = 512;
const EXPERTS: usize = 8;
const EXPERT_WIDTH: usize = 256;

/// A model architecture. Each brings ops or shapes that the others lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// Grouped heads of 64, and SwiGLU.
    Llama,
    /// Llama with factors that stretch RoPE's low frequencies, as from its release 3.1.
    Llama31,
    /// Biases on Q, K and V, and NeoX RoPE.
    Qwen2,
    /// Heads of 128, with norms on Q and K.
    Qwen3,
    /// Heads of 256, GeGLU, soft-capping, a sliding window and tied embeddings.
    Gemma2,
    /// Heads of 96, with Q, K and V in one matrix, and gate and up in another.
    Phi3,
    /// Layer norms, GELU, biases throughout, and learned positions.
    Gpt2,
    /// Qwen 3 with eight experts, of which a token uses two.
    MixtureOfExperts,
    /// A state-space model, with no attention.
    Mamba2,
    /// An encoder for embeddings, with heads of 32 and its norms after each residual.
    Bert,
}

/// The widths of attention.
#[derive(Clone, Copy)]
struct Heads {
    size: usize,
    queries: usize,
    keys: usize,
}

impl Family {
    /// Every family that generates text.
    pub const DECODERS: [Self; 8] = {
        use Family::*;
        [Llama, Qwen2, Qwen3, Gemma2, Phi3, Gpt2, MixtureOfExperts, Mamba2]
    };

    pub(super) fn architecture(self) -> &'static str {
        match self {
            Self::Llama | Self::Llama31 => "llama",
            Self::Qwen2 => "qwen2",
            Self::Qwen3 => "qwen3",
            Self::Gemma2 => "gemma2",
            Self::Phi3 => "phi3",
            Self::Gpt2 => "gpt2",
            Self::MixtureOfExperts => "qwen3moe",
            Self::Mamba2 => "mamba2",
            Self::Bert => "bert",
        }
    }

    fn width(self) -> usize {
        if self == Self::Phi3 { 768 } else { 256 }
    }

    fn heads(self) -> Heads {
        let (size, queries, keys) = match self {
            Self::Llama | Self::Llama31 | Self::Qwen2 | Self::MixtureOfExperts => (64, 4, 2),
            Self::Qwen3 => (128, 4, 1),
            Self::Gemma2 => (256, 2, 1),
            Self::Phi3 => (96, 8, 8),
            Self::Gpt2 => (64, 4, 4),
            Self::Bert => (32, 8, 8),
            // Some hosts take the count of state-space heads from here.
            Self::Mamba2 => (0, SSM_HEADS, 0),
        };
        Heads { size, queries, keys }
    }

    pub(super) fn build(self, model: &mut Builder) {
        let width = self.width();
        self.settings(model);
        // Gemma scales its embeddings up itself.
        let gain = if self == Self::Gemma2 { 1.0 } else { (width as f32).sqrt() };
        model.matrix("token_embd", &[width, Model::VOCABULARY], gain);
        if self.is_classic() {
            model.floats("position_embd.weight", &[width, CONTEXT], 0.0, 1.0);
        }
        for layer in 0..LAYERS {
            let name = |tensor: &str| format!("blk.{layer}.{tensor}");
            self.norms().iter().for_each(|norm| self.norm(model, &name(norm)));
            if self == Self::Mamba2 {
                state_space(model, width, name);
            } else {
                self.attention(model, name);
                self.feed_forward(model, name);
            }
        }
        self.norm(model, if self == Self::Bert { "token_embd_norm" } else { "output_norm" });
        if !matches!(self, Self::Gemma2 | Self::Bert) {
            model.matrix("output", &[width, Model::VOCABULARY], 1.0);
        }
    }

    /// Whether it has biases throughout, learned positions, and no gate.
    fn is_classic(self) -> bool {
        matches!(self, Self::Gpt2 | Self::Bert)
    }

    /// The norms of one layer.
    fn norms(self) -> &'static [&'static str] {
        match self {
            Self::Mamba2 => &["attn_norm"],
            Self::Gemma2 => &["attn_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm"],
            Self::Bert => &["attn_output_norm", "layer_output_norm"],
            _ => &["attn_norm", "ffn_norm"],
        }
    }

    fn settings(self, model: &mut Builder) {
        let heads = self.heads();
        model.count("block_count", LAYERS);
        model.count("context_length", CONTEXT);
        model.count("embedding_length", self.width());
        model.count("feed_forward_length", FEED_FORWARD);
        model.count("attention.head_count", heads.queries);
        model.count("attention.head_count_kv", heads.keys);
        model.count("attention.key_length", heads.size);
        model.count("attention.value_length", heads.size);
        model.real("attention.layer_norm_epsilon", 1e-5);
        model.real("attention.layer_norm_rms_epsilon", 1e-5);
        match self {
            Self::Llama31 => model.floats("rope_freqs.weight", &[heads.size / 2], 4.5, 3.5),
            Self::Gemma2 => {
                model.count("attention.sliding_window", 24);
                // Far lower than a real model's caps, so that ignoring them shows.
                model.real("attn_logit_softcapping", 2.0);
                model.real("final_logit_softcapping", 4.0);
            }
            Self::MixtureOfExperts => {
                model.count("expert_count", EXPERTS);
                model.count("expert_used_count", 2);
                model.count("expert_feed_forward_length", EXPERT_WIDTH);
            }
            Self::Mamba2 => {
                model.count("ssm.conv_kernel", SSM_KERNEL);
                model.count("ssm.inner_size", 2 * self.width());
                model.count("ssm.state_size", SSM_STATE);
                model.count("ssm.time_step_rank", SSM_HEADS);
                model.count("ssm.group_count", 1);
            }
            Self::Bert => {
                model.gguf.set("bert.attention.causal", Value::Flag(false));
                model.gguf.set("tokenizer.ggml.token_type_count", Value::Count(2));
                model.floats("token_types.weight", &[self.width(), 2], 0.0, 1.0);
            }
            _ => {}
        }
    }

    fn norm(self, model: &mut Builder, name: &str) {
        model.norm(name, self.width());
        if self.is_classic() {
            model.bias(name, self.width());
        }
    }

    fn linear(self, model: &mut Builder, name: &str, inputs: usize, outputs: usize) {
        model.matrix(name, &[inputs, outputs], 1.0);
        if self.is_classic() {
            model.bias(name, outputs);
        }
    }

    fn attention(self, model: &mut Builder, name: impl Fn(&str) -> String) {
        let (width, heads) = (self.width(), self.heads());
        let (queries, keys) = (heads.size * heads.queries, heads.size * heads.keys);
        if matches!(self, Self::Phi3 | Self::Gpt2) {
            self.linear(model, &name("attn_qkv"), width, queries + 2 * keys);
        } else {
            for (tensor, outputs) in [("attn_q", queries), ("attn_k", keys), ("attn_v", keys)] {
                self.linear(model, &name(tensor), width, outputs);
                if self == Self::Qwen2 {
                    model.bias(&name(tensor), outputs);
                }
            }
        }
        if matches!(self, Self::Qwen3 | Self::MixtureOfExperts) {
            model.norm(&name("attn_q_norm"), heads.size);
            model.norm(&name("attn_k_norm"), heads.size);
        }
        self.linear(model, &name("attn_output"), queries, width);
    }

    fn feed_forward(self, model: &mut Builder, name: impl Fn(&str) -> String) {
        let width = self.width();
        match self {
            Self::MixtureOfExperts => return experts(model, width, name),
            Self::Phi3 => self.linear(model, &name("ffn_up"), width, 2 * FEED_FORWARD),
            _ if self.is_classic() => self.linear(model, &name("ffn_up"), width, FEED_FORWARD),
            _ => {
                self.linear(model, &name("ffn_gate"), width, FEED_FORWARD);
                self.linear(model, &name("ffn_up"), width, FEED_FORWARD);
            }
        }
        self.linear(model, &name("ffn_down"), FEED_FORWARD, width);
    }
}

fn experts(model: &mut Builder, width: usize, name: impl Fn(&str) -> String) {
    // A decisive router: where rounding tips a near tie for second place, little weight moves.
    model.floats(&name("ffn_gate_inp.weight"), &[width, EXPERTS], 0.0, 0.5);
    model.matrix(&name("ffn_gate_exps"), &[width, EXPERT_WIDTH, EXPERTS], 1.0);
    model.matrix(&name("ffn_up_exps"), &[width, EXPERT_WIDTH, EXPERTS], 1.0);
    model.matrix(&name("ffn_down_exps"), &[EXPERT_WIDTH, width, EXPERTS], 0.5);
}

const SSM_KERNEL: usize = 4;
const SSM_STATE: usize = 128;
const SSM_HEADS: usize = 8;

fn state_space(model: &mut Builder, width: usize, name: impl Fn(&str) -> String) {
    let inner = 2 * width;
    let convolved = inner + 2 * SSM_STATE;
    model.matrix(&name("ssm_in"), &[width, inner + convolved + SSM_HEADS], 1.0);
    model.floats(&name("ssm_conv1d.weight"), &[SSM_KERNEL, convolved], 0.0, 0.8);
    model.bias(&name("ssm_conv1d"), convolved);
    model.bias(&name("ssm_dt"), SSM_HEADS);
    model.floats(&name("ssm_a"), &[1, SSM_HEADS], -0.6, 0.5);
    model.floats(&name("ssm_d"), &[1, SSM_HEADS], 1.0, 0.5);
    model.norm(&name("ssm_norm"), inner);
    model.matrix(&name("ssm_out"), &[inner, width], 1.0);
}
