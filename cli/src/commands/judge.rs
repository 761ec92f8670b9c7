//! `wardian judge`.

use anyhow::Result;
use wardian::judging::{Rules, Submission};
use wardian::{Cancel, InvalidRequest, Sandbox};

use super::stream::{Input, answer_in_parallel};
use crate::args::JudgeArgs;
use crate::lines::Line;
use crate::setup;

pub fn judge(args: &JudgeArgs) -> Result<u8> {
    let rules = Rules::default()
        .exact(args.exact)
        .tolerance(args.tolerance)
        .tuples_as_lists(args.tuples_as_lists)
        .stop_at_first_failure(args.stop_at_first_failure);
    let answer = move |sandbox: &Sandbox, cancel: &Cancel, Line { number, text }| {
        let read = text.map_err(InvalidRequest::new).and_then(|text| Submission::from_json(&text));
        let report = match read.and_then(|submission| submission.checked(&rules)) {
            Ok(Submission { request, cases, .. }) => {
                let request = request.caller(setup::caller()).cancel_with(cancel);
                sandbox.judge_blocking(request, &cases, &rules)?
            }
            Err(invalid) => sandbox.reject(setup::at_line(number, invalid))?.into(),
        };
        Ok((serde_json::to_vec(&report)?, report.passed))
    };
    let input = Input::open(args.submissions.as_deref())?;
    answer_in_parallel(input, (&args.sandbox, args.jobs), "failed", answer)
}
