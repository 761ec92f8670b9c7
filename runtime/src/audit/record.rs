use std::sync::PoisonError;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::value::RawValue;

use super::Trail;
use crate::cache::sha256_hex;
use crate::function::{CallLog, Logged};
use crate::policy::Limits;
use crate::request::InputFile;
use crate::value::wire::Writer;
use crate::workspace::Workspace;
use crate::{Error, Isolation, Outcome, Request, Result, Status, Usage, Value};

const FORMAT_VERSION: u32 = 1;
/// Text that the caller or the guest chose is cut to this many characters.
const LONGEST_LABEL: usize = 1024;

/// What happened in one run. It serializes as the line that [`AuditFile`](super::AuditFile) writes,
/// and holds no input's value, no output and no error message.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    version: u32,
    kind: Kind,
    id: Option<Box<RawValue>>,
    caller: Option<String>,
    session: Option<String>,
    tool: Option<ToolUse>,
    started_at: String,
    ended_at: String,
    status: &'static str,
    exit_code: Option<i32>,
    error_type: Option<String>,
    backend: &'static str,
    policy: Hashed,
    code_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    inputs: Vec<Hashed>,
    stdin_sha256: Option<String>,
    files: Vec<HashedFile>,
    artifacts: Vec<HashedFile>,
    calls: Vec<Logged>,
    rolled_back: bool,
    usage: Usage,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Run,
    Compile,
    Shell,
    /// A tool call that ran no code.
    Tool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ToolUse {
    pub name: Option<String>,
    pub version: Option<String>,
    pub arguments_sha256: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Hashed {
    name: String,
    sha256: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct HashedFile {
    path: String,
    size: Option<u64>,
    sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mounted_from: Option<String>,
}

impl Record {
    /// Who asked, if the request said.
    pub fn caller(&self) -> Option<&str> {
        self.caller.as_deref()
    }

    /// The outcome's status, or `host_error` if there was no outcome.
    pub fn status(&self) -> &str {
        self.status
    }
}

impl HashedFile {
    fn new(path: &str, content: Option<&[u8]>) -> Self {
        let size = content.map(|content| content.len() as u64);
        Self { path: path.into(), size, sha256: content.map(sha256_hex), mounted_from: None }
    }
}

/// The record of a run that is under way. Dropping it records the run as cancelled.
pub(crate) struct Draft<'a> {
    trail: &'a Trail,
    record: Option<Record>,
    calls: CallLog,
}

impl<'a> Draft<'a> {
    pub fn new(trail: &'a Trail, kind: Kind, id: Option<&Value>, caller: Option<&str>) -> Self {
        let id = id.filter(|id| Writer::new().value(id, LONGEST_LABEL as u64).is_ok());
        let record = Record {
            version: FORMAT_VERSION,
            kind,
            id: id
                .and_then(Value::as_json)
                .and_then(|id| serde_json::value::to_raw_value(&id).ok()),
            caller: caller.map(label),
            session: None,
            tool: None,
            started_at: now(),
            ended_at: String::new(),
            status: Status::Cancelled.as_str(),
            exit_code: None,
            error_type: None,
            backend: Isolation::Wasm.as_str(),
            policy: Hashed {
                name: trail.policy_name.clone(),
                sha256: Some(trail.policy_hash.clone()),
            },
            code_sha256: None,
            code: None,
            inputs: Vec::new(),
            stdin_sha256: None,
            files: Vec::new(),
            artifacts: Vec::new(),
            calls: Vec::new(),
            rolled_back: false,
            usage: Usage::default(),
        };
        Self { trail, record: Some(record), calls: CallLog::default() }
    }

    pub fn call_log(&self) -> CallLog {
        self.calls.clone()
    }

    pub fn set_tool(&mut self, tool: ToolUse) {
        self.record.iter_mut().for_each(|record| record.tool = Some(tool.clone()));
    }

    pub fn set_session(&mut self, id: &str) {
        self.record.iter_mut().for_each(|record| record.session = Some(id.into()));
    }

    pub fn describe(&mut self, request: &Request, limits: &Limits) {
        let Some(record) = &mut self.record else { return };
        if request.is_shell {
            (record.kind, record.backend) = (Kind::Shell, Isolation::Microvm.as_str());
        }
        record.tool = request.tool.clone();
        let code = request.source.as_bytes();
        record.code_sha256 = Some(sha256_hex(code));
        if self.trail.includes_code && !request.source.is_longer_than(limits.source) {
            record.code = Some(String::from_utf8_lossy(code).into());
        }
        let input = |(name, value): &(String, Value)| Hashed {
            name: label(name),
            sha256: hash_value(value, limits),
        };
        record.inputs = request.inputs.iter().map(input).collect();
        record.stdin_sha256 = request.stdin_bytes.as_ref().map(sha256_hex);
        let file = |(name, file): &(String, InputFile)| match file {
            InputFile::Bytes(content) => HashedFile::new(&label(name), Some(content)),
            InputFile::Copied(_) => HashedFile::new(&label(name), None),
            InputFile::Mounted(path) => HashedFile {
                mounted_from: Some(path.display().to_string()),
                ..HashedFile::new(&label(name), None)
            },
        };
        record.files = request.files.iter().map(file).collect();
    }

    /// Hashes the copies, since the originals may have changed.
    pub fn describe_copied_files(
        &mut self,
        request: &Request,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let described = self.record.iter_mut().flat_map(|record| &mut record.files);
        for (entry, (name, file)) in described.zip(&request.files) {
            if let (InputFile::Copied(_), Some(id)) = (file, workspace.find(name)) {
                let content = workspace.read_whole(id).map_err(Error::io("read the workspace"))?;
                *entry = HashedFile::new(&entry.path, Some(&content));
            }
        }
        Ok(())
    }

    pub fn finish(mut self, outcome: Option<&Outcome>) -> Result<()> {
        if let Some(record) = &mut self.record {
            record.status = outcome.map_or("host_error", |outcome| outcome.status.as_str());
            if let Some(outcome) = outcome {
                record.exit_code = outcome.exit_code;
                record.error_type = outcome.error.as_ref().map(|error| label(&error.type_name));
                record.backend = outcome.isolation.as_str();
                (record.usage, record.rolled_back) = (outcome.usage, outcome.rolled_back);
                let files = outcome.files.iter();
                record.artifacts =
                    files.map(|file| HashedFile::new(&file.path, Some(&file.content))).collect();
            }
        }
        self.submit()
    }

    fn submit(&mut self) -> Result<()> {
        let Some(record) = self.record.take() else { return Ok(()) };
        let calls = std::mem::take(&mut *self.calls.lock().unwrap_or_else(PoisonError::into_inner));
        self.trail.submit(Record { ended_at: now(), calls, ..record })
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // The trail keeps a record that fails, and the next run reports that.
        if let Err(error) = self.submit() {
            tracing::error!(%error, "a cancelled run is not recorded yet");
        }
    }
}

/// Of its compact JSON where it has one, so that an auditor can compute it too.
fn hash_value(value: &Value, limits: &Limits) -> Option<String> {
    let mut wire = Writer::new();
    wire.value(value, limits.value).ok()?;
    let json = value.as_json().and_then(|json| serde_json::to_vec(&json).ok());
    Some(sha256_hex(json.unwrap_or_else(|| wire.finish())))
}

fn label(text: &str) -> String {
    text.chars().take(LONGEST_LABEL).collect()
}

fn now() -> String {
    humantime::format_rfc3339_micros(SystemTime::now()).to_string()
}
