//! Has no code. Tests, benchmarks and the Python package turn on more features in crates that
//! Wasmtime also uses, and each new feature set would compile Wasmtime again. This crate turns
//! them all on for the command too, so the workspace compiles it once. Programs that embed the
//! `wardian` library do not depend on it.
