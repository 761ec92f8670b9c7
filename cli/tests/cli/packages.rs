//! Approved packages, from wheels that the tests make and pip finds in a folder.

use std::process::Command;

use tempfile::TempDir;

use crate::support::{Drive, Finished, wardian};

/// Writes a wheel, with fixed times so that its hash repeats, and prints that hash.
const MAKE_WHEEL: &str = r#"
import hashlib, sys, zipfile
tag, *extra = sys.argv[1:]
files = {
    "greeter/__init__.py": "import random\nDICE = random.Random()\ndef greet(): return 'hello'",
    "greeter/data.txt": "shipped",
    "greeter-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
    "greeter-1.0.dist-info/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
    **dict.fromkeys(extra, ""),
}
with zipfile.ZipFile(f"greeter-1.0-{tag}.whl", "w") as wheel:
    for name, text in files.items():
        wheel.writestr(zipfile.ZipInfo(name), text)
print(hashlib.sha256(open(wheel.filename, "rb").read()).hexdigest())
"#;

struct Index {
    folder: TempDir,
    sha256: String,
}

impl Index {
    fn with_wheel(tag_and_files: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let made = Command::new("python3")
            .args(["-c", MAKE_WHEEL])
            .args(tag_and_files)
            .current_dir(&folder)
            .output();
        Self { folder, sha256: String::from_utf8(made.unwrap().stdout).unwrap().trim().into() }
    }

    fn run(&self, args: &[&str]) -> Finished {
        let policy = self.folder.path().join("policy.toml");
        let packages =
            format!("[{{ name = 'greeter', version = '1.0', sha256 = '{}' }}]", self.sha256);
        std::fs::write(
            &policy,
            format!("version = 1\n[python]\npreload = ['greeter']\npackages = {packages}"),
        )
        .unwrap();
        let mut command = wardian(args);
        command
            .arg("--policy")
            .arg(policy)
            .env("PIP_NO_INDEX", "1")
            .env("PIP_FIND_LINKS", self.folder.path())
            .finish()
    }
}

#[test]
fn an_approved_wheel_is_preloaded_read_only_and_for_that_policy_alone() {
    let index = Index::with_wheel(&["py3-none-any"]);
    index.run(&["prepare"]).success();
    let code = "import sys; loaded = 'greeter' in sys.modules; import greeter, importlib.metadata as m, importlib.resources as r\n\
                loaded, greeter.greet(), m.version('greeter'), r.read_text(greeter, 'data.txt')";
    assert_eq!(index.run(&["eval", code]).success(), "(True, 'hello', '1.0', 'shipped')\n");
    let roll =
        || index.run(&["eval", "import greeter; greeter.DICE.random()"]).success().to_owned();
    assert_ne!(roll(), roll());
    index.run(&["eval", "open('/opt/greeter/data.txt', 'w')"]).fails(1, "Read-only file system");
    index.run(&["eval", "import pandas"]).fails(1, "the standard library and greeter 1.0.");
    wardian(&["eval", "import greeter"]).finish().fails(1, "No module named 'greeter'");
}

#[test]
fn a_wheel_with_another_hash_is_refused() {
    let index = Index { sha256: "0".repeat(64), ..Index::with_wheel(&["py3-none-any"]) };
    index.run(&["prepare"]).fails(2, "the wheel of greeter 1.0 has the SHA-256");
}

#[test]
fn native_code_is_refused_by_name() {
    let for_this_machine = format!("py3-none-linux_{}", std::env::consts::ARCH);
    for wheel in [&[for_this_machine.as_str()][..], &["py3-none-any", "greeter/_fast.so"]] {
        Index::with_wheel(wheel).run(&["prepare"]).fails(2, "greeter 1.0 has native code");
    }
}

#[test]
fn pytest_runs_in_the_guest_with_its_own_capturing() {
    let folder = TempDir::new().unwrap();
    let policy = folder.path().join("policy.toml").display().to_string();
    let pins = [
        "pytest==9.2.0",
        "iniconfig==2.3.1",
        "packaging==26.4",
        "pluggy==1.7.0",
        "pygments==2.21.1",
    ];
    wardian(&[&["policy", "add", &policy], &pins[..]].concat()).finish().success();
    let code = r#"
import pathlib, pytest
pathlib.Path("test_it.py").write_text("""
import os
def test_passes(capfd, tmp_path):
    os.write(1, b'heard')
    assert capfd.readouterr().out == 'heard' and tmp_path.is_dir()
def test_fails():
    print('shown', 'with', 'the failure')
    assert [1, 2] == [1, 3]
""")
int(pytest.main(["-q"]))"#;
    let finished = wardian(&["eval", "--policy", &policy, code]).finish();
    for part in ["1 failed, 1 passed", "At index 1 diff: 2 != 3", "shown with the failure"] {
        assert!(finished.success().contains(part), "{}", finished.success());
    }
}

#[test]
fn the_math_policy_has_sympy() {
    let code = "import sympy; x = sympy.Symbol('x'); sympy.solve(x ** 2 - 2, x)";
    assert_eq!(
        wardian(&["eval", "--policy", "math", code]).finish().success(),
        "[-sqrt(2), sqrt(2)]\n"
    );
}

#[test]
fn an_older_session_is_told_that_a_new_one_has_the_package() {
    let index = Index::with_wheel(&["py3-none-any"]);
    let [state, calls] = ["state", "calls"].map(|name| index.folder.path().join(name));
    let arguments = r#"{"session": "s", "code": "import greeter"}"#;
    std::fs::write(&calls, format!(r#"{{"name": "run_python", "arguments": {arguments}}}"#))
        .unwrap();
    let args = ["call", "--state", state.to_str().unwrap(), calls.to_str().unwrap()];
    assert!(wardian(&args).finish().stdout.contains("No module named 'greeter'"));
    assert!(index.run(&args).stdout.contains("A new session has it"));
}
