//! Arrays and tables, on a guest that has neither numpy nor pandas.

use wardian::value::{Array, Date, Table, Time};
use wardian::{Request, Status, Value};

use crate::support::{Expect, assert_contains, run, run_code};

#[test]
fn a_table_goes_in_and_comes_out_by_column() {
    let sales =
        Table::new([("shop", vec!["a", "b"].into()), ("cents", vec![1i64 << 40, -2].into())])
            .unwrap();
    let outcome =
        run(Request::new("print(t.columns, t.rows(), t['cents']); [t]").input("t", sales.clone()));
    assert_eq!(
        outcome.stdout,
        "['shop', 'cents'] [('a', 1099511627776), ('b', -2)] [1099511627776, -2]\n"
    );
    assert_eq!(outcome.result, Some(vec![sales.clone()].into()));
    assert_eq!(sales.column("cents").unwrap().array().unwrap().dtype(), "int64");
    assert_eq!(Table::new([("a", vec![1].into()), ("b", vec![1, 2].into())]), None);
}

#[test]
fn rust_and_python_read_the_same_values_in_an_arrays_bytes() {
    let words = [
        0,
        1,
        -1,
        59,
        11_016,
        11_017,
        2_932_896,
        2_932_897,
        -719_162,
        -719_163,
        i64::MIN,
        i64::MAX,
    ];
    let words =
        [&words[..], &[951_868_799_999_999, 0x3c00_7bff_8001_fc00, 0x3fc0_0000_c020_0000]].concat();
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let times = ["D", "s", "ms", "us", "ns"]
        .map(|unit| ["datetime64", "timedelta64"].map(|kind| format!("{kind}[{unit}]")));
    let numbers = [
        ("bool", 1),
        ("int8", 1),
        ("uint16", 2),
        ("int32", 4),
        ("uint64", 8),
        ("float16", 2),
        ("float32", 4),
        ("complex64", 8),
    ];
    for (dtype, size) in times.as_flattened().iter().map(|name| (name.as_str(), 8)).chain(numbers) {
        let array = Array::from_bytes(dtype, [bytes.len() / size], bytes.clone()).unwrap();
        let listed = run(Request::new("a.tolist()").input("a", array.clone())).result;
        assert_eq!(
            format!("{listed:?}"),
            format!("{:?}", Some(Value::List(array.values().collect()))),
            "{dtype}"
        );
    }
    let leap_day = Array::from_bytes("datetime64[D]", [], 11_016i64.to_le_bytes().into()).unwrap();
    assert!(
        leap_day
            .values()
            .eq([Value::DateTime(Date { year: 2000, month: 2, day: 29 }, Time::default())])
    );
}

#[test]
fn an_array_whose_parts_disagree_is_the_guests_crash() {
    for fields in [
        "'int64', (2,), bytes(8)",
        "'void', (1,), b'x'",
        "'int8', (10**12, 0), b''",
        "'str', (1,), [1]",
    ] {
        let outcome = run_code(&format!("from _wardian.frames import Array\nArray._of({fields})"));
        assert_contains(outcome.message(Status::Crashed), "malformed");
    }
}

#[test]
fn an_array_that_holds_itself_is_only_a_summary() {
    let outcome =
        run_code("from _wardian.frames import Array\na = Array([None]); a._items[0] = a; a");
    assert!(outcome.ok() && outcome.warnings[0].contains("contains itself"), "{outcome:#?}");
}

#[test]
fn an_import_of_pandas_names_the_policy_that_has_it() {
    assert_contains(run_code("import pandas").message(Status::Exception), "the policy `analysis`");
}
