use ggbay_testkit::{binary, command, run};

#[test]
#[ignore = "needs an OpenCL driver: run `cargo xtask test`"]
fn the_next_start_uses_what_a_search_stored() {
    let cache = tempfile::tempdir().unwrap();
    let ggbay = |args: &[&str]| {
        let mut ggbay = command(binary("ggbay", "ggbay"));
        ggbay.env("GGBAY_CACHE_DIR", cache.path()).env("GGBAY_OPENCL_SELF_CHECK", "off");
        run(ggbay.env("GGBAY_LOG", "debug").args(args))
    };
    let search = ggbay(&["tune", "--knob", "attention_keys"]).success();
    for value in [1, 4, 8] {
        assert!(search.stderr.contains(&format!("attention_keys={value}: Ok(")), "{search}");
    }
    // Which value wins depends on the machine.
    let (_, stored) = search.stdout.split_once("stored ").unwrap();
    let (knobs, path) = stored.trim_end().split_once(" in ").unwrap();
    assert!(std::path::Path::new(path).is_file(), "{search}");
    let later = ggbay(&["check", "--device", "OpenCL0", "--filter", "argmax/len67"]).success();
    let knobs = knobs.replace("the defaults", "");
    assert!(later.stderr.contains(&format!("tuned as [{knobs}]")), "{search}\n{later}");

    // A value is timed only if its results agree with the usual ones.
    let experts = ggbay(&["tune", "--knob", "vector_set_lanes"]).success();
    assert!(experts.stdout.contains("one token, with experts"), "{experts}");

    let unknown = ggbay(&["tune", "--knob", "turbo"]);
    assert!(!unknown.status.success() && unknown.stderr.contains("vector_lanes"), "{unknown}");
}
