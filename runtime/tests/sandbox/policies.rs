//! Policy files, and the settings that no other file tests.

use std::fs;
use std::time::Duration;

use wardian::{Policy, Request, Sandbox, Status};

use crate::support::{Expect, assert_contains};

fn policy(settings: &str) -> wardian::Result<Policy> {
    Policy::from_toml(&format!("version = 1\n{settings}"))
}

#[test]
fn the_shipped_policies_have_their_documented_limits() {
    assert_eq!(Policy::load("default").unwrap(), Policy::default());
    for (name, seconds, mebibytes, workspace) in [
        ("pure", 1, 64, 0),
        ("default", 10, 256, 64),
        ("data", 60, 2048, 1024),
        ("shell", 60, 256, 64),
    ] {
        let policy = Policy::load(name).unwrap();
        assert_eq!(
            (policy.limits.timeout.as_secs(), policy.limits.memory >> 20),
            (seconds, mebibytes)
        );
        assert_eq!((policy.workspace.size >> 20) * u64::from(policy.workspace.enabled), workspace);
        assert_eq!(policy.microvm.enabled, name == "shell");

        let mut shown = Policy::from_toml(&policy.to_toml().unwrap()).unwrap();
        shown.name = name.into();
        assert_eq!(shown, policy);
    }
}

#[test]
fn a_file_extends_others_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir(path("shared")).unwrap();
    fs::write(
        path("shared/base.toml"),
        "version = 1\nextends = 'pure'\nlimits.memory = '64 MB'\nworkspace.mount_roots = ['sets']",
    )
    .unwrap();
    fs::write(path("mine.toml"), "\u{feff}version = 1\r\n\r\nextends = 'shared/base.toml'\r\n[limits]\r\ntimeout = '1.5s'\r\n").unwrap();
    let mine = Policy::load(path("mine.toml")).unwrap();
    assert_eq!((&*mine.name, mine.limits.timeout), ("mine", Duration::from_millis(1500)));
    assert_eq!((mine.limits.memory, mine.limits.source), (64_000_000, 4000));
    assert_eq!(mine.workspace.mount_roots, [path("shared/sets")]);

    fs::write(path("shared/base.toml"), "version = 1\nextends = '../mine.toml'").unwrap();
    assert_contains(&Policy::load(path("mine.toml")).unwrap_err().to_string(), "goes in a circle");
    fs::write(path("mine.toml"), b"\xff\xfev\0").unwrap();
    assert_contains(&Policy::load(path("mine.toml")).unwrap_err().to_string(), "save it as UTF-8");
}

#[test]
fn a_mistake_gets_its_line_and_the_accepted_form() {
    for (settings, line, advice) in [
        ("[limits]\ntimout = '1s'", 3, "did you mean `timeout`?"),
        ("memory = '1GiB'", 2, "did you mean `memory` under [limits]?"),
        ("[limit]", 2, "did you mean `limits`?"),
        ("[limits]\n\nmemory = 'lots'", 4, "like \"64MiB\""),
        ("[limits]\nmemory = '8GiB'", 3, "from 1MiB to 4GiB"),
        ("[limits]\nmemory = 64", 3, "is 64B, but must be from 1MiB"),
        ("limits.fuel = -1", 2, "a whole number"),
        ("checks.deny_imports = 'os'", 2, "a list"),
        ("checks.deny_imports = ['os, sys']", 2, "a module's name"),
        ("workspace.mount_roots = ['']", 2, "like \"/srv/data\""),
        ("extends = 'strict'", 2, "(pure, formula, default"),
        ("[limits]\ntimeout = 2s", 3, "quoted"),
    ] {
        let message = policy(settings).unwrap_err().to_string();
        assert_contains(&message, &format!("line {line}: "));
        assert_contains(&message, advice);
    }
    assert_contains(&Policy::from_toml("").unwrap_err().to_string(), "`version = 1`");
    assert_contains(
        &Policy::from_toml("version = 2\nnew = 1").unwrap_err().to_string(),
        "version is 2",
    );
}

#[test]
fn the_guest_gets_the_listed_variables_and_no_others() {
    let listed =
        policy("[environment]\npass = ['CARGO_PKG_NAME', 'NOT_SET_HERE']\nset = { MODE = 'a b' }");
    let outcome = Sandbox::new(listed.unwrap())
        .unwrap()
        .run_blocking(Request::new("import os; dict(os.environ)"));
    assert_eq!(outcome.unwrap().repr(), "{'CARGO_PKG_NAME': 'wardian', 'MODE': 'a b'}");
}

#[test]
fn preloaded_modules_are_in_that_policys_snapshot_only() {
    let probe = || Request::new("import sys; 'wave' in sys.modules");
    let preloading = Sandbox::new(policy("python.preload = ['wave']").unwrap()).unwrap();
    assert_eq!(preloading.run_blocking(probe()).unwrap().repr(), "True");
    assert_eq!(crate::support::run(probe()).repr(), "False");
    let missing = Sandbox::new(policy("python.preload = ['absent']").unwrap()).unwrap_err();
    assert_contains(
        &missing.to_string(),
        "python.preload: ModuleNotFoundError: No module named 'absent'",
    );
}

#[test]
fn static_checks_name_the_line_and_the_reason() {
    let rules = "[checks]\nallow_imports = ['math', 'xml']\ndeny_imports = ['xml.dom']\ndeny_names = ['eval']\nallow_private_attributes = false";
    let checked = Sandbox::new(policy(rules).unwrap()).unwrap();
    let run = |code| checked.run_blocking(Request::new(code)).unwrap();
    assert_eq!(
        run("import xml.sax\nfrom math import pi\n_evaluate = 'import os'\nround(pi)").repr(),
        "3"
    );
    for (code, reason) in [
        (
            "print(1)\ndef f():\n    import math, mathx\nimport os",
            "line 3: the policy does not allow importing 'mathx'; it allows math, xml",
        ),
        ("from xml import dom", "importing 'xml.dom'"),
        ("from os.path import *", "importing 'os.path'"),
        ("from . import math", "importing '.'"),
        ("f'{eval}'", "the name 'eval'"),
        ("ｅval('1')", "the name 'eval'"),
        ("(''\n.__doc__)", "line 2: the policy does not allow the private attribute '__doc__'"),
        ("match 1:\n    case int(__class__=kind): pass", "'__class__'"),
    ] {
        let outcome = run(code);
        assert_contains(outcome.message(Status::Rejected), reason);
        assert_eq!(outcome.stdout, "");
    }
    assert_eq!(run("import (").error.unwrap().type_name, "SyntaxError");
}

#[test]
fn serde_refuses_what_it_would_have_to_ignore() {
    let error = |text| toml::from_str::<Policy>(text).unwrap_err().to_string();
    assert_contains(&error("version = 1\nextends = 'pure'"), "use Policy::from_toml");
    assert_contains(&error("version = 2"), "version is 2");
    let mut pure = Policy::load("pure").unwrap();
    pure.name = "default".into();
    assert_eq!(serde_json::from_value::<Policy>(serde_json::json!(pure)).unwrap(), pure);
    assert_eq!(toml::from_str::<Policy>("extends = 'default'").unwrap(), Policy::default());
}

#[test]
fn the_time_zone_is_the_one_that_the_policy_sets() {
    let sandbox = Sandbox::new(policy("environment.set.TZ = 'Asia/Tokyo'").unwrap()).unwrap();
    let outcome = sandbox.run_blocking(Request::new("import time; time.ctime(0)")).unwrap();
    assert_eq!(outcome.repr(), "'Thu Jan  1 09:00:00 1970'");
}
