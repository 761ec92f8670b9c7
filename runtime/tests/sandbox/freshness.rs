//! Nothing passes from one run to the next.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use wardian::{Policy, Request, Sandbox, Status};

use crate::support::{Expect, run, run_code};

const VANDAL: &str = "
import builtins, json, os, random, sys
secret = 'left behind'
json.dumps = builtins.len = lambda *args: 'patched'
builtins.planted = sys.modules['planted'] = os.environ['PLANTED'] = secret
random.seed(1)
open('planted.txt', 'w').write(secret)
sys.stdin.read(1)
sys.setrecursionlimit(50)
ballast = [secret.encode() * 1000 for _ in range(1000)]
print('noise', end='')
print('noise', end='', file=sys.stderr)
";

const WITNESS: &str = "
import builtins, json, os, random, sys
assert 'secret' not in globals() and not hasattr(builtins, 'planted') and 'planted' not in sys.modules
assert json.dumps([1]) == '[1]' and len('ab') == 2 and sys.getrecursionlimit() == 1000
assert not os.environ and os.listdir() == [] and sys.stdin.read() == ''
assert random.random() != random.Random(1).random()
assert not any(bytes(20_000_000))
'clean'
";

#[test]
fn nothing_outlives_a_run_however_it_ends() {
    let sandbox = Sandbox::builder(Policy::default()).concurrency(1).build().unwrap();
    let witness = || {
        sandbox
            .run_blocking(Request::new(WITNESS).seed(5).fixed_clock(SystemTime::UNIX_EPOCH))
            .unwrap()
    };
    let untouched = witness();
    for (ending, status) in [
        ("pass", Status::Ok),
        ("raise ValueError", Status::Exception),
        ("os._exit(3)", Status::Exited),
        ("os.abort()", Status::Crashed),
        ("while True: pass", Status::OutOfFuel),
        ("import time; time.sleep(60)", Status::Timeout),
        ("while True: ballast.append(bytes(1 << 20))", Status::OutOfMemory),
    ] {
        let vandal = Request::new(format!("{VANDAL}{ending}")).stdin("unread").memory(64 << 20);
        let vandal =
            sandbox.run_blocking(vandal.fuel(500_000_000).timeout(Duration::from_secs(2))).unwrap();
        assert_eq!((vandal.status, vandal.stdout.as_str()), (status, "noise"), "{vandal:#?}");

        let after = witness();
        assert_eq!(
            (after.repr(), after.stdout.as_str(), after.stderr.as_str()),
            ("'clean'", "", "")
        );
        // The very same instructions ran, so the interpreter was in the very same state.
        assert_eq!(after.usage.fuel, untouched.usage.fuel, "after {ending}");
    }
}

const DRAWS: [&str; 6] = [
    "import random; random.random()",
    "import random; random.getstate()[1][5:8]",
    "import os; os.urandom(16)",
    "import secrets; secrets.token_hex()",
    "import uuid; uuid.uuid4()",
    "import tempfile; tempfile.mkdtemp()",
];

#[test]
fn unseeded_runs_get_different_random_numbers() {
    for code in DRAWS {
        let drawn: HashSet<_> = (0..10).map(|_| run_code(code).repr().to_owned()).collect();
        assert_eq!(drawn.len(), 10, "{code}");
    }
}

#[test]
fn a_seed_repeats_numbers_output_and_fuel() {
    for code in DRAWS {
        let code = format!(
            "import wave, random; print(set('wardian'), random.sample(range(99), 9)); {code}"
        );
        let [first, again, other] = [7, 7, 8].map(|seed| run(Request::new(&code).seed(seed)));
        assert_eq!(
            (first.repr(), &first.stdout, first.usage.fuel),
            (again.repr(), &again.stdout, again.usage.fuel)
        );
        assert_ne!(first.repr(), other.repr());
    }
}

#[test]
fn a_program_that_seeds_itself_gets_cpythons_numbers() {
    assert_eq!(
        run_code("import random; random.seed(42); random.random()").repr(),
        "0.6394267984578837"
    );
}

#[test]
fn a_fixed_clock_moves_only_by_sleeping() {
    let code = "import time; a = time.time(); sum(range(99999)); b = time.time(); time.sleep(0.25); a, b, time.time()";
    let outcome =
        run(Request::new(code).fixed_clock(SystemTime::UNIX_EPOCH + Duration::from_secs(5000)));
    assert_eq!(outcome.repr(), "(5000.0, 5000.0, 5000.25)");
}

#[test]
fn the_real_clock_is_not_the_snapshots() {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    let (before, seen, after) = (now(), run_code("import time; time.time()").result, now());
    assert!((before..=after).contains(&seen.unwrap().as_f64().unwrap()));
}
