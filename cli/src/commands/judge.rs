//! `wardian judge`.

use anyhow::Result;
use wardian::judging::{Rules, Submission};
use wardian::{Cancel, InvalidRequest, Sandbox};

use super::stream::{Input, answer_in_parallel};
use crate::args::JudgeArgs;
use crate::exit::Usage;
use crate::lines::Line;
use crate::setup;

pub fn judge(args: &JudgeArgs) -> Result<u8> {
    let mut usual = Rules::default()
        .exact(args.exact)
        .by_lines(args.by_lines)
        .module(&args.module)
        .tolerance(args.tolerance)
        .tuples_as_lists(args.tuples_as_lists)
        .stop_at_first_failure(args.stop_at_first_failure);
    if let Some(file) = &args.prelude {
        let unreadable = |why| Usage(format!("cannot read {}: {why}", file.display()));
        usual = usual.prelude(std::fs::read_to_string(file).map_err(unreadable)?);
    }
    let answer = move |sandbox: &Sandbox, cancel: &Cancel, Line { number, text }| {
        let text = text.map_err(InvalidRequest::new);
        let report = match text.and_then(|text| Submission::checked_from_json(&text, &usual)) {
            Ok(Submission { request, cases, rules, .. }) => {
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
