//! Says why a pack could not be made, and what to do next.
//!
//! - Assumes: the prelude's `wheels.py` raised the error, or the run reached a limit.
//! - Does not trust: the message, since packages' own code has run.

use wardian_base::Error;
use wardian_base::pip::TRY_THE_VM;
use wardian_data::policy::Package;

/// What each guest has of native packages, beyond those of the guest before it.
const NATIVE_IN_GUESTS: [(&str, &str); 2] = [
    (
        "analysis",
        "contourpy kiwisolver lxml matplotlib numpy pandas pdfminer.six pillow pyarrow regex",
    ),
    ("science", "scikit-learn scipy statsmodels"),
];

/// The guests have it without the native packages that it asks for.
const ADAPTED: &str = "pdfminer.six";

pub(super) fn explain(type_name: &str, message: &str, packages: &[Package]) -> Error {
    Error::config(match type_name {
        "FontError" => format!("cannot use python.fonts: {message}"),
        "NativeCodeError" => {
            let culprit = message.split(' ').next().unwrap_or_default();
            format!("cannot use python.packages: {message}. {}", next_step(culprit, packages))
        }
        _ => format!("cannot use python.packages: {message}"),
    })
}

fn next_step(culprit: &str, packages: &[Package]) -> String {
    let has = |names: &str, package: &Package| names.split(' ').any(|name| package.is_named(name));
    let refused = Package::new(culprit, "", "");
    let is_in_a_guest = NATIVE_IN_GUESTS.iter().any(|(_, names)| has(names, &refused));
    let is_in_a_guest = is_in_a_guest || packages.iter().any(|it| it.is_named(ADAPTED));
    let largest_needed =
        NATIVE_IN_GUESTS.iter().rfind(|(_, names)| packages.iter().any(|it| has(names, it)));
    match largest_needed.filter(|_| is_in_a_guest) {
        Some((guest, _)) => format!(
            "The guest `{guest}` has it: get that with `pip install wardian-{guest}`, and write \
             `extends = \"{guest}\"` in the policy"
        ),
        None => TRY_THE_VM.into(),
    }
}
