//! Cargo only counts build dependencies when a build script exists.

fn main() {}
