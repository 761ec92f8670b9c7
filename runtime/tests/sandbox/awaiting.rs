//! Host functions that the guest awaits.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use wardian::{Function, FunctionError, Policy, Request, Sandbox, Status, Value};

use crate::support::Expect;

fn sandbox(concurrency: u32, functions: impl IntoIterator<Item = Function>) -> Sandbox {
    let mut policy = Policy::default();
    policy.functions.concurrency = concurrency;
    let add = |builder: wardian::SandboxBuilder, one: Function| builder.function(one.awaitable());
    functions.into_iter().fold(Sandbox::builder(policy), add).build().unwrap()
}

#[track_caller]
fn eval(sandbox: &Sandbox, code: &str) -> String {
    sandbox.run_blocking(Request::new(format!("import asyncio\n{code}"))).unwrap().repr().into()
}

fn after() -> Function {
    Function::new_async("after", async |call| {
        tokio::time::sleep(Duration::from_secs_f64(call.args[0].as_f64().unwrap())).await;
        call.args.get(1).cloned().ok_or_else(|| FunctionError::new("KeyError", "nothing"))
    })
}

/// Counts the calls that are under way, and the most that ever were.
#[derive(Clone, Default)]
struct Busy(Arc<[AtomicUsize; 2]>);

impl Busy {
    fn enter(&self) -> impl Drop + use<> {
        struct Leave(Busy);
        impl Drop for Leave {
            fn drop(&mut self) {
                self.0.0[0].fetch_sub(1, SeqCst);
            }
        }
        self.0[1].fetch_max(self.0[0].fetch_add(1, SeqCst) + 1, SeqCst);
        Leave(self.clone())
    }

    fn now_and_most(&self) -> [usize; 2] {
        self.0.each_ref().map(|count| count.load(SeqCst))
    }
}

#[test]
fn gathered_calls_run_at_once_and_keep_their_own_answers() {
    let all_ten = Barrier::new(10);
    let meet = Function::new("meet", move |call| Ok((all_ten.wait(), call.args[0].clone()).1));
    let sandbox = sandbox(10, [meet, after()]);
    assert_eq!(
        eval(&sandbox, "await asyncio.gather(*map(meet, range(20))) == [*range(20)]"),
        "True"
    );
    let code = "await asyncio.gather(after(0.05, 'a'), after(0.0), after(0.0, 'c'), return_exceptions=True)";
    assert_eq!(eval(&sandbox, code), "['a', KeyError('nothing'), 'c']");
    assert_eq!(eval(&sandbox, "asyncio.run(after(0.0, 1)), after.__name__"), "(1, 'after')");
}

#[test]
fn no_more_run_than_the_policy_allows_even_if_the_guest_cancels_them() {
    let busy = Busy::default();
    let own = busy.clone();
    let slow = Function::new("slow", move |_| {
        let _entered = own.enter();
        std::thread::sleep(Duration::from_millis(30));
        Ok(Value::None)
    });
    let code = "
for _ in range(20):
    try: await asyncio.wait_for(slow(), 0.002)
    except TimeoutError: pass
len(await asyncio.gather(*[slow() for _ in range(12)]))";
    assert_eq!(eval(&sandbox(3, [slow]), code), "12");
    assert_eq!(busy.now_and_most(), [0, 3]);
}

#[test]
fn a_timeout_a_cancellation_or_the_end_of_the_run_drops_the_function() {
    let (busy, counted) = (Busy::default(), Busy::default());
    let (own, seen) = (busy.clone(), busy.clone());
    let never = Function::new_async("never", move |_| {
        let entered = (own.enter(), counted.enter());
        async move { (std::future::pending().await, entered).0 }
    });
    let running = Function::new("running", move |_| Ok(seen.now_and_most()[0].into()));
    let sandbox = sandbox(8, [never, running, after()]);
    let code = "
try: await asyncio.wait_for(never(), 0.01)
except TimeoutError: counts = [await running()]
try:
    async with asyncio.TaskGroup() as group: group.create_task(never()); group.create_task(after(0.0))
except* KeyError: counts.append(await running())
left = asyncio.create_task(never()); await asyncio.sleep(0)
counts + [await running()]";
    assert_eq!(eval(&sandbox, code), "[0, 0, 1]");
    let stuck =
        sandbox.run_blocking(Request::new("await never()").timeout(Duration::from_millis(200)));
    assert_eq!((stuck.unwrap().status, busy.now_and_most()[0]), (Status::Timeout, 0));
}

#[test]
fn answers_reach_each_threads_own_loop_and_one_that_is_never_idle() {
    let code = "
from concurrent.futures import ThreadPoolExecutor
in_threads = [*ThreadPoolExecutor(3).map(lambda n: asyncio.run(after(0.01, n)), range(3))]
task = asyncio.create_task(after(0.01, 7))
while not task.done(): await asyncio.sleep(0)
in_threads, task.result()";
    assert_eq!(eval(&sandbox(8, [after()]), code), "([0, 1, 2], 7)");
}

#[test]
fn a_task_that_outlives_its_call_gets_an_error_and_no_other_calls_answer() {
    let session = sandbox(8, [after()]).session().unwrap();
    let run = |code| session.run_blocking(Request::new(code)).unwrap();
    run("import asyncio; old = asyncio.create_task(after(60.0, 'old')); await asyncio.sleep(0)");
    let both = run("await asyncio.gather(after(0.0, 'new'), old, return_exceptions=True)");
    assert!(
        both.repr().starts_with("['new', HostError('the call that started this function has ended")
    );
}

#[cfg(feature = "dispatch")]
#[test]
fn a_model_is_told_which_to_await() {
    use wardian::dispatch::{Dispatcher, Format};
    let plain = Function::new("plain", |_| Ok(Value::None)).description("plain(x)");
    let builder = Sandbox::builder(Policy::default()).function(plain);
    let sandbox =
        builder.function(after().awaitable().description("after(seconds)")).build().unwrap();
    let tools = Dispatcher::new(sandbox).unwrap().definitions(Format::Anthropic);
    assert!(
        tools[0]["description"].as_str().unwrap().contains("\n- plain(x)\n- await after(seconds)")
    );
}
