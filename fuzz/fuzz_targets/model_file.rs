//! Any bytes are refused, or give tensors that lie within them.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = ggbay::ModelFile::from_bytes(bytes.to_vec()) else { return };
    for name in file.names().filter(|name| file.layout(name).is_ok()) {
        assert!(file.read::<u8>(name).unwrap().len() <= bytes.len());
    }
});
