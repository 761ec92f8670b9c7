//! How fast different kinds of work burn fuel. An "element" in the report is one unit.

use criterion::{Criterion, Throughput};
use wardian::{Policy, Request, Sandbox};

const PROGRAMS: [(&str, &str); 5] = [
    ("empty loop", "for _ in range(500_000): pass"),
    ("calls", "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(25)"),
    (
        "dicts",
        "d = {}\nfor i in range(50_000):\n    k = 'k' + str(i % 1000); d[k] = d.get(k, 0) + i",
    ),
    ("regex", "import re; re.match('(a*)*b', 'a' * 17)"),
    ("big integers", "(7 ** 150_000).bit_length()"),
];

fn main() -> anyhow::Result<()> {
    let sandbox = Sandbox::new(Policy::default())?;
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("fuel");
    for (name, code) in PROGRAMS {
        let call = || sandbox.run_blocking(Request::new(code));
        let outcome = call()?;
        anyhow::ensure!(outcome.ok());
        group.throughput(Throughput::Elements(outcome.usage.fuel));
        group.bench_function(name, |bencher| bencher.iter(call));
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
