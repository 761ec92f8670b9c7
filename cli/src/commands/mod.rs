//! One module for each command. Each turns its flags into calls of the library, and prints.
//!
//! - Assumes: the flags are the operator's.
//! - Does not trust: what it reads from files and standard input, and what guests print.

pub mod agent;
pub mod batch;
mod csv_cells;
mod csv_columns;
mod csv_records;
mod csv_rows;
pub mod judge;
pub mod licenses;
pub mod map;
pub mod mcp;
pub mod policy;
mod policy_add;
pub mod prepare;
pub mod repl;
mod rows;
pub mod run;
pub mod serve;
pub mod state;
mod stream;
pub mod tools;
