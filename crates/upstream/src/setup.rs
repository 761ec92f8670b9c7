//! Servers and grants as plain data, which is how a front end gets them.
//!
//! - Assumes: they are the operator's.
//! - Does not trust: that a grant names a server.

use std::path::PathBuf;

use super::Upstream;
use wardian_base::Result;

/// All that it takes to make an [`Upstream`].
#[derive(Clone)]
pub struct UpstreamSetup {
    /// Where the servers are listed.
    pub servers: ServerList,
    /// Each as in [`Upstream::allow`].
    pub allow: Vec<String>,
    /// Each as in [`Upstream::trust_read_only`].
    pub trust_read_only: Vec<String>,
}

/// A list of MCP servers, in the usual `mcpServers` form.
#[derive(Clone)]
pub enum ServerList {
    /// A file that has it.
    File(PathBuf),
    /// Its text.
    Json(String),
}

impl UpstreamSetup {
    /// Reads the list, and applies the grants.
    pub fn load(&self) -> Result<Upstream> {
        let mut upstream = match &self.servers {
            ServerList::File(path) => Upstream::load(path)?,
            ServerList::Json(text) => Upstream::from_json(text)?,
        };
        for pattern in &self.allow {
            upstream = upstream.allow(pattern)?;
        }
        for server in &self.trust_read_only {
            upstream = upstream.trust_read_only(server)?;
        }
        Ok(upstream)
    }
}
