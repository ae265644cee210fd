//! The probe, on real releases of ggml and on ones that were changed as a future release might be.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Mutex;

use ggbay_core::Op;
use ggbay_core::op::Unary;
use ggbay_testkit::Package;

use super::program::base_of;
use crate::ggml::{Ggml, GraphFeatures, Symbols, linked};

/// A release, with one function replaced or taken out.
fn changed(function: &'static str, replacement: Option<*const ()>) -> Result<Ggml, String> {
    let (base, replacement) =
        (base_of(Package::LLAMA_9222), replacement.map(|at| at.expose_provenance()));
    let lookup = move |name: &str| match name == function {
        true => NonNull::new(std::ptr::with_exposed_provenance_mut::<c_void>(replacement?)),
        false => base.address(name),
    };
    // SAFETY: each replacement takes what the function would.
    unsafe { Ggml::new(Symbols(Box::new(lookup))) }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn each_release_is_recognized() {
    for (package, profile, compute_flag, uid) in [
        (Package::LLAMA_7126, 'B', false, false),
        (Package::LLAMA_7700, 'B', false, false),
        (Package::LLAMA_8646, 'B', true, false),
        (Package::LLAMA_9222, 'C', true, true),
        (Package::GGML_0_26, 'D', true, true),
        (Package::GGML_LONG_NAMES, 'D', true, true),
        (Package::LLAMA_1_0, 'E', true, true),
    ] {
        // SAFETY: the symbols are a ggml's.
        let ggml = unsafe { Ggml::new(Symbols::of(base_of(package))) }.unwrap();
        assert_eq!(
            (ggml.abi.profile.id, ggml.meanings.graphs),
            (profile, GraphFeatures { compute_flag, use_counts: true, uid })
        );
        assert!(
            Unary::ALL
                .iter()
                .all(|&kind| ggml.numbering.encode(&Op::Unary(kind), <_>::default()).is_some())
        );
        assert_eq!(ggml.numbering.gated.len(), if profile < 'D' { 6 } else { 7 });
        let last = if profile < 'E' { "GLU" } else { "SIGMOID_BACK" };
        assert_eq!(ggml.numbering.ops.last().unwrap(), last);
        assert_eq!(ggml.meanings.absent_experts, profile >= 'E');
        assert_eq!(
            ggml.tensors.bytes(),
            if package == Package::GGML_LONG_NAMES { 432 } else { 336 }
        );
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn static_libraries_refer_to_every_function_that_is_asked_for() {
    static ASKED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    for package in [Package::LLAMA_7126, Package::LLAMA_9222, Package::LLAMA_1_0] {
        let base = base_of(package);
        let lookup = move |name: &str| {
            ASKED.lock().unwrap().push(name.into());
            base.address(name)
        };
        // SAFETY: the symbols are a ggml's.
        unsafe { Ggml::new(Symbols(Box::new(lookup))) }.unwrap();
    }
    // Only the import adapter needs to know a ggml's types.
    let mut missing = ASKED.lock().unwrap().clone();
    missing.retain(|name| !linked::NAMES.contains(&&**name) && !name.starts_with("dequantize_"));
    assert!(missing.is_empty(), "add these to the table in ggml/linked.rs: {missing:?}");
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn an_old_release_is_told_its_version_and_ours() {
    // SAFETY: the symbols are a ggml's.
    let why = unsafe { Ggml::new(Symbols::of(base_of(Package::LLAMA_6191))) }.err().unwrap();
    for words in ["(version 0.0.", "too old", "0.9.1 (September 2025) to 1.0"] {
        assert!(why.contains(words) && !why.contains("update ggbay"), "{why}");
    }
}

#[test]
#[ignore = "needs stock llama.cpp: run `cargo xtask test`"]
fn a_changed_layout_is_declined_with_what_changed() {
    unsafe extern "C" fn calls_slot_14(table: *const extern "C" fn() -> usize) -> usize {
        // SAFETY: the probe's tables have 32 slots.
        unsafe { (*table.add(14))() }
    }
    unsafe extern "C" fn reads_word_14(table: *const usize) -> usize {
        // SAFETY: as above.
        unsafe { *table.add(14) }
    }
    unsafe extern "C" fn zeroes<const BYTES: usize>(_: usize, props: *mut u8) {
        // SAFETY: the probe gives far more room.
        unsafe { props.write_bytes(0, BYTES) }
    }
    extern "C" fn a_larger_tensor() -> usize {
        32 + 352
    }
    for (function, replacement, words) in [
        (
            "ggml_backend_graph_compute_async",
            Some(calls_slot_14 as *const ()),
            "graph_compute_async calls another slot",
        ),
        ("ggml_backend_buffer_get_size", Some(reads_word_14 as _), "get_size reads another field"),
        ("ggml_backend_dev_get_props", Some(zeroes::<64> as _), "64 bytes"),
        ("ggml_backend_dev_get_props", Some(zeroes::<48> as _), "before September 2025"),
        ("ggml_tensor_overhead", Some(a_larger_tensor as _), "a tensor has another size"),
        // The sign of layout C is gone, but the tables are still C's.
        ("ggml_backend_tensor_set_2d", None, "reads another field"),
    ] {
        let why = changed(function, replacement).err().expect(function);
        assert!(why.contains(words), "{why}");
    }
    assert!(changed("ggml_backend_buffer_reset", None).is_ok());
}
