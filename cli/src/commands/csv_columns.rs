//! The type of each column of a CSV file, which all of its cells decide together.

use std::collections::HashSet;

use wardian::Value;

use super::csv_cells::{self, Look};
use crate::args::Decimal;

/// How the cells of a column, or of a file, look.
#[derive(Clone, Default)]
pub struct Looks(HashSet<Look>);

impl Looks {
    pub fn add(&mut self, cell: &str) {
        self.0.insert(csv_cells::look(cell));
    }

    pub fn of_all(columns: &[Self]) -> Self {
        Self(columns.iter().flat_map(|column| column.0.iter().copied()).collect())
    }

    fn has(&self, look: Look) -> bool {
        self.0.contains(&look)
    }

    fn marks(&self) -> Vec<Decimal> {
        let both = [Decimal::Point, Decimal::Comma];
        both.into_iter().filter(|mark| self.has(Look::Fraction(*mark))).collect()
    }

    fn are_text(&self) -> bool {
        let has_quantities =
            !self.marks().is_empty() || self.has(Look::Ambiguous) || self.has(Look::Amount);
        let has_only_words = self.has(Look::Words) && !self.has(Look::Whole);
        !has_quantities && (self.has(Look::Code) || has_only_words)
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// By the user's word, so even an empty cell is.
    Verbatim,
    Text,
    Numbers(Marks),
}

/// What `.` and `,` mean in a number.
#[derive(Clone, Copy)]
pub enum Marks {
    Known(Decimal),
    /// As where commas part the fields: `1,5` may as well be a list.
    OnlyPoints,
    Unknown,
}

impl Kind {
    /// `marks` is what is known before any cell is seen.
    pub fn of(column: &Looks, file: &Looks, marks: Marks) -> Self {
        if column.are_text() {
            return Self::Text;
        }
        Self::Numbers(match (marks, &column.marks()[..], &file.marks()[..]) {
            (Marks::Unknown, [mark], _) | (Marks::Unknown, [], [mark]) => Marks::Known(*mark),
            _ => marks,
        })
    }

    /// Refuses text among numbers: `n/a` times 2 would be `n/an/a`.
    pub fn value(self, name: &str, cell: &str) -> Result<Value, String> {
        let marks = match self {
            Self::Verbatim => return Ok(cell.into()),
            _ if cell.trim().is_empty() => return Ok(Value::None),
            Self::Text => return Ok(cell.into()),
            Self::Numbers(marks) => marks,
        };
        let decimal = match marks {
            Marks::Known(decimal) => Some(decimal),
            Marks::OnlyPoints if !cell.contains(',') || cell.contains('.') => Some(Decimal::Point),
            _ => Some(Decimal::Point).filter(|_| !cell.contains(['.', ','])),
        };
        let number = decimal.and_then(|decimal| csv_cells::read(cell, decimal));
        number.ok_or_else(|| why_not(name, cell))
    }
}

fn why_not(name: &str, cell: &str) -> String {
    let why = match csv_cells::look(cell) {
        Look::Ambiguous | Look::Fraction(_) => {
            "whose decimal mark is unclear; give --decimal point or --decimal comma"
        }
        Look::Amount | Look::Measure => "which is not a number; write one like 1234.5",
        _ => "and the column mixes text with numbers; write numbers like 1234.5",
    };
    let shown: String = cell.chars().take(100).collect();
    format!("{name} is {shown:?}, {why}, or give --text {name}")
}
