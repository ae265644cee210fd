//! A crate of another's, which has the last commit of ggbay by its git URL.

use std::fs;
use std::process::Command;

use ggbay_core::DType;
use ggbay_models::ModelFile;
use ggbay_runtime::normalised_error;
use ggbay_testkit::{Family, Model, command, run, workspace_root};

use crate::target_dir;

#[test]
fn the_manuals_program_multiplies_by_a_tensor_of_a_gguf() {
    let page = fs::read_to_string(workspace_root().join("docs/model-files.md")).unwrap();
    let program = page.split("```").nth(1).unwrap().split_once('\n').unwrap().1;
    assert!(program.lines().count() < 30);

    let folder = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[package]\nname = 'outside'\nedition = '2024'\n[dependencies]\nggbay.git = 'file://{}'\n",
        workspace_root().display()
    );
    fs::create_dir(folder.path().join("src")).unwrap();
    fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.path().join("src/main.rs"), program).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg("build").current_dir(&folder).env("CARGO_TARGET_DIR", target_dir());
    assert!(cargo.status().unwrap().success());

    let model = Model::new(Family::Llama, &[DType::Q8_0]).write(folder.path());
    let printed = run(command(target_dir().join("debug/outside")).arg(&model)).success().stdout;
    let got: Vec<f32> = serde_json::from_str(&printed).unwrap();

    // The program multiplies by ones.
    let (file, name) = (ModelFile::open(model).unwrap(), "blk.0.attn_q.weight");
    let (weights, width) = (file.read::<f32>(name).unwrap(), file.layout(name).unwrap().shape()[0]);
    let sums: Vec<f32> = weights.chunks(width).map(|row| row.iter().sum()).collect();
    assert_eq!(got.len(), sums.len());
    assert!(normalised_error(&sums, &got) < 1e-5, "{got:?} for {sums:?}");
}
