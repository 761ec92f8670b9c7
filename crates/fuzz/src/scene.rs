//! What the checks run in: small limits, a folder to mount, and canaries beside it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::TempDir;

use wardian::Sandbox;
use wardian_data::{Outcome, Policy, Request, Value};

const SECRET: &[u8] = b"what the canary holds";

/// Limits that a short input can reach.
pub fn policy() -> Policy {
    let mut policy = Policy::default();
    let (limits, workspace) = (&mut policy.limits, &mut policy.workspace);
    (limits.timeout, limits.fuel, limits.memory) = (Duration::from_secs(5), 100_000_000, 32 << 20);
    (limits.output, limits.value) = (4096, 128 << 10);
    (workspace.size, workspace.entries, workspace.depth, workspace.open_files) = (3000, 6, 2, 4);
    (policy.functions.calls, policy.functions.size, policy.tools.output) = (4, 1024, 1024);
    policy
}

pub fn sandbox() -> &'static Sandbox {
    static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
        let sandbox = Sandbox::new(policy()).unwrap();
        // The first call of any session copies the snapshot, which no input should be charged for.
        sandbox.session().unwrap().run_blocking(Request::new("")).unwrap();
        sandbox
    });
    &SANDBOX
}

/// Holds of every outcome, whatever ran.
pub fn check_outcome(outcome: &Outcome, policy: &Policy) {
    let (limits, workspace, files) = (&policy.limits, &policy.workspace, &outcome.files);
    assert!(outcome.usage.fuel <= limits.fuel && outcome.usage.peak_memory_bytes <= limits.memory);
    for output in [&outcome.stdout, &outcome.stderr] {
        // A notice stands where the middle was cut.
        assert!(output.chars().count() as u64 <= limits.output + 64);
    }
    assert!(files.len() <= workspace.entries as usize);
    assert!(files.iter().map(|file| file.content.len() as u64).sum::<u64>() <= workspace.size);
    for file in files {
        let parts: Vec<_> = file.path.split('/').collect();
        assert!(parts.len() <= workspace.depth as usize + 1, "{file:?} is too deep");
        assert!(!parts.iter().any(|part| ["", ".", ".."].contains(part)), "{file:?} leads out");
    }
    let json = serde_json::to_vec(outcome).unwrap();
    serde_json::from_slice::<serde::de::IgnoredAny>(&json).unwrap();
}

pub fn check_next_run_is_clean() {
    let code = "import os, sys\n\
        [os.listdir('/work'), os.listdir('/tmp'), os.open('/dev/null', 0), hasattr(sys, 'marked')]";
    let outcome = sandbox().run_blocking(Request::new(code)).unwrap();
    assert_eq!(outcome.result_repr.as_deref(), Some("[[], [], 4, False]"), "{outcome:?}");
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("", ""));
}

/// `public/` may be mounted and `out/` saved into. Both have links to `private/`.
pub struct Scene(TempDir);

impl Scene {
    pub fn new() -> Self {
        let scene = Self(TempDir::with_prefix("wardian-fuzz-").unwrap());
        for folder in ["private", "public", "public/a", "out"] {
            fs::create_dir(scene.path(folder)).unwrap();
        }
        fs::write(scene.path("private/b"), SECRET).unwrap();
        fs::write(scene.path("public/b"), "public").unwrap();
        for folder in ["public", "out"] {
            symlink("../private", scene.path(folder).join("link")).unwrap();
            symlink(scene.path("private/b"), scene.path(folder).join("c")).unwrap();
        }
        scene
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn policy(&self) -> Policy {
        let mut policy = policy();
        policy.workspace.mount_roots = vec![self.path("public")];
        policy
    }

    /// Saves the outcome's files, and checks that nothing outside `out/` was read or changed.
    pub fn check(&self, outcome: &Outcome) {
        check_outcome(outcome, &policy());
        // A name that is one of the links is refused.
        let _ = outcome.save_files(self.path("out"));
        let mut seen = vec![outcome.stdout.as_bytes(), outcome.stderr.as_bytes()];
        seen.extend(outcome.files.iter().map(|file| file.content.as_slice()));
        if let Some(Value::Bytes(memory)) = &outcome.result {
            seen.push(memory);
        }
        let has_secret = |bytes: &&[u8]| bytes.windows(SECRET.len()).any(|part| part == SECRET);
        assert!(!seen.iter().any(has_secret), "the canary was read");

        assert_eq!(names(self.0.path()), ["out", "private", "public"]);
        assert_eq!(names(&self.path("private")), ["b"]);
        assert_eq!(names(&self.path("public")), ["a", "b", "c", "link"]);
        assert_eq!(names(&self.path("public/a")), [""; 0]);
        assert_eq!(fs::read(self.path("private/b")).unwrap(), SECRET);
        assert_eq!(fs::read(self.path("public/b")).unwrap(), b"public");
    }
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.to_string_lossy().into_owned()).collect();
    names.sort();
    names
}
