//! Optional guests, with the tiny one in `fixtures/stored/` in the place of a real one.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::{Drive, Finished, wardian};

fn sample() -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/stored/bundle-1/tiny.guest"))
        .unwrap()
}

fn run_from_a_path(bundle: &[u8]) -> Finished {
    let folder = TempDir::new().unwrap();
    let policy = folder.path().join("policy.toml");
    fs::write(&policy, "version = 1\npython.guest = 'mine.guest'").unwrap();
    fs::write(folder.path().join("mine.guest"), bundle).unwrap();
    let mut command = wardian(&["eval", "1", "--policy"]);
    command.arg(policy).env("WARDIAN_CACHE_DIR", folder.path().join("cache")).finish()
}

#[test]
fn a_stored_one_runs_from_a_path_beside_its_policy() {
    assert_eq!(run_from_a_path(&sample()).success(), "caught");
}

#[test]
fn one_is_found_by_its_name_or_else_the_error_says_how_to_get_it() {
    let folder = TempDir::new().unwrap();
    let run = |args: &[&str]| {
        wardian(args).args(["--policy", "analysis"]).env("WARDIAN_GUESTS", folder.path()).finish()
    };
    for way in ["pip install wardian-analysis", "scripts/build-guest analysis"] {
        run(&["eval", "1"]).fails(2, way);
    }
    fs::create_dir(folder.path().join("analysis")).unwrap();
    fs::write(folder.path().join("analysis/0123.guest"), sample()).unwrap();
    assert_eq!(run(&["eval", "1"]).success(), "caught");
    assert!(run(&["tools"]).success().contains("the standard library, tiny 1.0"));
}

#[test]
fn a_damaged_one_is_refused_with_the_cause() {
    let changed = |at: usize, byte| {
        let mut bundle = sample();
        bundle[at] = byte;
        bundle
    };
    let last = sample().len() - 1;
    for (bundle, cause) in [
        (Vec::new(), "not a guest's bundle"),
        (changed(16, 9), "version 9"),
        (changed(24, b'['), "manifest is bad"),
        (sample()[..last].to_vec(), "cut short"),
        (changed(last, b'!'), "do not match its digest"),
    ] {
        run_from_a_path(&bundle).fails(2, cause);
    }
}
