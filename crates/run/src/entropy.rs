//! The guest's source of random bytes.
//!
//! - Assumes: a seed is the caller's wish for numbers that repeat.
//! - Takes no untrusted input. The caller bounds each buffer.

use std::io;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use wardian_base::hash::hex;
use wardian_base::{Error, Result};

/// In hexadecimal.
pub fn random_id(bytes: usize) -> Result<String> {
    let mut random = vec![0; bytes];
    Entropy::System.fill(&mut random).map_err(Error::io("get random bytes"))?;
    Ok(hex(&random))
}

#[derive(Clone)]
pub enum Entropy {
    /// Keeps no state, so copies of it never repeat each other.
    System,
    Seeded(Box<ChaCha20Rng>),
}

impl Entropy {
    pub fn new(seed: Option<u64>) -> Self {
        seed.map_or(Self::System, |seed| Self::Seeded(Box::new(ChaCha20Rng::seed_from_u64(seed))))
    }

    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::System => {
                getrandom::fill(buffer).map_err(|why| io::Error::other(why.to_string()))?
            }
            Self::Seeded(generator) => generator.fill_bytes(buffer),
        }
        Ok(())
    }
}
