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
    wardian(&["map", "x", "--csv"]).feed("x;y\n1;2").fails(2, "--delimiter");
    wardian(&["map", "x", "--csv"]).feed("x,x\n1,2").fails(2, "the header has 2");
}

#[test]
fn what_would_be_misread_is_refused() {
    let open = wardian(&["map", "x", "--csv"]).feed("x,y\n1,a\n2,\"b\n3,c\n");
    open.fails(2, "never closed");
    assert_eq!(answers(&open), json!([1]));
    let commas = wardian(&["map", "x * 2", "--delimiter", ";"]).feed("x;y\n1,5;0\nFALSE;1,5");
    assert!(answers(&commas)[0].as_str().unwrap().contains("--text x") && answers(&commas)[1] == 0);
    let mixed = wardian(&["map", "x * 2", "--csv"]).feed("x\n1\nn/a");
    assert!(answers(&mixed)[1].as_str().unwrap().contains("mixes text with numbers"));
    wardian(&["map", "id", "--csv"]).feed("id,id\n1,2").fails(2, "the header has 2");
    let large = wardian(&["map", "b'a' * x", "--csv"]).feed("x\n13000000\n1");
    assert_eq!(
        answers(&large),
        json!(["the result's plain form is larger than limits.value", "YQ=="])
    );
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
