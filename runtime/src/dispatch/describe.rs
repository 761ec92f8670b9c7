//! What a model is told about the built-in tools. It comes from the policy, so it is true.
//!
//! - Assumes: the policy is valid.
//! - Takes no untrusted input. It must show no secret, since a model reads it.

use std::fmt::Write;

use serde_json::json;

use super::builtin::{Builtin, has_sessions};
use super::delivery::GIT;
use crate::sandbox::Sandbox;
use wardian_base::units::{format_duration, format_size};
use wardian_data::Policy;
use wardian_formats::text::cut;
use wardian_vfs::Tree;

pub(super) const NOTHING_LASTS: &str = "Nothing lasts between calls unless you name a session.";
pub(super) const OUT_FOLDER: &str = "Each file that a call makes or changes in the working directory is saved in the user's folder, so keep scratch files in /tmp.";

pub(super) fn description(tool: Builtin, sandbox: &Sandbox) -> String {
    match tool {
        Builtin::RunPython => python(sandbox),
        Builtin::RunShell if sandbox.0.unix.is_some() => shell_in_process(sandbox) + &first_files(sandbox),
        Builtin::RunShell => shell_in_microvm(sandbox.policy()) + &first_files(sandbox),
        Builtin::WriteFile => {
            "Writes a file in a session's working directory, starting the session if it is new."
                .into()
        }
        Builtin::EditFile => {
            "Replaces a piece of a text file in a session. That piece must occur exactly once.".into()
        }
        Builtin::ReadFile => {
            "Reads a text file or an image of a session. If a text goes on, `next_offset` says where.".into()
        }
        Builtin::ListFiles => "Lists a session's files, but for those in .git.".into(),
        Builtin::CloseSession => "Ends a session, and discards its variables and files.".into(),
        Builtin::Bash | Builtin::Editor | Builtin::Shell => String::new(),
    }
}

/// Those that the operator has given. Their names are the user's text, and so are quoted.
fn first_files(sandbox: &Sandbox) -> String {
    const MOST_NAMED: usize = 30;
    let Some(workspace) = &sandbox.0.first_workspace else { return String::new() };
    let tree = Tree::new(workspace.clone(), Default::default());
    let mut listing = tree.files_below(".", Some(GIT)).unwrap_or_default();
    listing.files.sort_by_key(|file| file.path.matches('/').count());
    let named = listing.files.iter().take(MOST_NAMED);
    let named = named.map(|file| format!("{} ({} bytes)", json!(cut(&file.path, 200)), file.size));
    let more = (listing.truncated || listing.files.len() > MOST_NAMED).then(|| "and more".into());
    let files: Vec<_> = named.chain(more).collect();
    let mut text = format!(" The user's files are in the working directory: {}.", files.join(", "));
    let mounts = workspace.list(|id| workspace.mounted(id).is_some()).files;
    let mounts: Vec<_> = mounts.iter().map(|(path, _)| json!(path).to_string()).collect();
    if !mounts.is_empty() {
        let _ = write!(text, " Read-only, and kept up to date: {}.", mounts.join(", "));
    }
    text
}

fn python(sandbox: &Sandbox) -> String {
    let policy = sandbox.policy();
    let functions = sandbox.0.functions.functions.iter();
    let functions: Vec<_> = functions.filter(|function| function.group.is_none()).collect();
    let limits = &policy.limits;
    let checks = &policy.checks;
    let mut text = format!(
        "Runs Python {} in a sandbox. Returns what it prints, and the value of its last expression or else \
         of a variable named `result`. Limits: {}, {} of memory, {} characters of code. There is no network, \
         and nothing can be installed.",
        sandbox.0.interpreter.wasm.guest.python_version,
        format_duration(limits.timeout),
        format_size(limits.memory),
        limits.source,
    );
    let mut say = |sentence: &str| _ = write!(text, " {sentence}");
    say(match policy.processes.max {
        0 => "There is no subprocess.",
        _ if policy.processes.has_unix() => {
            "subprocess and os.system can run python3, bash and the GNU tools, and multiprocessing works."
        }
        _ if policy.starts_programs_in_microvm() => {
            "subprocess and os.system run programs in a Linux VM that has the same files, and multiprocessing works."
        }
        _ => {
            "subprocess can run python3, but no shell or other program, and multiprocessing works."
        }
    });
    let built_in = &sandbox.0.interpreter.wasm.guest.packages;
    let packages = importable(sandbox);
    match &checks.allow_imports {
        Some(allowed) if allowed.is_empty() => say("Imports are not allowed."),
        Some(allowed) => say(&format!("Only these may be imported: {}.", allowed.join(", "))),
        None if packages.is_empty() => {
            say("The standard library is available, and no other packages.")
        }
        None => say(&format!("Available: the standard library, {}.", packages.join(", "))),
    }
    if !policy.python.define.is_empty() {
        let names = policy.python.define.iter().filter_map(|path| path.rsplit('.').next());
        say(&format!("Already defined: {}.", names.collect::<Vec<_>>().join(", ")));
    }
    if built_in.iter().any(|package| package.starts_with("matplotlib ")) {
        say("A figure that is shown or left open comes back as an image.");
        say("Fonts are in /usr/share/fonts/truetype; wqy/wqy-microhei.ttc has CJK.");
    }
    for (what, denied) in [("imports", &checks.deny_imports), ("names", &checks.deny_names)] {
        if !denied.is_empty() {
            say(&format!("These {what} are not allowed: {}.", denied.join(", ")));
        }
    }
    if !checks.allow_private_attributes {
        say("Attributes that start with _ are not allowed.");
    }
    if policy.microvm.enabled && policy.microvm.route_python {
        let python = policy.microvm.packages.iter().filter(|name| name.starts_with("python3-"));
        let names = python.chain(policy.microvm.wheels.iter().map(|wheel| &wheel.name));
        let names: Vec<_> = names.map(String::as_str).collect();
        if !names.is_empty() {
            say(&format!(
                "As an exception, code that imports {} runs in a Linux VM, where it has the files but no earlier variables.",
                names.join(" or ")
            ));
        }
    }
    say(&(files_and_sessions(policy) + &first_files(sandbox)));
    if !functions.is_empty() {
        say("The code can call these functions without importing them:");
    }
    for function in &functions {
        let name = &function.name;
        let description = &function.description;
        let label = if description.starts_with(&format!("{name}(")) {
            String::new()
        } else {
            format!("{name}: ")
        };
        let approval = if function.changes_state { " (each call needs approval)" } else { "" };
        let awaited = if function.is_awaitable { "await " } else { "" };
        let _ = write!(text, "\n- {awaited}{label}{description}{approval}");
    }
    if functions.iter().any(|function| function.is_awaitable) {
        text += "\nAwait those that are marked so, at the top level too. With asyncio.gather they run at once.";
    }
    if functions.iter().any(|function| function.is_external()) {
        let external = functions.iter().filter(|function| function.is_external());
        let names: Vec<_> = external.map(|function| function.name.as_str()).collect();
        let _ = write!(
            text,
            "\nThese work only in a session, and suspend the call: {}.",
            names.join(", ")
        );
    }
    text
}

/// Each as a name and a version. A pin takes the place of the guest's own.
fn importable(sandbox: &Sandbox) -> Vec<String> {
    let pins = &sandbox.policy().python.packages;
    let mut packages = sandbox.0.interpreter.wasm.guest.packages.clone();
    packages.retain(|it| !pins.iter().any(|pin| it.split(' ').any(|word| pin.is_named(word))));
    packages.extend(pins.iter().map(ToString::to_string));
    packages
}

fn shell_in_process(sandbox: &Sandbox) -> String {
    let policy = sandbox.policy();
    let projects = sandbox.0.unix.iter().flat_map(|unix| &unix.guest.packages);
    let python = &sandbox.0.interpreter.wasm.guest;
    let packages: String = importable(sandbox).iter().map(|it| format!(", {it}")).collect();
    let microvm = match policy.microvm.enabled {
        true => format!(
            " Other programs run in a Linux VM with the same files, more slowly: those of Debian{}.",
            tools_of_microvm(policy)
        ),
        false => String::new(),
    };
    let kept = match has_sessions(policy) {
        true => {
            " A session keeps the current directory, exported variables, functions, and all in /work and /tmp. \
             run_python shares those files, and starts in /work."
        }
        false => "",
    };
    format!(
        "Runs a bash command in a sandbox, and returns its output and exit code. It has {}; `ls /usr/bin` lists every \
         program. python3 is {} with the standard library{packages}.{microvm} Limits: {}, {} of memory. There is no network, \
         and nothing can be installed. Background processes are killed when the command ends. {}{kept}",
        projects.map(String::as_str).collect::<Vec<_>>().join(", "),
        python.python_version,
        format_duration(policy.limits.timeout),
        format_size(policy.limits.memory),
        files_and_sessions(policy),
    )
}

/// Each after a comma.
fn tools_of_microvm(policy: &Policy) -> String {
    let chosen = policy.microvm.packages.iter().map(String::as_str);
    let tools = policy.microvm.release.facts().tools.iter().copied().chain(chosen);
    tools.map(|package| format!(", {package}")).collect()
}

fn shell_in_microvm(policy: &Policy) -> String {
    let microvm = &policy.microvm;
    let release = policy.microvm.release.facts();
    let tools = tools_of_microvm(policy);
    let wheels: String = microvm.wheels.iter().map(|wheel| format!(", {wheel}")).collect();
    let python = release.python_version.rsplit_once('.').unwrap_or_default().0;
    let kept = match has_sessions(policy) {
        true => {
            " A session keeps the current directory, exported variables, and all in /work and /tmp, with modes and \
             links. run_python shares those files, and starts in /work."
        }
        false => "",
    };
    format!(
        "Runs a bash command in a Linux VM with Debian {}, as an ordinary user, and returns its output and exit code. It \
         has coreutils, grep, sed, awk, jq, tar{tools}, and python3 {python} with the standard library{wheels}. Limits: {}, \
         {} of memory. There is no network, and nothing can be installed. Background processes are killed when the \
         command ends. {}{kept}",
        release.number,
        format_duration(policy.limits.timeout),
        format_size(policy.limits.memory),
        files_and_sessions(policy),
    )
}

fn files_and_sessions(policy: &Policy) -> String {
    let files = match policy.workspace.enabled {
        true => format!(
            "The working directory holds up to {} of files.",
            format_size(policy.workspace.size)
        ),
        false => "There are no files.".into(),
    };
    let state = if has_sessions(policy) { NOTHING_LASTS } else { "Nothing lasts between calls." };
    format!("{files} {state}")
}
