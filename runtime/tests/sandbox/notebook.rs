//! The habits of a notebook.

use wardian::{Policy, Request, Sandbox, Status};

use crate::support::{Expect, assert_contains, run, run_code, sandbox};

#[test]
fn magics_keep_the_lines_and_the_last_value() {
    let outcome = run_code(
        "%matplotlib inline\r\n%time x = 20 # why\r\nif x:\r\n  %time x += 1\r\n%time x * 2",
    );
    assert_eq!((outcome.repr(), outcome.stdout.matches("Wall time: ").count()), ("42", 3));
    let outcome = run_code("%%time\nx = 'é'; (x,\n 2)");
    assert_eq!((outcome.repr(), outcome.stdout.matches("Wall time: ").count()), ("('é', 2)", 1));
    assert_eq!(run_code("%matplotlib inline\n\n1 / 0").error.unwrap().line, Some(3));
}

#[test]
fn what_is_python_already_stays_as_it_is() {
    let code = "%matplotlib inline\ntime = 4\n'''\n%time a\n!b''', (7\n%time)";
    assert_eq!(run_code(code).repr(), "('\\n%time a\\n!b', 3)");
    for code in ["%unknown", "%%bash\nls", "!= 1"] {
        assert_eq!(run_code(code).error.unwrap().type_name, "SyntaxError", "{code}");
    }
    assert_eq!(run_code("display = 3; display").repr(), "3");
}

#[test]
fn a_script_and_a_formula_are_plain_python() {
    assert!(!run(Request::new("%time 1").script_name("a.py")).ok());
    assert_eq!(sandbox().compile_blocking("display(x)").unwrap().free_names(), ["display", "x"]);
}

#[test]
fn display_prints_also_when_it_is_imported() {
    assert_eq!(run_code("display('a', [1])").stdout, "'a'\n[1]\n");
    let code = "from IPython.display import display, Markdown\ndisplay(Markdown('# A'))";
    assert_eq!(run_code(code).stdout, "# A\n");
}

#[test]
fn pip_says_what_is_installed() {
    for line in ["%pip install -q numpy", "!pip install numpy"] {
        let outcome = run_code(&format!("{line}\n1"));
        assert_eq!(outcome.repr(), "1");
        assert_contains(&outcome.stdout, "has the standard library and no other packages");
    }
}

#[test]
fn a_command_runs_where_there_is_a_shell() {
    let code = "name = 'a'\n!echo \"it's\" > {name}.txt\nlines = !cat a.txt; echo ${HOME}\nlines";
    let unix = Sandbox::new(Policy::load("unix").unwrap()).unwrap();
    assert_eq!(unix.run_blocking(Request::new(code)).unwrap().repr(), r#"["it's", '/work']"#);
    assert_contains(run_code(code).message(Status::Exception), "no shell");
}

#[test]
fn the_static_checks_see_the_code_in_a_magic() {
    let formula = Sandbox::new(Policy::load("pure").unwrap()).unwrap();
    let outcome = formula.run_blocking(Request::new("%time import os")).unwrap();
    assert_contains(outcome.message(Status::Rejected), "importing");
}
