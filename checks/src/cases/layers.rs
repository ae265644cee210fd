//! Whole transformer layers, which is where backends fuse nodes and memory is reused.

use ggbay_core::DType::{
    BF16, F16, F32, IQ4_NL, IQ4_XS, MXFP4, Q2_K, Q3_K, Q4_0, Q4_1, Q4_K, Q5_0, Q5_1, Q5_K, Q6_K,
    Q8_0,
};

use crate::case::{Case, Cases};
use crate::layer::{Model, Q4_K_M, Style};

/// The normalised error allowed after up to two layers, each of seven products and attention.
const TOLERANCE: f64 = 2e-3;

const LLAMA: Model = Model {
    style: Style::Llama,
    layers: 1,
    width: 256,
    hidden: 768,
    head: 64,
    heads: 4,
    kv_heads: 2,
    mix: Q4_K_M,
    cache: F16,
    hadamard: false,
    flash: true,
    tokens: 1,
    past: 45,
    last_only: false,
};

/// Compares the result, and the intermediates with the given names.
fn case<'a>(
    cases: &'a mut Cases,
    variant: &str,
    model: Model,
    kept: &'static [&'static str],
) -> &'a mut Case {
    let attention = if model.flash { "flash" } else { "softmax" };
    let style = format!("{:?}", model.style).to_lowercase();
    let name = format!("layer/{style}/{variant}/{attention}/n{}", model.tokens);
    let case = cases.graph(name, move |s| {
        model.build(s, &|name, value| {
            // Rounding that differs by a step is too large an error in a quantized cache.
            let is_cache = name.ends_with("_cache") && !model.cache.is_quantized();
            if is_cache || kept.contains(&name) {
                s.also_compare(value);
            }
        })
    });
    case.twice().within(TOLERANCE)
}

pub(super) fn add(cases: &mut Cases) {
    for tokens in [1, 4, 37] {
        let llama = Model { tokens, ..LLAMA };
        for flash in [true, false] {
            let llama = Model { flash, ..llama };
            let styles = [
                llama,
                Model { style: Style::Qwen, head: 128, kv_heads: 1, ..llama },
                Model { style: Style::Gemma, head: 256, heads: 2, kv_heads: 1, ..llama },
                Model { style: Style::Phi, head: 96, heads: 8, kv_heads: 8, ..llama },
            ];
            for model in styles {
                let quick = model.style == Style::Llama && (tokens == 1 || (tokens == 37 && flash));
                case(cases, "q4_k_m", model, &[]).quick_if(quick);
                case(cases, "q4_0", Model { mix: [Q4_0; 7], ..model }, &[]);
            }
            case(cases, "two-layers", Model { layers: 2, last_only: true, ..llama }, &[]);
            case(cases, "empty-cache", Model { past: 0, ..llama }, &[]);
        }
        let mixes = [
            ("f32", [F32; 7]),
            ("f16", [F16; 7]),
            ("q8_0", [Q8_0; 7]),
            ("mixed-k", [Q2_K, Q3_K, Q4_K, Q5_K, Q3_K, IQ4_XS, Q6_K]),
            ("mixed-32", [Q5_0, Q5_1, Q8_0, IQ4_NL, Q4_1, MXFP4, Q4_0]),
            ("mixed-floats", [F16, Q4_K, F32, BF16, Q4_0, F16, F16]),
        ];
        for (variant, mix) in mixes {
            case(cases, variant, Model { mix, ..llama }, &[]);
        }
        let narrow = Model { width: 576, hidden: 1536, heads: 9, kv_heads: 3, ..llama };
        case(
            cases,
            "576-wide",
            Model { mix: [Q5_0, Q5_0, Q8_0, Q5_0, Q5_0, Q5_0, Q6_K], ..narrow },
            &[],
        );
        case(cases, "q8_0-cache", Model { cache: Q8_0, ..llama }, &[]);
        case(cases, "hadamard", Model { cache: Q8_0, hadamard: true, ..llama }, &[]);
        case(cases, "long-context", Model { past: 1030, ..llama }, &[]);
        intermediates(cases, llama);
    }
    for tokens in [150, 300] {
        case(cases, "q4_k_m", Model { tokens, ..LLAMA }, &[]);
    }
}

/// A backend that fuses must still store each value that is marked as an output.
fn intermediates(cases: &mut Cases, model: Model) {
    const KEPT: &[&str] = &[
        "attn_rms",
        "attn_norm",
        "q",
        "k",
        "v",
        "q_rope",
        "k_rope",
        "attended",
        "attn_out",
        "residual",
        "ffn_rms",
        "ffn_norm",
        "gate",
        "up",
        "glu",
        "down",
    ];
    for name in KEPT {
        case(cases, &format!("keep-{name}"), model, std::slice::from_ref(name))
            .quick_if(model.tokens == 1 && matches!(*name, "attn_norm" | "gate"));
    }
    case(cases, "keep-all", model, KEPT);
}
