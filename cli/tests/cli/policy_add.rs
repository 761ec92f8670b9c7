//! `policy add`, against an index in a folder.

use std::fs;
use std::process::Command;

use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::support::{Drive, Finished, wardian};

const MAKE_WHEEL: &str = r#"
import json, sys, zipfile
name, version, tag, requires, files = json.loads(sys.argv[1])
requires = "".join(f"Requires-Dist: {one}\n" for one in requires)
with zipfile.ZipFile(f"{name}-{version}-{tag}.whl", "w") as wheel:
    for path, text in {
        f"{name}-{version}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        f"{name}-{version}.dist-info/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
        **files,
    }.items():
        wheel.writestr(zipfile.ZipInfo(path), text)
"#;
const PURE: &str = "py3-none-any";
const NATIVE: &str = "cp313-cp313-manylinux_2_17_x86_64";

struct Index(TempDir);

impl Index {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn publish(&self, name: &str, version: &str, tag: &str, requires: &[&str], files: Json) {
        let wheel = json!([name, version, tag, requires, files]).to_string();
        let mut python = Command::new("python3");
        assert!(
            python
                .args(["-c", MAKE_WHEEL, &wheel])
                .current_dir(&self.0)
                .status()
                .unwrap()
                .success()
        );
    }

    fn module(&self, name: &str, version: &str, requires: &[&str]) {
        self.publish(
            name,
            version,
            PURE,
            requires,
            json!({format!("{name}.py"): format!("V = {version}")}),
        );
    }

    fn run(&self, args: &[&str]) -> Finished {
        let mut command = wardian(args);
        command
            .env("PIP_NO_INDEX", "1")
            .env("PIP_FIND_LINKS", self.0.path())
            .current_dir(&self.0)
            .finish()
    }

    fn add(&self, name: &str) -> Finished {
        self.run(&["policy", "add", "p.toml", name])
    }

    fn eval(&self, code: &str) -> String {
        self.run(&["eval", "--policy", "p.toml", code]).success().trim().into()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn policy(&self) -> String {
        fs::read_to_string(self.0.path().join("p.toml")).unwrap()
    }
}

#[test]
fn dependencies_are_those_of_the_guest_and_pins_stay_until_they_are_named() {
    let index = Index::new();
    index.module(
        "app",
        "1.0",
        &["for_guest; python_version >= '3.13'", "absent; sys_platform == 'linux'"],
    );
    index.module("for_guest", "1.0", &[]);
    assert_eq!(index.add("App").success(), "app 1.0\nfor-guest 1.0\n");

    index.module("for_guest", "2.0", &[]);
    index.module("other", "1.0", &["for.guest"]);
    assert_eq!(index.add("other").success(), "other 1.0\n");
    index.write("p.toml", &index.policy().replace("\"1.0\"", "\"1.0\" # why"));
    assert_eq!(index.add("for_guest>1").success(), "for-guest 2.0\n");
    assert!(index.policy().contains("\"2.0\" # why"), "{}", index.policy());
    assert_eq!(index.eval("import app, for_guest; app.V, for_guest.V"), "(1.0, 2.0)");

    let prepared = index.run(&["prepare", "--policy", "p.toml"]);
    assert!(!prepared.stderr.contains("Compiling Python"), "it shares the default snapshot");
    wardian(&["eval", "import app"]).finish().fails(1, "No module named 'app'");
}

#[test]
fn a_file_keeps_its_comments_its_form_and_what_it_inherits() {
    let index = Index::new();
    ["first", "second"].iter().for_each(|name| index.module(name, "1.0", &[]));
    index.run(&["policy", "add", "base.toml", "first"]).success();
    for rest in [
        "",
        "[python] # ours\npreload = []\n",
        "python = { packages = [] }\n",
        "python.preload = []\n",
    ] {
        let text = format!("# Why\nversion = 1\nextends = 'base.toml' # theirs\n{rest}");
        index.write("p.toml", &format!("\u{feff}{}", text.replace('\n', "\r\n")));
        index.add("second").success();
        let edited = index.policy();
        assert!(edited.contains("# Why\r\n") && edited.contains("# theirs\r\n"), "{edited}");
        assert_eq!(edited.contains("# ours\r\n"), rest.contains("# ours"));
        let has_first =
            index.eval("import second, importlib.util as u; bool(u.find_spec('first'))");
        assert_eq!(has_first == "True", !rest.contains("packages"), "{edited}");
    }
}

#[test]
fn c_that_is_optional_is_left_out_and_pth_files_are_followed() {
    let index = Index::new();
    let optional = "try: from ._fast import KIND\nexcept ImportError: KIND = 'python'";
    let files = json!({
        "quick/__init__.py": optional, "quick/_fast.cpython-313-x86_64-linux-gnu.so": "",
        "quick.pth": "extra\nimport sys; sys.hooks = [*getattr(sys, 'hooks', []), 1]\n", "extra/beside.py": "",
    });
    index.publish("quick", "1.0", NATIVE, &[], files);
    index.add("quick").success();
    assert_eq!(index.eval("import sys, beside, quick; quick.KIND, sys.hooks"), "('python', [1])");
    let session = wardian(&["repl", "--policy", "p.toml"])
        .current_dir(&index.0)
        .feed("import sys\nsys.hooks\n");
    assert!(session.success().contains("[1]"), "{}", session.stdout);
}

#[test]
fn what_cannot_work_is_refused_and_changes_nothing() {
    let index = Index::new();
    let files = json!({"at_once/__init__.py": "from . import _c", "at_once/_c.so": ""});
    index.publish("at_once", "1.0", NATIVE, &[], files);
    let files =
        json!({"later/__init__.py": "", "later/a.py": "from . import _c", "later/_c.so": ""});
    index.publish("later", "1.0", NATIVE, &[], files);
    let (source, mark) = (index.0.path().join("source"), index.0.path().join("ran"));
    fs::create_dir(&source).unwrap();
    index.write("source/setup.py", &format!("open({mark:?}, 'w')"));
    index.module("sly", "1.0", &[&format!("source @ file://{}", source.display())]);

    for name in ["lxml", "scipy"] {
        let files = json!({format!("{name}.py"): "import _c", "_c.so": ""});
        index.publish(name, "1.0", NATIVE, &[], files);
    }
    index.module("memos", "1.0", &["lxml"]);
    index.module("fits", "1.0", &["lxml", "scipy"]);

    index.write("p.toml", "version = 1\n");
    for (name, why) in [
        ("memos", "extends = \"analysis\""),
        ("fits", "extends = \"science\""),
        ("later", "wardian policy add --vm"),
        ("absent", "Check the name"),
        ("at_once", "at-once 1.0 has native code"),
        ("later", "later 1.0 has native code"),
        ("sly", "is not a wheel"),
        ("absent", "cannot resolve absent"),
        ("./source", "is not a package on the index"),
    ] {
        index.add(name).fails(2, why);
    }
    assert_eq!((index.policy().as_str(), mark.exists()), ("version = 1\n", false));
    index.run(&["policy", "add", "default", "later"]).fails(2, "is a shipped policy");
}

#[test]
fn the_vms_wheels_are_those_of_its_own_python_and_are_checked_before_an_image_is_built() {
    let index = Index::new();
    let requires = ["linux; sys_platform == 'linux'", "old; python_version < '3.13'"];
    index.publish("fast", "1.0", NATIVE, &requires, json!({"fast.so": ""}));
    index.publish("fast", "0.9", &NATIVE.replace("313", "311"), &requires, json!({"fast.so": ""}));
    ["linux", "old"].iter().for_each(|name| index.module(name, "1.0", &[]));
    let add = |file| index.run(&["policy", "add", "--vm", file, "fast"]);
    assert_eq!(add("p.toml").success(), "fast 1.0\nlinux 1.0\n");
    assert!(index.policy().contains("extends = \"coding\"\n\n[[microvm.wheels]]\nname = \"fast\""));
    index.write("12.toml", "version = 1\nmicrovm.release = 12\n");
    let older = add("12.toml");
    assert_eq!(older.stdout, "fast 0.9\nlinux 1.0\nold 1.0\n");
    assert!(older.stderr.contains("does not grant the microVM"), "{}", older.stderr);
    index.write("11.toml", "version = 1\nmicrovm.release = 11\n");
    index.run(&["policy", "check", "11.toml"]).fails(2, "12 or \"bookworm\"");

    index.publish("fast", "1.0", NATIVE, &requires, json!({"fast.so": "swapped"}));
    index.run(&["prepare", "--vm", "--policy", "p.toml"]).fails(2, "but the policy pins");
}
