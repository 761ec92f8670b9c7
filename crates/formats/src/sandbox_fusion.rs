//! The request and the answer of SandboxFusion's `/run_code`.
//!
//! - Assumes: a trainer takes `Failed` for the code's fault, and `SandboxError` for the sandbox's.
//! - Does not trust: every byte of the request, and all of an outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use wardian_base::units::{format_duration, format_size};
use wardian_data::{Outcome, Policy, Request, Status};

const USUAL_SECONDS: f64 = 10.0;
const LONGEST_SECONDS: f64 = 86_400.0;
/// As a shell reports a process that a bad address has killed.
const CRASHED: i32 = 139;

#[derive(Deserialize)]
struct Fields {
    code: String,
    language: String,
    stdin: Option<String>,
    run_timeout: Option<f64>,
    compile_timeout: Option<f64>,
    #[serde(rename = "memory_limit_MB")]
    memory_limit_mb: Option<f64>,
    files: Option<BTreeMap<String, Option<String>>>,
    fetch_files: Option<BTreeSet<String>>,
}

pub struct RunCode {
    /// Nothing is compiled, so the client can wait this much longer.
    pub compile_timeout: Duration,
    code: String,
    language: String,
    stdin: String,
    timeout: Duration,
    memory: Option<u64>,
    files: BTreeMap<String, Vec<u8>>,
    wanted_files: BTreeSet<String>,
}

impl RunCode {
    pub fn from_json(json: &[u8]) -> Result<Self, String> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let fields: Fields = serde_json::from_slice(json).map_err(|why| why.to_string())?;
        let mut files = BTreeMap::new();
        for (name, encoded) in fields.files.unwrap_or_default() {
            let Some(encoded) = encoded else { continue };
            let content = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
            let content =
                content.map_err(|why| format!("the file {name:?} is not base64: {why}"))?;
            files.insert(below_the_folder(&name).to_owned(), content);
        }
        let megabytes = fields.memory_limit_mb.filter(|megabytes| *megabytes > 0.0);
        Ok(Self {
            compile_timeout: seconds("compile_timeout", fields.compile_timeout)?,
            code: fields.code,
            language: fields.language,
            stdin: fields.stdin.unwrap_or_default(),
            timeout: seconds("run_timeout", fields.run_timeout)?,
            memory: megabytes.map(|megabytes| (megabytes * f64::from(1 << 20)) as u64),
            files,
            wanted_files: fields.fetch_files.unwrap_or_default(),
        })
    }

    /// The error says why it cannot be run here.
    pub fn request(&self) -> Result<Request, String> {
        let mut request = match self.language.as_str() {
            // With a name, it is a plain script and no notebook's cell.
            "python" => Request::new(&self.code).script_name("main.py"),
            "bash" => Request::shell(&self.code),
            other => {
                let other = &other[..other.floor_char_boundary(40)];
                return Err(format!(
                    "the language {other:?} is not here; this route knows only python and bash"
                ));
            }
        };
        request = request.stdin(self.stdin.clone()).timeout(self.timeout).without_result();
        request.options.limits.memory = self.memory;
        for (name, content) in &self.files {
            request = request.file(name, content.clone());
        }
        Ok(request)
    }

    /// In JSON.
    pub fn answer(&self, outcome: &Outcome, policy: &Policy) -> String {
        if let Some(why) = self.fault_of_the_sandbox(outcome, policy) {
            return refusal(&why);
        }
        let return_code = match outcome.status {
            Status::Ok => Some(0),
            Status::Exited => outcome.exit_code.map(|code| code & 0xff),
            Status::Timeout => None,
            Status::Crashed => Some(CRASHED),
            _ => Some(1),
        };
        let error = outcome.error.as_ref().filter(|_| return_code.is_some());
        let ending = error.filter(|_| outcome.status != Status::Exited).map(|error| {
            if error.traceback.is_empty() { format!("{error}\n") } else { error.traceback.clone() }
        });
        json!({
            "status": if return_code == Some(0) { "Success" } else { "Failed" },
            "message": "",
            "compile_result": null,
            "run_result": {
                "status": if return_code.is_some() { "Finished" } else { "TimeLimitExceeded" },
                "execution_time": outcome.usage.wall_us as f64 / 1e6,
                "return_code": return_code,
                "stdout": outcome.stdout,
                "stderr": outcome.stderr.clone() + &ending.unwrap_or_default(),
            },
            "executor_pod_name": null,
            "files": self.fetched_files(outcome),
        })
        .to_string()
    }

    /// Where the code might have passed with what the client has asked for.
    fn fault_of_the_sandbox(&self, outcome: &Outcome, policy: &Policy) -> Option<String> {
        let limits = &policy.limits;
        let message = outcome.error.as_ref().map_or("", |error| &error.message);
        let has_failed = !outcome.ok() && outcome.exit_code != Some(0);
        let tells = |text| has_failed && (message.contains(text) || outcome.stderr.contains(text));
        let (name, limit) = match outcome.status {
            Status::Rejected | Status::Cancelled | Status::Suspended => {
                return Some(message.into());
            }
            Status::Timeout if limits.timeout < self.timeout => {
                ("limits.timeout", format_duration(limits.timeout))
            }
            Status::OutOfFuel => ("limits.fuel", limits.fuel.to_string()),
            Status::OutOfMemory if self.memory.is_none_or(|asked| limits.memory < asked) => {
                ("limits.memory", format_size(limits.memory))
            }
            Status::Timeout | Status::OutOfMemory => return None,
            _ if outcome.cut.stdout => ("limits.output", format_size(limits.output)),
            _ if tells("No space left on device") => {
                ("workspace.size", format_size(policy.workspace.size))
            }
            _ if tells("Resource temporarily unavailable") => {
                ("processes.max", policy.processes.max.to_string())
            }
            _ => return None,
        };
        Some(format!(
            "the run reached the policy's {name}, {limit}, which the request did not ask for"
        ))
    }

    fn fetched_files(&self, outcome: &Outcome) -> BTreeMap<&str, String> {
        let made: BTreeMap<_, _> =
            outcome.files.iter().map(|it| (&*it.path, &it.content)).collect();
        let mut seen = BTreeSet::new();
        let mut fetched = BTreeMap::new();
        for name in &self.wanted_files {
            let path = below_the_folder(name);
            let content = made.get(path).copied().or_else(|| self.files.get(path));
            // Once, however many spellings of its name are asked for.
            if let Some(content) = content.filter(|_| seen.insert(path)) {
                fetched.insert(name.as_str(), BASE64_STANDARD.encode(content));
            }
        }
        fetched
    }
}

/// In JSON.
pub fn refusal(why: &str) -> String {
    json!({
        "status": "SandboxError",
        "message": why,
        "compile_result": null,
        "run_result": null,
        "executor_pod_name": null,
        "files": {},
    })
    .to_string()
}

fn below_the_folder(name: &str) -> &str {
    name.trim_start_matches("./")
}

fn seconds(name: &str, given: Option<f64>) -> Result<Duration, String> {
    match given.unwrap_or(USUAL_SECONDS) {
        seconds @ 0.0..=LONGEST_SECONDS => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("{name} must be from 0 to {LONGEST_SECONDS} seconds")),
    }
}
