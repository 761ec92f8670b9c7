//! Maps, free names, and where errors are.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use wardian::{Cancel, Function, Policy, Request, RowResult, Sandbox, Status, Value};

use crate::support::{Expect, assert_contains, run_code, sandbox, sandbox_with};

fn formulas() -> Sandbox {
    Sandbox::new(Policy::load("formula").unwrap()).unwrap()
}

fn xs<T: Into<Value>>(
    all: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = [(&'static str, Value); 1]> {
    all.into_iter().map(|x| [("x", x.into())])
}

/// Each value, or the type of the error.
fn shown(results: impl IntoIterator<Item = RowResult>) -> Vec<Value> {
    let show = |result: RowResult| result.unwrap_or_else(|it| it.error.unwrap().type_name.into());
    results.into_iter().map(show).collect()
}

#[test]
fn each_row_has_its_own_variables_and_all_share_modules() {
    let code = "import math\nmath.rows = getattr(math, 'rows', 0) + 1\n\
                seen = 'y' in dir()\ny = 1\n[math.rows, seen, (lambda: x)()]";
    let rows = [vec![("x", 5.into())], vec![("z", 0.into()), ("x", "six".into())], vec![]];
    let results = shown(sandbox().map_blocking(Request::new(code), rows).unwrap());
    let row = |count: i32, x: Value| Value::List(vec![count.into(), false.into(), x]);
    assert_eq!(results, [row(1, 5.into()), row(2, "six".into()), "NameError".into()]);
    assert_eq!(run_code("import math; hasattr(math, 'rows')").repr(), "False");
}

#[test]
fn an_expression_leaves_no_variable_to_the_next_row() {
    let map = |code: &str, rows: Vec<Vec<(&str, Value)>>| {
        let request = Request::new(code).input("kept", Value::List(Vec::new()));
        shown(sandbox().map_blocking(request, rows).unwrap())
    };
    let rows = || xs([0, 1, 0, 0]).map(Vec::from).collect();
    let results = map("(y := 5) if x else 'y' in globals()", rows());
    assert_eq!(results, [false.into(), 5.into(), false.into(), false.into()]);
    let results = map("kept.append(globals()) or 'x' in kept[0]", rows());
    assert_eq!(results[..2], [true.into(), false.into()]);
    let results = map("x", vec![vec![("x", 1.into())], vec![("z", 1.into())]]);
    assert_eq!(results, [1.into(), "NameError".into()]);
}

#[test]
fn a_row_that_fails_in_any_way_costs_only_itself() {
    let sandbox = sandbox_with(|policy| {
        (policy.limits.memory, policy.limits.value) = (64 << 20, 64 << 10);
        (policy.limits.fuel, policy.limits.timeout) = (200_000_000, Duration::from_secs(2));
    });
    let failures = [
        ("1 / 0", "ZeroDivisionError"),
        ("exit(3)", "SystemExit"),
        ("__import__('os')._exit(0)", "SystemExit"),
        ("__import__('os').abort()", "Crash"),
        ("any(iter(int, 1))", "OutOfFuel"),
        ("__import__('time').sleep(60)", "Timeout"),
        ("bytearray(1 << 30)", "MemoryError"),
        ("'x' * 70000", "ValueError"),
        (&" ".repeat(70_000), "InvalidRequest"),
        (&format!("1 / 0 #{}", " ".repeat(9000)), "ZeroDivisionError"),
    ];
    let rows = failures.iter().flat_map(|(code, _)| [*code, "7"]);
    let expected = failures.iter().flat_map(|(_, kind)| [Value::from(*kind), 7.into()]);
    let results = sandbox.map_blocking(Request::new("eval(x)"), xs(rows)).unwrap();
    assert_eq!(shown(results), expected.collect::<Vec<_>>());
}

#[test]
fn no_row_fails_for_what_earlier_ones_left() {
    let with_a_function = "s = bytes(x)\ndef f(): return len(s)\nf()";
    for code in [with_a_function, "cycle = [bytes(x)]\ncycle.append(cycle)\nx"] {
        let results = formulas().map_blocking(Request::new(code), xs([1 << 20; 200])).unwrap();
        assert_eq!(shown(results), vec![Value::Int(1 << 20); 200]);
    }
}

#[test]
fn limits_are_for_each_row() {
    let mut policy = Policy::default();
    (policy.limits.fuel, policy.limits.value, policy.functions.calls) = (5_000_000, 1024, 3);
    policy.limits.timeout = Duration::from_secs(2);
    let double = Function::new("double", |call| Ok((2 * call.args[0].as_i64().unwrap()).into()));
    let sandbox = Sandbox::builder(policy).function(double).build().unwrap();
    let map = |code: &str, count: i64| {
        shown(sandbox.map_blocking(Request::new(code), xs(0..count)).unwrap())
    };
    let doubles = |count| (0..count).map(|x| Value::Int(2 * x)).collect::<Vec<_>>();
    assert_eq!(map("x * 2", 100_000), doubles(100_000));
    assert_eq!(map("double(double(x) // 2)", 50), doubles(50));
    assert_eq!(map("__import__('time').sleep(0.6) or x * 2", 4), doubles(4));
    assert_eq!(map("[double(1) for _ in range(4)]", 1), ["HostError".into()]);
}

#[test]
fn rows_that_fail_alike_each_have_their_own_message() {
    let results = sandbox().map_blocking(Request::new("{'a': 1}[x] / 0"), xs(["b", "a", "c", "b"]));
    let messages: Vec<_> =
        results.unwrap().into_iter().map(|row| row.unwrap_err().error.unwrap().message).collect();
    assert_eq!(messages, ["'b'", "division by zero", "'c'", "'b'"]);
}

#[test]
fn a_lazy_map_reads_a_bounded_way_ahead_and_holds_no_turn() {
    let sandbox = Sandbox::builder(Policy::default()).concurrency(1).build().unwrap();
    let read = AtomicUsize::new(0);
    let endless = xs(0_i64..).inspect(|_| _ = read.fetch_add(1, Ordering::Relaxed));
    for (x, result) in (0..20_000).zip(sandbox.imap(Request::new("x + 1"), endless)) {
        assert_eq!(result.unwrap().unwrap(), Value::Int(x + 1));
        assert!(read.load(Ordering::Relaxed) <= x as usize + 8192);
        if x % 5000 == 0 {
            assert!(sandbox.run_blocking(Request::new("1")).unwrap().ok());
        }
    }
}

#[test]
fn an_eager_map_stops_when_its_results_outgrow_the_limit() {
    let sandbox = sandbox_with(|policy| policy.limits.memory = 40 << 20);
    let map = |count| sandbox.map_blocking(Request::new("bytes(1 << 20)"), xs(0..count));
    assert_eq!(map(40).unwrap().len(), 40);
    let refusal = map(1000).unwrap_err().to_string();
    assert!(refusal.contains("first 41 rows") && refusal.contains("imap"), "{refusal}");
}

#[test]
fn a_row_that_runs_out_of_memory_says_where() {
    let results = formulas().map_blocking(Request::new("1 + len(bytes(x))"), xs([1 << 30]));
    let error = results.unwrap().remove(0).unwrap_err().error.unwrap();
    assert_eq!((&*error.type_name, error.line, error.column), ("MemoryError", Some(1), Some(9)));
}

#[test]
fn a_new_instance_gets_the_names_of_its_first_row() {
    let rows = [("x", 1), ("y", 0), ("y", 2), ("x", 0), ("y", 0), ("y", 3)];
    let rows = rows.map(|(name, value)| [(name, Value::Int(value))]);
    let code = "(y if 'y' in dir() else -x) or __import__('os').abort()";
    let results = shown(sandbox().map_blocking(Request::new(code), rows).unwrap());
    let crash = || Value::from("Crash");
    assert_eq!(results, [(-1).into(), crash(), 2.into(), crash(), crash(), 3.into()]);
}

#[test]
fn a_lazy_map_holds_few_large_results() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let note = Function::new("note", move |_| Ok(counted.fetch_add(1, Ordering::Relaxed).into()));
    let sandbox = Sandbox::builder(Policy::default()).function(note).build().unwrap();
    let request = Request::new("note(); bytes(1 << 20)").seed(1);
    assert!(sandbox.imap(request, xs(0..1000)).next().unwrap().unwrap().is_ok());
    assert_eq!(calls.load(Ordering::Relaxed), 4);
}

#[test]
fn seeded_rows_repeat_but_no_instance_repeats_another() {
    let draws = || {
        let request = Request::new("import random; random.getrandbits(60)").seed(7);
        shown(sandbox().imap(request, xs(0..9000)).map(Result::unwrap))
    };
    let first = draws();
    assert_eq!(first, draws());
    assert_eq!(first.iter().filter(|draw| **draw == first[0]).count(), 1);
}

#[test]
fn a_cancelled_row_is_the_last() {
    let cancel = Cancel::new();
    let stop = cancel.clone();
    let request = Request::new("x == 2 and print(x)").cancel_with(&cancel);
    let request = request.on_output(move |_, _| stop.cancel());
    let results = shown(sandbox().imap(request, xs(0_i64..)).map(Result::unwrap));
    assert_eq!(results, [false.into(), false.into(), "Cancelled".into()]);
}

#[test]
fn the_formula_policy_defines_its_names_and_pure_does_not() {
    let code = "math.floor(statistics.mean([Fraction(5, 2)])), str(Decimal(1) / 4), \
                re.sub('a', 'b', 'a'), datetime.date(2024, 2, 29).year";
    let formulas = formulas();
    let run = |request| formulas.run_blocking(request).unwrap();
    assert_eq!(run(Request::new(code)).repr(), "(2, '0.25', 'b', 2024)");
    assert_eq!(run(Request::new("re + 1").input("re", 1)).repr(), "2");
    assert_contains(run(Request::new("import os")).message(Status::Rejected), "no imports");
    let session = formulas.session().unwrap();
    session.run_blocking(Request::new("re = 5")).unwrap();
    assert_eq!(session.run_blocking(Request::new("re, math.floor(1.5)")).unwrap().repr(), "(5, 1)");
    let pure = Sandbox::new(Policy::load("pure").unwrap()).unwrap();
    let outcome = pure.run_blocking(Request::new("math")).unwrap();
    assert_contains(outcome.message(Status::Exception), "not defined");
}

#[test]
fn free_names_are_what_a_row_must_give() {
    let many: Vec<_> = (0..300).map(|n| format!("v{n}")).collect();
    let (long, all) = (format!("(lambda: [{}])()", many.join(", ")), many.join(" "));
    for (code, names) in [
        ("round(math.sqrt(x) * rate, 2) + x.real", "x rate"),
        ("net = price - cost\nnet / price", "price cost"),
        ("total += größe\ntotal", "total größe"),
        ("sum(n * k for n in items if n) + len([m for m in more])", "k items more"),
        ("def f(a):\n    return g(a) + b\ndef g(c):\n    return c\nf(d)", "d b"),
        ("class A:\n    u = 1\n    w = u + v\nn: int = 1\nA.w + u", "v u"),
        ("(y := x + 1) * y", "x"),
        ("f'{name:>{width}}'", "name width"),
        ("1 + 1", ""),
        (&long, &all),
    ] {
        let compiled = formulas().compile_blocking(code).unwrap();
        assert!(compiled.failure().is_none(), "{compiled:?}");
        assert_eq!(compiled.free_names().join(" "), names, "{code}");
    }
}

#[test]
fn an_error_has_its_place_in_characters() {
    let formulas = formulas();
    for (code, place) in [
        ("1 + 2 / 0", Some((1, 5))),
        ("'é😀' + missing", Some((1, 8))),
        ("\u{feff}x = 1\r\n\r\ny = x +* 2", Some((3, 8))),
        ("'é😀' + (1 +)", Some((1, 12))),
        ("'é'; return 1", Some((1, 6))),
        ("def f():\n    return [][0]\nf()", Some((2, 12))),
        ("1 + statistics.mean([])", Some((1, 5))),
        ("'é' + 'é'.__class__", Some((1, 11))),
        ("1\n2 + eval('1')", Some((2, 5))),
        ("1; import os", Some((1, 4))),
        ("len(bytearray(1 << 30))", Some((1, 5))),
        ("any(iter(int, 1))", None),
    ] {
        let request = Request::new(code).fuel(500_000_000);
        let error = formulas.run_blocking(request).unwrap().error.unwrap();
        assert_eq!(error.line.zip(error.column), place, "{code}: {error}");
    }
    let error = run_code("\nx = eval('1 +')").error.unwrap();
    assert_eq!((error.line, error.column), (Some(2), Some(5)));
    let session = sandbox().session().unwrap();
    session.run_blocking(Request::new("\n\n\ndef f(): 1 / 0")).unwrap();
    let error = session.run_blocking(Request::new("1 + f()")).unwrap().error.unwrap();
    assert_eq!((error.line, error.column), (Some(1), Some(5)));
}
