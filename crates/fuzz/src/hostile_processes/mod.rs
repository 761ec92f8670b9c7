//! One hostile guest, compiled once, that takes its calls from the input: processes, signals, pipes
//! and locks. It writes down what it was granted, and a model checks that against the limits.

mod guest;
mod model;
mod steps;

use std::time::{Duration, SystemTime};

use arbitrary::Result;

use super::generate::pick;
use super::{Input, allocation};
use wardian_base::executor::block_on;
use wardian_data::{Policy, Request, Status};
use wardian_run::{Backend, Ended, Job, Work};
use wardian_wasm::hand_made;

pub fn hostile_processes(input: &mut Input<'_>) -> Result<()> {
    let mut policy = Policy::default();
    policy.processes.max = pick(input, &[1, 2, 2, 3, 6])?;
    policy.limits.memory = pick(input, &[5 << 20, 9 << 20, 20 << 20])?;
    policy.limits.fuel = pick(input, &[4_000_000, 12_000_000])?;
    policy.workspace.open_files = pick(input, &[4, 7])?;
    // No step waits for long, so reaching this means that a process was not woken.
    policy.limits.timeout = Duration::from_secs(60);
    let steps = steps::generate(input)?;

    let request = Request::new("").stdin(guest::encode(&steps));
    let request = request.seed(0).fixed_clock(SystemTime::UNIX_EPOCH);
    let os = hand_made::os(&policy, &request);
    let (job, stdin) = Job::bare(request, &policy.limits, Work::Run);
    let job = Job { most_children: policy.processes.max, ..job };
    let backend = &*guest::BACKEND;
    let ran = allocation::within(4 << 20, || block_on(backend.run(&job, os, stdin)));
    let (outcome, Ended::Done(mut os)) = ran.unwrap() else { panic!("the call has not ended") };

    assert_ne!(outcome.status, Status::Timeout);
    model::check(&policy, &steps, &guest::notes(&outcome.stdout), os.children_started);
    // Nothing of a child is left: once the first process has closed its own, no file is open.
    for number in 0..os.descriptors.limit() {
        let _ = os.descriptors.close(number);
    }
    assert_eq!((os.descriptors.open_files(), os.descriptors.held_bytes()), (1, 0));
    Ok(())
}
