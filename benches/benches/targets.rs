//! The speed targets, each as a ratio between things measured in turns within this one run.

use std::process::Command;

use anyhow::{Result, ensure};
use wardian::{Policy, Request, Sandbox, Value};
use wardian_benches::{Samples, real_python, spawn, verdict, wardian_binary};

const ROUNDS: usize = 20;

fn main() -> Result<()> {
    let sandbox = Sandbox::new(Policy::default())?;
    fresh_call_against_a_process(&sandbox)?;
    command_against_python()
}

fn fresh_expression(sandbox: &Sandbox) -> Result<()> {
    let outcome = sandbox.run_blocking(Request::new("x * 2 + 1").input("x", 20))?;
    ensure!(outcome.result == Some(Value::Int(41)));
    Ok(())
}

fn fresh_call_against_a_process(sandbox: &Sandbox) -> Result<()> {
    let mut python = Command::new(real_python()?);
    python.args(["-I", "-S", "-c", "x = 20; print(x * 2 + 1)"]);
    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        ours.take(1000, || fresh_expression(sandbox))?;
        theirs.take(5, || spawn(&mut python, "41\n"))?;
    }
    let ratio = theirs.report("python3 -I -S -c") / ours.report("fresh x * 2 + 1");
    println!("  p99 under 1 ms: {}", ours.percentile(99) < 1000.0);
    verdict("times quicker", ratio, "70 or more", ratio >= 70.0);
    Ok(())
}

fn command_against_python() -> Result<()> {
    let (mut wardian, mut python) = (Command::new(wardian_binary()?), Command::new(real_python()?));
    wardian.args(["eval", "1"]);
    python.args(["-c", "1"]);
    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        ours.take(5, || spawn(&mut wardian, "1\n"))?;
        theirs.take(5, || spawn(&mut python, ""))?;
    }
    let ratio = ours.report("wardian eval 1") / theirs.report("python3 -c 1");
    verdict("share of Python's time", ratio, "1 or less", ratio <= 1.0);
    Ok(())
}
