//! Living inside someone else's process: its forks, its signal handlers and its resource limits.
//!
//! The application may fork, replace a handler or block a signal at any moment and on any thread,
//! without telling us.

mod children;
pub(crate) mod fork;
pub(crate) mod headroom;
mod per_process;
pub(crate) mod traps;

pub(crate) use children::{Inheritable, Moment};
pub(crate) use per_process::{BuiltOnce, PerProcess, Turns};

/// Runs the calling test alone in a new process, since it changes what all threads share. Gives how
/// that process ended, or `None` inside it.
#[cfg(test)]
pub(crate) fn in_own_process() -> Option<std::process::Output> {
    const MARK: &str = "WARDIAN_TEST_IS_ALONE";
    std::env::var_os(MARK).is_none().then(|| {
        let name = std::thread::current().name().unwrap().to_owned();
        let mut command = std::process::Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", "--nocapture", &name]).env(MARK, "1").output().unwrap()
    })
}

#[cfg(test)]
pub(crate) fn passes_alone(test: impl FnOnce()) {
    let Some(ended) = in_own_process() else { return test() };
    let report = String::from_utf8_lossy(&ended.stdout);
    assert!(ended.status.success() && report.contains("1 passed"), "{ended:?}");
}
