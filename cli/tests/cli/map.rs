//! `map`.

use serde_json::{Value as Json, json};

use crate::support::{Drive, Finished, wardian};

/// Each row's result, or its error's message.
fn answers(finished: &Finished) -> Json {
    let answer = |row: Json| row["error"].get("message").unwrap_or(&row["result"]).clone();
    finished.json_lines().into_iter().map(answer).collect()
}

#[test]
fn json_and_csv_give_the_same_however_they_are_saved() {
    let formula = "round(math.sqrt(x) * rate, 2), name";
    let (first, second) = (r#"{"x": 4, "name": "a,\nb"}"#, r#"{"x": 2.25, "name": "007"}"#);
    for (flags, rows) in [
        (&[][..], format!("\u{feff}{first}\r\n\r\n{second}")),
        (&[], format!("[\n{first},\n{second}\n]\n")),
        (&["--csv"], "\u{feff}x,name\r\n4,\"a,\nb\"\r\n\r\n  \r\n2.25,007\r\n".into()),
        (&["--delimiter", ";"], "name; x\n\"a,\nb\";+4\n007; 225e-2".into()),
    ] {
        let finished = wardian(&["map", formula, "--input", "rate=1.5"]).args(flags).feed(rows);
        finished.success();
        assert_eq!(answers(&finished), json!([[3.0, "a,\nb"], [2.25, "007"]]), "{flags:?}");
    }
}

#[test]
fn a_cell_has_the_type_that_it_looks_like() {
    let rows = "a,b,c\n,1,nan\n-0.5,1.10,1e999\nTRUE,,007\n12345678901234567890,x,\n";
    let finished = wardian(&["map", "repr([a, b, c])", "--text", "b"]).feed(rows);
    let expected = [
        "None, '1', 'nan'",
        "-0.5, '1.10', '1e999'",
        "True, '', '007'",
        "12345678901234567890, 'x', None",
    ];
    assert_eq!(answers(&finished), json!(expected.map(|row| format!("[{row}]"))));
}

#[test]
fn a_bad_row_is_named_and_the_rest_go_on() {
    let finished = wardian(&["map", "1 / x", "--csv"]).feed(b"x\n0\n1,2\n\xff\n2\n");
    finished.fails(1, "3 of 4 rows failed");
    let (fields, text) =
        ("it has 2 fields, and the header 1", "it is not UTF-8 text; save it as UTF-8");
    let expected = json!(["division by zero", fields, text, 0.5]);
    assert_eq!(answers(&finished), expected);
}

#[test]
fn a_mistake_that_would_fail_every_row_is_said_once() {
    wardian(&["map", "x +"]).feed("{}").fails(1, "SyntaxError");
    wardian(&["map", "x.__class__"]).feed("{}").fails(126, "private attribute");
    wardian(&["map", "x", "--csv"]).feed("x|y\n1|2").fails(2, "--delimiter");
    wardian(&["map", "x", "--csv"]).feed("x,x\n1,2").fails(2, "the header has 2");
}

#[test]
fn what_would_be_misread_is_refused() {
    let open = wardian(&["map", "x", "--csv"]).feed("x,y\n1,a\n2,\"b\n3,c\n");
    open.fails(2, "never closed");
    assert_eq!(answers(&open), json!([1]));
    wardian(&["map", "id", "--csv"]).feed("id,id\n1,2").fails(2, "the header has 2");
    let large = wardian(&["map", "b'a' * x", "--csv"]).feed("x\n13000000\n1");
    assert_eq!(
        answers(&large),
        json!(["the result's plain form is larger than limits.value", "YQ=="])
    );
}

/// Each row's result, or "refused" if its error names the cell and `--text`.
fn of_column(formula: &str, cells: &[&str]) -> Vec<Json> {
    let rows: String = cells.iter().map(|cell| format!("\"{cell}\",2\n")).collect();
    let finished = wardian(&["map", formula, "--csv"]).feed(format!("x,count\n{rows}"));
    let answers = answers(&finished).as_array().unwrap().clone();
    let judged = |(answer, cell): (Json, &&str)| match answer.as_str() {
        Some(why) if why.contains("--text x") && why.contains(cell) => json!("refused"),
        _ => answer,
    };
    answers.into_iter().zip(cells).map(judged).collect()
}

#[test]
fn a_columns_type_does_not_depend_on_the_order_of_its_rows() {
    for (formula, cells, expected) in [
        ("x * count", &["n/a", "2.5", "3"][..], json!(["refused", 5.0, 6])),
        ("x * count", &["unknown", "to come", "3"], json!(["refused", "refused", 6])),
        ("x * count", &["$2.50", "5%", "3"], json!(["refused", "refused", 6])),
        ("x * count", &["$2.50", "3,00 €", "free"], json!(["refused", "refused", "refused"])),
        ("x * count", &["3 kg", "n/a", "1 000"], json!(["refused", "refused", "refused"])),
        ("x * count", &["1,5", "2", "1,234.5"], json!(["refused", 4, 2469.0])),
        ("x", &["10115", "01067"], json!(["10115", "01067"])),
        ("x", &["7 Up", "tea", "NA"], json!(["7 Up", "tea", "NA"])),
        ("x", &["2024-01-05", "5.1.2024", "A1"], json!(["2024-01-05", "5.1.2024", "A1"])),
    ] {
        assert_eq!(json!(of_column(formula, cells)), expected, "{cells:?}");
        let mut backwards = of_column(formula, &cells.iter().rev().copied().collect::<Vec<_>>());
        backwards.reverse();
        assert_eq!(json!(backwards), expected, "{cells:?} backwards");
    }
}

#[test]
fn a_spreadsheets_file_gives_the_clean_files_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("prices.csv");
    for rows in [
        "price,count\n1234.5,2\n0.25,1000\n",
        "\u{feff}price;count;a, b, c, d\r\n1.234,5;2;\r\n0,25;1.000;\r\n",
        "sep=;\r\nprice;count\r\n1234,5;2\r\n0,25;1000\r\n",
        "price\tcount\n1,234.5\t2\n0.25\t1,000\n",
    ] {
        std::fs::write(&path, rows).unwrap();
        let finished = wardian(&["map", "price * count"]).arg(&path).finish();
        assert_eq!(answers(&finished), json!([2469.0, 250.0]), "{rows:?}");
    }
}

#[test]
fn a_decimal_mark_that_the_file_does_not_show_must_be_given() {
    let read = |flags: &[&str]| answers(&wardian(&["map", "x"]).args(flags).feed("x;y\n1.500;1"));
    assert!(read(&["--csv"])[0].as_str().unwrap().contains("--decimal comma"));
    assert_eq!(read(&["--decimal", "comma"]), json!([1500]));
    assert_eq!(read(&["--decimal", "point"]), json!([1.5]));
}

#[test]
fn an_indented_expression_keeps_its_positions() {
    let outcome = wardian(&["eval", "--json", "\n  1 / 0"]).finish().json_lines().remove(0);
    assert_eq!((&outcome["error"]["line"], &outcome["error"]["column"]), (&json!(2), &json!(3)));
}

#[test]
fn many_rows_keep_their_order() {
    let rows: String = (0..30_000).map(|x| format!("{{\"x\": {x}}}\n")).collect();
    let printed = wardian(&["map", "x + 1"]).feed(rows).json_lines();
    assert_eq!(printed.len(), 30_000);
    assert!(printed.iter().all(|row| row["row"] == row["result"]));
}
