//! Sizes and times as people write them.
//!
//! - Assumes: a number with no unit is bytes or seconds.
//! - Does not trust: the text, which may come from a request.

use std::time::{Duration, SystemTime};

use serde::de::{self, Deserialize, Deserializer};

/// Reads `64MiB`, `64 MB` or a plain number of bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    match text.trim().parse::<bytesize::ByteSize>() {
        Ok(size) => Ok(size.as_u64()),
        Err(_) => Err(format!("{text:?} is not a size; write it like \"64MiB\" or \"500 kB\"")),
    }
}

/// Reads `1.5s`, `200ms`, `2 min` or a plain number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    parsed.ok_or_else(|| format!("{text:?} is not a time; write it like \"1.5s\" or \"200ms\""))
}

/// Reads a moment in UTC, such as `2025-01-31T12:00:00Z`.
pub fn parse_time(text: &str) -> Result<SystemTime, String> {
    humantime::parse_rfc3339_weak(text.trim())
        .map_err(|_| format!("{text:?} is not a UTC time; write it like \"2025-01-31T12:00:00Z\""))
}

/// Writes a size exactly, in the largest binary unit that divides it.
#[doc(hidden)]
pub fn format_size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes != 0 && bytes.trailing_zeros() >= *shift) {
        Some((shift, unit)) => format!("{}{unit}", bytes >> shift),
        None => format!("{bytes}B"),
    }
}

/// Writes a time as [`parse_duration`] reads it.
pub fn format_duration(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

/// A quantity in a file, as text or as a bare number.
struct Written(String);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        }))
    }
}

macro_rules! serde_quantity {
    ($module:ident, $type:ty, $parse:ident, $format:ident) => {
        #[doc(hidden)]
        pub mod $module {
            use super::*;

            pub fn serialize<S: serde::Serializer>(
                value: &$type,
                to: S,
            ) -> Result<S::Ok, S::Error> {
                to.serialize_str(&$format(*value))
            }

            pub fn serialize_optional<S: serde::Serializer>(
                value: &Option<$type>,
                to: S,
            ) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&value.map($format), to)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<$type, D::Error> {
                $parse(&Written::deserialize(from)?.0).map_err(de::Error::custom)
            }

            pub fn optional<'de, D: Deserializer<'de>>(from: D) -> Result<Option<$type>, D::Error> {
                let written = Option::<Written>::deserialize(from)?;
                written.map(|written| $parse(&written.0).map_err(de::Error::custom)).transpose()
            }
        }
    };
}

serde_quantity!(size, u64, parse_size, format_size);
serde_quantity!(duration, Duration, parse_duration, format_duration);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in
            [("64MiB", 64 << 20), ("64 MB", 64_000_000), ("1.5kib", 1536), ("7", 7)]
        {
            assert_eq!(parse_size(text), Ok(bytes));
            assert_eq!(parse_size(&format_size(bytes)), Ok(bytes));
        }
        for text in ["", "-1", "lots", "64 MiBs"] {
            assert!(parse_size(text).unwrap_err().contains("like \"64MiB\""), "{text}");
        }
    }

    #[test]
    fn times_are_read_as_people_write_them() {
        for (text, millis) in [("1.5s", 1500), ("200 ms", 200), ("2 min", 120_000), ("0.25", 250)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "-1", "nan", "inf", "soon"] {
            assert!(parse_duration(text).unwrap_err().contains("like \"1.5s\""), "{text}");
        }
    }
}
