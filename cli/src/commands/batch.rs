//! `wardian batch`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use wardian::{Cancel, InvalidRequest, Request, Sandbox};

use super::stream::{Input, answer_in_parallel};
use crate::args::BatchArgs;
use crate::lines::Line;
use crate::{setup, terminal};

pub fn batch(args: BatchArgs) -> Result<u8> {
    let input = Input::open(args.requests.as_deref())?;
    args.request.prepare_out()?;
    let lost_a_file = Arc::new(AtomicBool::new(false));
    let was_file_lost = lost_a_file.clone();
    let answer = move |sandbox: &Sandbox, cancel: &Cancel, Line { number, text }| {
        let request = text.map_err(InvalidRequest::new).and_then(|text| Request::from_json(&text));
        let mut outcome = match request {
            Ok(request) => {
                let request = args.request.apply(request);
                sandbox.run_blocking(request.cancel_with(cancel))?
            }
            Err(invalid) => sandbox.reject(setup::at_line(number, invalid))?,
        };
        // One guest's choice of names must not end the batch.
        if let Some(out) = args.request.out.as_ref().filter(|_| !outcome.files.is_empty())
            && let Err(error) = outcome.save_files(out.join(number.to_string()))
        {
            terminal::note(&format!("line {number}: {error}"));
            outcome.warnings.push("some files could not be saved".into());
            was_file_lost.store(true, Ordering::Relaxed);
        }
        Ok((serde_json::to_vec(&outcome)?, outcome.ok()))
    };
    let code = answer_in_parallel(input, (&args.sandbox, args.jobs), "not ok", answer)?;
    anyhow::ensure!(!lost_a_file.load(Ordering::Relaxed), "some files could not be saved");
    Ok(code)
}
