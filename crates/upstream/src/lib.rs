//! The tools of the operator's MCP servers, as functions that the guest awaits.
//!
//! - Assumes: the file and the grants are the operator's.
//! - Does not trust: the servers, or the guest's calls.

#![allow(missing_docs, reason = "users see only what `wardian` exports")]
#![forbid(unsafe_code)]

mod child;
mod config;
mod connection;
mod credentials;
mod grants;
pub mod http;
mod listing;
mod names;
pub mod results;
pub mod screen;
pub mod secrets;
mod server;
mod setup;
pub mod signature;
mod stdio;
pub mod tools;
mod variables;
mod web;

use std::path::Path;
use std::sync::{Arc, Mutex};

use connection::Connection;
use grants::Grants;
pub use listing::ServerListing;
use server::Server;
pub use setup::{ServerList, UpstreamSetup};
use wardian_base::lock::lock;
use wardian_base::{Error, Result};
use wardian_run::functions::Function;

/// MCP servers whose tools guest code may call, as in `await crm.find_customer(name="x")`.
///
/// A call needs the sandbox's approval unless its tool is allowed here. The servers
/// start with the first sandbox that has them, are shared by clones, and end with the last of both.
#[derive(Clone)]
#[must_use]
pub struct Upstream {
    servers: Vec<(Arc<Connection>, Grants)>,
    /// The host's variables that hold what only a server may see.
    variables: Arc<[String]>,
    /// About the file. The first sandbox that has it takes them.
    warnings: Arc<Mutex<Vec<String>>>,
}

impl Upstream {
    /// Reads a file in the usual `mcpServers` form, or in VS Code's. An entry that cannot be used
    /// costs only its own calls, and is named in a warning.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let problem = |why: String| Error::config(format!("{}: {why}", path.as_ref().display()));
        let text = std::fs::read_to_string(&path).map_err(|error| problem(error.to_string()))?;
        Self::parse(&text, Some(path.as_ref())).map_err(problem)
    }

    /// The same, from its text.
    pub fn from_json(text: &str) -> Result<Self> {
        Self::parse(text, None).map_err(|why| Error::config(format!("upstream: {why}")))
    }

    fn parse(text: &str, path: Option<&Path>) -> Result<Self, String> {
        let file = config::parse(text, &variables::workspace_of(path))?;
        let connected = |config| (Arc::new(Connection::new(config)), Grants::default());
        Ok(Self {
            servers: file.servers.into_iter().map(connected).collect(),
            variables: file.variables.into(),
            warnings: Arc::new(Mutex::new(file.warnings)),
        })
    }

    /// Lets tools be called without an approval. The pattern is `SERVER.TOOL`, and a `*` in it
    /// stands for any text.
    pub fn allow(mut self, pattern: &str) -> Result<Self> {
        let mut is_used = false;
        for (connection, grants) in &mut self.servers {
            is_used |= grants.allow(&connection.config, pattern);
        }
        if !is_used {
            return Err(self.unknown(&format!("{pattern:?} is not SERVER.TOOL for any server")));
        }
        Ok(self)
    }

    /// Allows the tools that `server` marks as read-only. Even those can carry data out.
    pub fn trust_read_only(mut self, server: &str) -> Result<Self> {
        let place = self.place_of(server)?;
        self.servers[place].1.trusts_read_only = true;
        Ok(self)
    }

    /// These of its servers, and no others.
    pub fn only(&self, servers: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let places = servers.into_iter().map(|name| self.place_of(name.as_ref()));
        let places = places.collect::<Result<std::collections::BTreeSet<_>>>()?;
        let servers = places.into_iter().map(|place| self.servers[place].clone()).collect();
        Ok(Self { servers, ..self.clone() })
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        let place = self.servers.iter().position(|(it, _)| it.config.names().contains(&name));
        place.ok_or_else(|| self.unknown(&format!("there is no upstream server {name:?}")))
    }

    fn unknown(&self, why: &str) -> Error {
        Error::config(format!("{why}; the servers are {self:?}"))
    }
}

/// For the sandbox's builder.
#[doc(hidden)]
impl Upstream {
    /// Lists its servers, and gives each as a function of the guest.
    pub fn add_to(&self, listing: &mut ServerListing) -> Vec<Function> {
        let servers = self.servers.iter().cloned();
        servers.map(|(connection, grants)| listing.add(Server { connection, grants })).collect()
    }

    pub fn secret_variables(&self) -> &[String] {
        &self.variables
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut *lock(&self.warnings))
    }
}

impl std::fmt::Debug for Upstream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.servers.iter().map(|(it, _)| &it.config.key)).finish()
    }
}
