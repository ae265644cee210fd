use ggbay_core::{DType, Error};

use super::{FAMILIES, Table, can_encode, codec, random, tables};
use crate::{dequantize, quantize};

fn decode(dtype: DType, bytes: &[u8]) -> Vec<f32> {
    let mut values = vec![0.0; bytes.len() / dtype.block_bytes() * dtype.block_len()];
    dequantize(dtype, bytes, &mut values).unwrap();
    values
}

fn random_bytes(dtype: DType, spread: f32, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 32_768 / dtype.block_len() * dtype.block_bytes()];
    random(dtype, spread, seed, &mut bytes).unwrap();
    bytes
}

fn noise(len: usize) -> Vec<u8> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    std::iter::successors(Some(1), next).map(|state| (state >> 24) as u8).take(len).collect()
}

fn hash(words: impl Iterator<Item = u32>) -> u32 {
    words.fold(0, |hash, word| (hash ^ word).wrapping_mul(16_777_619).rotate_left(13))
}

/// A hash of the bits of every value in 1,024 blocks of noise, with all NaNs alike. That many reach
/// each entry of each codebook. ggml's `to_float` gives the same for the same bytes.
fn digest(dtype: DType) -> u32 {
    let values = decode(dtype, &noise(1024 * dtype.block_bytes()));
    hash(values.iter().map(|x| if x.is_nan() { u32::MAX } else { x.to_bits() }))
}

#[test]
fn every_type_decodes_as_ggml_does() {
    assert_eq!(FAMILIES.concat().len(), DType::ALL.len());
    for &dtype in DType::ALL {
        let (actual, expected) = (digest(dtype), codec(dtype).unwrap().digest);
        assert!(actual == expected, "{dtype} gives {actual:#010x}, not {expected:#010x}");
    }
}

#[test]
fn random_blocks_have_the_spread_that_was_asked_for() {
    for &dtype in DType::ALL {
        for spread in if dtype.is_real() { [0.02, 3.0] } else { [20.0, 40.0] } {
            let values = decode(dtype, &random_bytes(dtype, spread, 1));
            let mean =
                |power| values.iter().map(|x| (x / spread).powi(power)).sum::<f32>() / 32768.;
            let (centre, deviation) = (mean(1), mean(2).sqrt());
            assert!(centre.abs() < 0.1, "{dtype} lies around {centre} of {spread}");
            assert!((0.85..1.15).contains(&deviation), "{dtype} has {deviation} of {spread}");
        }
        assert_eq!(random_bytes(dtype, 9.0, 1), random_bytes(dtype, 9.0, 1));
        assert_ne!(random_bytes(dtype, 9.0, 1), random_bytes(dtype, 9.0, 2));
    }
    let refusal = |spread, len| random(DType::Q4_0, spread, 0, &mut vec![0; len]).unwrap_err();
    assert_eq!(refusal(1.0, 17).to_string(), "17 bytes are not whole blocks of q4_0");
    assert_eq!(refusal(f32::NAN, 18).to_string(), "NaN is not a standard deviation");
}

#[test]
fn a_type_without_an_encoder_says_so() {
    for &dtype in DType::ALL {
        let (values, mut bytes) = (vec![1.0; dtype.block_len()], vec![0; dtype.block_bytes()]);
        let lacking = format!("writing the type {dtype}, which can only be read");
        let expected = if can_encode(dtype) { Ok(()) } else { Err(Error::Unsupported(lacking)) };
        assert_eq!(quantize(dtype, &values, &mut bytes), expected);
    }
    assert!(can_encode(DType::TQ1_0) && !can_encode(DType::IQ2_XXS));
}

#[test]
fn a_name_stands_for_one_table() {
    let all: Vec<&Table> = DType::ALL.iter().flat_map(|&dtype| tables(dtype)).collect();
    for table in &all {
        assert!(all.iter().all(|other| (other.name == table.name) == (other == table)));
        assert!((table.levels.len() / table.width).is_power_of_two(), "{}", table.name);
    }
    assert_eq!(tables(DType::MXFP4)[0].words().nth(2), Some(0xfdfe_ff00));
}

#[test]
fn floats_of_8_bits_round_to_even_and_saturate() {
    let encode = |values: &[f32]| {
        let mut bytes = vec![0; values.len()];
        quantize(DType::F8_E4M3, values, &mut bytes).unwrap();
        bytes
    };
    let codes: Vec<u8> = (0..255).collect();
    assert_eq!(encode(&decode(DType::F8_E4M3, &codes)), codes);
    let edges = [17.0, 19.0, 3.0 / 1024.0, 15.0 / 1024.0, 1e9, f32::NEG_INFINITY, -f32::NAN];
    assert_eq!(encode(&edges), [0x58, 0x5a, 2, 8, 0x7e, 0xfe, 0x7f]);
}

/// No case of `ggbay check` writes most of these. The hashes are of what ggml 1.0 writes.
#[test]
fn plain_rounding_gives_ggmls_bytes_at_every_size() {
    let value = |(i, byte): (i32, u8)| libm::ldexpf(f32::from(byte) - 128.0, i / 256 - 18);
    let values: Vec<_> = (0..).zip(noise(24 * 256)).map(value).collect();
    for (dtype, expected) in [
        (DType::TQ1_0, 0x34f6_f93a),
        (DType::TQ2_0, 0x7e70_4082),
        (DType::MXFP4, 0xe177_4c6b),
        (DType::NVFP4, 0x8296_8c69),
        (DType::Q1_0, 0x6b68_d976),
        (DType::Q2_0, 0xee02_7169),
        (DType::F8_E4M3, 0x622a_fd6e),
    ] {
        let mut bytes = vec![0; values.len() / dtype.block_len() * dtype.block_bytes()];
        quantize(dtype, &values, &mut bytes).unwrap();
        assert_eq!(hash(bytes.into_iter().map(u32::from)), expected, "{dtype}");
    }
}
