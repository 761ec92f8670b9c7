//! Evaluates a formula, runs a script that fails, and stops one that never ends.
//!
//! Run it with `cargo run --release --example quickstart`.

use std::time::Duration;

use wardian::{Policy, Request, Sandbox, Status};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let sandbox = Sandbox::new(Policy::default())?;

    let formula =
        Request::new("round(price * (1 + tax), 2)").input("price", 19.5).input("tax", 0.25);
    let outcome = sandbox.run(formula).await?;
    println!("{:?} in {} µs", outcome.result, outcome.usage.wall_us);

    // What the code did wrong is data. `?` is only for failures of the host.
    let outcome = sandbox.run(Request::new("print('dividing')\n1 / 0")).await?;
    if let Some(error) = outcome.error {
        print!("{}{}", outcome.stdout, error.traceback);
    }

    let endless = Request::new("while True: pass").timeout(Duration::from_millis(50));
    let outcome = sandbox.run(endless).await?;
    anyhow::ensure!(outcome.status == Status::Timeout);
    println!("stopped after {} units of fuel", outcome.usage.fuel);
    Ok(())
}
