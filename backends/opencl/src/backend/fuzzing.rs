//! What must hold of this crate's parsers for any input. The fuzz targets call these.

use ggbay_compiler::vendor::made_up;

use super::selector::select;
use crate::driver::cache::{checksum, unseal};

/// A file of the cache, and the kinds of entry that are parsed further.
pub fn cache_file(file: &[u8]) {
    assert_eq!(unseal("entry", file), None, "no input should hit on a checksum");
    let sealed = [file, &checksum("entry", file)].concat();
    assert_eq!(unseal("entry", &sealed), Some(file));
    assert_eq!(unseal("other", &sealed), None);

    let retarget =
        made_up::hopper().capabilities.vendor.and_then(|vendor| vendor.retarget).unwrap();
    assert!((retarget.rewrite)(file).is_none_or(|ptx| ptx.contains(".target sm_90")));
    let defaults = made_up::portable().tuning;
    if let Ok(tuning) = defaults.clone().with(&String::from_utf8_lossy(file)) {
        assert_eq!(defaults.clone().with(&tuning.changes_from(&defaults)), Ok(tuning));
    }
}

/// A selector gives some of the choices, in their order, or lists them all.
pub fn selector(text: &str) {
    let names = ["RTX 4090", "Radeon™ 780M", "", "pthread"];
    match select("VARIABLE", Some(text), (0..names.len()).collect(), |&index| names[index]) {
        Ok(chosen) => assert!(!chosen.is_empty() && chosen.is_sorted_by(|a, b| a < b)),
        Err(error) => assert!(names.iter().all(|name| error.to_string().contains(name))),
    }
}

#[test]
fn seeded_inputs_hold() {
    let pieces = "vector_pairs=|clblast|=|,| |0|1|2|4090|-1|™|İ|.target sm_90|a|\0|rtx";
    let pieces: Vec<_> = pieces.split('|').collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let count = random.usize(..7);
        let text: String = (0..count).map(|_| pieces[random.usize(..pieces.len())]).collect();
        cache_file(text.as_bytes());
        selector(&text);
    }
}
