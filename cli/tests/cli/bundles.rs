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
fn one_in_pieces_runs_as_a_whole_and_says_if_a_piece_is_missing() {
    // Spaces make the manifest, and so the first piece, end at a page's edge.
    const FIRST_PIECE: usize = 64 << 10;
    let sample = sample();
    let manifest_end = 24 + u32::from_le_bytes(sample[20..24].try_into().unwrap()) as usize;
    let mut first = sample[..manifest_end].to_vec();
    first.resize(FIRST_PIECE, b' ');
    first[20..24].copy_from_slice(&(FIRST_PIECE as u32 - 24).to_le_bytes());

    let folder = TempDir::new().unwrap();
    let mut command = wardian(&["eval", "1", "--policy", "analysis"]);
    command.env("WARDIAN_GUESTS", folder.path());
    fs::create_dir(folder.path().join("analysis")).unwrap();
    fs::write(folder.path().join("analysis/0123.guest"), first).unwrap();
    command.finish().fails(2, "lacks a piece");
    fs::write(folder.path().join("analysis/0123.guest.2"), &sample[manifest_end..]).unwrap();
    assert_eq!(command.finish().success(), "caught");
}

#[test]
fn a_font_that_cannot_be_used_is_refused_with_the_cause() {
    let folder = TempDir::new().unwrap();
    let policy = folder.path().join("policy.toml");
    fs::write(folder.path().join("a.ttf"), "").unwrap();
    fs::File::create(folder.path().join("huge.ttf")).unwrap().set_len(1 << 30).unwrap();
    for (font, cause) in [
        ("absent.ttf", "absent.ttf\": No such file"),
        (".", "it is not a file"),
        ("huge.ttf", "more than 128MiB"),
        ("a.ttf", "only the guests `analysis` and `science` draw text"),
    ] {
        fs::write(&policy, format!("version = 1\npython.fonts = ['{font}']")).unwrap();
        wardian(&["eval", "1", "--policy"]).arg(&policy).finish().fails(2, cause);
    }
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
