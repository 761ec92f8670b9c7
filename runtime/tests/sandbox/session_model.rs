//! Seeded steps on several sessions, each compared with a model of what they hold.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use wardian::{
    Answers, Approval, Checkpoint, Function, Outcome, PendingKind, Policy, Request, Sandbox,
    Session, Status, Value,
};

use crate::support::Expect;

const STEPS: u32 = 10_000;
/// Enough for some blocks, so that pages are mapped, folded and copied.
const PAGES: usize = 1024;
const START: &str = "
import asyncio, os
memory = bytearray(1024 * 4096)
count = (n for n in range(10**9))
log = open('log', 'ab', 0)
def change(byte, start, length, step):
    for page in range(start, min(start + length, 1024), step): memory[page * 4096 + 7] = byte
    log.write(bytes([byte])); next(count); effect(); print(byte)
def look(): return bytes(memory[7::4096]), open('log', 'rb').read(), next(count)";

#[derive(Clone, Copy, Debug)]
struct Change {
    byte: u8,
    start: usize,
    length: usize,
    step: usize,
}

#[derive(Clone, Debug)]
struct Contents {
    memory: Vec<u8>,
    log: Vec<u8>,
    count: i64,
}

#[derive(Clone, Debug)]
struct Model {
    contents: Contents,
    /// What the suspended call has made of them, and the change that follows each answer.
    suspended: Option<(Contents, Vec<Change>)>,
}

impl Change {
    fn code(self) -> String {
        format!("change({}, {}, {}, {})", self.byte, self.start, self.length, self.step)
    }

    fn apply(self, contents: &mut Contents) {
        let pages = (self.start..PAGES.min(self.start + self.length)).step_by(self.step);
        pages.for_each(|page| contents.memory[page] = self.byte);
        contents.log.push(self.byte);
        contents.count += 1;
    }
}

struct World {
    random: ChaCha8Rng,
    sandbox: Sandbox,
    effects: Arc<AtomicU64>,
    sessions: Vec<(Session, Model)>,
    checkpoints: Vec<(Checkpoint, Model)>,
    blobs: Vec<(Vec<u8>, Model)>,
}

impl World {
    fn below(&mut self, end: usize) -> usize {
        self.random.next_u32() as usize % end
    }

    fn change(&mut self) -> Change {
        let (length, step) = ([1, 40, 300, 1024][self.below(4)], [1, 1, 3, 7][self.below(4)]);
        Change {
            byte: [0, 1, self.below(256) as u8][self.below(3)],
            start: self.below(PAGES),
            length,
            step,
        }
    }

    /// Each change prints once, and has one effect on the host.
    fn check(&self, outcome: &Outcome, status: Status, change: Change) {
        assert_eq!(
            (outcome.status, &outcome.stdout),
            (status, &format!("{}\n", change.byte)),
            "{outcome:?}"
        );
        assert_eq!(self.effects.swap(0, SeqCst), 1);
    }

    fn call(&mut self, session: &Session, model: &mut Model) {
        let (change, mut after) = (self.change(), model.contents.clone());
        change.apply(&mut after);
        let later: Vec<_> = (0..=self.below(3)).map(|_| self.change()).collect();
        let waits =
            ["ask()", "await fetch()", "pay()", "await asyncio.gather(fetch(), asyncio.sleep(0))"];
        let parts: String =
            later.iter().map(|it| format!("{}; {}\n", waits[self.below(4)], it.code())).collect();
        let (ending, status) = match self.below(10) {
            0 => ("1 / 0", Status::Exception),
            1 => ("while True: pass", Status::OutOfFuel),
            2 => ("bytearray(1 << 30)", Status::OutOfMemory),
            3 => ("os.abort()", Status::Crashed),
            4..=6 => (&*parts, Status::Suspended),
            _ => ("", Status::Ok),
        };
        let request = Request::new(format!("{}\n{ending}", change.code())).fuel(60_000_000);
        self.check(&session.run_blocking(request).unwrap(), status, change);
        match status {
            Status::Ok | Status::Exception => model.contents = after,
            Status::Suspended => model.suspended = Some((after, later)),
            _ => {}
        }
    }

    fn resume(&mut self, session: &Session, model: &mut Model) {
        let (mut contents, mut later) = model.suspended.take().unwrap();
        let (call, change) = (session.pending().unwrap().remove(0), later.remove(0));
        change.apply(&mut contents);
        let answers = match call.kind {
            PendingKind::Approval => Answers::new().approval(call.id, true),
            _ => Answers::new().value(call.id, 1),
        };
        let status = if later.is_empty() { Status::Ok } else { Status::Suspended };
        self.check(&session.resume_blocking(answers).unwrap(), status, change);
        if later.is_empty() {
            model.contents = contents
        } else {
            model.suspended = Some((contents, later))
        }
    }

    fn step(&mut self) {
        let at = self.below(self.sessions.len());
        let (session, mut model) = self.sessions.swap_remove(at);
        let mut new = None;
        match (self.below(20), model.suspended.is_some()) {
            (0, _) => new = Some((session.fork().unwrap(), model.clone())),
            (1, _) => self.checkpoints.push((session.checkpoint().unwrap(), model.clone())),
            (2, _) if !self.checkpoints.is_empty() => {
                let at = self.below(self.checkpoints.len());
                session.restore(&self.checkpoints[at].0).unwrap();
                model = self.checkpoints[at].1.clone();
            }
            (3, _) => self.blobs.push((session.save_without_guest().unwrap(), model.clone())),
            (4, _) if !self.blobs.is_empty() => {
                let at = self.below(self.blobs.len());
                new =
                    Some((self.sandbox.load(&self.blobs[at].0).unwrap(), self.blobs[at].1.clone()));
            }
            (5 | 6, _) => assert_eq!(session.cancel().unwrap(), model.suspended.take().is_some()),
            (7, true) => {
                _ = session.run_blocking(Request::new("look()")).unwrap().message(Status::Rejected)
            }
            (_, true) => self.resume(&session, &mut model),
            (7..=12, false) => {
                let Contents { memory, log, count } = model.contents.clone();
                let expected =
                    Value::Tuple(vec![Value::Bytes(memory), Value::Bytes(log), count.into()]);
                assert_eq!(
                    session.run_blocking(Request::new("look()")).unwrap().result,
                    Some(expected)
                );
                model.contents.count += 1;
            }
            (_, false) => self.call(&session, &mut model),
        }
        self.sessions.extend(new.into_iter().chain([(session, model)]));
        self.sessions.drain(..self.sessions.len().saturating_sub(4));
        self.checkpoints.drain(..self.checkpoints.len().saturating_sub(2));
        self.blobs.drain(..self.blobs.len().saturating_sub(3));
    }
}

#[test]
fn calls_limits_forks_checkpoints_saves_loads_and_suspensions_agree_with_the_model() {
    let (state, effects) = (tempfile::tempdir().unwrap(), Arc::<AtomicU64>::default());
    let (counted, mut policy) = (effects.clone(), Policy::default());
    // What is not given back would soon fill this.
    policy.sessions.memory = Some(128 << 20);
    let sandbox = Sandbox::builder(policy)
        .state(state.path())
        .function(Function::new_async("effect", move |_| {
            std::future::ready(Ok(counted.fetch_add(1, SeqCst).into()))
        }))
        .function(Function::new("pay", |_| Ok(Value::None)).changes_state())
        .function(Function::external("ask"))
        .function(Function::external("fetch").awaitable())
        .approve_or_defer(|_| Approval::Deferred)
        .build()
        .unwrap();
    let session = sandbox.session().unwrap();
    assert!(session.run_blocking(Request::new(START)).unwrap().ok());
    let model = Model {
        contents: Contents { memory: vec![0; PAGES], log: Vec::new(), count: 0 },
        suspended: None,
    };
    let (random, sessions) = (ChaCha8Rng::seed_from_u64(17), vec![(session, model)]);
    let mut world =
        World { random, sandbox, effects, sessions, checkpoints: Vec::new(), blobs: Vec::new() };
    (0..STEPS).for_each(|_| world.step());
}
