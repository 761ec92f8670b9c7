//! Explains the exit codes that stand for signals.
//!
//! - Assumes: the guest is x86-64 Linux, whatever the host is.
//! - Does not trust: the code, which a command may also have chosen itself.

const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT \
    CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// A shell passes on no more than this number when a signal kills one of its commands.
pub(super) fn explain(exit_code: u8) -> Option<String> {
    let name = NAMES.split(' ').nth(exit_code.checked_sub(129)?.into())?;
    Some(format!("exit code {exit_code} is that of a command which the signal SIG{name} killed"))
}
