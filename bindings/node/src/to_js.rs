//! Writes values for `lib/decode.ts`, which reads a large one in slices, between other events.
//!
//! Each item is a tag of one byte and a little-endian `f64`: the number itself, the length of the
//! bytes that follow, or the count of the items or pairs that do.
//!
//! - Assumes: the library has bounded a value's depth.
//! - Does not trust: a value's size, once its arrays and categories are written out.

use wardian::value::Table;
use wardian::{Failure, Outcome, Pending, Policy, Value};

const LARGEST_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// V8 reads an integer in one step.
const MOST_DIGITS: usize = 1_000_000;
/// V8 has no longer strings.
const LONGEST_TEXT: usize = 500 << 20;
pub const TOO_LARGE: &str = "it is too large for Node, once its arrays and tables are written out";

#[derive(Clone, Copy)]
enum Tag {
    Null,
    Boolean,
    Number,
    BigInt,
    Text,
    Bytes,
    Array,
    Set,
    Object,
    Map,
    Opaque,
}

/// How long a message may grow by a guest's values.
#[derive(Clone, Copy)]
pub struct Room(usize);

impl Room {
    pub fn of(policy: &Policy) -> Self {
        // An array's item may take one byte there, and takes nine here.
        Self(10 * policy.limits.value.max(policy.functions.size) as usize)
    }
}

#[derive(Default)]
pub struct Writer {
    bytes: Vec<u8>,
    limit: usize,
}

impl Writer {
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The next `count` values are its items.
    pub fn list(&mut self, count: usize) -> &mut Self {
        self.head(Tag::Array, count as f64);
        self
    }

    pub fn trusted(&mut self, value: impl Into<Value>) -> &mut Self {
        self.untrusted(&value.into(), Room(usize::MAX));
        self
    }

    /// False if it did not fit, so that an `Opaque` stands for it.
    pub fn untrusted(&mut self, value: &Value, room: Room) -> bool {
        let start = self.bytes.len();
        self.limit = start.saturating_add(room.0);
        let fits = self.value(value).is_some();
        if !fits {
            self.bytes.truncate(start);
            self.opaque("object", TOO_LARGE);
        }
        fits
    }

    /// In the order of `toOutcome` in `lib/outcome.ts`.
    pub fn outcome(mut outcome: Outcome, room: Room) -> Self {
        let mut writer = Self::default();
        if !writer.list(15).untrusted(outcome.result.as_ref().unwrap_or(&Value::None), room) {
            outcome.truncated = true;
            outcome.warnings.push(format!("the result is left out: {TOO_LARGE}"));
        }
        let Outcome { usage, error, .. } = outcome;
        writer
            .trusted(outcome.id)
            .trusted(outcome.status.as_str())
            .trusted(outcome.result_repr)
            .trusted(outcome.stdout)
            .trusted(outcome.stderr)
            .trusted(outcome.truncated)
            .trusted(outcome.exit_code)
            .trusted(outcome.warnings)
            .trusted(outcome.rolled_back)
            .trusted(outcome.isolation.as_str())
            .failure(error)
            .trusted(
                [usage.fuel, usage.peak_memory_bytes, usage.wall_us].map(|it| it as f64).to_vec(),
            )
            .list(outcome.files.len());
        for file in outcome.files {
            writer.list(2).trusted(file.path).trusted(Value::Bytes(file.content));
        }
        writer.pending(outcome.pending, room);
        writer
    }

    pub fn failure(&mut self, error: Option<Failure>) -> &mut Self {
        self.trusted(error.map(|it| {
            let texts = [it.type_name, it.message, it.traceback].map(Value::from);
            texts.into_iter().chain([it.line.into(), it.column.into()]).collect::<Vec<_>>()
        }))
    }

    pub fn append(&mut self, mut other: Self) {
        self.bytes.append(&mut other.bytes);
    }

    pub fn pending(&mut self, all: Vec<Pending>, room: Room) {
        self.list(all.len());
        let share = Room(room.0 / all.len().max(1));
        for Pending { id, kind, name, args, kwargs, .. } in all {
            self.list(4).trusted(id).trusted(kind.as_str()).trusted(name);
            self.arguments(args, kwargs, share);
        }
    }

    /// A list of the positional ones and an object of the others.
    pub fn arguments(&mut self, args: Vec<Value>, named: Vec<(String, Value)>, room: Room) -> bool {
        self.untrusted(&Value::List(vec![Value::List(args), named.into_iter().collect()]), room)
    }

    fn head(&mut self, tag: Tag, number: f64) {
        self.bytes.push(tag as u8);
        self.bytes.extend(number.to_le_bytes());
    }

    fn sized(&mut self, tag: Tag, content: impl AsRef<[u8]>) {
        self.head(tag, content.as_ref().len() as f64);
        self.bytes.extend_from_slice(content.as_ref());
    }

    fn opaque(&mut self, type_name: &str, repr: &str) {
        self.head(Tag::Opaque, 1.0);
        self.sized(Tag::Text, type_name);
        self.sized(Tag::Text, repr);
    }

    fn value(&mut self, value: &Value) -> Option<()> {
        match value {
            Value::None => self.head(Tag::Null, 0.0),
            Value::Bool(flag) => self.head(Tag::Boolean, (*flag).into()),
            Value::Int(number) if number.unsigned_abs() <= LARGEST_SAFE_INTEGER => {
                self.head(Tag::Number, *number as f64);
            }
            Value::Int(number) => self.sized(Tag::BigInt, number.to_string()),
            Value::BigInt(digits) if digits.len() <= MOST_DIGITS => self.sized(Tag::BigInt, digits),
            Value::Float(number) => self.head(Tag::Number, *number),
            Value::Str(text) if text.len() <= LONGEST_TEXT => self.sized(Tag::Text, text),
            Value::BigInt(_) | Value::Str(_) => return None,
            Value::Bytes(bytes) | Value::ByteArray(bytes) => self.sized(Tag::Bytes, bytes),
            Value::List(items) | Value::Tuple(items) => self.items(Tag::Array, items)?,
            Value::Set(items) | Value::FrozenSet(items) => self.items(Tag::Set, items)?,
            Value::Dict(pairs) => {
                self.keyed(pairs.iter().map(|(key, _)| key));
                pairs
                    .iter()
                    .try_for_each(|(key, it)| self.value(key).and_then(|()| self.value(it)))?;
            }
            Value::Array(array) => self.nested(array.shape(), &mut array.values())?,
            Value::Table(table) => self.table(table)?,
            Value::Opaque { type_name, repr } => self.opaque(type_name, repr),
            // JavaScript has no type that holds it.
            other => self.value(&other.to_plain(u64::MAX)?)?,
        }
        (self.bytes.len() <= self.limit).then_some(())
    }

    fn items(&mut self, tag: Tag, items: &[Value]) -> Option<()> {
        self.head(tag, items.len() as f64);
        items.iter().try_for_each(|item| self.value(item))
    }

    fn keyed<'a>(&mut self, mut keys: impl Iterator<Item = &'a Value> + Clone) {
        let count = keys.clone().count() as f64;
        self.head(
            if keys.all(|key| key.as_str().is_some()) { Tag::Object } else { Tag::Map },
            count,
        );
    }

    fn nested(&mut self, shape: &[usize], items: &mut dyn Iterator<Item = Value>) -> Option<()> {
        let Some((length, inner)) = shape.split_first() else { return self.value(&items.next()?) };
        self.list(*length);
        (self.bytes.len() <= self.limit).then_some(())?;
        (0..*length).try_for_each(|_| self.nested(inner, items))
    }

    fn table(&mut self, table: &Table) -> Option<()> {
        let mut columns = table.index().iter().chain(table.columns());
        self.keyed(columns.clone().map(|column| column.name()));
        columns.try_for_each(|column| {
            let mut values = column.values();
            self.value(column.name())?;
            self.nested(&[values.len()], &mut values)
        })
    }
}
