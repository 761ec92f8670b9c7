//! Values cross the boundary without loss.

use proptest::prelude::*;
use wardian::value::{Date, MAX_DEPTH, Time};
use wardian::{Request, Status, Value};

use crate::support::{Expect, assert_contains, run, run_code, sandbox_with};

fn echo(value: Value) -> wardian::Outcome {
    run(Request::new("x").input("x", value))
}

fn any_value() -> impl Strategy<Value = Value> {
    let date =
        (1..=9999u16, 1..=12u8, 1..=28u8).prop_map(|(year, month, day)| Date { year, month, day });
    let time =
        (0..24u8, 0..60u8, 0..1_000_000u32, any::<bool>(), prop::option::of(-86_399..86_400i32))
            .prop_map(|(hour, minute, microsecond, fold, utc_offset)| Time {
                hour,
                minute,
                microsecond,
                fold,
                utc_offset,
                ..Time::default()
            });
    let float =
        || any::<f64>().prop_filter("NaN is not equal to itself", |number| !number.is_nan());
    let leaf = prop_oneof![
        Just(Value::None),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i128>().prop_map(Value::from),
        float().prop_map(Value::from),
        (float(), float()).prop_map(|(real, imaginary)| Value::Complex(real, imaginary)),
        "-?[1-9][0-9]{0,40}\\.[0-9]{1,9}".prop_map(Value::Decimal),
        any::<Vec<char>>().prop_map(|text| Value::Str(text.into_iter().collect())),
        any::<Vec<u8>>().prop_map(Value::Bytes),
        any::<Vec<u8>>().prop_map(Value::ByteArray),
        any::<i64>().prop_map(|item| Value::Set(vec![Value::FrozenSet(vec![item.into()])])),
        date.clone().prop_map(Value::Date),
        time.clone().prop_map(Value::Time),
        (date, time).prop_map(|(date, time)| Value::DateTime(date, time)),
        (-9999..9999i32, 0..86_400u32).prop_map(|(days, seconds)| Value::TimeDelta {
            days,
            seconds,
            microseconds: 7
        }),
    ];
    leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::List),
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::Tuple),
            prop::collection::btree_map(any::<i64>(), inner, 0..5).prop_map(Value::from),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_value_survives_a_round_trip(value in any_value()) {
        prop_assert_eq!(echo(value.clone()).result, Some(value));
    }
}

#[test]
fn an_input_is_data_and_never_source() {
    let text = "'''\"\"\"\n\0; raise SystemExit #";
    assert_eq!(echo(text.into()).result, Some(text.into()));
}

#[test]
fn nan_and_huge_integers_come_back() {
    assert!(echo(f64::NAN.into()).result.unwrap().as_f64().unwrap().is_nan());
    let digits = format!("1{}", "0".repeat(20_000));
    let outcome =
        run(Request::new("assert x == 10 ** 20000; x").input("x", Value::BigInt(digits.clone())));
    assert_eq!(
        (outcome.repr().to_owned(), outcome.result),
        (digits.clone(), Some(Value::BigInt(digits)))
    );
}

#[test]
fn a_named_time_zone_is_kept() {
    let code = "from datetime import datetime; from zoneinfo import ZoneInfo; datetime(2024, 7, 9, tzinfo=ZoneInfo('Europe/Oslo'))";
    let moment = run_code(code).result.unwrap();
    assert!(matches!(&moment, Value::DateTime(_, time) if time.utc_offset == Some(7200)));
    assert_contains(echo(moment).repr(), "tzinfo=zoneinfo.ZoneInfo(key='Europe/Oslo')");
}

#[test]
fn other_objects_arrive_as_their_type_and_repr() {
    let opaque = |type_name: &str, repr: &str| {
        Some(Value::Opaque { type_name: type_name.into(), repr: repr.into() })
    };
    assert_eq!(run_code("range(3)").result, opaque("range", "range(0, 3)"));
    assert_eq!(run_code("'\\ud800'").result, opaque("str", "'\\ud800'"));
    let broken = run_code("class Odd:\n    def __repr__(self): 1 / 0\nOdd()");
    assert_eq!(broken.result, opaque("Odd", "<Odd object, whose repr raised ZeroDivisionError>"));
    assert_eq!(
        run_code("import collections; collections.Counter('aa')").result,
        Some([("a", 2)].into_iter().collect())
    );
}

#[test]
fn json_holds_a_result_only_where_it_is_exact() {
    let as_json = |code| serde_json::to_string(&run_code(code).result.unwrap().as_json()).unwrap();
    assert_eq!(
        as_json("{'z': [2 ** 70, 1.0, None], 'a': 'é'}"),
        r#"{"z":[1180591620717411303424,1.0,null],"a":"é"}"#
    );
    for code in ["[(1, 2)]", "{1: 2}", "[float('inf')]", "b''", "{1}"] {
        assert_eq!(as_json(code), "null", "{code}");
    }
    let parsed: Value =
        serde_json::from_str(r#"{"z": [-1180591620717411303424, 1e2, 0.1], "a": -0}"#).unwrap();
    assert_eq!(echo(parsed).repr(), "{'z': [-1180591620717411303424, 100.0, 0.1], 'a': 0}");
}

#[test]
fn a_result_that_cannot_be_copied_becomes_a_summary() {
    let small = sandbox_with(|policy| policy.limits.value = 1 << 20);
    for (code, why) in [
        ("x = []; x.append(x); x", "contains itself"),
        ("x = []\nfor _ in range(100000): x = [x]\nx", "nests over 128 deep"),
        ("'a' * 2_000_000", "limits.value"),
        ("x = [0]\nfor _ in range(60): x = [x, x]\nx", "limits.value"),
    ] {
        let outcome = small.run_blocking(Request::new(code)).unwrap();
        assert!(outcome.ok() && outcome.truncated, "{outcome:#?}");
        assert!(matches!(outcome.result, Some(Value::Opaque { .. })));
        assert_contains(&outcome.warnings[0], why);
    }
}

#[test]
fn an_input_that_cannot_go_in_is_rejected() {
    let nested = |depth| (0..depth).fold(Value::None, |inner, _| Value::List(vec![inner]));
    assert_eq!(echo(nested(MAX_DEPTH)).result, Some(nested(MAX_DEPTH)));
    assert_contains(
        echo(nested(MAX_DEPTH + 1)).message(Status::Rejected),
        "\"x\" nests over 128 deep",
    );
    assert_contains(
        echo(Value::Bytes(vec![0; 17 << 20])).message(Status::Rejected),
        "limits.value, 16MiB",
    );
    assert_contains(echo(Value::Set(vec![nested(1)])).message(Status::Rejected), "unhashable");
}
