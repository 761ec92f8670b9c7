//! What the benchmarks share.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Timings of one kind of work.
#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    /// Times `count` calls, each on its own.
    pub fn take(&mut self, count: usize, mut work: impl FnMut() -> Result<()>) -> Result<()> {
        for _ in 0..count {
            let started = Instant::now();
            work()?;
            self.0.push(started.elapsed());
        }
        Ok(())
    }

    /// Adds a time that was measured elsewhere.
    pub fn add(&mut self, time: Duration) {
        self.0.push(time);
    }

    /// In microseconds.
    pub fn percentile(&mut self, percent: usize) -> f64 {
        self.0.sort();
        self.0[(self.0.len() - 1) * percent / 100].as_secs_f64() * 1e6
    }

    /// Prints p50 and p99, and returns the first.
    pub fn report(&mut self, name: &str) -> f64 {
        let (median, worst) = (self.percentile(50), self.percentile(99));
        println!("{name:<44} p50 {median:>11.1} µs   p99 {worst:>11.1} µs");
        median
    }
}

/// Prints a figure beside its target.
pub fn verdict(name: &str, figure: f64, target: &str, is_met: bool) {
    println!(
        "  {name}: {figure:.2} (target {target}: {})\n",
        if is_met { "met" } else { "MISSED" }
    );
}

/// The interpreter itself, since `python3` may be a version manager's slow shim.
pub fn real_python() -> Result<PathBuf> {
    let asked = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    Ok(String::from_utf8(asked.context("cannot run python3")?.stdout)?.trim_end().into())
}

/// The `wardian` command of the same build.
pub fn wardian_binary() -> Result<PathBuf> {
    let binary = std::env::current_exe()?.with_file_name("../wardian");
    ensure!(binary.exists(), "run `cargo build --release` first");
    Ok(binary)
}

/// Runs a process to its end, and checks what it printed.
pub fn spawn(command: &mut Command, expected: &str) -> Result<()> {
    let output = command.stdin(Stdio::null()).output()?;
    ensure!(output.status.success() && output.stdout == expected.as_bytes(), "{output:?}");
    Ok(())
}

/// The bytes of this process that no file backs.
pub fn private_memory() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")).context("no RssAnon")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}
