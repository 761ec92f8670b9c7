//! For tests that change what all of a process's threads share.

/// Runs the calling test alone in a new process. Gives how that ended, or `None` inside it.
pub fn in_own_process() -> Option<std::process::Output> {
    const MARK: &str = "WARDIAN_TEST_IS_ALONE";
    std::env::var_os(MARK).is_none().then(|| {
        let name = std::thread::current().name().unwrap().to_owned();
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", &name]).env(MARK, "1").output().unwrap()
    })
}

pub fn passes_alone(test: impl FnOnce()) {
    let Some(ended) = in_own_process() else { return test() };
    let report = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.success() && report.contains("1 passed"), "{ended:?}");
}
