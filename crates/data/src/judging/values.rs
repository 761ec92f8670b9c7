//! Compares what a call returned with what it should have, as Python's `==` would for plain values.
//!
//! - Assumes: the expected value bounds the work, since sizes are compared first.
//! - Does not trust: the returned value. An object of any other type equals nothing.

use super::{Rules, note_on_texts};
use crate::value::wire::Writer;
use crate::value::{Column, Time, Value};

const LONGEST_SHOWN: usize = 200;

struct Difference {
    /// The subscripts that lead to it, innermost first.
    path: Vec<String>,
    text: String,
}

type Compared = Result<(), Difference>;

/// The error says where they first differ.
pub(super) fn compare(expected: &Value, got: &Value, rules: &Rules) -> Result<(), String> {
    rules.values(expected, got).map_err(|Difference { path, text }| {
        format!("result{}: {text}", path.into_iter().rev().collect::<String>())
    })
}

pub(super) fn has_opaque(value: &Value) -> bool {
    match value {
        Value::Opaque { .. } => true,
        Value::List(all) | Value::Tuple(all) | Value::Set(all) | Value::FrozenSet(all) => {
            all.iter().any(has_opaque)
        }
        Value::Dict(pairs) => pairs.iter().any(|(key, value)| has_opaque(key) || has_opaque(value)),
        _ => false,
    }
}

fn differ(expected: &Value, got: &Value, note: &str) -> Compared {
    let [expected, got] = [expected, got].map(|value| value.preview(LONGEST_SHOWN));
    Err(Difference { path: Vec::new(), text: format!("expected {expected}, got {got}{note}") })
}

fn differ_by_json(expected: &Value, got: &Value) -> Compared {
    differ(expected, got, &format!(". {}", super::WRITE_A_TEST))
}

fn has_only_text_keys(pairs: &[(Value, Value)]) -> bool {
    pairs.iter().all(|(key, _)| key.as_str().is_some())
}

/// Of a text such as `Fraction(1, 3)`.
fn quotient(repr: &str) -> Option<f64> {
    let (above, below) = repr.strip_prefix("Fraction(")?.strip_suffix(')')?.split_once(", ")?;
    Some(above.parse::<f64>().ok()? / below.parse::<f64>().ok()?)
}

fn inside(compared: Compared, step: impl FnOnce() -> String) -> Compared {
    compared.map_err(|mut difference| {
        difference.path.push(step());
        difference
    })
}

impl Rules {
    fn values(&self, expected: &Value, got: &Value) -> Compared {
        use Value::{Array, Bool, Dict, Float, Int, List, Str, Table, Tuple};
        let is_equal = match (expected, got) {
            (Int(one), Int(other)) => one == other,
            (Str(one), Str(other)) if one == other => true,
            (Str(one), Str(other)) => return differ(expected, got, &note_on_texts(one, other)),
            (Float(one), Float(other)) => {
                one == other
                    || (one.is_nan() && other.is_nan())
                    || self.is_near(*one, false, *other)
            }
            (Float(one), Int(other)) if self.is_near(*one, false, *other as f64) => true,
            (Float(one), Value::BigInt(other) | Value::Decimal(other))
                if other.parse().is_ok_and(|other| self.is_near(*one, false, other)) =>
            {
                true
            }
            (Int(one), Float(other)) if self.is_near(*one as f64, true, *other) => true,
            (Bool(one), Bool(other)) => one == other,
            (Float(one), Value::Opaque { type_name, repr }) if type_name == "Fraction" => {
                quotient(repr).is_some_and(|other| self.is_near(*one, false, other))
            }
            (List(_), Tuple(_)) if !self.tuples_are_lists => return differ_by_json(expected, got),
            (Tuple(_), List(_)) if !self.tuples_are_lists => false,
            (Dict(one), Dict(other)) if has_only_text_keys(one) && !has_only_text_keys(other) => {
                return differ_by_json(expected, got);
            }
            (List(one) | Tuple(one), List(other) | Tuple(other)) => {
                if one.len() != other.len() {
                    let note = format!(" ({} items, not {})", other.len(), one.len());
                    return differ(expected, got, &note);
                }
                return self.items(one.iter(), other.iter());
            }
            (Dict(one), Dict(other))
                if one.len() == other.len() && parts_of_keys(one) == parts_of_keys(other) =>
            {
                let one = self.by_key(one);
                let other = self.by_key(other);
                if one.iter().map(|it| &it.0).eq(other.iter().map(|it| &it.0))
                    && !has_opaque_key(got)
                {
                    return one.iter().zip(other).try_for_each(
                        |((_, (key, one)), (_, (_, other)))| {
                            inside(self.values(one, other), || format!("[{}]", key.preview(40)))
                        },
                    );
                }
                false
            }
            (Array(one), Array(other)) if one.shape() == other.shape() => {
                return inside(self.items(one.values(), other.values()), || ".flat".into());
            }
            (Table(one), Table(other)) if one.rows().len() == other.rows().len() => {
                let columns = (one.columns(), other.columns());
                let index = (one.index(), other.index());
                let same_names = |(one, other): (&[Column], &[Column])| {
                    one.iter().map(Column::name).eq(other.iter().map(Column::name))
                };
                if same_names(columns) && same_names(index) {
                    let mut pairs =
                        columns.0.iter().zip(columns.1).chain(index.0.iter().zip(index.1));
                    return pairs.try_for_each(|(one, other)| {
                        let name = || format!("[{}]", one.name().preview(40));
                        inside(self.items(one.values(), other.values()), name)
                    });
                }
                false
            }
            (
                Value::Set(one) | Value::FrozenSet(one),
                Value::Set(other) | Value::FrozenSet(other),
            ) => one.len() == other.len() && self.is_identical(expected, got),
            (_, List(_) | Tuple(_) | Dict(_) | Array(_) | Table(_)) => false,
            (_, Value::Set(_) | Value::FrozenSet(_)) => false,
            _ => self.is_identical(expected, got),
        };
        if is_equal { Ok(()) } else { differ(expected, got, "") }
    }

    fn items<V: std::borrow::Borrow<Value>>(
        &self,
        expected: impl Iterator<Item = V>,
        got: impl Iterator<Item = V>,
    ) -> Compared {
        expected.zip(got).enumerate().try_for_each(|(index, (one, other))| {
            inside(self.values(one.borrow(), other.borrow()), || format!("[{index}]"))
        })
    }

    fn by_key<'a>(&self, pairs: &'a [(Value, Value)]) -> Vec<(Vec<u8>, &'a (Value, Value))> {
        let mut keyed: Vec<_> = pairs.iter().map(|pair| (self.key(&pair.0), pair)).collect();
        keyed.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        keyed
    }

    fn is_identical(&self, expected: &Value, got: &Value) -> bool {
        parts(expected) == parts(got) && !has_opaque(got) && self.key(expected) == self.key(got)
    }

    /// Bytes that are the same for equal values, with no tolerance.
    fn key(&self, value: &Value) -> Vec<u8> {
        let mut writer = Writer::new();
        // Only what is too deep fails, and nothing that deep comes from a guest.
        let _ = writer.value(&self.canonical(value), u64::MAX);
        writer.finish()
    }

    fn canonical(&self, value: &Value) -> Value {
        let each = |all: &[Value]| all.iter().map(|item| self.canonical(item)).collect();
        let plain = |time: &Time| Time { fold: false, zone: None, ..time.clone() };
        match value {
            Value::Bool(flag) => Value::Int((*flag).into()),
            Value::BigInt(text) | Value::Decimal(text) => as_float_if_exact(number(text)),
            Value::Float(float) if float.is_nan() => Value::Decimal("nan".into()),
            Value::Float(float) if *float == *float as i64 as f64 && *float != 2_f64.powi(63) => {
                Value::Int(*float as i64)
            }
            Value::Complex(real, imaginary) if *imaginary == 0.0 => self.canonical(&(*real).into()),
            Value::Complex(real, imaginary) => Value::Complex(real + 0.0, *imaginary),
            Value::ByteArray(bytes) => Value::Bytes(bytes.clone()),
            Value::Tuple(all) if !self.tuples_are_lists => Value::Tuple(each(all)),
            Value::List(all) | Value::Tuple(all) => Value::List(each(all)),
            Value::Set(all) | Value::FrozenSet(all) => {
                let mut keys: Vec<_> = all.iter().map(|item| self.key(item)).collect();
                keys.sort_unstable();
                Value::Set(keys.into_iter().map(Value::Bytes).collect())
            }
            Value::Time(time) => Value::Time(plain(time)),
            Value::DateTime(date, time) => Value::DateTime(*date, plain(time)),
            other => other.clone(),
        }
    }
}

/// Equal values have equally many. A key is slow to make, so a solution must not choose its size.
fn parts(value: &Value) -> usize {
    match value {
        Value::List(all) | Value::Tuple(all) | Value::Set(all) | Value::FrozenSet(all) => {
            1 + all.iter().map(parts).sum::<usize>()
        }
        _ => 1,
    }
}

fn parts_of_keys(pairs: &[(Value, Value)]) -> usize {
    pairs.iter().map(|(key, _)| parts(key)).sum()
}

fn has_opaque_key(dict: &Value) -> bool {
    matches!(dict, Value::Dict(pairs) if pairs.iter().any(|(key, _)| has_opaque(key)))
}

/// A float stays one, since its exact digits are slow to find.
fn as_float_if_exact(form: Value) -> Value {
    let Value::Decimal(text) = &form else { return form };
    // No float has more digits than these.
    let is_exact = |float: &f64| !float.is_nan() && number(&format!("{float:.767e}")) == form;
    text.parse().ok().filter(is_exact).map_or(form, Value::Float)
}

/// One form for each number, whatever its type: an `Int`, or digits and a power of ten.
fn number(text: &str) -> Value {
    let lower = text.to_ascii_lowercase();
    let (sign, unsigned) = lower.split_at(usize::from(lower.starts_with('-')));
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        return Value::Decimal(if unsigned.contains("nan") {
            "nan".into()
        } else {
            format!("{sign}inf")
        });
    }
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let digits = all.trim_end_matches('0');
    let zeros = (all.len() - digits.len()) as i128 - fraction.len() as i128;
    let (digits, Ok(exponent)) = (digits.trim_start_matches('0'), exponent.parse::<i64>()) else {
        return Value::Decimal(lower);
    };
    match i128::from(exponent) + zeros {
        _ if digits.is_empty() => Value::Int(0),
        zeros @ 0..19
            if let Ok(small) = format!("{sign}{digits}{}", "0".repeat(zeros as usize)).parse() =>
        {
            Value::Int(small)
        }
        exponent => Value::Decimal(format!("{sign}{digits}e{exponent}")),
    }
}
