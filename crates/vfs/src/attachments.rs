//! The bytes that go beside a saved session's JSON, which refers to each by its number.
//!
//! - Assumes: the reader has bounded their total size.
//! - Does not trust: a number. Each is taken once, so none multiplies memory.

#[derive(Default)]
pub struct SavedParts(pub Vec<Option<Vec<u8>>>);

impl SavedParts {
    pub fn add(&mut self, bytes: Vec<u8>) -> usize {
        self.0.push(Some(bytes));
        self.0.len() - 1
    }

    pub fn take(&mut self, number: usize) -> Result<Vec<u8>, String> {
        self.0.get_mut(number).and_then(Option::take).ok_or_else(|| damaged("a part is missing"))
    }
}

pub fn damaged(how: &str) -> String {
    format!("it is damaged: {how}")
}
