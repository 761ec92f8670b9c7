//! The cache of the compiled interpreter. Each rebuild takes seconds, so these tests share them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Drive, wait, wardian};

fn compiled(cache: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "cwasm")).collect()
}

#[test]
fn it_is_built_once_privately_and_again_when_damaged() {
    let home = tempfile::tempdir().unwrap();
    let cache = home.path().join("cache");
    let prepare = || wardian(&["prepare"]).env("WARDIAN_CACHE_DIR", &cache).spawn().unwrap();
    let compiles = |child| {
        let finished = wait(child);
        finished.success();
        finished.stderr.contains("Compiling Python")
    };
    let fuel = || {
        let mut eval = wardian(&["eval", "--json", "sorted('wardian')"]);
        eval.env("WARDIAN_CACHE_DIR", &cache).finish().json_lines()[0]["usage"]["fuel"]
            .as_u64()
            .unwrap()
    };

    let (first, second) = (prepare(), prepare());
    assert_ne!(compiles(first), compiles(second), "one of two first uses waits for the other");
    let [file] = &compiled(&cache)[..] else { panic!("there is one entry") };
    assert_eq!(
        (cache.metadata().unwrap().mode() & 0o777, file.metadata().unwrap().mode() & 0o777),
        (0o700, 0o600)
    );
    assert!(!compiles(prepare()));
    let (size, fuel_before) = (file.metadata().unwrap().len(), fuel());

    fs::OpenOptions::new().write(true).open(file).unwrap().set_len(size - 100).unwrap();
    assert!(compiles(prepare()));
    assert_eq!((file.metadata().unwrap().len(), fuel()), (size, fuel_before));

    fs::set_permissions(file, Permissions::from_mode(0o666)).unwrap();
    assert!(compiles(prepare()), "code that others could have written is never loaded");
}

#[test]
fn without_a_private_cache_it_works_from_memory() {
    let shared = tempfile::tempdir().unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o777)).unwrap();
    let doctor = wardian(&["doctor"]).env("WARDIAN_CACHE_DIR", shared.path()).finish();
    let report = doctor.success();
    assert!(
        report.contains("runs on WebAssembly") && report.contains("other users can write to it"),
        "{report}"
    );
    assert_eq!(fs::read_dir(&shared).unwrap().count(), 0);
}

#[test]
fn code_that_is_shipped_beside_the_command_spares_the_first_use() {
    let package = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (program, cache) = (package.path().join("wardian"), package.path().join("cache"));
    fs::hard_link(env!("CARGO_BIN_EXE_wardian"), &program).unwrap();
    wardian(&["prepare", "--ship"]).arg(package.path()).finish().success();

    let starts_compiled = |cache: &Path| {
        let mut doctor = Command::new(&program);
        doctor.arg("doctor").env("WARDIAN_CACHE_DIR", cache).env("XDG_CACHE_HOME", cache);
        let report = String::from_utf8(doctor.output().unwrap().stdout).unwrap();
        assert!(report.contains("runs on WebAssembly, compiled for any CPU"), "{report}");
    };
    starts_compiled(&cache);
    assert!(compiled(&cache).is_empty());

    let [first] = &compiled(&package.path().join("compiled"))[..] else { panic!() };
    let code = fs::read(first).unwrap();
    fs::write(first, &code[..1 << 20]).unwrap();
    fs::write(first.with_extension("cwasm.2"), &code[1 << 20..]).unwrap();
    // No folder can be made below a file.
    for cache in [&cache, &cache, &program.join("cache")] {
        starts_compiled(cache);
    }
    assert!(compiled(&cache).is_empty());
    let joined = cache.join(first.with_extension("cwasm.joined").file_name().unwrap());
    assert!(fs::read(joined).unwrap() == code);
}
