//! The parts of a policy that the prelude applies at the start of each run.
//!
//! - Assumes: the policy is valid.
//! - Does not trust: that the guest applies them. They are no boundary.

use std::collections::BTreeMap;

use super::shell::USUAL_VARIABLES;
use wardian_data::policy::Checks;
use wardian_data::{Policy, Value};

/// For the prelude's `configure`. With none, the call never leaves C.
pub type Settings = Vec<(&'static str, Value)>;

/// Empty for a policy that needs no Python code to run before the user's.
pub fn settings_for(policy: &Policy) -> Settings {
    let mut settings = Vec::new();
    let environment = policy.environment.resolve();
    if !environment.is_empty() {
        settings.push(("environment", environment.into()));
    }
    if policy.has_programs() {
        let usual = USUAL_VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned()));
        settings.push(("usual_variables", BTreeMap::from(usual).into()));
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
        settings.push(("checks", Value::Tuple(rules)));
    }
    settings
}

/// What [`Job::settings_of_children`](super::Job::settings_of_children) takes of a run's settings.
pub fn settings_of_children(settings: &Settings) -> String {
    let is_inherited = |(name, _): &&(&str, Value)| ["checks", "packages"].contains(name);
    let as_json = |(name, value): &(&str, Value)| {
        let json = value.clone().with_lists_for_tuples().as_json().map(|it| serde_json::json!(it));
        (name.to_string(), json.unwrap_or_default())
    };
    let inherited: serde_json::Map<_, _> =
        settings.iter().filter(is_inherited).map(as_json).collect();
    if inherited.is_empty() {
        String::new()
    } else {
        serde_json::Value::from(inherited).to_string()
    }
}
