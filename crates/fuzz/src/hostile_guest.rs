//! Generated modules in place of CPython, which call every import with whatever they like.

use super::generate::{bytes, damage, encoded, path, pick, several};
use super::scene::Scene;
use super::{Input, allocation, frames, scene};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use wardian_base::executor::block_on;
use wardian_data::{Request, Value};
use wardian_run::{Backend, Breaks, Ended, Job, Rows, Work};
use wardian_wasm::hand_made;

use arbitrary::Result;

/// Each import, and what its parameters are for. Most arguments are then plausible, and the rest
/// get past the first checks. See [`Script::arguments`] for the letters.
const IMPORTS: &[(&str, &str)] = &[
    ("clock_res_get", "no"),
    ("clock_time_get", "nNo"),
    ("poll_oneoff", "sono"),
    ("random_get", "ol"),
    ("fd_read", "fvo"),
    ("fd_pread", "fvNo"),
    ("fd_write", "fvo"),
    ("fd_pwrite", "fvNo"),
    ("fd_close", "f"),
    ("fd_fdstat_get", "fo"),
    ("fd_fdstat_set_flags", "fn"),
    ("fd_filestat_get", "fo"),
    ("fd_filestat_set_size", "fN"),
    ("fd_filestat_set_times", "fNNn"),
    ("fd_readdir", "folNo"),
    ("fd_seek", "fNno"),
    ("fd_tell", "fo"),
    ("path_create_directory", "p"),
    ("path_filestat_get", "qo"),
    ("path_filestat_set_times", "qNNn"),
    ("path_link", "qp"),
    ("path_open", "qnRRno"),
    ("path_readlink", "polo"),
    ("path_symlink", "tp"),
    ("path_remove_directory", "p"),
    ("path_rename", "pp"),
    ("path_unlink_file", "p"),
    ("fd_duplicate", "fno"),
    ("fd_duplicate_to", "ff"),
    ("fd_grow_pipe", "f"),
    ("fd_lock", "fn"),
    ("fd_count", "fnno"),
    ("fd_lock_range", "fnNN"),
    ("fd_lock_in_the_way", "fnNNo"),
    ("fd_meet", "f"),
    ("path_create_pipe", "p"),
    ("path_enter", "p"),
    ("path_of_directory", "olo"),
    ("process_alarm", "NNo"),
    ("shell_keep", "ol"),
    ("fd_pass", "nfnbo"),
    // This guest may start no child. `hostile_processes` has them.
    ("process_fork", "oo"),
    ("process_spawn", "olono"),
    ("process_replace", "olon"),
    ("process_reap", "nno"),
    ("process_signal", "nn"),
    ("process_ids", "no"),
    ("process_set_group", "nn"),
    ("signals_declare", "NN"),
    ("signals_take", "o"),
    ("await_news", "N"),
    ("set_own_limits", "lN"),
    ("fd_pipe", "o"),
    ("fd_set_mode", "fm"),
    ("path_set_mode", "qm"),
    ("descriptor_limit", ""),
    ("call", "ic"),
    ("start_call", "lic"),
    ("next_answer", "Nbo"),
    ("cancel_call", "l"),
    ("next_row", "col"),
    ("space", "o"),
    ("begin", ""),
    ("lacks_memory", "b"),
    ("can_restart", "b"),
    ("release", "ol"),
    ("open_print_buffer", "o"),
    ("refuel", ""),
    // These usually end the run.
    ("receive", "oa"),
    ("reply", "c"),
    ("proc_exit", "n"),
    ("abort", ""),
    ("exchange", "c"),
];
const FINAL_IMPORTS: usize = 5;

/// The guest has the host write here, and ends by replying with all of it.
const SCRATCH: std::ops::Range<u32> = 1024..9216;
const DATA: u32 = 16384;
/// Room for the most data that a script can have.
const PAGES: u32 = 64;
const END: u32 = PAGES << 16;

#[derive(Default)]
struct Script {
    data: Vec<u8>,
    may_throw: bool,
}

fn narrow(number: u32) -> String {
    format!("(i32.const {number})")
}

impl Script {
    /// The bytes' address and length.
    fn store(&mut self, bytes: &[u8]) -> [u32; 2] {
        let at = DATA + self.data.len() as u32;
        self.data.extend(bytes);
        [at, bytes.len() as u32]
    }

    fn arguments(&mut self, input: &mut Input<'_>, role: char) -> Result<Vec<String>> {
        let place = |input: &mut Input<'_>| input.int_in_range(SCRATCH.start..=SCRATCH.end - 4096);
        let length = |input: &mut Input<'_>| pick(input, &[0, 1, 30, 1000, 2999, 4096]);
        let likely = match role {
            // A bit, a small number, a descriptor, a place to write to, a length.
            'b' => vec![input.int_in_range(0..=1)?],
            'n' => vec![pick(input, &[0, 0, 0, 1, 1, 1, 2, 3, 5, 9])?],
            'f' => vec![pick(input, &[5, 5, 5, 7, 7, 8, 0, 1, 3, 4, 6])?],
            'o' => vec![place(input)?],
            'l' => vec![length(input)?],
            // A function's index.
            'i' => vec![input.int_in_range(0..=2)?],
            // A mode, and a link's target.
            'm' => vec![pick(input, &[0, 0o300, 0o444, 0o700, 0o7777])?],
            't' => {
                let start = pick(input, &["", "../", "/", "/work/mount/", "mount/../"])?;
                self.store(format!("{start}{}", path(input)?).as_bytes()).into()
            }
            // A folder's descriptor and a path, with lookup flags between them for `q`.
            'p' | 'q' => {
                let starts =
                    [(3, "work/"), (3, "work/"), (3, "work/mount/"), (3, ""), (4, ""), (6, "")];
                let (folder, start) = pick(input, &starts)?;
                let [at, length] = self.store(format!("{start}{}", path(input)?).as_bytes());
                if role == 'p' {
                    vec![folder, at, length]
                } else {
                    vec![folder, input.int_in_range(0..=1)?, at, length]
                }
            }
            // Buffers, subscriptions, and the frame of a call.
            'v' => {
                let buffer = |input: &mut Input<'_>| Ok([place(input)?, length(input)?]);
                let words = several(input, 3, buffer)?.concat();
                let list: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                vec![self.store(&damage(input, list)?)[0], words.len() as u32 / 2]
            }
            's' => vec![self.store(&damage(input, [0; 96])?)[0]],
            'c' => self.store(&frames::call_frame(input)?).into(),
            // The length of the message that waits.
            'a' => return Ok(vec!["(local.get $answer)".into()]),
            // A wide number, and rights.
            _ => {
                let usual = if role == 'R' { [u64::MAX, 2, 64] } else { [0, 1, 2000] };
                let edges = [u64::MAX, i64::MAX as u64, 1 << 63, 1 << 32, input.arbitrary()?];
                let number = pick(input, if edges[4] % 8 == 7 { &edges } else { &usual })?;
                return Ok(vec![format!("(i64.const {number})")]);
            }
        };
        let mut arguments = Vec::new();
        for likely in likely {
            arguments.push(narrow(match input.int_in_range(0..=47)? {
                47 => input.arbitrary()?,
                46 => pick(input, &[u32::MAX, 1 << 31, 1 << 29, END, END - 1, 1025])?,
                45 => input.arbitrary::<u16>()?.into(),
                _ => likely,
            }));
        }
        Ok(arguments)
    }

    /// Around another step, so that host calls and traps happen inside handlers.
    fn throw(&mut self, input: &mut Input<'_>) -> Result<String> {
        let inside = if input.arbitrary()? { self.step(input)? } else { String::new() };
        let thrown = pick(
            input,
            &[
                "(throw $tag (i64.const 1))",
                "(throw_ref (global.get $kept))",
                "(call $run (i32.const 0))",
            ],
        )?;
        let caught = format!(
            "(global.set $kept (block (result exnref) (try_table (catch_all_ref 0) {inside} {thrown}) (ref.null exn)))"
        );
        Ok(match input.int_in_range(0..=15)? {
            0 => thrown.into(),
            1 => format!("(loop {caught} (br 0))"),
            _ => caught,
        })
    }

    fn step(&mut self, input: &mut Input<'_>) -> Result<String> {
        let choices = IMPORTS.len() - if input.ratio(7, 8)? { FINAL_IMPORTS } else { 0 };
        let name = match input.int_in_range(0..=31)? {
            0..=4 => "path_open",
            5..=11 => pick(input, &["fd_read", "fd_write"])?,
            28..=30 if self.may_throw => return self.throw(input),
            31 => return misbehave(input),
            _ => IMPORTS[input.choose_index(choices)?].0,
        };
        let mut call = format!("(call ${name}");
        for role in IMPORTS.iter().find(|import| import.0 == name).unwrap().1.chars() {
            call += &self.arguments(input, role)?.concat();
        }
        let kept = if matches!(name, "call" | "next_answer") { "(local.set $answer)" } else { "" };
        // Leaving the block drops the result, if there is one.
        let once = format!("(block {call}) {kept} (br 0))");
        Ok(match input.int_in_range(0..=255)? {
            255 => format!("(loop {once} (br 0))"),
            240.. => once.repeat(8),
            _ => once,
        })
    }
}

fn misbehave(input: &mut Input<'_>) -> Result<String> {
    let amount = narrow(input.arbitrary::<u32>()? >> input.int_in_range(0..=31)?);
    Ok(match input.int_in_range(0..=7)? {
        0..=2 => format!("(drop (memory.grow {amount}))"),
        3 | 4 => format!("(drop (table.grow (ref.null func) {amount}))"),
        5 => format!("(memory.fill (i32.const {DATA}) (i32.const 255) {amount})"),
        6 => format!("(call $run {amount})"),
        _ => "(loop (br 0))".into(),
    })
}

fn module(input: &mut Input<'_>, may_throw: bool) -> Result<String> {
    let mut script = Script { may_throw, ..Script::default() };
    let mut steps = String::new();
    // So that descriptors 4, 5 and 6 start as a folder, a file to change, and the mount.
    for (path, rights) in [("work/a", 2), ("work/a/b", 66), ("work/mount", 2)] {
        let [at, length] = script.store(path.as_bytes()).map(narrow);
        let (root, none, out) = (narrow(3), narrow(0), narrow(SCRATCH.start));
        let rights = format!("(i64.const {rights})").repeat(2);
        steps +=
            &format!("(drop (call $path_open {root}{none}{at}{length}{none}{rights}{none}{out}))");
    }
    for _ in 0..input.int_in_range(1..=32)? {
        steps += &script.step(input)?;
    }
    let scratch = Value::Bytes(vec![0; SCRATCH.len()]);
    let reply = vec![0.into(), scratch, "".into(), false.into(), Value::List(Vec::new())];
    let reply = encoded(&Value::Tuple(reply));
    // Three headers come before the bytes.
    let (reply_at, reply_length) = (SCRATCH.start - 24, reply.len());
    let escaped = |bytes: &[u8]| bytes.iter().map(|b| format!("\\{b:02x}")).collect::<String>();
    Ok(format!(
        r#"(module {imports} (memory (export "memory") {PAGES}) (table 1 funcref) {exceptions}
            (data (i32.const {reply_at}) "{reply}") (data (i32.const {DATA}) "{data}")
            (func $run (export "wardian_run") (param $answer i32)
                {steps} (call $reply (i32.const {reply_at}) (i32.const {reply_length}))))"#,
        exceptions = if may_throw {
            "(tag $tag (param i64)) (global $kept (mut exnref) (ref.null exn))"
        } else {
            ""
        },
        imports = *DECLARATIONS,
        reply = escaped(&reply),
        data = escaped(&script.data),
    ))
}

/// From the linker itself, so that a new import cannot be left out.
static DECLARATIONS: LazyLock<String> = LazyLock::new(|| {
    let declare = |(module, name, signature): (String, String, wasmtime::FuncType)| {
        assert!(IMPORTS.iter().any(|import| import.0 == name), "{name} is not in IMPORTS");
        let parameters = signature.params().map(|kind| format!("(param {kind})"));
        let results = signature.results().map(|kind| format!("(result {kind})"));
        let signature: String = parameters.chain(results).collect();
        format!("(import {module:?} {name:?} (func ${name} {signature}))")
    };
    hand_made::imports().into_iter().map(declare).collect()
});

pub fn hostile_guest(input: &mut Input<'_>) -> Result<()> {
    let scene = Scene::new();
    let mut policy = scene.policy();
    (policy.limits.timeout, policy.limits.fuel) = (Duration::from_millis(30), 1_000_000);
    // Room for a pipe, and too little for one that would pass the bound on allocations below.
    (policy.limits.memory, policy.workspace.open_files) = (u64::from(END) + (2 << 20), 6);
    let request = Request::new("").stdin(bytes(input)?).file("a/b", "given");
    let request = request.mount("mount", scene.path("public"));
    let mut os = hand_made::os(&policy, &request);
    assert!(
        request.program.files.iter().all(|(name, file)| os.add_file(&policy, name, file).is_ok())
    );
    os.workspace().start_run();
    let mut rows = Rows::new(policy.limits.value, Breaks::default());
    [1, 500, 1].iter().for_each(|size| rows.push([("x", &"x".repeat(*size).into())].into_iter()));
    let has_rows = input.ratio(3, 4)?;
    let (job, stdin) = Job::bare(request, &policy.limits, |script| match has_rows {
        true => Work::Map(script, Arc::new(Mutex::new(rows))),
        false => Work::Run(script),
    });
    let job = Job { functions: Some(frames::three_functions()), ..job };
    job.progress.facts().calls = Some(Vec::new());

    let backend = match input.ratio(1, 3)? {
        true => {
            hand_made::throwing_backend(&wat::parse_str(module(input, true)?).unwrap()).unwrap()
        }
        false => hand_made::backend(&wat::parse_str(module(input, false)?).unwrap()).unwrap(),
    };
    let ran = allocation::within(4 << 20, || block_on(backend.run(&job, os, stdin)));
    let (mut outcome, mut os) = match ran.unwrap() {
        (outcome, Ended::Done(os)) => (outcome, os),
        (outcome, Ended::NeedsMicrovm(..)) => (outcome, hand_made::os(&policy, &Request::new(""))),
        _ => panic!("a call that was to shut down has been kept or suspended"),
    };
    assert!(outcome.error.as_ref().is_none_or(|error| error.type_name != "HostFunctionPanic"));
    assert!(os.bytes() <= policy.workspace.size);
    block_on(os.workspace().add_artifacts_to(&mut outcome)).unwrap();
    scene.check(&outcome);
    scene::check_next_run_is_clean();
    Ok(())
}
