//! What a grader's file and a solution's answer go through.

use std::io::{BufReader, Read};

use arbitrary::Result;
use serde_json::json;

use super::generate::{damage, encoded, object, pick, several, text, value};
use super::{Input, allocation, scene};
use wardian_data::json_array::ArrayAsLines;
use wardian_data::judging::{Case, Rules, Submission, Verdict};
use wardian_data::value::wire::Reader;
use wardian_data::{Outcome, Policy, Request, Status, Value};
use wardian_formats::sandbox_fusion::RunCode;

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

/// Sends its own bytes in place of each answer.
const FORGER: &str = "
from _wardian_native import exchange
exchange(b'')
for message in messages: exchange(message)
";
/// No message has that number.
const GUARDED_TEST: &str = "
mine = [[1], {}]
got = solve(mine, len)
assert got == 918273645546372819 or mine == [[918273645546372819], {}]
";
const VERBS: [&str; 12] = [
    "value", "value", "value", "error", "get", "set", "call", "method", "special", "describe",
    "copy", "names",
];
const TAGS: [&str; 14] = [
    "list",
    "dict",
    "set",
    "tuple",
    "defaultdict",
    "instance",
    "derived",
    "member",
    "yours",
    "class",
    "object",
    "subclass",
    "exception",
    "coroutine",
];
const WORDS: [&str; 10] = [
    "builtins",
    "unittest",
    "SkipTest",
    "SystemExit",
    "int",
    "Node",
    "__eq__",
    "__globals__",
    "__call__",
    "list",
];

/// Whatever a solution sends, its test neither passes nor crashes.
pub fn forged_answers(input: &mut Input<'_>) -> Result<()> {
    let messages = several(input, 8, |input| {
        let items = |input: &mut Input<'_>| several(input, 6, item);
        let node =
            |input: &mut Input<'_>| Ok(json!([pick(input, &TAGS)?, items(input)?, item(input)?]));
        let change = |input: &mut Input<'_>| Ok(json!([input.int_in_range(0..=5)?, items(input)?]));
        let (verb, values) = (pick(input, &VERBS)?, items(input)?);
        let message = json!([
            verb,
            values,
            several(input, 4, node)?,
            several(input, 3, change)?,
            items(input)?
        ]);
        damage(input, message.to_string())
    })?;
    // It starts as an honest solution would, up to the call.
    let honest = [
        r#"["value",[[0]],[["object",[0,1]]],[],[]]"#,
        r#"["value",[[2]],[["tuple",[]],["tuple",["__call__"]],["tuple",["f","m",[0],[0],[1],null]]],[],[]]"#,
    ];
    let kept = honest[..input.int_in_range(0..=2)?.max(input.int_in_range(0..=2)?)].iter();
    let messages = kept.map(|text| text.as_bytes().to_vec()).chain(messages).map(Value::Bytes);
    let solution = Request::new(FORGER).input("messages", Value::List(messages.collect()));
    let rules = Rules::default().prelude("class Node: pass");
    let report = scene::sandbox().judge_blocking(solution, &[Case::test(GUARDED_TEST)], &rules);
    let verdict = report.unwrap().cases[0].verdict;
    assert!(
        ![Verdict::Accepted, Verdict::Failed(Status::Crashed)].contains(&verdict),
        "{verdict:?}"
    );
    Ok(())
}

fn item(input: &mut Input<'_>) -> Result<serde_json::Value> {
    Ok(match input.int_in_range(0..=4)? {
        0 => json!(input.int_in_range(-1..=6)?),
        3 => json!([input.int_in_range(-1..=8)?, 0]),
        1 => json!(pick(input, &WORDS)?),
        2 => json!([input.int_in_range(-1..=8)?]),
        _ => input.choose(&[json!(null), json!(true), json!({}), json!([]), json!(0.5)])?.clone(),
    })
}

/// Any request of a trainer's is refused, or has an answer in JSON.
pub fn run_code_requests(input: &mut Input<'_>) -> Result<()> {
    let number = |input: &mut Input<'_>| pick(input, &[10.0, -1.0, 0.0, 1e-300, 1e300]);
    let name = text(input)?;
    let request = json!({
        "code": text(input)?, "language": pick(input, &["python", "bash", "日本語"])?,
        "run_timeout": number(input)?, "compile_timeout": number(input)?,
        "memory_limit_MB": number(input)?, "files": {&name: "YQ=="}, "fetch_files": [&name],
    });
    let request = damage(input, request.to_string())?;
    let read = allocation::within(64 * request.len() + 8192, || RunCode::from_json(&request));
    if let Some(asked) = read.ok().filter(|asked| asked.request().is_ok()) {
        let status = pick(input, &[Status::Ok, Status::Timeout, Status::OutOfMemory])?;
        let answer = asked.answer(&Outcome::new(status), &Policy::default());
        assert!(serde_json::from_str::<serde_json::Value>(&answer).unwrap()["status"].is_string());
    }
    Ok(())
}
