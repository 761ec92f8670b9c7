pub mod batch;
pub mod licenses;
pub mod prepare;
pub mod run;
