//! A feature that fails its probe costs a device that feature alone.

use ggbay_compiler::vendor::{self, made_up};
use ggbay_compiler::{Capabilities, Inquiry};

/// Lists what has one of these prefixes, and has sub-groups of 8.
struct Maker(&'static [&'static str]);

impl Inquiry for Maker {
    fn has(&self, extension: &str) -> bool {
        self.0.iter().any(|prefix| extension.starts_with(prefix))
    }

    fn ask(&self, attribute: u32) -> Option<Vec<u8>> {
        const SUB_GROUP_SIZES: u32 = 0x4108;
        (attribute == SUB_GROUP_SIZES).then(|| 8usize.to_ne_bytes().into())
    }
}

#[test]
fn a_failed_feature_leaves_the_others() {
    let features: [fn(&Capabilities) -> bool; 4] = [
        |it| it.native_exp,
        |it| it.dot_product,
        |it| it.packed_halves,
        |it| it.fragments.is_some(),
    ];
    let facts = made_up::portable().facts;
    for (device, name) in [(Maker(&["cl_amd"]), "AMD"), (Maker(&["cl_intel", "cl_khr"]), "Intel")] {
        for (index, fails) in features.into_iter().enumerate() {
            let found = vendor::capabilities(&device, &facts, |tried| !fails(&tried));
            assert_eq!(found.vendor.map(|it| it.name), Some(name));
            assert_eq!(features.map(|has| has(&found)), [0, 1, 2, 3].map(|at| at != index));
        }
    }
}
