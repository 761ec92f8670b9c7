//! What a grader's file and a solution's answer go through.

use std::io::{BufReader, Read};

use arbitrary::Result;

use super::generate::{damage, encoded, object, pick, several, text, value};
use super::{Input, allocation};
use wardian_data::json_array::ArrayAsLines;
use wardian_data::judging::{Case, Rules, Submission, Verdict};
use wardian_data::value::wire::Reader;
use wardian_data::{Outcome, Status, Value};

/// Any answer gets a bounded verdict and a plain form, and the right one is accepted.
pub fn verdicts(input: &mut Input<'_>) -> Result<()> {
    let rules = Rules::default().exact(input.arbitrary()?).tuples_as_lists(input.arbitrary()?);
    let rules = rules.tolerance(pick(input, &[0.0, 1e-6])?);
    let (expected, printed) = (value(input, 3)?, text(input)?);
    let case = Case::call("f", []).expect_result(expected.clone()).expect_stdout(&printed);
    let judge = |result, stdout| {
        let mut outcome = Outcome::new(Status::Ok);
        outcome.result = Some(result);
        outcome.stdout = stdout;
        rules.verdict(0, &case, outcome)
    };
    let is_comparable = !format!("{expected:?}").contains("Opaque");
    let right = judge(expected.clone(), printed.clone());
    assert!(right.verdict == Verdict::Accepted || !is_comparable, "{expected:?}: {right:?}");
    let longer = judge(expected.clone(), format!("{printed} more"));
    assert_eq!(longer.verdict, Verdict::WrongAnswer);

    let Ok(got) = Reader(&damage(input, encoded(&expected))?).value(u64::MAX) else {
        return Ok(());
    };
    if let Some(plain) = allocation::within(1 << 20, || got.to_plain(16 << 10)) {
        assert!(plain.as_json().is_some(), "{plain:?}");
    }
    let stdout = String::from_utf8_lossy(&damage(input, printed.clone())?).into();
    let report = judge(got, stdout);
    assert_eq!(report.difference.is_some(), report.verdict == Verdict::WrongAnswer);
    assert!(report.difference.is_none_or(|text| text.chars().count() <= 1000));
    Ok(())
}

#[test]
fn a_huge_key_or_member_costs_the_host_no_more_than_the_expected_one() {
    let huge = Value::Tuple(vec![Value::Float(1.1e-300); 10_000]);
    let holders: [fn(Value) -> Value; 2] =
        [|member| Value::Set(vec![member]), |key| Value::Dict(vec![(key, Value::None)])];
    for holding in holders {
        let case = Case::call("f", []).expect_result(holding(1.into()));
        let mut outcome = Outcome::new(Status::Ok);
        outcome.result = Some(holding(huge.clone()));
        let report = allocation::within(64 << 10, || Rules::default().verdict(0, &case, outcome));
        assert_eq!(report.verdict, Verdict::WrongAnswer);
    }
}

/// An array gives the lines that its items would be, and Python's words mean what they do there.
pub fn submissions(input: &mut Input<'_>) -> Result<()> {
    let items = several(input, 3, |input| {
        let (case, word) = (object(input, &Case::KEYS, 2)?, pick(input, &["NaN", "-Infinity"])?);
        Ok(format!("{{\"id\":[{word},\"NaN]\\\"\"],\n\"code\":\"1\",\"cases\":[{case}]}}"))
    })?;
    let array = format!("[\n{}]", items.join(","));
    let lines = |bytes: &[u8], capacity| {
        let mut lines = Vec::new();
        let read =
            ArrayAsLines::new(BufReader::with_capacity(capacity, bytes)).read_to_end(&mut lines);
        (lines, read.is_ok())
    };
    if serde_json::from_str::<serde::de::IgnoredAny>(
        &array.replace("[NaN,", "[").replace("[-Infinity,", "["),
    )
    .is_ok()
    {
        let expected: Vec<_> = items.iter().map(|item| item.replace('\n', " ")).collect();
        assert_eq!(
            lines(array.as_bytes(), 7),
            (format!(" {}\n", expected.join("\n")).into(), true)
        );
        for item in &items {
            let id =
                Submission::from_json(item.as_bytes()).map_or_else(|it| it.id, |it| it.request.id);
            let Some(Value::List(id)) = id else { panic!("{item} has no id") };
            assert!(!id[0].as_f64().unwrap().is_finite() && id[1] == "NaN]\"".into());
        }
    }
    let damaged = damage(input, array)?;
    let (whole, _) = lines(&damaged, 4096);
    assert_eq!(whole, lines(&damaged, 1).0);
    for line in whole.split(|byte| *byte == b'\n') {
        let _ = allocation::within(100 * line.len() + 8192, || Submission::from_json(line));
        let _ = Value::from_json(&String::from_utf8_lossy(line));
    }
    Ok(())
}
