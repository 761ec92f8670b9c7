//! The code of a request, and the data that it is given.
//!
//! - Assumes: paths of the host come only from the application's own calls.
//! - Does not trust: the code, the inputs, the files and their names.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::stdin::Stdin;
use crate::value::Value;

pub struct Program {
    pub code: Code,
    pub inputs: Vec<(String, Value)>,
    pub files: Vec<(String, InputFile)>,
    pub stdin: Stdin,
}

#[derive(Clone)]
pub struct Code {
    pub language: Language,
    pub source: Source,
    pub bytecode: Option<Bytecode>,
    pub script_name: Option<String>,
    pub arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    Shell,
}

#[derive(Clone)]
pub enum Source {
    Text(String),
    /// A file's bytes, whose encoding CPython works out.
    File(Vec<u8>),
}

/// It comes from a guest and only goes back to one. The host never looks inside.
#[derive(Clone, Debug)]
pub struct Bytecode {
    pub bytes: Arc<[u8]>,
    /// The sandbox whose static checks it has passed.
    pub checked_by: SandboxId,
}

/// No two sandboxes of a process have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SandboxId(u64);

#[derive(Clone)]
pub enum InputFile {
    Bytes(Vec<u8>),
    Copied(PathBuf),
    Mounted(PathBuf),
}

impl Program {
    pub fn new(source: Source) -> Self {
        let code = Code {
            language: Language::Python,
            source,
            bytecode: None,
            script_name: None,
            arguments: Vec::new(),
        };
        Self { code, inputs: Vec::new(), files: Vec::new(), stdin: Stdin::default() }
    }

    /// For one more run. Input that is streamed cannot be given again.
    pub fn again(&self) -> Self {
        Self {
            code: self.code.clone(),
            inputs: self.inputs.clone(),
            files: self.files.clone(),
            stdin: self.stdin.again(),
        }
    }
}

impl Source {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::File(bytes) => bytes,
        }
    }

    pub fn is_longer_than(&self, characters: u64) -> bool {
        let bytes = self.as_bytes();
        let length = bytes.len() as u64;
        length > characters
            && (length / 4 > characters
                || String::from_utf8_lossy(bytes).chars().count() as u64 > characters)
    }
}

impl SandboxId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
