//! What is the same for a shell command in either backend, and what a session keeps of its shell.
//!
//! - Assumes: only a shell looks inside what is kept.
//! - Does not trust: the bytes, which a guest made. The host never reads them.

use std::sync::Arc;

pub const LARGEST_ENVIRONMENT: usize = 128 << 10;
/// Every shell starts with these, unless the policy sets them.
pub const USUAL_VARIABLES: [(&str, &str); 4] = [
    ("HOME", "/work"),
    ("LANG", "C.UTF-8"),
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("USER", "sandbox"),
];
/// Of x86-64 Linux, whatever the host is.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT \
    CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// What a shell makes of the status that `waitpid` gives.
pub fn exit_code_of(status: u32) -> u8 {
    match status & 0x7F {
        0 => (status >> 8) as u8,
        signal => 128 + signal as u8,
    }
}

/// A shell passes on no more than this number when a signal kills one of its commands.
pub fn explain_exit_code(code: u8) -> Option<String> {
    let name = SIGNALS.split(' ').nth(code.checked_sub(129)?.into())?;
    Some(format!("exit code {code} is that of a command which the signal SIG{name} killed"))
}

#[derive(Clone, Default)]
pub struct Shell {
    /// The working directory, the exported variables and the functions, as the last shell wrote them.
    pub environment: Arc<[u8]>,
    /// The VM of the last command, which has seen nothing but this state's own past. It only saves
    /// time, and ends with the last state that holds it.
    pub machine: Option<MachineClaim>,
}

/// The right to take one of the backend's paused VMs.
#[derive(Clone)]
pub struct MachineClaim {
    pub number: u64,
    /// The VM ends when this is dropped.
    pub _holder: Arc<dyn Send + Sync>,
}
