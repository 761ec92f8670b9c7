//! Makes inputs that are nearly right, since a parser turns pure noise away at its first byte.

use arbitrary::Result;

use super::Input;
use wardian_data::Value;
use wardian_data::value::wire::Writer;
use wardian_data::value::{Date, Time};

pub fn pick<T: Copy>(input: &mut Input<'_>, choices: &[T]) -> Result<T> {
    input.choose(choices).copied()
}

pub fn several<T>(
    input: &mut Input<'_>,
    most: u8,
    mut one: impl FnMut(&mut Input<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..input.int_in_range(0..=most)?).map(|_| one(input)).collect()
}

pub fn bytes(input: &mut Input<'_>) -> Result<Vec<u8>> {
    several(input, 24, |input| input.arbitrary())
}

pub fn text(input: &mut Input<'_>) -> Result<String> {
    let character = |input: &mut Input<'_>| match input.ratio(1, 8)? {
        true => input.arbitrary(),
        false => input.int_in_range(0..=127u8).map(char::from),
    };
    Ok(several(input, 8, character)?.into_iter().collect())
}

/// Half of the time, changes, removes or repeats some of the bytes.
pub fn damage(input: &mut Input<'_>, bytes: impl Into<Vec<u8>>) -> Result<Vec<u8>> {
    let mut damaged = bytes.into();
    while damaged.len() < 1 << 16 && input.arbitrary()? {
        let start = input.int_in_range(0..=damaged.len())?;
        let range = start..damaged.len().min(start + input.int_in_range(0..=16)?);
        let new = match input.int_in_range(0..=3)? {
            0 => self::bytes(input)?,
            1 => damaged[range.clone()].repeat(input.arbitrary::<u8>()?.into()),
            2 => vec![pick(input, &[0, 1, 0x7f, 0xff])?; range.len()],
            _ => [&[input.arbitrary()?], damaged[range.clone()].get(1..).unwrap_or(&[])].concat(),
        };
        damaged.splice(range, new);
    }
    Ok(damaged)
}

/// Made of the names that a [`Scene`](super::scene::Scene) and the guest's tree have.
pub fn path(input: &mut Input<'_>) -> Result<String> {
    let names = "a a b b c mount link .. .. . work tmp usr dev zero private public out";
    let names: Vec<_> = names.split(' ').collect();
    let mut part = |input: &mut Input<'_>| match input.int_in_range(0..=24)? {
        0 => text(input),
        1 => Ok(String::new()),
        2 => Ok("n".repeat(input.int_in_range(254..=256)?)),
        _ => pick(input, &names).map(String::from),
    };
    let most = pick(input, &[0, 0, 1, 2, 5])?;
    Ok([vec![part(input)?], several(input, most, &mut part)?].concat().join("/"))
}

pub fn encoded(value: &Value) -> Vec<u8> {
    let mut writer = Writer::new();
    writer.value(value, u32::MAX.into()).unwrap();
    writer.finish()
}

/// One that Python holds exactly as it is. A set has one item at most, since it has no order.
pub fn value(input: &mut Input<'_>, depth: u8) -> Result<Value> {
    let item = |input: &mut Input<'_>| value(input, depth - 1);
    Ok(match input.int_in_range(if depth > 0 { 0 } else { 4 }..=9)? {
        0 => Value::List(several(input, 4, item)?),
        1 => Value::Tuple(several(input, 4, item)?),
        2 => {
            let pairs = several(input, 4, |input| Ok((text(input)?, item(input)?)))?;
            pairs.into_iter().collect::<std::collections::BTreeMap<_, _>>().into()
        }
        3 => Value::Dict(vec![(scalar(input)?, item(input)?)]),
        4 => match input.int_in_range(0..=2)? {
            0 => Value::Set(several(input, 1, scalar)?),
            1 => Value::FrozenSet(several(input, 1, scalar)?),
            _ => Value::ByteArray(bytes(input)?),
        },
        _ => scalar(input)?,
    })
}

fn scalar(input: &mut Input<'_>) -> Result<Value> {
    Ok(match input.int_in_range(0..=12)? {
        0 => Value::None,
        1 => Value::Bool(input.arbitrary()?),
        2 | 3 => (input.arbitrary::<i128>()? >> input.int_in_range(0..=127)?).into(),
        4 => Value::Float(input.arbitrary()?),
        5 => Value::Complex(input.int_in_range(-9..=9)?.into(), input.arbitrary::<f32>()?.into()),
        6 => Value::Decimal(format!("{}.{}", input.arbitrary::<i32>()?, input.arbitrary::<u8>()?)),
        7 => Value::Bytes(bytes(input)?),
        8 => Value::Time(time(input)?),
        9 => Value::DateTime(date(input)?, time(input)?),
        10 if input.arbitrary()? => Value::Date(date(input)?),
        10 => Value::TimeDelta {
            days: input.int_in_range(-999_999_999..=999_999_999)?,
            seconds: input.int_in_range(0..=86_399)?,
            microseconds: input.int_in_range(0..=999_999)?,
        },
        _ => Value::Str(text(input)?),
    })
}

fn date(input: &mut Input<'_>) -> Result<Date> {
    let (year, month) = (input.int_in_range(1..=9999)?, input.int_in_range(1..=12)?);
    Ok(Date { year, month, day: input.int_in_range(1..=28)? })
}

fn time(input: &mut Input<'_>) -> Result<Time> {
    Ok(Time {
        hour: input.int_in_range(0..=23)?,
        minute: input.int_in_range(0..=59)?,
        second: input.int_in_range(0..=59)?,
        microsecond: input.int_in_range(0..=999_999)?,
        fold: input.arbitrary()?,
        utc_offset: several(input, 1, |input| input.int_in_range(-86_399..=86_399))?.pop(),
        zone: None,
    })
}

/// JSON text whose objects have keys from among `keys`, with a string where a number may belong.
pub fn json(input: &mut Input<'_>, keys: &[&str], depth: u8) -> Result<String> {
    let literals = r#"null true false 0 1 7 -1 1.0 2.5 1e400 -0 18446744073709551616 "7" "TRUE" "2s"
        "1MiB" "" "\ud800" "9999-12-31T23:59:59Z" "6*7" "aGk=" [] {}"#;
    let item = |input: &mut Input<'_>| json(input, keys, depth - 1);
    Ok(match input.int_in_range(if depth > 0 { 0 } else { 3 }..=7)? {
        0 => format!("[{}]", several(input, 3, item)?.join(",")),
        1 => object(input, keys, depth)?,
        2 => serde_json::json!(item(input)?).to_string(),
        3 => serde_json::json!(path(input)?).to_string(),
        _ => pick(input, &literals.split_whitespace().collect::<Vec<_>>())?.into(),
    })
}

pub fn object(input: &mut Input<'_>, keys: &[&str], depth: u8) -> Result<String> {
    let member = |input: &mut Input<'_>| {
        Ok(format!("{:?}:{}", pick(input, keys)?, json(input, keys, depth - 1)?))
    };
    Ok(format!("{{{}}}", several(input, 3, member)?.join(",")))
}
