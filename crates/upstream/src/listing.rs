//! What a model reads about the servers' tools: a description within a budget, and a search.
//!
//! - Assumes: a server's own words may repeat its credentials, which are taken out here.
//! - Does not trust: their size, or the query.

use std::fmt::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wardian_run::functions::Function;

use super::connection::{ConnectionState, Ready};
use super::server::Server;
use super::signature::{remarks, signature};
use super::tools::{Tool, Tools};
use wardian_base::executor::{race, sleep_until};
use wardian_formats::text::cut;

/// For all servers' tools together. A model reads it with every request.
const BUDGET: usize = 8000;
/// After their start, a description waits so long for servers. A search waits so long each time.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_FOUND: usize = 10;
const SHORT_SIGNATURE: usize = 500;
const SHORT_SUMMARY: usize = 160;
const NOTE_OF_A_CUT: usize = 32;

/// All of a sandbox's servers.
#[derive(Clone, Default)]
pub struct ServerListing(Vec<Server>);

impl ServerListing {
    /// Gives the server as a function of the guest.
    pub(super) fn add(&mut self, server: Server) -> Function {
        self.0.push(server.clone());
        Function::group(server.name().into(), Arc::new(server))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub async fn wait_for_start(&self) {
        for server in &self.0 {
            if let (ConnectionState::Starting, started) = server.connection.state() {
                server.wait(started + PATIENCE).await;
            }
        }
    }

    pub fn describe(&self) -> String {
        let mut text = String::from(
            "\nThe servers below are globals; do not import them or rebind their names. Await their \
             tools, at the top level too, with keyword arguments. With asyncio.gather they run at \
             once. A tool's failure raises. Filter results in the code, and return only what you need. \
             The tool search_tools gives any tool's signature and documentation.",
        );
        // The smaller servers go first, and leave what they do not need to the larger.
        let mut states: Vec<_> = self.0.iter().map(|it| (it, it.connection.state().0)).collect();
        states.sort_by_key(|(_, it)| {
            if let ConnectionState::Ready(it) = it { it.tools.all.len() } else { 0 }
        });
        let mut left = BUDGET;
        for (place, (server, state)) in states.iter().enumerate() {
            let part = match state {
                ConnectionState::Ready(ready) => {
                    server.overview(ready, left / (states.len() - place))
                }
                other => server.absence(other),
            };
            left = left.saturating_sub(part.len());
            text += &part;
        }
        text
    }

    pub async fn search(&self, query: &str, room: usize) -> String {
        let until = Instant::now() + PATIENCE;
        let query = query[..query.floor_char_boundary(400)].trim().to_lowercase();
        let mut text = String::new();
        let mut found = Vec::new();
        let is_asked =
            |server: &&Server| query.split('.').next() == Some(&server.name().to_lowercase());
        let asked: Vec<_> = self.0.iter().filter(is_asked).collect();
        let (servers, query) = match query.split_once('.') {
            _ if asked.is_empty() => (self.0.iter().collect(), query.as_str()),
            parts => (asked, parts.map_or("", |(_, tool)| tool)),
        };
        for server in &servers {
            server.wait(until).await;
            match server.connection.state().0 {
                ConnectionState::Ready(ready) if query.is_empty() => {
                    text += &server.overview(&ready, room / servers.len());
                }
                ConnectionState::Ready(ready) => {
                    for tool in &ready.tools.all {
                        found.push((score(tool, query), server, tool.clone(), ready.tools.clone()));
                    }
                    found.retain(|(score, ..)| *score > 0);
                }
                other => text += &server.absence(&other),
            }
        }
        found.sort_by_key(|(score, ..)| std::cmp::Reverse(*score));
        let exact = found.iter().filter(|(score, ..)| *score == usize::MAX).count();
        let shown = found.len().min(if exact > 0 { exact } else { MOST_FOUND });
        for (_, server, tool, tools) in &found[..shown] {
            text += &server.documented(&tool.without(&tools.secrets), room / (shown + 1));
        }
        if exact == 0 && !query.is_empty() {
            let _ = write!(text, "\n{shown} of {} matching tools.", found.len());
            text +=
                if shown == 0 { " A server's name, or an empty query, lists tools." } else { "" };
        }
        cut(text.trim_start(), room)
    }
}

/// A word counts most in the name.
fn score(tool: &Tool, query: &str) -> usize {
    let name = tool.name.to_lowercase();
    let description = tool.description.to_lowercase();
    if name == query || tool.python_name.to_lowercase() == query {
        return usize::MAX;
    }
    // Beside others, a word such as `a` would match everything.
    let is_telling = |word: &&str| word.len() > 2 || word.len() == query.len();
    let words = query.split(|c: char| !c.is_alphanumeric()).filter(is_telling);
    let stems =
        words.take(16).map(|it| it.strip_suffix('s').filter(|it| it.len() > 2).unwrap_or(it));
    stems.map(|it| 3 * usize::from(name.contains(it)) + usize::from(description.contains(it))).sum()
}

impl Server {
    async fn wait(&self, until: Instant) {
        let ready = async { drop(self.connection.ready(None).await) };
        race(ready, async { drop(sleep_until(until).await) }).await;
    }

    fn absence(&self, state: &ConnectionState) -> String {
        match state {
            ConnectionState::Failed { why, .. } => {
                format!("\n{} {}. A call tries it again.", self.name(), cut(why, 120))
            }
            _ => format!("\n{} is still starting, so its tools are not known yet.", self.name()),
        }
    }

    /// Its instructions have what the tools leave, and at least a third.
    fn overview(&self, ready: &Ready, room: usize) -> String {
        let mut said = ready.instructions.to_string();
        ready.tools.secrets.hide_credentials(&mut said);
        let heading = format!("\n{} says: ", self.name());
        let wanted = if said.is_empty() { 0 } else { heading.len() + said.len() + NOTE_OF_A_CUT };
        let tools = self.tools_within(&ready.tools, room - wanted.min(room / 3));
        if said.is_empty() {
            return tools;
        }
        let room = room.saturating_sub(tools.len() + heading.len() + NOTE_OF_A_CUT);
        format!("{heading}{}{tools}", cut(&said, room))
    }

    /// The signatures if they fit, or else as many names as do.
    fn tools_within(&self, tools: &Tools, room: usize) -> String {
        let mut text = String::new();
        for tool in &tools.all {
            let tool = &tool.without(&tools.secrets);
            let first = tool.description.trim().split("\n\n").next().unwrap_or_default();
            let summary =
                first.split_whitespace().take(SHORT_SUMMARY).collect::<Vec<_>>().join(" ");
            let summary = &summary[..summary.floor_char_boundary(SHORT_SUMMARY)];
            text += format!("{}: {summary}", self.heading(tool, SHORT_SIGNATURE))
                .trim_end_matches([':', ' ']);
            if text.len() > room {
                break;
            }
        }
        if text.len() > room || text.is_empty() {
            text = format!("\n{} has {} tools:", self.name(), tools.all.len());
            for name in tools.all.iter().map(|tool| &tool.python_name) {
                if text.len() + name.len() + 5 > room {
                    return text + " ...";
                }
                let _ = write!(text, " {name}");
            }
        }
        text
    }

    fn heading(&self, tool: &Tool, room: usize) -> String {
        let approval = if self.grants.cover(tool) { "" } else { " (each call needs approval)" };
        format!("\n- await {}.{}{approval}", self.name(), signature(tool, room))
    }

    fn documented(&self, tool: &Tool, room: usize) -> String {
        let remarks = remarks(tool);
        let lines = tool.description.lines().chain(remarks.iter().map(String::as_str));
        let lines = lines.map(str::trim).filter(|line| !line.is_empty());
        let heading = self.heading(tool, room / 2);
        let body: String = lines.map(|line| format!("\n  {line}")).collect();
        format!("{heading}{}", cut(&body, room.saturating_sub(heading.len())))
    }
}
