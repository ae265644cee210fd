//! What `cargo xtask dist` writes.

use std::fs;
use std::process::Command;

use ggbay_testkit::{dist, run};

#[test]
#[ignore = "packs the whole build: run `cargo xtask test`"]
fn the_package_has_checksums_notices_and_man_pages() {
    let sums = run(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(dist()));
    let sums = sums.success().stdout;
    assert!(sums.contains(".tar.gz: OK") && sums.contains("_x86_64.whl: OK"), "{sums}");
    let read = |file: &str| fs::read_to_string(dist().join(file)).unwrap();
    assert!(read("share/man/man1/ggbay-host-install.1").contains("no variable"));
    assert!(!dist().join("share/man/man1/ggbay-probe.1").exists());
    let notices = read("share/doc/ggbay/THIRD-PARTY-NOTICES.txt");
    assert!(notices.contains("\nopencl3 v") && notices.contains("Permission is hereby granted"));
    assert!(
        !notices.contains("\nzip v") && !notices.contains("\nggbay-core v"),
        "neither is another's part"
    );
}
