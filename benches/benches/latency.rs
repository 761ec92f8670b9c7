//! The time of one fresh call, for programs that do little.

use criterion::Criterion;
use wardian::{Policy, Request, Sandbox};

const PROGRAMS: [(&str, &str); 5] = [
    ("expression", "x * 2 + 1"),
    ("print", "print('total', x)"),
    ("standard library", "import json, re\njson.dumps(re.findall(r'\\d', str(x)))"),
    ("file", "open('out.txt', 'w').write(str(x))"),
    ("exception", "x / 0"),
];

fn main() -> anyhow::Result<()> {
    let sandbox = Sandbox::new(Policy::default())?;
    let mut criterion = Criterion::default().configure_from_args();
    for (name, code) in PROGRAMS {
        let call = || sandbox.run_blocking(Request::new(code).input("x", 20));
        anyhow::ensure!(call()?.ok() == (name != "exception"));
        criterion.bench_function(&format!("fresh/{name}"), |bencher| bencher.iter(call));
    }
    criterion.final_summary();
    Ok(())
}
