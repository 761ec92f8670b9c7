//! The policy `coding`, with a compiler and a native wheel. One image serves, since each takes minutes.

use std::fs;
use std::sync::LazyLock;

use wardian::{Policy, Request, Sandbox, Session};

use crate::support::{Drive, wardian};

const POLICY: &str =
    "version = 1\nextends = \"coding\"\nmicrovm.packages = [\"gcc\", \"libc6-dev\"]\n";

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("c.toml");
    fs::write(&path, POLICY).unwrap();
    let added =
        wardian(&["policy", "add", "--vm", path.to_str().unwrap(), "pyarrow==21.0.0"]).finish();
    assert_eq!(added.stdout, "pyarrow 21.0.0\n", "{}", added.stderr);
    Sandbox::new(Policy::load(path).unwrap()).unwrap()
});

const MAKE_ARCHIVE: &str = r##"
import zipfile
with zipfile.ZipFile("calc.zip", "w") as archive:
    for name, text in {
        "Makefile": "calc: main.o add.o\n\t$(CC) -o $@ $^\ntest: calc\n\t@./check.sh\n",
        "add.c": "int add(int a, int b) { return a - b; }\n",
        "main.c": '#include <stdio.h>\nint add(int, int);\nint main(void) { printf("%d", add(2, 3)); }\n',
        "check.sh": '#!/bin/sh\ntest "$(./calc)" = "$EXPECTED" && echo passed\n',
    }.items():
        archive.writestr(f"calc/{name}", text)
"##;
const FIX: &str = "--- a/add.c\n+++ b/add.c\n@@ -1 +1 @@\n\
    -int add(int a, int b) { return a - b; }\n+int add(int a, int b) { return a + b; }\n";

#[track_caller]
fn output(session: &Session, request: Request) -> String {
    let outcome = session.run_blocking(request).unwrap();
    assert!(outcome.ok() && !outcome.rolled_back, "{outcome:#?}");
    outcome.stdout
}

#[test]
fn a_c_project_is_unpacked_patched_built_and_tested_over_several_calls() {
    let session = SANDBOX.session().unwrap();
    let shell = |command: &str| output(&session, Request::shell(command));
    output(&session, Request::new(MAKE_ARCHIVE));
    shell("unzip -q calc.zip && cd calc && chmod +x check.sh && export EXPECTED=5");
    shell("git init -q && git add . && git commit -qm first");
    assert_eq!(shell("make test > /dev/null || echo failed"), "failed\n");
    output(&session, Request::shell("patch -p1 < ../fix.diff").file("fix.diff", FIX));
    let built = shell("make test");
    assert!(built.contains("add.c") && !built.contains("main.c") && built.ends_with("passed\n"));

    let edit = "import pathlib; main = pathlib.Path('calc/main.c')\n\
        main.write_text(main.read_text().replace('2, 3', '4, 3'))";
    output(&session, Request::new(edit));
    assert_eq!(shell("git diff --numstat; rg -l '4, 3'"), "1\t1\tadd.c\n1\t1\tmain.c\nmain.c\n");

    let loaded = SANDBOX.load(&session.save().unwrap()).unwrap();
    let built = output(&loaded, Request::shell("EXPECTED=7 make test; git log --format=%s"));
    assert!(built.contains("main.c") && !built.contains("add.c"), "{built}");
    assert!(built.ends_with("passed\nfirst\n"), "{built}");
}

#[test]
fn a_virtual_environment_lasts_and_python_is_the_sandboxs_version() {
    let session = SANDBOX.session().unwrap();
    output(
        &session,
        Request::shell("python -m venv env && test -x env/bin/pip && . env/bin/activate"),
    );
    let ask = "python -c 'import sys; print(sys.prefix, sys.version[:4])'; cut -d. -f1 /etc/debian_version";
    let loaded = SANDBOX.load(&session.save().unwrap()).unwrap();
    assert_eq!(output(&loaded, Request::shell(ask)), "/work/env 3.13\n13\n");
}

#[test]
fn the_usual_tools_are_there() {
    let script = "echo 'def test_it(): pass' > test_a.py; pytest -q | grep -o '1 passed'
        ps -o comm= -p $$; file -b /usr/bin/jq | cut -c-3; tree -i --noreport -P '*.py' --prune";
    let said = output(&SANDBOX.session().unwrap(), Request::shell(script));
    assert_eq!(said, "1 passed\nbash\nELF\n.\ntest_a.py\n");
}

#[test]
fn a_native_wheel_reads_a_parquet_file() {
    let write = "import pyarrow, pyarrow.parquet as parquet\n\
        parquet.write_table(pyarrow.table({'total': [10, 5]}), 'sales.parquet')";
    let mut written = SANDBOX.run_blocking(Request::new(write)).unwrap();
    let file = written.files.pop().unwrap_or_else(|| panic!("{written:#?}"));
    assert!(file.content.starts_with(b"PAR1"));
    let read = "from pyarrow.parquet import ParquetFile\nParquetFile('in').read().to_pydict()";
    let outcome = SANDBOX.run_blocking(Request::new(read).file("in", file.content)).unwrap();
    assert_eq!(outcome.result_repr.as_deref(), Some("{'total': [10, 5]}"), "{outcome:#?}");
}
