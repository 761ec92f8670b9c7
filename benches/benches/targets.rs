//! The speed targets, each as a ratio between things measured in turns within this one run.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use wardian::dispatch::{Dispatcher, ToolCall};
use wardian::{Function, Policy, Request, Sandbox, Session, Value};
use wardian_benches::{Samples, private_memory, real_python, spawn, verdict, wardian_binary};

const ROUNDS: usize = 20;

fn main() -> Result<()> {
    let sandbox = Sandbox::new(Policy::default())?;
    let all: [(&str, &dyn Fn() -> Result<()>); 12] = [
        ("fresh", &|| fresh_call_against_a_process(&sandbox)),
        ("command", &command_against_python),
        ("sympy", &sympy_against_its_import),
        ("sessions", &|| idle_sessions(&sandbox)),
        ("fork", &|| fork_against_a_fresh_call(&sandbox)),
        ("large", &large_session_against_an_empty_one),
        ("save", &save_and_load),
        ("gather", &gathered_calls),
        ("dispatch", &|| dispatch_against_a_fresh_call(&sandbox)),
        ("server", &server_with_every_core_held),
        ("vm", &warm_vm_against_a_cold_boot),
        ("shell", &shell_with_many_files_against_none),
    ];
    let named: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| named.is_empty() || named.iter().any(|wanted| wanted == name);
    all.iter().filter(|(name, _)| is_wanted(name)).try_for_each(|(_, measure)| measure())
}

fn fresh_expression(sandbox: &Sandbox) -> Result<()> {
    let outcome = sandbox.run_blocking(Request::new("x * 2 + 1").input("x", 20))?;
    ensure!(outcome.result == Some(Value::Int(41)));
    Ok(())
}

fn fresh_call_against_a_process(sandbox: &Sandbox) -> Result<()> {
    let mut python = Command::new(real_python()?);
    python.args(["-I", "-S", "-c", "x = 20; print(x * 2 + 1)"]);
    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        ours.take(1000, || fresh_expression(sandbox))?;
        theirs.take(5, || spawn(&mut python, "41\n"))?;
    }
    let ratio = theirs.report("python3 -I -S -c") / ours.report("fresh x * 2 + 1");
    println!("  p99 under 1 ms: {}", ours.percentile(99) < 1000.0);
    verdict("times quicker", ratio, "70 or more", ratio >= 70.0);
    Ok(())
}

fn command_against_python() -> Result<()> {
    let (mut wardian, mut python) = (Command::new(wardian_binary()?), Command::new(real_python()?));
    wardian.args(["eval", "1"]);
    python.args(["-c", "1"]);
    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        ours.take(5, || spawn(&mut wardian, "1\n"))?;
        theirs.take(5, || spawn(&mut python, ""))?;
    }
    let ratio = ours.report("wardian eval 1") / theirs.report("python3 -c 1");
    verdict("share of Python's time", ratio, "1 or less", ratio <= 1.0);
    Ok(())
}

fn sympy_against_its_import() -> Result<()> {
    const SOLVE: &str = "import sympy; x = sympy.Symbol('x'); str(sympy.solve(x**2 - 5*x + 6, x))";
    let policy = Policy::load("math")?;
    let folder = tempfile::tempdir()?;
    let wheels =
        policy.python.packages.iter().map(|wheel| format!("{}=={}", wheel.name, wheel.version));
    let mut pip = Command::new(real_python()?);
    spawn(
        pip.args(["-m", "pip", "install", "--quiet", "--target"]).arg(folder.path()).args(wheels),
        "",
    )?;

    let sandbox = Sandbox::new(policy)?;
    let timed_import = "import time; start = time.perf_counter(); import sympy; print(time.perf_counter() - start)";
    let mut python = Command::new(real_python()?);
    python.args(["-c", timed_import]).current_dir(&folder);
    let (mut ours, mut theirs) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS / 2 {
        ours.take(3, || {
            ensure!(sandbox.run_blocking(Request::new(SOLVE))?.result == Some("[2, 3]".into()));
            Ok(())
        })?;
        theirs.add(Duration::from_secs_f64(
            String::from_utf8(python.output()?.stdout)?.trim().parse()?,
        ));
    }
    let ratio = ours.report("fresh import sympy, and solve") / theirs.report("native import sympy");
    verdict("share of the import's time", ratio, "under 1", ratio < 1.0);
    Ok(())
}

const SMALL_STATE: &str = "import json\nrows = [{'n': n} for n in range(100)]\nnumbers = iter(rows)\nopen('f', 'w').write('x')";

fn idle_sessions(sandbox: &Sandbox) -> Result<()> {
    let start = || {
        let session = sandbox.session()?;
        ensure!(session.run_blocking(Request::new(SMALL_STATE))?.ok());
        Ok(session)
    };
    start()?;
    let before = private_memory()?;
    let sessions = (0..1000).map(|_| start()).collect::<Result<Vec<_>>>()?;
    let each = (private_memory()? - before) / 1000.0 / f64::from(1 << 20);
    for session in sessions {
        ensure!(session.run_blocking(Request::new("len(rows)"))?.result == Some(100.into()));
    }
    verdict("MiB of private memory for each of 1,000 idle sessions", each, "under 3", each < 3.0);
    Ok(())
}

fn fork_against_a_fresh_call(sandbox: &Sandbox) -> Result<()> {
    let session = sandbox.session()?;
    session.run_blocking(Request::new(SMALL_STATE))?;
    let [mut fresh, mut fork, mut used] = [(); 3].map(|()| Samples::default());
    for _ in 0..ROUNDS {
        fresh.take(100, || fresh_expression(sandbox))?;
        fork.take(100, || Ok(session.fork().map(drop)?))?;
        used.take(100, || {
            ensure!(
                session.fork()?.run_blocking(Request::new("next(numbers)['n']"))?.result
                    == Some(0.into())
            );
            Ok(())
        })?;
    }
    fork.report("fork a session");
    let ratio = used.report("fork a session and call it") / fresh.report("fresh x * 2 + 1");
    verdict("fresh calls for a fork and its first call", ratio, "20 or fewer", ratio <= 20.0);
    Ok(())
}

fn large_session_against_an_empty_one() -> Result<()> {
    let sandbox = Sandbox::new(Policy::load("data")?)?;
    let call = |session: &Session| {
        ensure!(session.run_blocking(Request::new("1 + 1"))?.result == Some(2.into()));
        Ok(())
    };
    for (kind, code) in [
        ("bytes", "data = b'x' * (500 << 20)"),
        ("small objects", "data = [[n, str(n)] for n in range(5_500_000)]"),
    ] {
        let (empty, large) = (sandbox.session()?, sandbox.session()?);
        let filled = large.run_blocking(Request::new(code))?;
        ensure!(filled.ok() && filled.usage.peak_memory_bytes > 500 << 20, "{filled:?}");
        let [mut on_empty, mut on_large, mut on_fork] = [(); 3].map(|()| Samples::default());
        for _ in 0..ROUNDS {
            on_empty.take(100, || call(&empty))?;
            on_large.take(100, || call(&large))?;
            on_fork.take(100, || call(&large.fork()?))?;
        }
        let base = on_empty.report("a call on an empty session");
        let ratio = on_large.report(&format!("on 500 MiB of {kind}")) / base;
        verdict("times the empty one", ratio, "5 or fewer", ratio <= 5.0);
        let ratio = on_fork.report("a fork of that, and its first call") / base;
        verdict("times the empty one", ratio, "20 or fewer", ratio <= 20.0);
    }
    Ok(())
}

fn save_and_load() -> Result<()> {
    let folder = std::env::current_exe()?.with_file_name("state");
    let sandbox = Sandbox::builder(Policy::default()).state(&folder).build()?;
    let session = sandbox.session()?;
    session.run_blocking(Request::new(SMALL_STATE))?;
    for save in [Session::save, Session::save_without_guest] {
        let (blob, [mut saving, mut loading]) =
            (save(&session)?, [(); 2].map(|()| Samples::default()));
        saving.take(20, || Ok(save(&session).map(drop)?))?;
        loading.take(20, || Ok(sandbox.load(&blob).map(drop)?))?;
        saving.report(&format!("save a small session, in {} bytes", blob.len()));
        loading.report("load it");
    }
    Ok(std::fs::remove_dir_all(folder)?)
}

fn gathered_calls() -> Result<()> {
    let slow = Function::new("slow", |_| {
        std::thread::sleep(Duration::from_millis(300));
        Ok(1.into())
    });
    let sandbox = Sandbox::builder(Policy::default()).function(slow.awaitable()).build()?;
    let code = "import asyncio; sum(await asyncio.gather(*[slow() for _ in range(10)]))";
    let mut samples = Samples::default();
    samples.take(9, || {
        ensure!(sandbox.run_blocking(Request::new(code))?.result == Some(10.into()));
        Ok(())
    })?;
    let seconds = samples.report("ten gathered calls of 0.3 s") / 1e6;
    verdict("seconds", seconds, "under 0.4", seconds < 0.4);
    Ok(())
}

fn dispatch_against_a_fresh_call(sandbox: &Sandbox) -> Result<()> {
    let arguments = r#"{"code": "x * 2 + 1", "inputs": {"x": 20}}"#;
    let call = serde_json::json!({"id": "c1", "type": "function", "function": {"name": "run_python", "arguments": arguments}});
    let (call, dispatcher) = (call.to_string(), Dispatcher::new(sandbox.clone())?);
    let (mut fresh, mut dispatched) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        fresh.take(500, || fresh_expression(sandbox))?;
        dispatched.take(500, || {
            ensure!(
                dispatcher.dispatch_blocking(ToolCall::parse(&call)).to_json().contains(":41,")
            );
            Ok(())
        })?;
    }
    let added =
        dispatched.report("the same as a tool call") / fresh.report("fresh x * 2 + 1") - 1.0;
    verdict("share that dispatch adds", added, "a third or less", added <= 1.0 / 3.0);
    Ok(())
}

fn server_with_every_core_held() -> Result<()> {
    let mut server = Command::new(wardian_binary()?)
        .args(["serve", "--listen", "127.0.0.1:0", "--timeout", "3s"])
        .stderr(Stdio::piped())
        .spawn()?;
    let mut said = BufReader::new(server.stderr.take().expect("it is piped")).lines();
    let address = said
        .find_map(|line| Some(line.ok()?.split_once("http://")?.1.to_owned()))
        .unwrap_or_default();
    let run = |code: &str, expected: &str| {
        let (mut stream, body, mut reply) =
            (TcpStream::connect(&address)?, format!(r#"{{"code": "{code}"}}"#), String::new());
        let head = format!(
            "POST /v1/run HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\nContent-Length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
        stream.read_to_string(&mut reply)?;
        ensure!(reply.contains(expected), "{reply}");
        Ok(())
    };
    let (mut idle, mut held) = (Samples::default(), Samples::default());
    let spinners = 4 * std::thread::available_parallelism()?.get().min(7);
    let measured = idle.take(500, || run("6 * 7", ":42,")).and_then(|()| {
        std::thread::scope(|threads| {
            let spinning: Vec<_> = (0..spinners)
                .map(|_| threads.spawn(|| run("while True: pass", "timeout")))
                .collect();
            std::thread::sleep(Duration::from_millis(200));
            held.take(200, || run("6 * 7", ":42,"))?;
            ensure!(
                spinning.iter().all(|thread| !thread.is_finished()),
                "the spinners ended before the short requests did"
            );
            Ok(())
        })
    });
    server.kill()?;
    server.wait()?;
    measured?;
    idle.report("HTTP request, idle server");
    held.report(&format!("HTTP request, {spinners} guests spinning"));
    Ok(())
}

fn shell_with_many_files_against_none() -> Result<()> {
    const FILL: &str = "import os\nfor n in range(5000):\n    os.makedirs(f'{n % 50}', exist_ok=True)\n    \
        with open(f'{n % 50}/{n}', 'w') as file: file.write('x' * 1000)";
    let sandbox = Sandbox::new(Policy::load("coding")?)?;
    let run = |session: &wardian::Session, request| {
        ensure!(session.run_blocking(request)?.ok());
        Ok(())
    };
    let (empty, full) = (sandbox.session()?, sandbox.session()?);
    run(&full, Request::new(FILL))?;
    run(&empty, Request::shell("true"))?;
    let mut first = Samples::default();
    first.take(1, || run(&full, Request::shell("true")))?;
    first.report("a session's first command, with 5,000 files");
    for (what, edit) in
        [("echo hi", "pass"), ("echo hi after an edit", "open('a', 'a').write('x')")]
    {
        let [mut none, mut many] = [(); 2].map(|()| Samples::default());
        for _ in 0..15 {
            for (session, samples) in [(&empty, &mut none), (&full, &mut many)] {
                run(session, Request::new(edit))?;
                samples.take(1, || run(session, Request::shell("echo hi")))?;
            }
        }
        let ratio = many.report(&format!("{what}, in a session with 5,000 files"))
            / none.report(&format!("{what}, in one without them"));
        verdict("times as long", ratio, "2 or less", ratio <= 2.0);
    }
    Ok(())
}

fn warm_vm_against_a_cold_boot() -> Result<()> {
    let echo = |sandbox: &Sandbox| {
        ensure!(sandbox.run_blocking(Request::shell("echo hi"))?.stdout == "hi\n");
        Ok(())
    };
    let policy = Policy::load("shell")?;
    let pooled = Sandbox::builder(policy.clone()).warm_microvms(1).build()?;
    let unpooled = Sandbox::new(policy.clone())?;
    let [mut warm, mut restored, mut cold] = [(); 3].map(|()| Samples::default());
    for round in 1..=2 {
        for _ in 0..5 {
            pooled.prepare_microvm(|_| {})?;
            restored.take(1, || echo(&unpooled))?;
            warm.take(1, || echo(&pooled))?;
        }
        pooled.prepare_microvm(|_| {})?;
        // A size of RAM that is new has no snapshot in the cache, and so must boot.
        let mut unseen = policy.clone();
        unseen.limits.memory += (u64::from(std::process::id()) % 50 * 2 + round) << 21;
        cold.take(1, || echo(&Sandbox::new(unseen.clone())?))?;
    }
    restored.report("echo hi, restored from the snapshot");
    let ratio = cold.report("echo hi, with a boot and a snapshot")
        / warm.report("echo hi, from the warm pool");
    verdict("times quicker", ratio, "20 or more", ratio >= 20.0);
    Ok(())
}
