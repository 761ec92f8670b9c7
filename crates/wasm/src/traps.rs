//! Keeps Wasmtime's signal handler in front of the application's.
//!
//! A guest's trap is a hardware fault, and kills the process unless Wasmtime sees it. So before each
//! slice of a guest, a handler that someone else has installed is displaced by a forwarder, which
//! asks Wasmtime first. Each displaced handler has a forwarder of its own. Code that saves the current
//! handler and restores it later, as `faulthandler` does, thereby restores the whole chain.
//!
//! - Assumes: Wasmtime installs its handler once, with the first engine.
//! - Does not trust: that any handler or mask is as we left it.

use std::ffi::{c_int, c_void};
use std::future::poll_fn;
use std::pin::pin;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, siginfo_t};

use wardian_base::system::{FAULT_SIGNALS as SIGNALS, was_sent};
use wardian_base::{Error, ErrorKind, Result};
use wardian_run::{Deadline, Stop};

const OUR_FLAGS: c_int = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;

type Function = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

macro_rules! forwarders {
    ($($index:literal)*) => {
        static FORWARDERS: &[Function] = &[$(forwarder::<$index>),*];
        static DISPLACED: [OnceLock<Handler>; [$($index),*].len()] = [const { OnceLock::new() }; _];
    };
}
forwarders!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

static WASMTIME: [OnceLock<Handler>; SIGNALS.len()] = [const { OnceLock::new() }; _];

#[derive(Clone, Copy, PartialEq)]
struct Handler {
    address: usize,
    flags: c_int,
}

impl Handler {
    fn ours(function: Function) -> Self {
        Self { address: function as usize, flags: OUR_FLAGS }
    }

    /// Installs `new`, if there is one, and gives what was there.
    fn swap(signal: c_int, new: Option<Self>) -> Self {
        // SAFETY: All zeros is a valid `sigaction`, with an empty mask. A handler is one of ours or
        // one that the kernel gave us, with its own flags.
        unsafe {
            let mut old: libc::sigaction = std::mem::zeroed();
            let new = new.map(|Self { address, flags }| {
                let mut action = old;
                action.sa_sigaction = address;
                action.sa_flags = flags;
                action
            });
            libc::sigaction(signal, new.as_ref().map_or(null(), |new| new), &mut old);
            Self { address: old.sa_sigaction, flags: old.sa_flags & (OUR_FLAGS | SA_RESETHAND) }
        }
    }

    /// Does what the kernel would have done, had this been the handler.
    fn deliver(self, signal: c_int, info: &mut siginfo_t, context: *mut c_void) {
        let was_sent = was_sent(info);
        if self.address == SIG_IGN && was_sent {
            return;
        }
        let is_fatal = [SIG_DFL, SIG_IGN].contains(&self.address);
        if is_fatal || self.flags & SA_RESETHAND != 0 {
            Self::swap(signal, Some(Self { address: SIG_DFL, flags: 0 }));
        }
        // SAFETY: It was installed as this signal's handler, and its flags say how to call it.
        unsafe {
            if is_fatal {
                // A fault happens again by itself, and the core dump then shows where.
                was_sent.then(|| libc::raise(signal));
            } else if self.flags & SA_SIGINFO != 0 {
                std::mem::transmute::<usize, Function>(self.address)(signal, info, context);
            } else {
                std::mem::transmute::<usize, extern "C" fn(c_int)>(self.address)(signal);
            }
        }
    }
}

/// Wasmtime passes on to this what is not a guest's trap.
extern "C" fn decline(_: c_int, info: *mut siginfo_t, _: *mut c_void) {
    // SAFETY: It is the copy that `forwarder` made, or the kernel's own, and both may be written to.
    unsafe { (*info).si_signo = 0 };
}

extern "C" fn forwarder<const INDEX: usize>(
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: The handler is installed with SA_SIGINFO, so the kernel has filled this in.
    let info = unsafe { &mut *info };
    let position = SIGNALS.iter().position(|known| *known == signal);
    if let Some(wasmtime) = position.and_then(|at| WASMTIME[at].get()).filter(|_| !was_sent(info)) {
        let mut copy = *info;
        wasmtime.deliver(signal, &mut copy, context);
        if copy.si_signo != 0 {
            return;
        }
    }
    if let Some(displaced) = DISPLACED[INDEX].get() {
        displaced.deliver(signal, info, context);
    }
}

/// What every engine's configuration starts from.
pub(super) fn config() -> wasmtime::Config {
    let mut config = wasmtime::Config::new();
    // A forked child would have no thread to serve them.
    config.macos_use_mach_ports(false);
    config
}

/// Goes before the making of any engine. The first one installs Wasmtime's handler.
pub(super) fn install() -> Result<()> {
    static INSTALLED: OnceLock<Result<(), String>> = OnceLock::new();
    let installed = INSTALLED.get_or_init(|| around_first_engine().map_err(|why| why.to_string()));
    installed.clone().map_err(|why| Error::new(ErrorKind::Engine, why))
}

fn around_first_engine() -> Result<()> {
    let declining = Handler::ours(decline);
    let before: Vec<_> = SIGNALS.iter().map(|one| Handler::swap(*one, Some(declining))).collect();
    let engine = wasmtime::Engine::new(&config());
    for ((signal, before), wasmtime) in SIGNALS.iter().zip(before).zip(&WASMTIME) {
        // If nothing was installed, the application had made an engine of its own already.
        let installed = Some(Handler::swap(*signal, None)).filter(|now| *now != declining);
        wasmtime.get_or_init(|| installed.unwrap_or(before));
        Handler::swap(*signal, Some(forwarder_for(before)?));
    }
    engine.map(drop).map_err(Error::engine("start Wasmtime"))
}

fn forwarder_for(handler: Handler) -> Result<Handler> {
    let is_it = |function: &&Function| Handler::ours(**function).address == handler.address;
    let own = FORWARDERS.iter().find(is_it).or_else(|| {
        let mut pairs = FORWARDERS.iter().zip(&DISPLACED);
        Some(pairs.find(|(_, displaced)| *displaced.get_or_init(|| handler) == handler)?.0)
    });
    own.map(|function| Handler::ours(*function)).ok_or_else(|| {
        Error::new(
            ErrorKind::Engine,
            format!(
                "cannot catch a guest's traps: the application has installed over {} different \
             handlers for SIGSEGV, SIGILL and SIGFPE",
                FORWARDERS.len()
            ),
        )
    })
}

/// Goes between any code of the application and any code of a guest.
pub(super) fn reclaim() -> Result<()> {
    for signal in SIGNALS {
        let mut theirs = Handler::swap(*signal, None);
        let mut expected = theirs;
        loop {
            let forwarder = forwarder_for(theirs)?;
            if forwarder == expected {
                break;
            }
            // Another thread may have installed one in between, which must not be lost.
            let found = Handler::swap(*signal, Some(forwarder));
            if found == expected {
                break;
            }
            theirs = found;
            expected = forwarder;
        }
    }
    Ok(())
}

/// A guest may run on this thread until this is dropped.
struct Armed {
    /// The thread's own mask, if that blocks any of the signals. The kernel would kill the process.
    mask: Option<libc::sigset_t>,
}

/// Drives a guest, and does not let it go on once that is too late.
pub(super) async fn supervise<T>(
    deadline: Deadline,
    guest: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let mut guest = pin!(guest);
    poll_fn(|context| {
        deadline.check()?;
        let _armed = arm().map_err(Stop::Host)?;
        guest.as_mut().poll(context)
    })
    .await
}

fn arm() -> Result<Armed> {
    reclaim()?;
    // SAFETY: All zeros is the empty set, and each pointer is to a local.
    unsafe {
        let mut ours = std::mem::zeroed();
        let mut before = std::mem::zeroed();
        SIGNALS.iter().for_each(|signal| _ = libc::sigaddset(&mut ours, *signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &ours, &mut before);
        let was_blocked = SIGNALS.iter().any(|signal| libc::sigismember(&before, *signal) == 1);
        Ok(Armed { mask: was_blocked.then_some(before) })
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        if let Some(mask) = &self.mask {
            // SAFETY: This is the mask that the thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, mask, null_mut()) };
        }
    }
}
