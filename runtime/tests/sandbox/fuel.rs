//! Pins the fuel that a few programs use, which catches a slowdown without a clock.

use wardian::Request;

use crate::support::run;

#[test]
fn fuel_use_stays_within_five_percent() {
    let programs: [(&str, u64); 5] = [
        ("20 * 2 + 1", 100_200),
        ("def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(18)", 3_020_000),
        ("d = {}\nfor i in range(5000): d[str(i % 99)] = i", 9_700_000),
        ("import json, re; json.dumps(re.findall('[0-9]+', 'a1 b22'))", 464_000),
        ("1 / 0", 732_000),
    ];
    let measured = programs.map(|(code, _)| run(Request::new(code).seed(0)).usage.fuel);
    for ((code, pinned), used) in programs.iter().zip(measured) {
        assert!(used.abs_diff(*pinned) * 20 <= *pinned, "{code:?} used {used}; all: {measured:?}");
    }
}
