//! The parts of a policy that the prelude applies at the start of each run.
//!
//! - Assumes: the policy is valid.
//! - Does not trust: that the guest applies them. They are no boundary.

use super::job::Settings;
use wardian_data::policy::Checks;
use wardian_data::{Policy, Value};

/// Empty for a policy that needs no Python code to run before the user's.
pub fn settings_for(policy: &Policy) -> Settings {
    let mut settings = Vec::new();
    let environment = policy.environment.resolve();
    if !environment.is_empty() {
        settings.push(("environment", environment.into()));
    }
    let python = &policy.python;
    // A snapshot that preloads modules has the packages already.
    if python.preload.is_empty() && !python.packages.is_empty() {
        let names: Vec<_> = python.packages.iter().map(ToString::to_string).collect();
        settings.push(("packages", names.into()));
    }
    if !python.define.is_empty() {
        settings.push(("define", python.define.join(" ").into()));
    }
    let checks = &policy.checks;
    if *checks != Checks::default() {
        // Joined, because one string is quicker to decode than a list of them.
        let words = |words: &Vec<String>| Value::from(words.join(" "));
        let rules = vec![
            checks.allow_imports.as_ref().map(words).into(),
            words(&checks.deny_imports),
            words(&checks.deny_names),
            checks.allow_private_attributes.into(),
        ];
        // Apart, since code that was checked when it was compiled does not get the first.
        if policy.processes.max > 0 {
            settings.push(("checks_of_children", Value::Tuple(rules.clone())));
        }
        settings.push(("checks", Value::Tuple(rules)));
    }
    settings
}
