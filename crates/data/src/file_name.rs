//! The rule for a file's name in a request or an outcome.
//!
//! - Assumes: `/` separates the parts.
//! - Does not trust: the name.

use wardian_base::Result;
pub const LONGEST_NAME: usize = 255;

/// The parts of a name that stays inside the working directory.
pub fn split_name(name: &str) -> Result<Vec<&str>, &'static str> {
    if name.len() > 4096 {
        return Err("its name is longer than 4096 bytes");
    }
    let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if name.starts_with('/') {
        Err("its name is absolute; give one like \"data/sales.csv\"")
    } else if parts.contains(&"..") {
        Err("its name has \"..\" in it, which could leave the workspace")
    } else if parts.is_empty() || name.ends_with('/') || name.contains('\0') {
        Err("that is not a file's name; give one like \"data/sales.csv\"")
    } else if parts.iter().any(|part| part.len() > LONGEST_NAME) {
        Err("a part of its name is longer than 255 bytes")
    } else {
        Ok(parts)
    }
}
