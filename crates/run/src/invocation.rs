//! What a process asks for when it starts a program. `docs/architecture.md` has its bytes.
//!
//! - Assumes: the caller has bounded its size.
//! - Does not trust: its counts, and that its texts are UTF-8.

use wardian_vfs::Errno;

/// The mask, the two counts, and a word that is unused.
const NUMBERS_BYTES: usize = 16;
const LIMITS_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub path: String,
    /// Where it is to start. If this is empty, that is its parent's directory.
    pub folder: String,
    pub arguments: Texts,
    /// Each is like `NAME=value`.
    pub variables: Texts,
    pub mask: u32,
    /// What `setrlimit` has set. Only guests read it.
    limits: [u8; LIMITS_BYTES],
}

/// Each ends with a NUL.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Texts(Vec<u8>);

impl Texts {
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split_inclusive(|byte| *byte == 0).map(|text| &text[..text.len() - 1])
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn take(rest: &mut &[u8], count: u32) -> Result<Self, Errno> {
        let mut ends = rest.iter().enumerate().filter(|(_, byte)| **byte == 0);
        let length = match count.checked_sub(1) {
            Some(last) => ends.nth(last as usize).ok_or(Errno::Invalid)?.0 + 1,
            None => 0,
        };
        Ok(Self(rest.split_off(..length).unwrap_or_default().to_vec()))
    }
}

/// None of them may hold a NUL.
impl<T: AsRef<[u8]>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(texts: I) -> Self {
        let mut bytes = Vec::new();
        for text in texts {
            bytes.extend_from_slice(text.as_ref());
            bytes.push(0);
        }
        Self(bytes)
    }
}

impl Invocation {
    pub fn new(path: &str, arguments: Texts, variables: Texts) -> Self {
        let folder = String::new();
        Self { path: path.into(), folder, arguments, variables, mask: 0o022, limits: [0; _] }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Errno> {
        let (numbers, rest) = bytes.split_first_chunk::<NUMBERS_BYTES>().ok_or(Errno::Invalid)?;
        let (limits, mut rest) = rest.split_first_chunk().ok_or(Errno::Invalid)?;
        let number = |index: usize| u32::from_le_bytes(numbers.as_chunks().0[index]);
        let mut take_path = || {
            let Texts(mut path) = Texts::take(&mut rest, 1)?;
            path.pop();
            String::from_utf8(path).or(Err(Errno::NotUtf8))
        };
        Ok(Self {
            path: take_path()?,
            folder: take_path()?,
            arguments: Texts::take(&mut rest, number(1))?,
            variables: Texts::take(&mut rest, number(2))?,
            mask: number(0) & 0o777,
            limits: *limits,
        })
    }

    /// The numbers and the limits, with which a new program's message starts too.
    pub fn head(&self) -> Vec<u8> {
        let count = |texts: &Texts| texts.iter().count() as u32;
        let numbers = [self.mask, count(&self.arguments), count(&self.variables), 0];
        [numbers.map(u32::to_le_bytes).as_flattened(), &self.limits].concat()
    }

    /// As a guest does.
    pub fn encode(&self) -> Vec<u8> {
        let paths = Texts::from_iter([&self.path, &self.folder]);
        [&self.head()[..], &paths.0, &self.arguments.0, &self.variables.0].concat()
    }

    /// As `#!` asks: the interpreter and its own arguments, and then the script and the script's.
    pub fn hand_to(&mut self, interpreter: &str, own_arguments: &[&str]) {
        let first = [interpreter].into_iter().chain(own_arguments.iter().copied());
        let first = first.chain([&*self.path]).map(str::as_bytes);
        self.arguments = first.chain(self.arguments.iter().skip(1)).collect();
        self.path = interpreter.into();
    }
}
