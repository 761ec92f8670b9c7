pub mod batch;
pub mod licenses;
pub mod policy;
pub mod prepare;
pub mod repl;
pub mod run;
