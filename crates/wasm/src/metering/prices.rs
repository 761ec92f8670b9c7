//! What fuel pays for. A fill or a copy also costs one unit for each byte.
//!
//! - Assumes: a unit is very roughly one instruction of CPython's.
//! - Does not trust: that two machines are equally fast, so no price comes from a clock.

/// For a call or a turn of a loop.
pub(super) const CHARGE: i32 = 50;
/// So many instructions in a row pay too, or an unrolled hash would run nearly for free.
pub(super) const LONG_STRETCH: u32 = 100;
/// A throw and its catch take as long as this stands for.
pub(super) const CHARGE_FOR_THROW: i32 = 10_000;
pub(super) const CHARGE_FOR_PAGE: i32 = 255;
/// A function that an exception unwinds does not pay for its last turns, up to this many.
pub(super) const TURNS_PER_PAYMENT: i32 = 128;
