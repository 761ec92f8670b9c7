//! What a suspended call waits for.
//!
//! - Assumes: `functions.size` has bounded the arguments.
//! - Does not trust: the arguments, which a guest chose.

use serde::ser::{SerializeMap, Serializer};
use serde::{Deserialize, Serialize};

use super::value::Value;

/// A call of a host function that waits for the application's answer.
///
/// Its JSON has lists for tuples, and null for an argument that JSON cannot hold even so.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pending {
    /// Names it in the answer. It is the same in a fork, and after a load.
    pub id: String,
    /// What kind of answer it needs.
    pub kind: PendingKind,
    /// The function's name.
    pub name: String,
    /// The positional arguments. They come from untrusted code, so check them.
    pub args: Vec<Value>,
    /// The keyword arguments, in the order given.
    pub kwargs: Vec<(String, Value)>,
}

/// What kind of answer a [`Pending`] needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PendingKind {
    /// The function is external, so it needs a value or an error.
    Call,
    /// Its approval was deferred, so it needs a yes or a no.
    Approval,
}

impl PendingKind {
    /// The name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Approval => "approval",
        }
    }
}

impl Pending {
    #[doc(hidden)]
    pub fn new(
        id: String,
        kind: PendingKind,
        name: String,
        args: Vec<Value>,
        kwargs: Vec<(String, Value)>,
    ) -> Self {
        Self { id, kind, name, args, kwargs }
    }

    /// Its fields, all of which JSON can hold.
    #[doc(hidden)]
    pub fn as_plain_value(&self) -> [(&'static str, Value); 5] {
        let plain = |value: &Value| {
            let value = value.clone().with_lists_for_tuples();
            if value.as_json().is_some() { value } else { Value::None }
        };
        [
            ("id", self.id.as_str().into()),
            ("kind", self.kind.as_str().into()),
            ("name", self.name.as_str().into()),
            ("args", Value::List(self.args.iter().map(plain).collect())),
            ("kwargs", self.kwargs.iter().map(|(name, it)| (name.as_str(), plain(it))).collect()),
        ]
    }
}

impl Serialize for Pending {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in self.as_plain_value() {
            map.serialize_entry(name, &value.as_json())?;
        }
        map.end()
    }
}
