//! Checks of the boundary. Each takes any bytes, and panics if a promise is broken.
//!
//! `targets/` gives them to libFuzzer, and the tests here give them seeded random bytes.

#![allow(missing_docs, reason = "each file says what its check is")]

mod agent_frames;
mod allocation;
mod bundles;
mod frames;
mod generate;
mod hostile_guest;
mod hostile_processes;
mod images;
mod invocations;
mod json_values;
mod judging;
mod mcp_messages;
mod paths;
mod policies;
mod programs;
mod quota_model;
mod saved_sessions;
mod scene;
mod session_files;
mod tables;
mod tool_calls;
mod upstream;

use arbitrary::{Result, Unstructured};

type Input<'a> = Unstructured<'a>;

macro_rules! checks {
    ($($module:ident::$name:ident, $cases:literal;)*) => {
        $(pub fn $name(bytes: &[u8]) {
            // An error only says that the bytes ran out.
            let _: Result<()> = $module::$name(&mut Input::new(bytes));
        })*

        #[cfg(test)]
        mod tests {
            $(#[test]
            fn $name() {
                super::with_seeded_inputs($cases, super::$name);
            })*
        }
    };
}

checks! {
    frames::values, 5000;
    frames::round_trips, 1000;
    frames::outcomes, 5000;
    frames::host_calls, 3000;
    tables::tables, 3000;
    bundles::bundles, 5000;
    saved_sessions::saved_sessions, 1000;
    agent_frames::agent_frames, 2000;
    paths::paths, 2000;
    session_files::session_files, 1000;
    session_files::file_texts, 5000;
    policies::policies, 3000;
    json_values::json_values, 5000;
    mcp_messages::mcp_messages, 5000;
    tool_calls::tool_calls, 2000;
    tool_calls::requests, 1000;
    upstream::signatures, 2000;
    upstream::upstream_results, 3000;
    judging::verdicts, 3000;
    judging::forged_answers, 1000;
    judging::run_code_requests, 3000;
    judging::submissions, 3000;
    images::images, 500;
    hostile_guest::hostile_guest, 500;
    hostile_processes::hostile_processes, 20_000;
    invocations::invocations, 5000;
    programs::programs, 500;
}

/// `WARDIAN_FUZZ_CASES` takes the place of `cases`, for a long run without libFuzzer's overhead.
#[cfg(test)]
fn with_seeded_inputs(cases: u64, check: fn(&[u8])) {
    use rand_chacha::rand_core::{Rng, SeedableRng};
    let cases = std::env::var("WARDIAN_FUZZ_CASES").map_or(cases, |count| count.parse().unwrap());
    for seed in 0..cases {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let mut bytes = vec![0; random.next_u32() as usize % 2048];
        random.fill_bytes(&mut bytes);
        assert!(std::panic::catch_unwind(|| check(&bytes)).is_ok(), "with the seed {seed}");
    }
}
