//! Which kernels a model's layer is given.

use ggbay_checks::Suite;
use ggbay_compiler::vendor::made_up::{ampere, hopper};
use ggbay_compiler::{Capabilities, Facts, Plan, Target, supports};
use ggbay_core::op::Unary;
use ggbay_core::{DType, Graph, Layout, Node, Op, Place, Signature, Tensor};

use crate::recorder::{patch, record};

fn small(max_threads: usize, local_bytes: usize) -> Target {
    Target::new(Facts::made_up(max_threads, local_bytes), Capabilities::default())
}

fn kernels(plan: &Plan) -> Vec<&'static str> {
    plan.uncoupled().flat_map(|step| &step.work.launches).map(|it| it.variant.kernel).collect()
}

/// The plan of one check case, without the cast of the mask that all layers share.
fn layer(target: &Target, name: &str) -> Vec<&'static str> {
    let case = ggbay_checks::cases(Suite::Full, name).into_iter().find(|case| case.name() == name);
    let plans = record(target, [case.unwrap()]);
    kernels(&plans[0]).into_iter().filter(|kernel| *kernel != "copy").collect()
}

#[test]
fn a_llama_layer_is_five_kernels_for_one_token() {
    let (product, attention) = ("product_vector", "attention_vector");
    for weights in ["q4_0", "q4_k_m", "q8_0", "f16"] {
        let kernels = layer(&hopper(), &format!("layer/llama/{weights}/flash/n1"));
        assert_eq!(kernels, [product, attention, product, product, product], "{weights}");
    }
}

#[test]
fn other_families_keep_the_fused_path() {
    for (family, launches) in [("qwen", 7), ("gemma", 9), ("phi", 8)] {
        let kernels = layer(&hopper(), &format!("layer/{family}/q4_k_m/flash/n1"));
        assert!(kernels.len() <= launches, "{family}: {kernels:?}");
    }
}

#[test]
fn a_value_that_someone_else_reads_is_stored() {
    let stored = |name: &str| {
        let plans = record(&hopper(), ggbay_checks::cases(Suite::Full, name).into_iter().take(1));
        plans[0].steps.iter().map(|step| step.kept.len()).sum::<usize>()
    };
    let fused = stored("layer/llama/q4_k_m/flash/n1");
    for kept in ["attn_rms", "attn_norm", "q", "k_rope", "v", "attn_out", "ffn_norm", "down"] {
        assert!(stored(&format!("layer/llama/keep-{kept}/flash/n1")) > fused, "{kept}");
    }
}

#[test]
fn without_fusion_each_node_is_a_step() {
    let target = Target { fusion: false, ..hopper() };
    for plan in record(&target, ggbay_checks::cases(Suite::Quick, "layer")) {
        assert!(plan.steps.iter().all(|step| step.nodes.len() == 1));
    }
}

#[test]
fn a_prompt_takes_the_best_route_that_a_device_has() {
    for (target, product, attention) in [
        (hopper(), "product_warp_group", "attention_tensor"),
        (ampere(), "product_tensor", "attention_tensor"),
        (small(256, 32 << 10), "product_tiled", "attention_tiled"),
    ] {
        let kernels = layer(&target, "layer/llama/q4_k_m/flash/n300");
        assert!(kernels.contains(&product) && kernels.contains(&attention), "{kernels:?}");
    }
}

#[test]
fn one_query_in_a_long_context_takes_tensor_cores_if_its_cache_fits_halves() {
    let portable = small(256, 32 << 10);
    for (target, case, expected) in [
        (hopper(), "f16/prompt/d128-kv4100-n1", "attention_narrow"),
        (ampere(), "q4_0/long-head/d256-kv777-n1", "attention_narrow"),
        (hopper(), "f16/shared/d64-kv2100-n1", "attention_tensor"),
        (hopper(), "bf16/long-cache/d64-kv777-n1", "attention_vector"),
        (portable, "f16/prompt/d128-kv4100-n1", "attention_vector"),
    ] {
        let kernels = layer(&target, &format!("flash_attn/{case}"));
        assert_eq!(kernels, [expected, "attention_merge"], "{case}");
    }
}

#[test]
fn launches_fit_a_small_device() {
    let target = small(32, 16 << 10);
    for plan in record(&target, ggbay_checks::cases(Suite::Quick, "")) {
        assert!(plan.launches().all(|launch| launch.variant.threads <= 32), "{:?}", kernels(&plan));
    }
}

#[test]
fn the_small_ops_between_products_are_one_launch_for_one_token() {
    for run in ["routing/soft-max", "routing/sigmoid", "mixing", "latent-cache"] {
        assert_eq!(layer(&hopper(), &format!("glue/{run}/n1")).len(), 1, "{run}");
    }
    let plans = record(&hopper(), ggbay_checks::cases(Suite::Full, "glue/heads/n1"));
    assert_eq!(kernels(&plans[0]), ["product_vector"]);
}

#[test]
fn a_long_run_of_light_ops_is_fused_from_its_start() {
    let layout = Layout::new(DType::F32, &[4096, 512]).unwrap();
    let value = |number: usize| Tensor::new(layout, Place::new(0, number * layout.extent()));
    let node = |at: usize| {
        let node = Node::new(Op::Unary(Unary::Tanh), value(at + 1), &[Some(value(at))]).unwrap();
        if at < 399 { node.with_readers(1) } else { node }
    };
    let graph = Graph::new((0..400).map(node).collect()).unwrap();
    let plan = patch(&hopper(), &graph, &Plan::default());
    let lens: Vec<_> = plan.steps.iter().map(|step| step.nodes.len()).collect();
    assert!(lens.len() <= 400 / 25 && lens.iter().sum::<usize>() == 400, "{lens:?}");
}

#[test]
fn a_weight_beyond_one_allocation_is_declined() {
    let mut target = small(256, 32 << 10);
    target.facts.max_alloc = 256 << 20;
    let accepts = |rows| {
        let [w, x, dst] =
            [(DType::Q8_0, [1024, rows]), (DType::F32, [1024, 1]), (DType::F32, [rows, 1])]
                .map(|(dtype, dims)| Layout::new(dtype, &dims).unwrap());
        supports(
            &Signature::new(Op::MulMat { precise: false }, dst, &[Some(w), Some(x)]).unwrap(),
            &target,
        )
    };
    assert!(accepts(246_723) && !accepts(246_724));
}
