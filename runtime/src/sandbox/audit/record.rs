//! A record, and how it is filled in as its call goes on.
//!
//! - Assumes: fields are only ever added to version 1.
//! - Does not trust: the length of any text that a caller or a guest chose.

use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::AuditLog;
use wardian_base::Result;
use wardian_base::executor::yield_now;
use wardian_base::hash::{hex, sha256_hex};
use wardian_data::policy::Limits;
use wardian_data::value::wire::Writer;
use wardian_data::{Artifact, InputFile, Isolation, Outcome, Program, Status, Usage, Value};
use wardian_run::{LoggedCall, Progress, Task, Work};
use wardian_vfs::Workspace;
use wardian_vfs::workspace::BYTES_PER_STEP;

const FORMAT_VERSION: u32 = 1;
/// Text that the caller or the guest chose is cut to this many characters.
const LONGEST_LABEL: usize = 1024;

/// What happened in one run. It serializes as the line that [`AuditFile`](super::AuditFile) writes,
/// and holds no input's value, no output and no error message.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    version: u32,
    kind: RecordKind,
    id: Option<Box<RawValue>>,
    caller: Option<String>,
    session: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<Part>,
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
    calls: Vec<LoggedCall>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    programs: Vec<StartedProgram>,
    rolled_back: bool,
    usage: Usage,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RecordKind {
    Run,
    Compile,
    Shell,
    /// The application has written, read or removed a session's file.
    File,
    /// A tool call that ran no code.
    Tool,
    /// A later part of a call that was suspended.
    Resume,
    /// One instance of a map, with all the rows that it ran.
    Map,
}

/// The tool call that a record is of.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ToolUse {
    pub name: Option<String>,
    pub version: Option<String>,
    pub arguments_sha256: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Part {
    of: String,
    number: u32,
    /// What all parts so far have spent on running earlier ones again.
    replays_us: u64,
}

#[derive(Clone, Debug, Serialize)]
struct StartedProgram {
    name: String,
    backend: &'static str,
    times: u32,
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

/// A longer one is refused, and only its start is recorded.
const LONGEST_PATH: usize = 4096;

impl HashedFile {
    fn new(path: &str, content: Option<&[u8]>) -> Self {
        let size = content.map(|content| content.len() as u64);
        Self { path: path.into(), size, sha256: content.map(sha256_hex), mounted_from: None }
    }

    /// Lets other tasks run in between.
    async fn in_steps(path: &str, content: &[u8]) -> Self {
        let mut digest = FileDigest::default();
        for step in content.chunks(BYTES_PER_STEP) {
            digest.add(step);
            yield_now().await;
        }
        digest.of(path)
    }
}

/// Of a file that passes in pieces.
#[derive(Default)]
pub(crate) struct FileDigest {
    hasher: Sha256,
    size: u64,
}

impl FileDigest {
    pub fn add(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
    }

    fn of(self, path: &str) -> HashedFile {
        let sha256 = Some(hex(&self.hasher.finalize()));
        HashedFile { size: Some(self.size), sha256, ..HashedFile::new(path, None) }
    }
}

/// The record of a run that is under way. Dropping it records the run as cancelled.
pub(crate) struct Draft {
    audit_log: Arc<AuditLog>,
    record: Option<Record>,
    progress: Progress,
}

impl Draft {
    pub fn new(
        audit_log: &Arc<AuditLog>,
        kind: RecordKind,
        id: Option<&Value>,
        caller: Option<&str>,
        progress: &Progress,
    ) -> Self {
        progress.facts().calls = Some(Vec::new());
        let id = id.filter(|id| Writer::new().value(id, LONGEST_LABEL as u64).is_ok());
        let record = Record {
            version: FORMAT_VERSION,
            kind,
            id: id
                .and_then(Value::as_json)
                .and_then(|id| serde_json::value::to_raw_value(&id).ok()),
            caller: caller.map(label),
            session: None,
            part: None,
            tool: None,
            started_at: now(),
            ended_at: String::new(),
            status: Status::Cancelled.as_str(),
            exit_code: None,
            error_type: None,
            backend: Isolation::Wasm.as_str(),
            policy: Hashed {
                name: audit_log.policy_name.clone(),
                sha256: Some(audit_log.policy_hash.clone()),
            },
            code_sha256: None,
            code: None,
            inputs: Vec::new(),
            stdin_sha256: None,
            files: Vec::new(),
            artifacts: Vec::new(),
            calls: Vec::new(),
            programs: Vec::new(),
            rolled_back: false,
            usage: Usage::default(),
        };
        Self { audit_log: audit_log.clone(), record: Some(record), progress: progress.clone() }
    }

    pub fn set_tool(&mut self, tool: ToolUse) {
        if let Some(record) = &mut self.record {
            record.tool = Some(tool);
        }
    }

    pub fn set_session(&mut self, id: &str) {
        if let Some(record) = &mut self.record {
            record.session = Some(id.into());
        }
    }

    pub fn describe_program(&mut self, program: &Program, limits: &Limits) {
        let Some(record) = &mut self.record else { return };
        let source = &program.code.source;
        record.code_sha256 = Some(sha256_hex(source.as_bytes()));
        if self.audit_log.includes_code && !source.is_longer_than(limits.source) {
            record.code = Some(String::from_utf8_lossy(source.as_bytes()).into());
        }
        let input = |(name, value): &(String, Value)| Hashed {
            name: label(name),
            sha256: hash_value(value, limits),
        };
        record.inputs = program.inputs.iter().map(input).collect();
        record.stdin_sha256 = program.stdin.bytes().map(sha256_hex);
        let file = |(name, file): &(String, InputFile)| match file {
            InputFile::Bytes(content) => HashedFile::new(&label(name), Some(content)),
            InputFile::Copied(_) => HashedFile::new(&label(name), None),
            InputFile::Mounted(path) => HashedFile {
                mounted_from: Some(path.display().to_string()),
                ..HashedFile::new(&label(name), None)
            },
        };
        record.files = program.files.iter().map(file).collect();
    }

    pub fn describe_work(&mut self, work: &Work, limits: &Limits) {
        let Some(record) = &mut self.record else { return };
        record.kind = match work {
            Work::Run(_) | Work::Case(..) => RecordKind::Run,
            Work::Compile(_) => RecordKind::Compile,
            Work::Map(..) => RecordKind::Map,
            Work::Command(_) => RecordKind::Shell,
            Work::Resume(_) => RecordKind::Resume,
        };
        let Work::Case(_, trial) = work else { return };
        // A case's call, its test and its prelude each count as one more input.
        let own = match &trial.task {
            Task::Script => None,
            Task::Call(call) => Some(("<call>", call.clone().with_lists_for_tuples())),
            Task::Test(code) => Some(("<test>", Value::from(&**code))),
        };
        let prelude = trial.groundwork.prelude.as_deref().map(|code| ("<prelude>", code.into()));
        for (name, value) in own.into_iter().chain(prelude) {
            record.inputs.push(Hashed { name: name.into(), sha256: hash_value(&value, limits) });
        }
    }

    /// Hashes the copies, since the originals may have changed.
    pub async fn describe_copied_files(
        &mut self,
        files: &[(String, InputFile)],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let described = self.record.iter_mut().flat_map(|record| &mut record.files);
        for (entry, (name, file)) in described.zip(files) {
            if let (InputFile::Copied(_), Some(id)) = (file, workspace.find(name)) {
                let content = workspace.read_in_steps(id).await?;
                *entry = HashedFile::in_steps(&entry.path, &content).await;
            }
        }
        Ok(())
    }

    pub fn describe_file(&mut self, path: &str, digest: Option<FileDigest>) {
        let Some(record) = &mut self.record else { return };
        let path = &path[..path.floor_char_boundary(LONGEST_PATH)];
        record.files.push(digest.map_or_else(|| HashedFile::new(path, None), |it| it.of(path)));
    }

    pub async fn describe_artifacts(&mut self, artifacts: &[Artifact]) {
        let Some(record) = &mut self.record else { return };
        for Artifact { path, content, .. } in artifacts {
            record.artifacts.push(HashedFile::in_steps(path, content).await);
        }
    }

    /// With no outcome, the host has failed.
    pub fn finish(mut self, outcome: Option<&Outcome>) -> Result<()> {
        let Some(mut record) = self.take_so_far() else { return Ok(()) };
        record.status = outcome.map_or("host_error", |outcome| outcome.status.as_str());
        if let Some(outcome) = outcome {
            record.exit_code = outcome.exit_code;
            record.error_type = outcome.error.as_ref().map(|error| label(&error.type_name));
            record.usage = outcome.usage;
            record.rolled_back = outcome.rolled_back;
        }
        self.audit_log.submit(record)
    }

    fn take_so_far(&mut self) -> Option<Record> {
        let record = self.record.take()?;
        let mut facts = self.progress.facts();
        let replays_us = facts.replays.as_micros() as u64;
        let programs = std::mem::take(&mut facts.programs).into_iter();
        let programs =
            programs.map(|((name, backend), times)| StartedProgram { name, backend, times });
        Some(Record {
            programs: programs.collect(),
            ended_at: now(),
            backend: facts.isolation.unwrap_or(Isolation::Wasm).as_str(),
            calls: facts.calls.take().unwrap_or_default(),
            part: facts.part.take().map(|(of, number)| Part { of, number, replays_us }),
            rolled_back: facts.rolled_back,
            usage: facts.usage_so_far(),
            ..record
        })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let Some(record) = self.take_so_far() else { return };
        let error_type = Outcome::cancelled().error.map(|error| error.type_name);
        // The audit_log keeps a record that fails, and the next run reports that.
        if let Err(error) = self.audit_log.submit(Record { error_type, ..record }) {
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
