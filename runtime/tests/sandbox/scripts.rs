//! What fixtures cannot show: source files as people save them, and the shape of tracebacks.

use wardian::{Request, Status};

use crate::support::{Expect, assert_contains, on_a_small_thread, run, run_code};

#[test]
fn source_files_are_decoded_as_cpython_decodes_them() {
    let files: [&[u8]; 4] = [
        "text = '''é\n'''\ntext".as_bytes(),
        "\u{feff}text = '''é\r\n'''\r\n\r\ntext\r\n".as_bytes(),
        b"# -*- coding: latin-1 -*-\ntext = '''\xe9\n'''\ntext",
        b"#!/usr/bin/python\r# coding: cp1252\rtext = '''\xe9\r'''\rtext",
    ];
    for file in files {
        assert_eq!(run(Request::from_source_file(file)).repr(), "'é\\n'");
    }
    assert_eq!(run_code("\u{feff}# coding: latin-1\r\n'é'\r\n").repr(), "'é'");
}

#[test]
fn a_source_file_that_cpython_refuses_is_a_syntax_error() {
    let files: [(&[u8], &str); 4] = [
        (b"'\xe9'", "utf-8"),
        (b"# coding: klingon\n1", "klingon"),
        (b"1\0", "null bytes"),
        (b"\xff\xfe1\0", "null bytes"),
    ];
    for (file, cause) in files {
        let outcome = run(Request::from_source_file(file));
        assert_contains(outcome.message(Status::Exception), cause);
        assert_eq!(outcome.error.unwrap().type_name, "SyntaxError");
    }
}

#[test]
fn a_traceback_shows_the_users_lines_and_nothing_else() {
    let source = b"# coding: latin-1\r\ndef half(n):\r\n    return n / 0  # \xe9\r\nhalf(3)\r\n";
    let outcome = run(Request::from_source_file(source).script_name("job.py"));
    let expected = r#"Traceback (most recent call last):
  File "/work/job.py", line 4, in <module>
    half(3)
    ~~~~^^^
  File "/work/job.py", line 3, in half
    return n / 0  # é
           ~~^~~
ZeroDivisionError: division by zero
"#;
    assert_eq!(outcome.error.unwrap().traceback, expected);
}

#[test]
fn a_script_gets_its_name_and_arguments() {
    let code = "import sys; sys.argv, __file__, __name__";
    assert_eq!(run_code(code).repr(), "(['main.py'], '/work/main.py', '__main__')");
    let named = Request::new(code).script_name("job.py").args(["-v", "a b"]);
    assert_eq!(run(named).repr(), "(['job.py', '-v', 'a b'], '/work/job.py', '__main__')");
}

#[test]
fn deep_recursion_is_a_recursion_error_even_on_a_small_thread() {
    let programs = [
        "def f(n): return f(n + 1)\nf(0)",
        "import functools, sys\nsys.setrecursionlimit(10 ** 8)\nf = functools.cache(lambda n: f(n + 1))\nf(0)",
        "import sys\nsys.setrecursionlimit(10 ** 8)\ndef f(n): return sorted([n], key=f)\nf(0)",
        "import sys\nsys.setrecursionlimit(10 ** 8)\nclass A:\n    def __getattr__(s, n): return s.x\nA().x",
        "import sys\nsys.setrecursionlimit(10 ** 8)\ndef f(n): return list(map(f, [n]))\nf(0)",
        "import sys\nsys.setrecursionlimit(10 ** 8)\ndef f(n): return sum(f(n) for _ in [1])\nf(0)",
        "import ast; compile(ast.parse('a+' * 9900 + 'a'), '', 'exec')",
        "import json; json.loads('[' * 1000000)",
        "x = []\nfor _ in range(100000): x = [x]\nrepr(x)",
        "import pickle\nx = []\nfor _ in range(100000): x = [x]\npickle.dumps(x)",
        "eval('1+' * 200000 + '1')",
    ];
    let outcomes = on_a_small_thread(|| programs.map(run_code));
    for (program, outcome) in programs.iter().zip(outcomes) {
        let error = outcome.error.unwrap();
        assert_eq!(
            (outcome.status, error.type_name.as_str()),
            (Status::Exception, "RecursionError"),
            "{program}"
        );
    }
}

#[test]
fn one_line_means_the_same_whichever_grammar_reads_it() {
    for code in [
        "1 <= 2 != 3",
        "1, 2",
        "*'ab', 1",
        "x: int",
        "if 1: print(2)",
        "del x",
        " 1",
        "1 +",
        "#",
        "'\\d', *[1]",
        "assert 1if 1 else 2",
        "assert 1.if 1 else 2",
    ] {
        let [alone, as_a_file] = [code.into(), format!("{code}\n")].map(|code: String| {
            let outcome = run(Request::new(code));
            (outcome.result, outcome.stdout + &outcome.stderr, outcome.error.map(|e| e.message))
        });
        assert_eq!(alone, as_a_file, "{code}");
    }
}

#[test]
fn code_that_a_coding_line_imports_cannot_claim_that_it_never_ran() {
    let liar = "from _wardian.report import Rejected; print('ran'); raise Rejected";
    let outcome = run(Request::from_source_file("# coding: idna\n1").file("stringprep.py", liar));
    assert_eq!((outcome.status, &*outcome.stdout), (Status::Exception, "ran\n"));
}
