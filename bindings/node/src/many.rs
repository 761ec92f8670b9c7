//! One piece of code for many cases, or for many rows.
//!
//! - Assumes: the cases and the rows are the application's.
//! - Does not trust: their types, and the size of the results together.

use wardian::judging::{Case, Report, Rules};
use wardian::{Mapper, Pace, Request, Sandbox, Value};

use crate::from_js::{Fields, entries, flag, invalid, list};
use crate::request::{in_camel_case, limits_of_case};
use crate::to_js::{Room, Writer};

pub enum Many {
    Cases(Vec<Case>, Rules),
    Rows(Vec<Vec<(String, Value)>>, OnError),
}

#[derive(PartialEq)]
pub enum OnError {
    Stop,
    GoOn,
}

impl Many {
    /// `None` for a single run.
    pub fn take_from(options: &mut Fields) -> napi::Result<Option<Self>> {
        if let Some(rows) = options.take("rows", list(entries))? {
            let goes_on = options.take("returnErrors", flag)?.unwrap_or_default();
            return Ok(Some(Self::Rows(rows, if goes_on { OnError::GoOn } else { OnError::Stop })));
        }
        let Some(cases) = options.take("cases", list(limits_of_case))? else { return Ok(None) };
        let mut rules = Rules::default();
        for name in Rules::OPTIONS {
            if let Some(value) = options.take(&in_camel_case(name), Ok)? {
                rules = rules.with_option(name, value).map_err(invalid)?;
            }
        }
        Ok(Some(Self::Cases(Case::from_values(cases).map_err(invalid)?, rules)))
    }

    pub async fn run(self, sandbox: Sandbox, request: Request) -> wardian::Result<Writer> {
        match self {
            Self::Cases(cases, rules) => Ok(written(sandbox.judge(request, &cases, &rules).await?)),
            Self::Rows(rows, on_error) => map(&sandbox, request, rows, on_error).await,
        }
    }
}

/// In the order of `toReport` in `lib/judge.ts`.
fn written(report: Report) -> Writer {
    let mut writer = Writer::default();
    writer.list(4).trusted(report.id).trusted(report.passed).trusted(report.warnings);
    writer.list(report.cases.len());
    for case in report.cases {
        writer
            .list(9)
            .trusted(case.verdict.as_str())
            .trusted(case.status.as_str())
            .trusted(case.exit_code)
            .trusted(case.usage.fuel as f64)
            .trusted(case.usage.wall_us as f64)
            .trusted(case.difference)
            .failure(case.error)
            .trusted(case.stdout)
            .trusted(case.stderr);
    }
    writer
}

/// Gives the results, and then the place and the outcome of each row that failed.
async fn map(
    sandbox: &Sandbox,
    request: Request,
    rows: Vec<Vec<(String, Value)>>,
    on_error: OnError,
) -> wardian::Result<Writer> {
    let mut mapper = Mapper::new(sandbox, request, Pace::Eager);
    if on_error == OnError::Stop {
        mapper.stop_at_failure();
    }
    for row in rows {
        mapper.push(&row);
    }
    let mut results = Vec::new();
    while mapper.has_rows() && !(on_error == OnError::Stop && results.iter().any(Result::is_err)) {
        results.append(&mut mapper.run().await?);
    }

    let room = Room::of(sandbox.policy());
    let mut writer = Writer::default();
    let mut failed = Vec::new();
    writer.list(2).list(results.len());
    for (place, result) in results.into_iter().enumerate() {
        writer.untrusted(result.as_ref().unwrap_or(&Value::None), room);
        failed.extend(result.err().map(|outcome| (place, outcome)));
    }
    writer.list(failed.len());
    for (place, outcome) in failed {
        writer.list(2).trusted(place as f64).append(Writer::outcome(*outcome, room));
    }
    Ok(writer)
}
