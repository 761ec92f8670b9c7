//! What `${...}` stands for in the file of servers, as Claude's clients, Cursor and VS Code read it.
//!
//! - Assumes: the operator wrote it.
//! - Does not trust: that it is free of mistakes. A message never quotes a value.

use std::path::{Path, PathBuf};

/// The folders in which editors keep the file, below the project's own.
const EDITORS_FOLDERS: [&str; 6] = [".cursor", ".vscode", ".roo", ".gemini", ".kiro", ".windsurf"];

/// The project that a file belongs to.
pub(super) fn workspace_of(file: Option<&Path>) -> PathBuf {
    let file = std::path::absolute(file.unwrap_or("here".as_ref())).unwrap_or_default();
    let folder = file.parent().unwrap_or(&file);
    let is_an_editors = EDITORS_FOLDERS.iter().any(|name| folder.ends_with(name));
    folder.parent().filter(|_| is_an_editors).unwrap_or(folder).into()
}

/// Fills in each `${...}`. `on_variable` hears the name and value of each of the host's variables.
pub(super) fn fill_in(
    mut rest: &str,
    workspace: &Path,
    mut on_variable: impl FnMut(&str, &str),
) -> Result<String, String> {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let value = match inside {
            "workspaceFolder" | "workspaceRoot" => workspace.display().to_string(),
            "workspaceFolderBasename" => {
                workspace.file_name().unwrap_or_default().display().to_string()
            }
            "userHome" => variable("HOME", None)?,
            "pathSeparator" | "/" => "/".into(),
            _ if inside.starts_with("input:") => {
                return Err(format!(
                    "has ${{{inside}}}, which only an editor can ask for; write ${{env:NAME}}"
                ));
            }
            _ => {
                let inside = inside.strip_prefix("env:").unwrap_or(inside);
                let (name, default) = inside.split_once(":-").unzip();
                let name = name.unwrap_or(inside);
                variable(name, default).inspect(|value| on_variable(name, value))?
            }
        };
        text += before;
        text += &value;
        rest = after;
    }
    Ok(text + rest)
}

fn variable(name: &str, default: Option<&str>) -> Result<String, String> {
    let value = std::env::var(name).ok().filter(|value| !value.is_empty() || default.is_none());
    value
        .or(default.map(String::from))
        .ok_or(format!("needs the variable {name}, which is not set"))
}
