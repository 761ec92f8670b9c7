//! `judge`, and what it shares with `batch`.

use serde_json::{Value as Json, json};

use crate::support::{Drive, wardian};

fn column(lines: &[Json], key: &str) -> Json {
    lines.iter().map(|line| line[key].clone()).collect()
}

#[test]
fn reports_keep_their_order_and_a_bad_line_costs_only_itself() {
    let case = json!([{"call": "f", "args": [2], "result": 4}]);
    let lines = [
        json!({"id": 0, "code": "import time; time.sleep(0.3); f = lambda x: x * x", "cases": case}),
        json!({"id": 1, "code": "f = lambda x: x", "cases": case, "strict": true}),
        json!({"id": 2, "code": "1", "cases": []}),
        json!({"id": 3, "code": "1", "cases": [{"input": "", "stdout": ""}]}),
        json!({"id": 4, "code": "1", "cases": [{"call": "f"}]}),
        json!({"id": 5, "code": "while 1: pass", "cases": case, "limits": {"fuel": 1_000_000}}),
    ];
    let finished = wardian(&["judge"]).feed(lines.map(|line| format!("{line}\r\n")).concat());
    finished.success();
    let reports = finished.json_lines();
    assert_eq!(column(&reports, "id"), json!([0, 1, 2, 3, 4, 5]));
    assert_eq!(column(&reports, "passed"), json!([true, false, false, false, false, false]));
    assert_eq!(reports[1]["cases"][0]["difference"], "result: expected 4, got 2");
    assert!(reports[1]["warnings"][0].as_str().unwrap().contains("strict"));
    for (report, cause) in
        reports[2..].iter().zip(["line 3: there are no", "key \"input\"", "neither"])
    {
        assert!(report["error"]["message"].as_str().unwrap().contains(cause), "{report}");
    }
    assert_eq!(reports[5]["cases"][0]["verdict"], "out_of_fuel");
}

#[test]
fn each_flag_changes_its_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let prelude = folder.path().join("prelude.py");
    std::fs::write(&prelude, "\u{feff}from math import *\r\n").unwrap();
    for (flags, code, case) in [
        (&["--tolerance", "1e-6"][..], "print(0.1 + 0.2)", json!({"stdout": "0.3"})),
        (&["--tuples-as-lists"], "f = lambda: (1,)", json!({"call": "f", "result": [1]})),
        (&["--by-lines"], "print(1, 2)", json!({"stdout": "1\n2"})),
        (&["--prelude", prelude.to_str().unwrap()], "print(gcd(4, 6))", json!({"stdout": "2"})),
        (&["--module", "bank"], "n = 1", json!({"test": "from bank import n"})),
        (&["--exact"], "print(1)", json!({"stdout": "1"})),
    ] {
        let line = json!({"code": code, "cases": [case]}).to_string();
        let passed =
            |flags| wardian(&["judge"]).args(flags).feed(&*line).json_lines()[0]["passed"] == true;
        assert_ne!(passed(flags), passed(&[]), "{flags:?}");
    }
}

#[test]
fn both_take_what_python_writes() {
    let array = "\u{feff}\r\n[\r\n {\"code\": \"f = lambda x: x\\nstr([a, 'NaN, ]'])\",\r\n  \
                 \"inputs\": {\"a\": [NaN, Infinity, -Infinity]},\r\n  \
                 \"cases\": [{\"call\": \"f\", \"args\": [NaN], \"result\": NaN}]},\r\n \
                 {\"code\": \"1\", \"seed\": NaN}\r\n]\r\n";
    let outcomes = wardian(&["batch"]).feed(array.replace("cases", "id")).json_lines();
    assert_eq!(column(&outcomes, "result"), json!(["[[nan, inf, -inf], 'NaN, ]']", null]));
    assert_eq!(outcomes[1]["status"], "rejected");
    assert_eq!(
        column(&wardian(&["judge"]).feed(array).json_lines(), "passed"),
        json!([true, false])
    );
    assert_eq!(wardian(&["batch"]).feed("[]").success(), "");

    let cut = wardian(&["batch"]).feed(r#"[{"code": "1"}, {"code": "2"}"#).json_lines();
    assert_eq!(column(&cut, "result"), json!([1, 2, null]));
    assert!(cut[2]["error"]["message"].as_str().unwrap().contains("before its array is closed"));
}

#[test]
fn a_result_can_be_plain_or_absent() {
    let code = "import datetime as d, decimal\n[(1, {2}), {1: None, (1, 2): 0}, float('nan'), 10**30, \
                decimal.Decimal('1.10'), d.datetime(2024, 1, 2, 3, 4, tzinfo=d.UTC), b'a', 10**4300]";
    let outcome = |flags: &[&str], line: Json| {
        wardian(&["batch"]).args(flags).feed(line.to_string()).json_lines().remove(0)
    };
    let plain = outcome(&["--result-format", "plain"], json!({"code": code}));
    let (moment, huge) = ("2024-01-02T03:04:00+00:00", format!("1{}", "0".repeat(4300)));
    let expected =
        json!([[1, [2]], {"1": null, "[1,2]": 0}, "NaN", 1e30, "1.10", moment, "YQ==", huge]);
    assert_eq!(plain["result"], expected);
    assert_eq!(outcome(&[], json!({"code": "(1, 2)"}))["result"], Json::Null);

    let large = "result = bytes(1 << 25)";
    assert_eq!(outcome(&[], json!({"code": large}))["truncated"], true);
    let absent = outcome(&[], json!({"code": large, "result_format": "none"}));
    assert_eq!((&absent["truncated"], &absent["result_repr"]), (&json!(false), &Json::Null));
}
