//! A session that goes on with the guest and the packages that it began with, which the policy has
//! since changed.
//!
//! - Assumes: its guest may be of any release, so only the host can say what differs.
//! - Does not trust: the guest's error, from which only a module's name is taken.

use crate::sandbox::interpreter::Interpreter;
use wardian_data::Outcome;

pub(super) fn explain_missing_module(outcome: &mut Outcome, newer: &Interpreter) {
    let Some(error) = outcome.error.as_mut().filter(|it| it.type_name == "ModuleNotFoundError")
    else {
        return;
    };
    let quoted = error.message.strip_prefix("No module named '");
    let Some((module, _)) = quoted.and_then(|rest| rest.split_once('\'')) else { return };
    let version = &newer.wasm.guest.python_version;
    let series = version.rsplit_once('.').map_or(&**version, |(series, _)| series);
    if !newer.packs.has_module(module, series) {
        return;
    }
    let message = format!(
        "No module named '{module}': this session began before the sandbox had it, and keeps the \
         packages that it began with. A new session has it"
    );
    error.traceback = error.traceback.replace(&error.message, &message);
    error.message = message;
}
