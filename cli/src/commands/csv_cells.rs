//! What one cell of a CSV file looks like, and the number in it.

use wardian::Value;

use crate::args::Decimal;

const CURRENCIES: &str = "$€£¥₹₽₩₺₪₫₴₦฿¢";
const NO_VALUE: &[&str] = &["n/a", "#n/a", "na", "nan", "null", "none", "-", "--", "?", "k.a."];
const LONGEST_UNIT: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Look {
    Empty,
    /// A truth value, or a number with no mark in it.
    Whole,
    /// A number that shows which mark is the decimal one.
    Fraction(Decimal),
    /// Such as `1.234`, which is two different numbers.
    Ambiguous,
    /// Such as `007`.
    Code,
    /// Such as `$2.50` or `5%`.
    Amount,
    /// Such as `3 kg` or `n/a`, which among words may be just a word.
    Measure,
    Words,
}

pub fn look(cell: &str) -> Look {
    let cell = cell.trim();
    if cell.is_empty() {
        return Look::Empty;
    }
    let has_many_groups = ['.', ','].iter().any(|mark| cell.matches(*mark).count() > 1);
    match (read(cell, Decimal::Point), read(cell, Decimal::Comma)) {
        (Some(_), Some(_)) if cell.contains(['.', ',']) => Look::Ambiguous,
        (Some(_), Some(_)) => Look::Whole,
        (Some(Value::Float(_)), None) => Look::Fraction(Decimal::Point),
        (None, Some(Value::Float(_))) => Look::Fraction(Decimal::Comma),
        (Some(_), None) | (None, Some(_)) if has_many_groups => Look::Measure,
        _ if is_digits(cell.trim_start_matches(['-', '+'])) => Look::Code,
        _ => look_of_text(cell),
    }
}

fn look_of_text(cell: &str) -> Look {
    let is_in_figure = |it: char| it.is_numeric() || it.is_whitespace() || ".,'’+-−()".contains(it);
    let rest: String = cell.chars().filter(|it| !is_in_figure(*it)).collect();
    let figure = cell.trim_matches(|it: char| !it.is_numeric());
    let is_one_figure = !figure.is_empty() && figure.chars().all(is_in_figure);
    let is_quantity = is_one_figure && !figure.contains(['-', '(']);
    let is_short = rest.chars().count() <= LONGEST_UNIT;
    if is_quantity && is_short && rest.contains(|it| it == '%' || CURRENCIES.contains(it)) {
        Look::Amount
    } else if is_quantity && is_short && is_measure(cell, figure) || marks_no_value(cell) {
        Look::Measure
    } else {
        Look::Words
    }
}

fn marks_no_value(cell: &str) -> bool {
    let is_sheets_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
    is_sheets_error || NO_VALUE.iter().any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// Dates, versions and names such as `A1` are not.
fn is_measure(cell: &str, figure: &str) -> bool {
    let number: String =
        figure.chars().filter(|it| !it.is_whitespace() && !"'’".contains(*it)).collect();
    let is_number =
        [Decimal::Point, Decimal::Comma].iter().any(|mark| read(&number, *mark).is_some());
    let before = cell.split(char::is_numeric).next().unwrap_or_default();
    is_number && !before.ends_with(char::is_alphabetic) && !before.starts_with('+')
}

/// The truth value or the number, if it is one.
pub fn read(cell: &str, decimal: Decimal) -> Option<Value> {
    let cell = cell.trim();
    if let Ok(flag) = cell.to_ascii_lowercase().parse() {
        return Some(Value::Bool(flag));
    }
    let (mark, grouping) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
    };
    let sign = if cell.starts_with('-') { "-" } else { "" };
    let unsigned = cell.strip_prefix(['-', '+']).unwrap_or(cell);
    let (whole, rest) =
        unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
    let whole = ungrouped(whole, grouping)?;
    if rest.is_empty() {
        let digits = Some(format!("{sign}{whole}")).filter(|_| !whole.is_empty())?;
        return Some(digits.parse().map_or_else(|_| Value::BigInt(digits), Value::Int));
    }
    let number: f64 = format!("{sign}{whole}{}", rest.replace(mark, ".")).parse().ok()?;
    (number.is_finite() && !rest.contains(grouping)).then_some(Value::Float(number))
}

/// The digits before the decimal mark, of which there may be none.
fn ungrouped(whole: &str, grouping: char) -> Option<String> {
    let groups: Vec<_> = whole.split(grouping).collect();
    let is_sound = match groups[..] {
        ["" | "0"] => true,
        [first, ..] if first.starts_with('0') || !is_digits(first) => false,
        [_] => true,
        [first, ref rest @ ..] => {
            first.len() <= 3 && rest.iter().all(|group| group.len() == 3 && is_digits(group))
        }
        [] => false,
    };
    is_sound.then(|| groups.concat())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
