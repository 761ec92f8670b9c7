//! Tests of the public interface. They share one binary, since each binary embeds the guest.

mod fixtures;
mod freshness;
mod limits;
mod scripts;
mod support;
mod values;
